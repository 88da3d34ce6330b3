"""The fixtures that all tests have; the modules in `support` describe them."""

import gc
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from mux.db.sqlite import Sqlite
from mux.util import trace
from tests.support import template_board
from tests.support.board import add, board_url, each_database, running, unwatched, ws
from tests.support.box import PROJECT, Box
from tests.support.clis import CLIS
from tests.support.clock import clock
from tests.support.core import core
from tests.support.crew import crew
from tests.support.desk import desk, warnings
from tests.support.fork_server import ForkServer
from tests.support.in_process import mux
from tests.support.kin import kin
from tests.support.mock_model import MockModel
from tests.support.postgres import Postgres
from tests.support.remote_desk import hub
from tests.support.repositories import two
from tests.support.site import browser, site, visit
from tests.support.talk import talk
from tests.support.tui import tui

__all__ = [
    "add", "board_url", "browser", "clock", "core", "crew", "desk", "each_database", "hub",
    "kin", "mux", "running", "site", "talk", "tui", "two", "unwatched", "visit", "warnings", "ws",
]  # fmt: skip

E2E = PROJECT / "tests/e2e"
FORKING_E2E = {E2E / name for name in ("agents", "claude", "cluster")}
"""These are about other programs. The other end-to-end tests start each mux as a user does."""
# Read before any box replaces the environment.
IN_CI = os.environ.get("CI") == "true"

# A run in the background or under nohup ignores these, and would pass that on to what it tests.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """The repository that every box copies."""
    copy = tmp_path_factory.mktemp("template") / "repo"
    with pytest.MonkeyPatch.context() as monkeypatch:
        box = Box(monkeypatch)
        shutil.copytree(box.repo, copy, ignore=shutil.ignore_patterns("*.sample"))
        box.close()
    return copy


@pytest.fixture(scope="session")
def fork_server():
    server = ForkServer()
    yield server
    server.close()


@pytest.fixture(scope="session")
def board_copier(tmp_path_factory):
    return template_board.copying(tmp_path_factory.mktemp("board") / "board.db")


def ram_disk():
    """/dev/shm, unless it is small or runs no programs, as in a container. Otherwise /tmp."""
    disk = os.statvfs("/dev/shm")
    is_fit = not disk.f_flag & os.ST_NOEXEC and disk.f_bavail * disk.f_frsize > 2**30
    return "/dev/shm" if is_fit else "/tmp"


@pytest.fixture
def box(request, monkeypatch, template):
    is_linux = sys.platform == "linux"
    is_quick = is_linux and E2E not in request.path.parents
    if is_quick or (is_linux and request.path.parent in FORKING_E2E):
        monkeypatch.setattr(subprocess, "run", request.getfixturevalue("fork_server").run)
    if is_quick:
        monkeypatch.setattr(Sqlite, "_create", request.getfixturevalue("board_copier"))
    trace._recording.set(None)  # An earlier test's command would have each git call logged.
    sealed = Box(monkeypatch, template, ram_disk() if is_quick else "/tmp")
    yield sealed
    if log := sealed.close():
        print(log)  # pytest shows this only for a failed test.
    if psutil.Process().num_fds() > 100:
        gc.collect()  # This closes the boards that tests have opened. macOS allows 256 files.
    assert "Traceback" not in log, "a background process logged a traceback"


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def database(postgres):
    """The URL of an empty database."""
    url = postgres.database()
    yield url
    postgres.drop(url)


@pytest.fixture
def model():
    mock = MockModel()
    yield mock
    mock.close()


@pytest.fixture
def real(model, box):
    """Sets up a real agent CLI by name, as in `real("codex")`."""
    return lambda name: CLIS[name](box, model)


@pytest.fixture
def claude(real):
    return real("claude")


@pytest.fixture
def lines(box):
    """Reads the lines that commands have written to a file of the home folder."""

    def read(name):
        file = box.home / name
        return file.read_text().splitlines() if file.exists() else []

    return read


def pytest_collection_finish():
    """Keep the garbage collector from walking all that is loaded by now, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_itemcollected(item):
    if E2E in item.path.parents:
        item.add_marker("e2e")


def fail_if_skipped_in_ci(report):
    """A skip in CI means that the set-up lost something, which would otherwise go unnoticed."""
    if IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped in CI. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.when == "call" and report.failed and "real" in item.funcargs:
        report.sections.append(("the first task", item.funcargs["box"].account(1)))
    return fail_if_skipped_in_ci(report)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))

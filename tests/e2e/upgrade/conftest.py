"""An old release of mux, taken from this repository's history and run as a real program.

These tests drive both versions through the command line alone, so they hold whatever the stored
forms are. `old` is the box with the old `mux`; `upgrade` switches it to the current code.
"""

import copy
import io
import subprocess
import sys
import sysconfig
import tarfile
import venv
from pathlib import Path

import psutil
import pytest

from tests.support.box import PROJECT, is_alive
from tests.support.waiting import until

OLD_COMMIT = "94c707a"
CHECK = 'check = "if [ -e broken ]; then echo Unbreak; exit 1; fi"\nmin_free_memory = 0\n'
"""A check whose output is the cue `Unbreak`."""


@pytest.fixture(scope="session")
def old_install(tmp_path_factory):
    """A virtualenv with the old code, and this one's Python and libraries.

    mux starts its supervisor and launcher with `sys.executable`, so they are the old code too.
    """
    archive = ["git", "-C", PROJECT, "archive", OLD_COMMIT, "mux", "hooks"]
    packed = subprocess.run(archive, capture_output=True, check=False)
    if packed.returncode:
        pytest.skip("this copy of the project lacks its history")
    folder = tmp_path_factory.mktemp("old-mux")
    venv.create(folder, symlinks=True)
    site = folder / "lib/python{}.{}/site-packages".format(*sys.version_info)
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(site)
    (site / "hooks").rename(site / "mux/hooks")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    (folder / "commands").mkdir()
    (folder / "commands/mux").write_text(f'#!/bin/sh\nexec {folder}/bin/python -P -m mux "$@"\n')
    (folder / "commands/mux").chmod(0o755)
    return folder


def with_old_mux(box, install):
    """The same box or machine, in which the test and the agents run the old `mux`."""
    old = copy.copy(box)
    old.executable = box.home / "old-commands/mux"
    old.executable.parent.mkdir()
    old.executable.symlink_to(install / "commands/mux")
    old.env = box.env | {"PATH": f"{old.executable.parent}:{box.env['PATH']}"}
    return old


@pytest.fixture
def old(each_database, box, old_install):
    box.config(CHECK)
    return with_old_mux(box, old_install)


def runs_from(pid, install):
    return Path(psutil.Process(pid).cmdline()[0]).is_relative_to(install)


def await_tasks(box, goal, *tasks):
    """Wait for a state or status. This costs one process, where `box.wait` may start many."""
    __tracebackhide__ = True
    done = box.mux("wait", *tasks, "--for", goal, "--timeout", 60, code=None)
    assert done.returncode == 0, done.stderr + "".join(map(box.account, tasks))


def cards(box):
    return {card["id"]: card for card in box.json("ls", "--all")}


def upgrade(old, box):
    """Remove the old mux, and check that the new one shows every field as the old one did."""
    before, supervisor = cards(old), old.supervisor_pid()
    old.executable.unlink()
    after = cards(box)
    assert {i: {name: after[i][name] for name in before[i]} for i in after} == before
    if supervisor and any(card["tmux"] for card in before.values()):
        until(lambda: not is_alive(supervisor), "the old supervisor to be replaced")
    return after


def files(folder):
    """All that is in a worktree, ignored files too."""
    found = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".git")
    return {str(path.relative_to(folder)): path.read_text() for path in found}


def on_main(box):
    return set(box.git("ls-tree", "-r", "--name-only", "main").split()) - {"README.md"}

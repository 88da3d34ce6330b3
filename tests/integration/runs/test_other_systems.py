"""macOS, WSL and containers, with their documented behaviour patched into Linux."""

import errno
import os
import plistlib
import re
import socket
from pathlib import Path

import psutil
import pytest

import mux as package
from mux.admin import doctor
from mux.db.sqlite import Sqlite
from mux.errors import MuxError, ShortOfMemory
from mux.model import USER
from mux.scheduler import dispatch
from mux.util import process, system
from tests.support import template_board
from tests.support.box import is_alive

MEGABYTE = 2**20


@pytest.fixture
def mac(mocker):
    mocker.patch.object(system, "is_macos", return_value=True)
    system.lasting_host_name.cache_clear()
    yield
    system.lasting_host_name.cache_clear()


@pytest.fixture
def step_clock(mac, mocker):
    """Start times as psutil's `_psosx` has them. Returns a function that steps the clock.

    The kernel keeps a process's start as wall time, and moves only its boot time at a step.
    """
    native, boot = type(psutil.Process()._proc), psutil.boot_time()
    raw, moved = native.create_time, [0.0]

    def create_time(self, monotonic=False):
        started = raw(self, monotonic=True)
        started += boot if started < boot else 0
        return started if monotonic else started + abs(moved[0])

    mocker.patch.object(native, "create_time", create_time)
    mocker.patch.object(psutil, "boot_time", lambda: boot + moved[0])
    return lambda seconds: moved.append(moved.pop() + seconds)


@pytest.mark.parametrize("seconds", [2, -2, 8 * 3600])
def test_a_step_of_the_clock_loses_no_agent(unwatched, core, step_clock, seconds):
    task = core.new()
    run = core.card(task).run
    step_clock(seconds)
    assert process.is_alive(run.pid, run.pid_started)
    assert not process.is_alive(run.pid, run.pid_started - 60)
    assert core.pane(task).pid == run.pid
    core.stop(task)
    assert not is_alive(run.pid)


def test_a_start_time_that_format_version_1_stored_on_a_mac_still_fits(step_clock):
    stored = psutil.Process().create_time() - psutil.boot_time()
    assert process.is_alive(os.getpid(), stored)


@pytest.mark.parametrize("answer", [SystemError("returned a result with an exception set"), dict])
def test_an_agent_is_stopped_although_no_environment_can_be_read(unwatched, core, mocker, answer):
    core.script('sleep 600 & echo $! >"$HOME/child"')
    task = core.new()
    pids = [*core.pids(task), core.noted_pid("child")]
    patch = mocker.patch.object(psutil.Process, "environ", side_effect=answer)
    core.stop(task)
    mocker.stop(patch)
    assert not any(map(is_alive, pids))


@pytest.mark.usefixtures("step_clock")
def test_a_server_without_the_keychain_is_named_with_its_cure(box, unwatched, core, warnings):
    box.program("security", 'test ! -e "$HOME/over-ssh" || exit 36')
    over_ssh = box.write(box.home / "over-ssh")
    first = core.new()
    over_ssh.unlink()
    second = core.new()
    assert [("started over ssh" in text and "`mux down`" in text) for text in warnings()] == [
        True
    ] * 2
    assert "keychain" in [found.name for found in doctor.examine(box.repo)]

    for task in (first, second):
        core.stop(task)
    core.ws.panes.server.stop()
    core.resume(first)
    assert "keychain" not in [found.name for found in doctor.examine(box.repo)]


def test_a_macs_name_does_not_follow_the_network(box, mac, mocker):
    box.program("scutil", 'test "$*" = "--get LocalHostName" && echo Studio')
    mocker.patch.object(socket, "gethostname", return_value="dhcp-7.cafe.example")
    assert system.lasting_host_name() == "Studio.local"


def test_a_configuration_profile_is_read_on_a_mac(box, mac, mocker):
    box.write(file := box.root / "Managed/tester/com.example.plist")
    file.write_bytes(plistlib.dumps({"off": True}, fmt=plistlib.FMT_BINARY))
    mocker.patch.object(system, "_MANAGED_PREFERENCES", box.root / "Managed")
    assert [system.managed_preference("com.example", key) for key in ("off", "other")] == [
        True,
        None,
    ]
    assert str(system.managed_settings("tool", "Tool")) == "/Library/Application Support/Tool"


def test_a_disk_with_no_named_pipes_is_refused_at_once(box, core, mocker):
    task = core.add()
    mocker.patch.object(os, "mkfifo", side_effect=OSError(errno.EOPNOTSUPP, "Not supported"))
    attempts = (
        core.new,
        lambda: core.start(task),
        lambda: dispatch.give_order(core.ws, core.ws.config(), USER, 1, os.environ),
        core.ws.board.listen,
    )
    for attempt in attempts:
        with pytest.raises(MuxError, match="has no named pipes") as refusal:
            attempt()
        assert "/mnt/c" in refusal.value.hint
    assert (core.traces(), [card.task.state for card in core.ws.board.cards()]) == ([], ["todo"])
    assert any(it.level == "error" and "pipes" in it.detail for it in doctor.examine(box.repo))


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"memory.max": 1000, "memory.current": 900, "memory.stat": "inactive_file {200}"}),
        (
            "0::/pod/box",
            {"pod/box/memory.max": "max", "pod/memory.max": 1000, "pod/memory.current": 700}
            | {"pod/memory.stat": "anon 5"},
        ),
        (
            "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1",
            {"memory/memory.limit_in_bytes": 1000, "memory/memory.usage_in_bytes": 900}
            | {"memory/memory.stat": "total_active_file {50}\ntotal_inactive_file {150}"},
        ),
    ],
    ids=["version 2", "a limit further up", "version 1"],
)
def test_a_containers_memory_limit_counts(box, core, mocker, own, files):
    for name, value in files.items():
        text = f"{{{value}}}" if isinstance(value, int) else value
        box.write(
            box.root / "cgroup" / name,
            re.sub(r"\{(\d+)\}", lambda n: str(int(n[1]) * MEGABYTE), text),
        )
    mocker.patch.object(system, "_CGROUPS", box.root / "cgroup")
    mocker.patch.object(system, "_OWN_CGROUPS", box.write(box.root / "own", own))
    assert system.available_memory() == 300 * MEGABYTE
    core.configure(min_free_memory=500)
    with pytest.raises(ShortOfMemory):
        core.new()


def test_only_one_module_asks_which_system_this_is():
    asks = re.compile(r"sys\.platform|os\.uname|import platform|mkfifo|virtual_memory|boot_time")
    files = Path(package.__file__).parent.rglob("*.py")
    assert [file.name for file in files if asks.search(file.read_text())] == ["system.py"]


def test_no_board_is_made_on_a_fat_disk(box, mux, mocker):
    mocker.patch.object(Sqlite, "_create", template_board._CREATE)
    mocker.patch.object(os, "mkfifo", side_effect=OSError(errno.EIO, "Input/output error"))
    mocker.patch.object(os, "link", side_effect=OSError(errno.EPERM, "Operation not permitted"))
    assert "has no named pipes" in mux("add", "Dig", code=1).err

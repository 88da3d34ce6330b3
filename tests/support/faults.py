"""Strikes a process at each step of whatever it does.

The steps are not listed anywhere. They are heard, through Python's audit hooks and the board's one
door, so a new one is covered by itself. A step is any of these:

- a program that is started, unless it is git or tmux with a verb known to change nothing;
- a file or folder that is written, made, moved or removed, other than a temporary one or a lock;
- a signal, and a write to the board, with each statement of a migration.

A test that loops over the steps must not add a file to the target in each round. Every file of a
worktree is a step when that goes to the trash, so the loop would never catch up.
"""

import ctypes
import itertools
import os
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import pytest

from mux.db.postgres import Postgres
from mux.db.sqlite import Sqlite
from mux.errors import MuxError

_HARMLESS = (
    *("cat-file", "check-", "config", "diff", "for-each-ref", "log", "ls-", "merge-base", "rev-"),
    *("show", "var", "version", "capture-pane", "display-message", "list-"),
    *("commit-tree", "merge-tree", "write-tree"),  # They add objects that nothing points at.
)
_FILE_EVENTS = {"os.rename", "os.link", "os.symlink", "os.remove", "os.rmdir", "shutil.rmtree"}
_NO_MOUNTS = 77


def strides(quick):
    """For `parametrize`: every so many steps in `make test-e2e`, all in `make test-full`.

    Such a test does the whole operation once for each step, so the usual time limit is too short.
    """
    return [
        pytest.param(quick, marks=pytest.mark.timeout(600)),
        pytest.param(1, marks=[pytest.mark.slow, pytest.mark.timeout(2400)]),
    ]


def _changes_things(event, args):
    if event == "subprocess.Popen":
        program, *words = map(str, args[1])
        pairs = itertools.pairwise(["", *words])
        plain = (w for flag, w in pairs if flag not in ("-C", "-c", "-S") and w[:1] != "-")
        return not (Path(program).name in ("git", "tmux") and next(plain, "").startswith(_HARMLESS))
    if event == "open":
        changes = args[2] & (os.O_WRONLY | os.O_RDWR)
    elif event == "os.mkdir":
        changes = not os.path.lexists(args[0])
    else:
        changes = event in _FILE_EVENTS
    if changes and not isinstance(args[0], int):
        path = Path(os.fsdecode(args[0]))  # A relative one is inside a tree that is being removed.
        is_passing = path.is_relative_to(tempfile.gettempdir()) or path.parent.name == "locks"
        return path.is_absolute() and not (is_passing or path.name in ("null", "bell"))
    return event == "os.kill" and args[1] != 0


def _in_child(act):
    """Its exit code, which is what `act` returns."""
    return _exit_code(_fork(act))


def _exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _fork(act):
    if pid := os.fork():
        return pid
    code = 1
    try:
        code = act()
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(code)


def _struck_at(step, act, strike, forgiven=()):
    steps, struck = itertools.count(), []
    query, transaction = Sqlite.query, Postgres.transaction

    def reach():
        if not struck and next(steps) == step:
            struck.append(step)
            strike()

    def counted(db, sql, *values):
        verb = sql.split()[0].upper()
        is_alone = verb not in ("SELECT", "PRAGMA") and not db._connection().in_transaction
        if (is_alone and sql != "BEGIN") or verb in ("CREATE", "ALTER", "DROP"):
            reach()
        return query(db, sql, *values)

    def begun(db, *, write=True):
        if write and not db._thread.connection:
            reach()
        return transaction(db, write=write)

    sys.dont_write_bytecode = True
    Sqlite.query, Postgres.transaction = counted, begun
    sys.addaudithook(lambda event, args: not struck and _changes_things(event, args) and reach())
    try:
        act()
    except forgiven:
        assert struck
    return 2 * bool(struck)


def killed_at(step, board, act):
    """Do `act` in a child that gets SIGKILL before that step. False if it finished first."""
    if board:
        board.close()
    code = _in_child(lambda: _struck_at(step, act, lambda: os.kill(os.getpid(), signal.SIGKILL)))
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def frozen_at(step, board, act, meanwhile):
    """As `killed_at`, but the child only stands still for `meanwhile`. It may then fail clearly."""
    board.close()
    (stands, standing), (resumed, resume) = os.pipe(), os.pipe()

    def stand():
        os.write(standing, b"!")
        os.read(resumed, 1)

    pid = _fork(lambda: _struck_at(step, act, stand, (MuxError,)))
    os.close(standing)
    try:
        if os.read(stands, 1):
            meanwhile()
    finally:
        os.write(resume, b"!")
        code = _exit_code(pid)
        for descriptor in (stands, resumed, resume):
            os.close(descriptor)
    assert code in (0, 2)
    return bool(code)


def disk_full_at(step, board, act, disk):
    """As `killed_at`, but the disk fills up, and `act` may fail with a clear error."""
    board.close()
    code = _in_child(lambda: _struck_at(step, act, lambda: fill(disk), (MuxError, OSError)))
    (disk / "filler").unlink(missing_ok=True)
    assert code in (0, 2)
    return bool(code)


def fill(disk):
    room = os.statvfs(disk)
    with (disk / "filler").open("wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, room.f_bavail * room.f_frsize)


class Mounts:
    """Real file systems that only this process and its children see."""

    def __init__(self):
        self._libc = ctypes.CDLL(None, use_errno=True)

    def enter(self):
        user, group, new_mounts, new_user = os.getuid(), os.getgid(), 0x20000, 0x10000000
        self._call("unshare", new_mounts | (new_user if user else 0))
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items() if user else ():
            Path("/proc/self", name).write_text(text)
        self._mount("/", 0x44000)  # Private, and all below it.

    def small_disk(self, folder, megabytes=24):
        folder.mkdir()
        self._mount(folder, 0, "tmpfs", f"size={megabytes}m")
        return folder

    def make_read_only(self, folder):
        self._mount(folder, 0x1000, folder)  # Bind it to itself.
        self._mount(folder, 0x1021 | (os.statvfs(folder).f_flag & 0xE))

    def restore(self, folder):
        self._call("umount2", os.fsencode(folder), 2)

    def _mount(self, folder, flags, source="none", options=""):
        names = map(os.fsencode, (source, folder, "tmpfs"))
        self._call("mount", *names, ctypes.c_ulong(flags), options.encode())

    def _call(self, name, *args):
        if getattr(self._libc, name)(*args):
            raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def with_mounts(story):
    """Run `story(mounts)` in a child with a mount namespace of its own."""

    def act():
        try:
            (mounts := Mounts()).enter()
        except (OSError, AttributeError):
            return _NO_MOUNTS
        story(mounts)
        return 0

    if (code := _in_child(act)) == _NO_MOUNTS:
        pytest.skip("this system gives no mount namespace")
    assert code == 0, "the story failed; its traceback is in the captured output"

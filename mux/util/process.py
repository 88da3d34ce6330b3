"""Running a command to its end, and ending a tree of processes by recorded identity."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from mux.errors import MuxError
from mux.util import system, trace
from mux.util.files import trim_log
from mux.util.text import last_lines

MARK = "MUX_MARK"
"""The environment variable that identifies a child even after it leaves its parent and session."""
GRACE, _NO_PID_IS_REUSED_WITHIN = 3.0, 2.0
LARGEST_LOG, _CUT_EVERY = 2**23, 0.5
_OUTPUT_BYTES, _ANSWER_BYTES = 64_000, 2**24
_UNREADABLE = system.unreadable_process_errors()


@dataclass(frozen=True)
class Finished:
    """A command's result. `code` is None on a timeout; `output` is the end of what it printed."""

    code: int | None
    output: str
    answer: str = ""


def started_at(pid: int) -> float | None:
    """When that process began, as the kernel has it. With the pid, this identifies it."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return system.start_time(process)
    except psutil.NoSuchProcess:
        return None


def is_alive(pid: int | None, started: float | None) -> bool:
    """Whether the recorded process runs, and not a later one with its pid."""
    if pid is None or started is None:
        return False
    now = started_at(pid)
    return now is not None and system.is_same_start(now, started)


def ancestors(pid: int | None = None) -> set[int]:
    """Those of that process, by default this one. None, if it has ended."""
    with suppress(psutil.Error):
        return {process.pid for process in psutil.Process(pid).parents()}
    return set()


def past_sandbox(pid: int) -> int:
    """The pid of the command that this bubblewrap runs. Of any other process, its own."""
    with suppress(psutil.Error):
        found = psutil.Process(pid)
        while found.name() == "bwrap" and (children := found.children()):
            found = min(children, key=system.start_time)
        return found.pid
    return pid


def has_child_since(pid: int, moment: float) -> bool:
    """Whether a descendant that began after that moment still runs."""
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(past_sandbox(pid)).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if _runs(child) and system.began_after(child, moment):
                    return True
    return False


def command_lines(program: str, folders: Collection[Path]) -> list[list[str]]:
    """The command lines of a program's processes whose directory is in one of these folders."""
    found = []
    for process in psutil.process_iter():
        with suppress(*_UNREADABLE):  # Gone meanwhile, or another user's.
            if process.name() == program and any(map(Path(process.cwd()).is_relative_to, folders)):
                found.append(process.cmdline())
    return found


def any_marked(mark: str) -> bool:
    return bool(_members([], [mark]))


def end_trees(roots: Collection[int], marks: Collection[str], older: Collection[int] = ()) -> None:
    """End these processes, their descendants and all with one of the marks: TERM, then KILL.

    Each is signalled before its children, so that it does not take their end for a failure.
    The pids in `older` are known to be unrelated, and are skipped.
    """
    targets = _members(roots, marks, older)
    for how in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        if not targets:
            return
        for process in sorted(targets, key=lambda p: (p.pid not in roots, len(ancestors(p.pid)))):
            with suppress(psutil.Error):  # It ended by itself, or is found again below.
                process.send_signal(how)
                if how is signal.SIGTERM and process.pid in roots:
                    process.send_signal(signal.SIGHUP)  # An interactive shell ignores SIGTERM.
        deadline = time.monotonic() + GRACE
        while (left := [p for p in targets if _runs(p)]) and time.monotonic() < deadline:
            time.sleep(0.01)
        targets = _members([process.pid for process in left], marks, older)
    if targets:
        pids = ", ".join(str(process.pid) for process in targets)
        raise MuxError(f"could not end process {pids}", "End it by hand, then try again.")


def run_to_end(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    time_limit: float,
    mark: str | None = None,
    log_file: Path | None = None,
    question: str | None = None,
    watch: Callable[[], None] = lambda: None,
) -> Finished:
    """Run a command with no terminal. Whatever it leaves running is ended, found by its `mark`.

    With a `question` as its input, its standard output is kept apart, as the answer.
    `watch` is called twice a second, and ends the command by raising.
    """
    mark = mark or os.urandom(8).hex()
    with (
        log_file.open("a+b") if log_file else tempfile.TemporaryFile() as log,
        tempfile.TemporaryFile() as asked,
        tempfile.TemporaryFile() as answer,
    ):
        trace.ran(argv[0], argv[1:])
        log.truncate(0)
        asked.write((question or "").encode())
        asked.seek(0)
        began, older = time.monotonic(), psutil.pids()
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**env, "PWD": str(cwd), MARK: mark},
            stdin=asked,
            stdout=log if question is None else answer,
            stderr=log,
            start_new_session=True,
        )
        try:
            code = _wait(child, time_limit, log_file, watch)
        finally:
            # The id of a session is not reused while a member lives.
            ours = child.poll() is None or not psutil.pid_exists(child.pid)
            is_brief = time.monotonic() - began < _NO_PID_IS_REUSED_WITHIN
            end_trees([child.pid] if ours else [], [mark], older if is_brief else ())
            child.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
        answer.seek(0)
        output = last_lines(log.read().decode(errors="replace"), 200)
        return Finished(code, output, answer.read(_ANSWER_BYTES).decode(errors="replace"))


def _wait(
    child: "subprocess.Popen[bytes]",
    time_limit: float,
    log_file: Path | None,
    watch: Callable[[], None],
) -> int | None:
    deadline = time.monotonic() + time_limit
    while child.returncode is None and (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            child.wait(min(left, _CUT_EVERY))
        if log_file:
            trim_log(log_file, LARGEST_LOG)
        if child.returncode is None:
            watch()
    return child.returncode


def _runs(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _members(
    roots: Collection[int], marks: Collection[str], older: Collection[int] = ()
) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for pid in {*psutil.pids()}.difference(older).union(roots):
        with suppress(*_UNREADABLE):  # Gone meanwhile, or another user's.
            process = psutil.Process(pid)
            if process not in found and (
                pid in roots
                or os.getsid(pid) in roots
                or (marks and process.environ().get(MARK) in marks)
            ):
                found.update([process, *process.children(recursive=True)])
    return {process for process in found if process.pid != os.getpid() and _runs(process)}


def began_near(pid: int, moment: float, within: float) -> bool:
    """Whether the process runs and began about then, and so is not a later one with its pid."""
    with suppress(psutil.Error):
        found = psutil.Process(pid)
        return found.status() != psutil.STATUS_ZOMBIE and abs(found.create_time() - moment) < within
    return False


def open_files_of(program: str) -> Iterator[tuple[int, Path]]:
    """The files that the user's processes whose name begins so have open, each with the pid."""
    for found in psutil.process_iter():
        with suppress(psutil.Error):
            if found.name().startswith(program) and found.uids().real == os.getuid():
                yield from ((found.pid, Path(file.path)) for file in found.open_files())

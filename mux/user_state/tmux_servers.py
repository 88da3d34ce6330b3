"""The tmux servers of all repositories, by which an agent is recognised outside its own."""

import os
from pathlib import Path

from mux.user_state import folder

_KIND = "tmux"


def note(state: Path, pid: int, started: float | None) -> None:
    if folder.read(_KIND, key := folder.key_of(state)) != [pid, started]:
        folder.write(_KIND, key, [pid, started])


def forget(state: Path) -> None:
    folder.remove(_KIND, folder.key_of(state))


def pid_of(state: Path) -> int | None:
    """The process of that repository's server, if it still runs."""
    from mux.util import process

    pid, started = folder.read(_KIND, folder.key_of(state)) or (None, None)
    return pid if process.is_alive(pid, started) else None


def is_above_caller(*, but: Path | None = None) -> bool:
    """Whether this process, or the leader of its session, descends from one of them."""
    servers = folder.read_all(_KIND)
    servers.pop(folder.key_of(but) if but else "", None)
    if not (running := [(pid, started) for pid, started in servers.values() if _exists(pid)]):
        return False
    from mux.util import process  # Loads psutil, which most calls can do without.

    above = process.ancestors() | process.ancestors(os.getsid(0))
    return any(pid in above and process.is_alive(pid, started) for pid, started in running)


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True

"""Identifies the caller, and limits what an agent may do. An agent gains no power through mux."""

import os
from pathlib import Path

from mux.errors import Busy, NotAllowed
from mux.model import USER, Actor
from mux.user_state import repositories, tmux_servers
from mux.workspace import Workspace

ASK_THE_USER = "Ask the user to do it, from a terminal of their own."


def by_environment(ws: Workspace) -> Actor:
    """Identify the caller from environment variables alone, without reading the board."""
    task, folder = os.environ.get("MUX_TASK", ""), os.environ.get("MUX_RUN")
    if task.isdecimal() and (folder is None or Path(folder).is_relative_to(ws.state)):
        return Actor(f"task {task}", int(task))
    return USER


def identify(ws: Workspace) -> Actor:
    """Identify the caller: an agent if the environment says so or it descends from a run."""
    if (named := by_environment(ws)).task is not None:
        if owner := ws.other_owner(named.task):
            raise Busy(f"task {named.task} has gone on without you, on {owner}", "Stop here.")
        return named
    if runs := ws.board.runs.live():
        from mux.util import process  # Loads psutil, which most calls can do without.

        related_pids = {os.getpid(), os.getsid(0), *process.ancestors()}
        for run in runs:
            if run.pid in related_pids and process.is_alive(run.pid, run.pid_started):
                return Actor(f"task {run.task_id}", run.task_id)
    if repositories.has(ws.location.common) and tmux_servers.is_above_caller(but=ws.state):
        raise _other_repository()
    return USER


def admit(ws: Workspace) -> None:
    """List a repository that the user runs mux in, and keep other repositories' agents out of it.

    One that an agent or a script of mux's has made for itself stays unlisted.
    """
    common, run = ws.location.common, os.environ.get("MUX_RUN")
    if repositories.has(common):
        if run and Path(run).is_dir() and not Path(run).is_relative_to(ws.state):
            raise _other_repository()
    elif not (run or os.environ.get("MUX_MARK") or tmux_servers.is_above_caller()):
        repositories.add(common, ws.root)


def is_any_agent() -> bool:
    """Whether the caller is an agent, of whichever repository."""
    return bool(os.environ.get("MUX_RUN")) or tmux_servers.is_above_caller()


def require_user_everywhere() -> None:
    if is_any_agent():
        raise _other_repository()


def _other_repository() -> NotAllowed:
    return NotAllowed("an agent may not reach into another repository", ASK_THE_USER)


def require_user(actor: Actor, verb: str) -> None:
    if actor.is_agent:
        raise NotAllowed(f"an agent may not {verb}", ASK_THE_USER)


def require_own(actor: Actor, task_id: int, verb: str) -> None:
    if actor.task not in (None, task_id) or actor.outside:
        raise NotAllowed(f"an agent may not {verb} another task", ASK_THE_USER)

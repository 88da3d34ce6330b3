"""Identifies the caller, and limits what an agent may do. An agent gains no power through mux."""

import os
from pathlib import Path

from mux.errors import Busy, NotAllowed
from mux.model import USER, Actor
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
    return USER


def require_user(actor: Actor, verb: str) -> None:
    if actor.is_agent:
        raise NotAllowed(f"an agent may not {verb}", ASK_THE_USER)


def require_own(actor: Actor, task_id: int, verb: str) -> None:
    if actor.task not in (None, task_id) or actor.outside:
        raise NotAllowed(f"an agent may not {verb} another task", ASK_THE_USER)

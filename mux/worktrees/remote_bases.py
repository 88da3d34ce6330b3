"""Fetches remote base branches. Being offline only logs a warning."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256

from mux.agents import environment
from mux.errors import RemoteFailed
from mux.git import remotes
from mux.git.remotes import RemoteBranch
from mux.git.repository import Repository
from mux.git.runner import Git
from mux.locks import Lock
from mux.model import SUPERVISOR
from mux.util.files import write_private
from mux.util.text import count, one_line
from mux.workspace import Workspace
from mux.worktrees import bases


def remote_git(ws: Workspace) -> Git:
    """The `Git` with which to fetch and push."""
    return Git(ws.location.common, ws.location.checkout)


def fetch(ws: Workspace, which: RemoteBranch, env: Mapping[str, str]) -> None:
    with ws.lock(Lock.FETCH):
        remotes.fetch(remote_git(ws), which, env)


def refresh(ws: Workspace, base: str | None, env: Mapping[str, str]) -> None:
    """Fetch a base if it is remote. Concurrent callers share one attempt."""
    asked_at = time.time()
    if not (which := bases.remote_branch(ws, base or "")):
        return
    stamp = ws.state / "fetched" / sha256(os.fsencode(str(which))).hexdigest()[:16]
    with ws.lock(Lock.FETCH):
        if stamp.exists() and asked_at <= float(stamp.read_bytes()) <= time.time():
            return
        try:
            remotes.fetch(remote_git(ws), which, environment.for_worktree(ws, env))
        except RemoteFailed as error:
            warn(ws, error)
        write_private(stamp, str(time.time()))


def warn(ws: Workspace, error: RemoteFailed) -> None:
    cause = one_line(error.output.partition("\n")[0])
    text = f"{error.message}{cause and f' ({cause})'}; going on with what was last fetched"
    ws.board.events.warn(None, text)


def refresh_all(ws: Workspace) -> None:
    """Fetch the base of each live run, with the environment that started the run."""
    done = set()
    for run in ws.board.runs.live():
        if (base := ws.board.tasks.get(run.task_id).base) not in done:
            with suppress(FileNotFoundError):  # The run is only just beginning, or has ended.
                env = environment.load(ws.run_dir(run.task_id, run.id) / environment.RUN_ENV_FILE)
                refresh(ws, base, env)
                done.add(base)


def count_behind(ws: Workspace) -> None:
    """Put on each card how many commits of its base its worktree lacks."""
    tips: dict[str | None, list[str]] = {}
    for task in ws.board.tasks.with_worktree():
        if task.parent:
            continue
        if task.base not in tips:
            tips[task.base] = bases.tips_of(ws, task.base or "")
        fork, ends = task.measured_from or task.fork, tips[task.base]
        if len(set(ends)) > 1:
            ends = [bases.tip_of(ws, bases.latest(ws, task.base or "", fork, task.id))]
        behind = _lacking(ws.git, fork, ends[0]) if fork and ends else 0
        if behind != task.behind:
            text = f"{count(behind, 'commit')} behind {task.base}"
            ws.board.tasks.change(task.id, SUPERVISOR, "behind", text, behind=behind)


@lru_cache(1024)
def _lacking(git: Repository, fork: str, tip: str) -> int:
    return int(git.line("rev-list", "--count", tip, f"^{fork}")) if tip != fork else 0

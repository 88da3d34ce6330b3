"""Follows open pull requests: CI and reviews go on the card, and a merge makes it `done`."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mux.agents import environment
from mux.errors import Busy, GitHubLimited, MuxError, RemoteFailed
from mux.git.github_records import Discussion, PullRequest
from mux.model import STARTED, SUPERVISOR, Ci, FlagKind, Pull, PullState
from mux.ops.task_locks import locked_task
from mux.pulls import after_merge, destination
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import bases, remote_bases

_PULLS_PER_PERIOD = 10
"""With more, polls get rarer. One costs two points of the 5,000 an hour that a user has."""
_FIRST_BACKOFF, _LONGEST_BACKOFF = 60.0, 3600.0


class PollSchedule:
    """Decides when the supervisor asks GitHub, and keeps it within GitHub's rate limits."""

    def __init__(self) -> None:
        self._last, self._not_before, self._backoff = -math.inf, 0.0, _FIRST_BACKOFF

    def due_in(self, period: float, pulls: int) -> float:
        """The seconds until the next poll of that many pull requests."""
        usual = self._last + period * max(1, pulls / _PULLS_PER_PERIOD) - time.monotonic()
        return max(usual, min(self._not_before - time.time(), _LONGEST_BACKOFF))

    def poll(self, ws: Workspace) -> None:
        self._last = time.monotonic()
        if limit := poll_all(ws):
            self._not_before = limit.until or time.time() + self._backoff
            self._backoff = min(2 * self._backoff, _LONGEST_BACKOFF)
        else:
            self._not_before, self._backoff = 0.0, _FIRST_BACKOFF


def poll_all(ws: Workspace) -> GitHubLimited | None:
    """Poll every watched pull request. On failure its last state stays, and the card says so.

    At a rate limit it stops, and returns that. Next time, those that it missed go first.
    """
    fetched = set()
    pulls = sorted(ws.board.pulls.watched(), key=lambda pull: not pull.trouble)
    for position, pull in enumerate(pulls):
        try:
            env = environment.load(environment.pull_env_file(ws, pull.id))
            poll_one(ws, pull.id, env, with_checks=pull.ci is not Ci.UNKNOWN)
            if (base := ws.board.tasks.get(pull.id).base) not in fetched:
                fetched.add(base)
                remote_bases.refresh(ws, base, env)
        except Busy:
            continue  # Someone is acting on the task.
        except FileNotFoundError:
            _note_trouble(ws, pull, f"it is not followed until `mux pr {pull.id} --status`")
        except GitHubLimited as limit:
            for missed in pulls[position:]:
                _note_trouble(ws, missed, limit.message)
            return limit
        except MuxError as error:
            _note_trouble(ws, pull, one_line(f"{error.message}: {error.output}"))
    return None


def require_pull(ws: Workspace, task_id: int) -> Pull:
    if (pull := ws.board.card(task_id).pull) is None:
        raise MuxError(f"task {task_id} has no pull request", f"`mux pr {task_id}` opens one.")
    return pull


def poll_one(
    ws: Workspace, task_id: int, env: Mapping[str, str], *, with_checks: bool = True
) -> tuple[PullRequest, Discussion | None]:
    before = ws.board.pulls.get(task_id)
    assert before.url
    client = destination.github_client(ws, env)
    seen = client.pull(before.url, with_checks=with_checks)
    talk = client.talk(before.url) if seen.state is PullState.OPEN else None
    if seen.state is PullState.MERGED:
        remote_bases.refresh(ws, after_merge.merged_into(ws, task_id, seen), env)
    with locked_task(ws, task_id, timeout=2) as task:
        if ws.board.pulls.get(task_id) != before or task.state not in STARTED:
            return seen, talk  # The answer is older than what has happened here meanwhile.
        if seen.state is PullState.MERGED:
            after_merge.begin(ws, task, before, seen)
        else:
            _record(ws, before, seen, talk)
    if seen.state is PullState.MERGED:
        for above in ws.board.pulls.watched():
            with suppress(MuxError):  # The next poll tries again.
                _unstack(ws, above, env)
    elif seen.state is PullState.OPEN:
        _unstack(ws, ws.board.pulls.get(task_id), env)
    return seen, talk


def fetch_branch(ws: Workspace, task_id: int, env: Mapping[str, str]) -> None:
    """Fetch what others have pushed to the task's open pull request; warn if that fails."""
    with locked_task(ws, task_id):
        if (pull := ws.board.pulls.find(task_id)) and pull.state is PullState.OPEN:
            try:
                with_remote_head(ws, pull, env)
            except RemoteFailed as error:
                remote_bases.warn(ws, error)


def with_remote_head(ws: Workspace, pull: Pull, env: Mapping[str, str]) -> Pull:
    """Fetch the pull request's branch, and record any push that succeeded unrecorded."""
    which = destination.branch_of(pull)
    remote_bases.fetch(ws, which, env)
    head, pushed = ws.git.refs(which.tracking_ref)[which.tracking_ref], pull.pushing.get("head")
    arrived = pushed and ws.git.commit_at(pushed) and ws.git.contains(head, pushed)
    ws.board.pulls.update(pull.id, **(pull.pushing if arrived else {}) | {"head": head}, pushing={})
    return ws.board.pulls.get(pull.id)


def _record(ws: Workspace, pull: Pull, seen: PullRequest, talk: Discussion | None) -> None:
    columns: dict[str, Any] = {"state": seen.state, "draft": seen.is_draft, "trouble": ""}
    if talk:
        decision = seen.review_decision or talk.verdict
        columns["review"] = decision and decision.lower().replace("_", " ")
        columns["comments"] = sum(c.is_from_team and c.id not in pull.sent for c in talk.open)
        columns["ci"] = None if after_merge.lacks_last_round(ws, pull, seen) else seen.ci
    if all(getattr(pull, name) == value for name, value in columns.items()):
        return
    with ws.board.transaction():
        ws.board.pulls.update(pull.id, **columns)
        ws.board.events.add(pull.id, SUPERVISOR, "pull", str(ws.board.pulls.get(pull.id)))
        closed = f"{pull.url} was closed: `mux pr {pull.id}` opens another, or discard the task"
        if seen.state is PullState.CLOSED and pull.state is PullState.OPEN:
            ws.board.tasks.flag(pull.id, SUPERVISOR, FlagKind.PULL_CLOSED, closed)
        elif seen.state is PullState.OPEN:
            ws.board.tasks.unflag(pull.id, FlagKind.PULL_CLOSED)


def _unstack(ws: Workspace, pull: Pull, env: Mapping[str, str]) -> None:
    """Retarget the pull request to its task's new base, since the old one has been merged."""
    base = pull.unstacked and bases.remote_branch(ws, ws.board.tasks.get(pull.id).base or "")
    if base and pull.url:
        destination.github_client(ws, env).set_base(pull.url, base.branch)
        ws.board.pulls.update(pull.id, unstacked=False)


def _note_trouble(ws: Workspace, pull: Pull, trouble: str) -> None:
    if trouble != pull.trouble:
        with ws.board.transaction():
            ws.board.pulls.update(pull.id, trouble=trouble)
            ws.board.events.add(pull.id, SUPERVISOR, "pull", trouble)

"""Follows open pull requests: CI and reviews go on the card, and a merge makes it `done`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mux.agents import environment
from mux.errors import Busy, MuxError, RemoteFailed
from mux.git.github import Discussion, PullRequest
from mux.model import STARTED, SUPERVISOR, FlagKind, Pull, PullState
from mux.ops.task_locks import locked_task
from mux.pulls import after_merge, destination
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import bases, remote_bases


def poll_all(ws: Workspace) -> None:
    """Poll every watched pull request. On failure its last state stays, and the card says so."""
    fetched = set()
    for pull in ws.board.pulls.watched():
        try:
            env = environment.load(environment.pull_env_file(ws, pull.id))
            poll_one(ws, pull.id, env)
            if (base := ws.board.tasks.get(pull.id).base) not in fetched:
                fetched.add(base)
                remote_bases.refresh(ws, base, env)
        except Busy:
            continue  # Someone is acting on the task.
        except FileNotFoundError:
            _note_trouble(ws, pull, f"it is not followed until `mux pr {pull.id} --status`")
        except MuxError as error:
            _note_trouble(ws, pull, one_line(f"{error.message}: {error.output}"))


def require_pull(ws: Workspace, task_id: int) -> Pull:
    if (pull := ws.board.card(task_id).pull) is None:
        raise MuxError(f"task {task_id} has no pull request", f"`mux pr {task_id}` opens one.")
    return pull


def poll_one(
    ws: Workspace, task_id: int, env: Mapping[str, str]
) -> tuple[PullRequest, Discussion | None]:
    before = ws.board.pulls.get(task_id)
    assert before.url
    client = destination.github_client(ws, env)
    seen = client.pull(before.url)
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

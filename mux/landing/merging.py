"""Asking for a merge, and what becomes of the task once its work has landed."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mux.agents import environment
from mux.config.schema import Config
from mux.errors import BadInput, GitFailed, MuxError
from mux.landing import candidate, retiring, target
from mux.model import Actor, Landing, Operation, Progress, State, Task
from mux.tasks import actors, cards
from mux.tasks.changes import left_out
from mux.tasks.locks import holding
from mux.text import count, listing, one_line
from mux.workspace import Workspace
from mux.worktrees import bases, snapshot
from mux.worktrees.snapshot import Snapshot


@dataclass(frozen=True)
class Options:
    message: str | None = None
    into: str | None = None
    keep: bool = False
    check: bool = True


def pin_of(task_id: int) -> str:
    return f"refs/mux/landings/{task_id}"


def env_file(ws: Workspace, task_id: int) -> Path:
    return ws.task_dir(task_id) / "landing-env.json"


def request(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    env: Mapping[str, str],
    options: Options,
) -> Landing | None:
    """Queue the task's work as it is now. None if the task is done already."""
    actors.require_user(actor, "merge")
    cards.check_text(options.message or "", "commit message")
    with holding(ws, task_id) as task:
        if task.state is State.DONE:
            return None
        if queued := ws.board.landings.queued_for(task_id):
            return queued
        branch, taken = _work_of(ws, task, options)
        for note in left_out(taken):
            ws.board.events.add(task_id, actor, "left out", note)
        ws.git.set_ref(pin_of(task_id), taken.commit)
        return enqueue(
            ws,
            config,
            actor,
            env,
            check=options.check,
            task_id=task_id,
            target=branch,
            fork=taken.fork,
            snapshot=taken.commit,
            message=options.message or f"{task.title}\n\nMux-Task: {task.id}\n",
            keep=options.keep,
            hint="\n".join(left_out(taken)),
        )


def request_nothing(ws: Workspace, actor: Actor, task_id: int) -> Landing:
    """Queue an empty change, which closes the task unless its worktree has work after all."""
    with holding(ws, task_id) as task:
        branch, taken = _work_of(ws, task, Options())
        empty = {"target": branch, "fork": taken.fork, "snapshot": taken.fork, "message": ""}
        return ws.board.landings.queued_for(task_id) or enqueue(
            ws, Config(), actor, {}, check=False, task_id=task_id, **empty
        )


def enqueue(
    ws: Workspace,
    config: Config,
    actor: Actor,
    env: Mapping[str, str],
    *,
    check: bool,
    task_id: int,
    **columns: object,
) -> Landing:
    """Add a row that pins the gates as they are configured now. Call this under the task's lock."""
    environment.keep(env_file(ws, task_id), environment.for_worktree(ws, env))
    skipped = ", without the check" if config.check and not check else ""
    with ws.board.transaction():
        ws.board.events.add(task_id, actor, "landing", f"queued for {columns['target']}{skipped}")
        return ws.board.landings.insert(
            task_id=task_id,
            actor=actor.name,
            created_at=time.time(),
            check_command=config.check if check else None,
            setup_command=config.setup,
            time_limit=config.check_timeout,
            **columns,
        )


def rehearse(ws: Workspace, task_id: int, options: Options) -> str:
    """What a merge would land, or the error that it would meet before its check."""
    task = ws.board.tasks.get(task_id)
    if task.state is State.DONE:
        return "is done already"
    branch, taken = _work_of(ws, task, options)
    tip = bases.tip_of(ws, branch)
    tree = candidate.merged_tree(ws, task_id, branch, taken.fork, tip, taken.commit)
    target.require_clear(ws, branch, tip, tree)
    size = ws.git.size(tip, tree)
    return f"would land on {branch}: {count(size.files, 'file')}, +{size.added} -{size.removed}"


def _work_of(ws: Workspace, task: Task, options: Options) -> tuple[str, Snapshot]:
    taken = snapshot.measure(ws, task.id)
    if taken is None:
        raise MuxError(
            f"task {task.id} has no worktree to merge: it is in {task.state}",
            "`mux undo` brings a discarded task back."
            if task.state is State.DISCARDED
            else f"`mux start {task.id}` gives it one.",
        )
    wanted = options.into or task.base or ""
    branch = bases.local_branch(ws, wanted)
    if branch is None or branch == task.branch:
        raise BadInput(
            f"there is no local branch `{one_line(wanted)}` for task {task.id} to land on",
            "Name one with `--into BRANCH`.",
        )
    if taken.nested:
        raise MuxError(
            f"task {task.id} holds a git repository of its own: {listing(taken.nested)}",
            f"In {task.worktree}, remove its `.git` to merge its files, or move the folder away.",
        )
    tip = ws.git.tip(task.branch or "")
    if tip and not any(ws.git.contains(c, tip) for c in (taken.commit, taken.fork)):
        raise MuxError(
            f"`{task.branch}` has commits that the worktree of task {task.id} has moved away from",
            f"In {task.worktree}, check that branch out or merge it; or drop them with"
            f" `git branch -f {task.branch} HEAD`.",
        )
    return branch, taken


def conclude(ws: Workspace, actor: Actor, operation: Operation) -> None:
    """The work has landed. The worktree goes, unless it is kept or now differs from what landed."""
    board, facts = ws.board, operation.facts
    landing = board.landings.get(facts["landing"])
    task = board.tasks.get(operation.task_id)
    commit = facts["after"] if facts["after"] != facts["before"] else None
    result = f"merged into {landing.target} as {commit[:10]}" if commit else "had nothing to merge"

    taken = None
    goes = bool(retiring.saved_by(operation))
    if not goes and not landing.keep and _as_landed(ws, task, landing):
        retiring.stop_agent(ws, actor, task)
        taken = _as_landed(ws, task, landing)  # It may have written while it was being stopped.
        goes = taken is not None
    if goes:
        retiring.put_away(ws, operation, task, taken)
    else:
        ws.git.set_ref(snapshot.fork_ref_of(task.id), landing.snapshot)
        result += (
            "; its worktree is kept" if landing.keep else "; it has changed since, so it stays"
        )

    columns = {"merge_commit": commit or task.merge_commit, "base": landing.target}
    with board.transaction():
        board.landings.update(landing.id, exit_code=0, result=result, landed_as=commit)
        if goes:
            retiring.close(ws, actor, operation, State.DONE, result, **columns)
        else:
            board.operations.update(operation.id, state=Progress.DONE)
            if landing.keep and task.state is State.REVIEW:
                columns["state"] = State.DOING
            onward = {"fork": landing.snapshot, "snapshot": None, "attention": None}
            board.tasks.change(task.id, actor, "merged", result, **onward, **columns)
    if not goes:
        retiring.final_snapshot(ws, board.tasks.get(task.id))


def _as_landed(ws: Workspace, task: Task, landing: Landing) -> Snapshot | None:
    try:
        now = snapshot.measure(ws, task.id)
    except GitFailed:
        return None  # What cannot be read may be new work.
    same = now and now.tree == ws.git.tree_of(landing.snapshot) and not now.nested
    return now if same else None

"""Updates or closes a task after its work has landed or passed the check."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mux.agents import environment, handoffs
from mux.errors import GitFailed, MuxError
from mux.git.gc_retry import repeat_if_git_fails
from mux.merge import base_sync, outcomes, target, undo_ops
from mux.merge.candidate import Link
from mux.model import (
    ALL_FLAGS,
    Actor,
    Landing,
    LandingEvent,
    LockedTask,
    OperationState,
    Purpose,
    State,
    Task,
    TaskEvent,
)
from mux.model.operations import Merge
from mux.ops import archive
from mux.ops.journal import UndoOptions
from mux.ops.task_locks import reread
from mux.runs.stop import stop_agent
from mux.tasks import transitions
from mux.util.text import count
from mux.workspace import Workspace
from mux.worktrees import earlier_rounds, lifecycle, operation_refs, snapshot
from mux.worktrees.snapshot import Snapshot

_AT_ONCE = 4


class MergeHandler(target.MoveHandler[Merge]):
    def apply(self, task: LockedTask) -> None:
        """Remove the worktree, unless it is kept or differs from what landed."""
        ws, board, actor, operation = self.ws, self.ws.board, self.actor, self.operation
        landing, task = board.landings.get(operation.landing), reread(ws, task)
        commit = operation.after if operation.after != operation.before else None
        merged = commit and f"merged into {landing.target} as {commit[:10]}"
        parts = [merged or "had nothing to merge"]

        removes = bool(operation.saved)
        taken = None if removes else _as_landed(ws, task, landing)
        keeps = landing.keep or bool(taken and _has_more_to_do(ws, landing))
        if taken and not keeps:
            if stop_agent(ws, actor, task):
                taken = _as_landed(ws, task, landing)  # It may have written while being stopped.
            removes = taken is not None
        if removes:
            env = environment.load_if_there(environment.landing_env_file(ws, task.id))
            was_removed = not operation.saved and not Path(task.worktree or "").is_dir()
            archive.archive_worktree(ws, operation, task, env, taken)
            if operation.saved and was_removed:
                parts.append("its worktree is gone, so this is its last snapshot")
            elif operation.saved and operation.saved.in_place:
                parts.append(f"{operation.saved.worktree} stays, as mux did not make it")
                if taken and env and earlier_rounds.commit_merged(ws, operation, task, env):
                    parts.append(f"what landed is committed on {task.branch}")
        else:
            ws.git.set_ref(snapshot.fork_ref_of(task.id), landing.snapshot)
            operation_refs.keep_hidden(ws.git, operation.id, "work", landing.snapshot)
            handoffs.keep_files(ws, task.id, landing.fork, landing.snapshot)
            kept = (
                "its worktree is kept" if landing.keep else "its agent has more to do, so it stays"
            )
            parts.append(kept if taken else "it has changed since, so it stays")

        result = "; ".join([*parts, *operation.notes, *_unpushed(ws, landing.target, commit)])
        columns = {"merge_commit": commit or task.merge_commit, "base": landing.target}
        with board.transaction():
            board.landings.land(landing.id, result, commit)
            if removes:
                archive.close(ws, actor, operation, State.DONE, result, **columns)
            else:
                board.operations.update(operation.id, state=OperationState.DONE)
                if taken and board.tasks.get(task.id).state is State.REVIEW:
                    transitions.apply(board, task.id, TaskEvent.MERGE_AND_KEEP)
                board.tasks.unflag(task.id, *ALL_FLAGS)
                for child in board.tasks.children(task.id):  # The user overrode their blockers.
                    board.tasks.update(child.id, blockers=[])
                reset = {"fork": landing.snapshot, "seen": None}
                board.tasks.change(task.id, actor, "merged", result, **reset, **columns)
        if not removes:
            archive.final_snapshot(ws, board.tasks.get(task.id))

    def undo(self, options: UndoOptions) -> Landing | None:
        return undo_ops.request(self.ws, self.actor, self.operation, options)


def apply_all(ws: Workspace, moves: Sequence[tuple[target.MoveHandler[Any], LockedTask]]) -> None:
    """Finish the tasks of a batch, several at a time. A failure is recorded on its own row."""

    def apply(handler: target.MoveHandler[Any], task: LockedTask) -> None:
        try:
            repeat_if_git_fails(partial(handler.apply, task))
        except (MuxError, OSError) as error:
            outcomes.record_failure(ws, ws.board.landings.get(handler.operation.landing), error)

    def in_thread(handler: target.MoveHandler[Any], task: LockedTask) -> None:
        try:
            with ws.board.fence(task.id):
                apply(handler, task)
        finally:
            ws.board.release()

    # The user's `pre_remove` hooks may share something, such as a database.
    if len(moves) == 1 or ws.settings().hooks.pre_remove:
        for move in moves:
            apply(*move)
        return
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        for job in [pool.submit(copy_context().run, partial(in_thread, *move)) for move in moves]:
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)  # After Ctrl-C, recovery finishes the others.


def _unpushed(ws: Workspace, branch: str, commit: str | None) -> list[str]:
    """How far the target is ahead of its remote, as that was last fetched."""
    if not (commit and not ws.remote and (found := ws.git.ahead_of_upstream(branch))):
        return []
    upstream, ahead, behind = found
    also = f", and {behind:,} behind" * bool(behind)
    return [f"{branch} is {count(ahead, 'commit')} ahead of {upstream}{also}"]


def run_post_merge_hook(ws: Workspace, link: Link, env: Mapping[str, str]) -> None:
    """Run the `post_merge` hook, in the user's checkout."""
    if link.after != link.before and not link.landing.undoes:
        task = ws.board.tasks.get(link.landing.task_id)
        task = replace(task, worktree=None, git_dir=None, base=link.landing.target)
        about = {"MUX_BASE_SHA": link.before, "MUX_COMMIT": link.after}
        lifecycle.notify(ws, task, "post_merge", env, about)


def sync_kept_task(ws: Workspace, landing: Landing, env: Mapping[str, str]) -> None:
    """Sync a kept task to the commit that landed, including whatever the hooks rewrote."""
    task = ws.board.tasks.get(landing.task_id)
    if landing.keep and task.fork == landing.snapshot and not task.files:
        with suppress(MuxError):  # If its agent is busy, it continues from its own snapshot.
            base_sync.sync(ws, Actor(landing.actor), task.id, env)


def conclude_check(ws: Workspace, link: Link) -> None:
    """Record the success of a row that was only to be checked, not landed."""
    landing = link.landing
    checked = "passes the check" if landing.check_command else "merges cleanly"
    result = "; ".join([f"{checked} on {landing.target}", *link.notes])
    with ws.board.transaction():
        if ws.board.landings.apply(landing.id, LandingEvent.PASS_CHECK, exit_code=0, result=result):
            ws.board.events.add(landing.task_id, Actor(landing.actor), "checked", result)


def _has_more_to_do(ws: Workspace, landing: Landing) -> bool:
    """Whether closing the task would interrupt a turn or drop a message, without `--anyway`.

    A message can come while the work is in the queue.
    """
    if landing.anyway or landing.fork == landing.snapshot:
        return False
    messages = ws.board.outbox.pending(landing.task_id)
    has_message = any(message.purpose is Purpose.TEXT for message in messages)
    return has_message or ws.board.card(landing.task_id).is_mid_turn


def _as_landed(ws: Workspace, task: Task, landing: Landing) -> Snapshot | None:
    try:
        now = snapshot.measure(ws, task.id, rescan=False)
    except GitFailed:
        return None  # What cannot be read may be new work.
    same = now and now.tree == ws.git.tree_of(landing.snapshot)
    return now if now and same and (landing.anyway or not now.has_lost_work) else None

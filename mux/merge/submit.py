"""Requests a merge or a check: pins a snapshot of the task's work and adds it to the queue."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from mux.agents import environment
from mux.config.schema import Config
from mux.errors import Blocked, Busy, Conflict, MuxError
from mux.git import github
from mux.merge import (
    blocker_checks,
    gate,
    messages,
    omissions,
    outcomes,
    parent_merge,
    preflight,
    radar,
    target,
)
from mux.model import (
    Actor,
    Fault,
    FeedbackKind,
    FlagKind,
    Landing,
    LandingState,
    LockedTask,
    Outcome,
    PullState,
    State,
)
from mux.model.merge_options import Options
from mux.ops.task_locks import lock_with_parent, locked_task, reread
from mux.pulls import destination, poll
from mux.runs.send_back import rounds_so_far
from mux.tasks import hierarchy, transitions
from mux.util.text import count
from mux.workspace import Workspace
from mux.worktrees import bases, conflicts, remote_bases, snapshot, strangers
from mux.worktrees.changes import differs_from_read, notes_on


def request(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    env: Mapping[str, str],
    options: Options,
) -> Landing | None:
    """Queue the task's work as it is now. None if the task is done already."""
    if ws.address:
        ws.cluster.require_common_remote()
    messages.require_usable(options.message)
    strangers.require_trusted(ws.board.tasks.get(task_id))
    if preflight.goes_to_parent(ws, ws.board.tasks.get(task_id), options):
        return _to_parent(ws, actor, task_id, options)
    options = preflight.as_configured(config, options)
    publishes = options.publish and options.lands
    if options.publish:
        _refresh(ws, task_id, env, with_github=publishes)
    with locked_task(ws, task_id) as task:
        if task.state is State.DONE:
            return None
        preflight.require_no_pull(ws, task, options)
        if queued := _already_queued(ws, task_id, lands=options.lands, publishes=publishes):
            return queued
        try:
            branch, taken = preflight.target_and_work(ws, task, options)
            passed = preflight.require_unblocked(ws, task, branch, taken, options)
        except Conflict as conflict:
            return _failed_row(ws, actor, task_id, options, conflict)
        except Blocked as blocked:
            if options.unattended and _should_send_blockers(ws, task_id):
                return _failed_row(ws, actor, task_id, options, blocked)
            raise
        omitted = omissions.check(ws, task, branch, taken, options)
        if options.lands and (refused := gate.refusal(ws, config.review, task, taken)):
            if not options.override:
                raise refused
            gate.record_override(ws, config.review, actor, task, taken, refused)
        now = ws.board.tasks.get(task_id)
        has_changed = task.seen != taken.commit and differs_from_read(ws, task.seen, now.tree)
        blocker_checks.record_overrides(ws, actor, task_id, passed)
        blocker_checks.record_choices(ws, actor, preflight.as_chosen(ws, task, options))
        notes = [*notes_on(taken), *omitted]
        for note in notes:
            ws.board.events.add(task_id, actor, "left out", note)
        if options.lands and has_changed and not options.seen:
            notes.append("it had changed since you last read its diff")
        if options.lands and (blocker := preflight.tests_blocker(now, taken)):
            notes.append(blocker.text)
        turn = ws.board.turns.last_of(task_id)
        if options.lands and turn and turn.outcome in (Outcome.INTERRUPTED, Outcome.FAILED):
            notes.append("its agent's last turn was cut short, so the work may be unfinished")
        work, message = taken.commit, options.message
        if ws.remote and blocker_checks.has_secret_history(ws, task, taken):
            # The remote gets the snapshot with its parents, so that another machine can finish.
            work = ws.git.wrap(taken.tree, taken.fork)
            message = message or now.commits_message
        return enqueue(
            ws,
            config,
            actor,
            env,
            check=options.check,
            task=task,
            target=branch,
            fork=taken.fork,
            snapshot=work,
            message=message or "",
            anyway=options.anyway,
            protected=config.protected if options.unattended and options.lands else [],
            hint="\n".join(notes),
            **_terms(ws, task_id, options),
        )


def _terms(ws: Workspace, task_id: int, options: Options) -> dict[str, object]:
    """The columns that a refused row has too, so that it can be queued again on the same terms."""
    return {
        "keep": options.keep,
        "strategy": options.strategy,
        "lands": options.lands,
        "publishes": options.publish and options.lands,
        "rounds": rounds_so_far(ws.board, task_id, FeedbackKind.LANDING, restart=not options.retry),
    }


def _should_send_blockers(ws: Workspace, task_id: int) -> bool:
    """Whether to send the blockers to the agent. Only once: it may have reasons to keep them."""
    last = ws.board.landings.last_for(task_id)
    was_asked = last and last.fault is Fault.BLOCKER and last.is_sent_back
    return not was_asked and any(row.for_agent for row in ws.board.tasks.get(task_id).blockers)


def _failed_row(
    ws: Workspace, actor: Actor, task_id: int, options: Options, error: MuxError
) -> Landing:
    """Record a refusal as a landing that has failed, so that it can be sent back and tried again.

    The class of the error gives the row its fault.
    """
    task = ws.board.tasks.get(task_id)
    return outcomes.record_refusal(
        ws,
        error,
        task_id=task_id,
        actor=actor.name,
        created_at=time.time(),
        target=preflight.target_of(ws, task, options),
        fork=task.measured_from,
        snapshot=task.snapshot,
        message=options.message or "",
        time_limit=0,
        **_terms(ws, task_id, options),
    )


def _to_parent(ws: Workspace, actor: Actor, task_id: int, options: Options) -> Landing | None:
    """Merge a subtask into its parent, bypassing the queue, and return a finished row.

    The blockers of its files carry over to its parent, unless the user overrides them here.
    """
    with lock_with_parent(ws, task_id) as task:
        if task.state is State.DONE:
            return None
        taken = preflight.work_for(ws, task, replace(options, seen=False))
        preflight.require_writable(task, taken)
        # A subtask goes in whole, so what was read must be all that there is.
        read = preflight.work_for(ws, task, options).tree if options.seen else None
        blocker_checks.require_as_shown(task, taken, options.shown or read)
        if not options.anyway and (unfinished := blocker_checks.unfinished(ws, task_id)):
            raise blocker_checks.refusal(task_id, [unfinished])
        blocker_checks.record_choices(ws, actor, preflight.as_chosen(ws, task, options))
        merge = parent_merge.merge_into_parent(ws, actor, reread(ws, task), asked=True)
        if options.anyway:
            blocker_checks.record_overrides(ws, actor, task_id, taken.blockers)
            ws.board.tasks.update(task_id, blockers=[])
    transitions.refresh_board(ws)
    return ws.board.landings.insert(
        task_id=task_id,
        actor=actor.name,
        created_at=time.time(),
        target=task.target,
        fork=merge.before or "",
        snapshot=merge.after or "",
        message="",
        time_limit=0,
        state=LandingState.LANDED,
        exit_code=0,
        result=merge.result,
    )


def request_nothing(ws: Workspace, actor: Actor, task_id: int) -> Landing:
    """Queue an empty change, which closes the task unless its worktree has work after all."""
    if ws.board.tasks.get(task_id).parent and (row := _to_parent(ws, actor, task_id, Options())):
        return row
    with locked_task(ws, task_id) as task:
        local = bases.local_branch(ws, task.base or "") or not bases.tips_of(ws, task.base or "")
        branch, taken = preflight.target_and_work(ws, task, Options(publish=not local))
        blocker_checks.require_branch_in_work(ws, task, taken)
        empty = {"target": branch, "fork": taken.fork, "snapshot": taken.fork, "message": ""}
        return _already_queued(ws, task_id, lands=True) or enqueue(
            ws, Config(), actor, {}, check=False, task=task, **empty
        )


def _already_queued(
    ws: Workspace, task_id: int, *, lands: bool, publishes: bool = False
) -> Landing | None:
    queued = ws.board.landings.queued_for(task_id)
    if queued and (queued.undoes or (queued.lands, queued.publishes) != (lands, publishes)):
        doing = "reverted" if queued.undoes else "merged" if queued.lands else "checked"
        doing = "published" if queued.publishes else doing
        raise Busy(f"task {task_id} is being {doing}", "Try again when that is through.")
    return queued


def enqueue(
    ws: Workspace,
    config: Config,
    actor: Actor,
    env: Mapping[str, str],
    *,
    check: bool,
    task: LockedTask,
    **columns: object,
) -> Landing:
    """Add a queue row with the current check and setup commands."""
    board = ws.board
    pinned = str(columns["snapshot"])
    is_shareable = pinned == board.tasks.get(task.id).shareable
    ws.git.hold(snapshot.pin_of(task.id), pinned, pinned if is_shareable else str(columns["fork"]))
    environment.save(environment.landing_env_file(ws, task.id), environment.for_worktree(ws, env))
    what = f"for {columns['target']}" if columns.get("lands", True) else "to be checked"
    skipped = ", without the check" if config.check and not check else ""
    with board.transaction():
        if columns.get("lands", True) and not columns.get("undoes"):
            hierarchy.require_no_open_children(ws, task.id)  # One may have been added just now.
        board.tasks.unflag(task.id, FlagKind.LANDING_FAILED)
        if not columns.get("undoes"):  # Work with unresolved conflicts is refused before this.
            board.tasks.unflag(task.id, FlagKind.CONFLICTS)
        board.landings.stop_requeueing(task.id)
        board.events.add(task.id, actor, "queued", f"{what}{skipped}")
        return board.landings.insert(
            task_id=task.id,
            actor=actor.name,
            created_at=time.time(),
            check_command=(config.check or None) if check else None,
            setup_command=config.setup,
            time_limit=config.check_timeout,
            **columns,
        )


def dry_run(
    ws: Workspace,
    task_ids: Sequence[int],
    options: Options,
    would_push: Callable[[int, str, str, str], str],
) -> Iterator[tuple[int, str | MuxError]]:
    """Dry run: yield what each task would land after the earlier ones, or its first error."""
    ends: dict[str, str] = {}
    config = ws.sources.load()
    asked, options = options, preflight.as_configured(config, options)
    radar.sweep(ws, task_ids)
    for task_id in radar.cleanest_first(ws, task_ids):
        task = ws.board.tasks.get(task_id)
        if task.state is State.DONE:
            yield task_id, "is done already"
            continue
        try:
            if preflight.goes_to_parent(ws, task, asked):
                yield task_id, parent_merge.dry_run(ws, task)
                continue
            preflight.require_no_pull(ws, task, options)
            branch, taken = preflight.target_and_work(ws, task, options)
            preflight.require_unblocked(ws, task, branch, taken, options)
            omissions.check(ws, task, branch, taken, options)
            if not options.override and (refused := gate.refusal(ws, config.review, task, taken)):
                raise refused
            if options.publish:
                yield task_id, would_push(task_id, branch, taken.fork, taken.commit)
                continue
            tip = bases.tip_of(ws, branch)
            onto = ends.get(branch, tip)
            tree = conflicts.merged_tree(ws, task_id, branch, taken.fork, onto, taken.commit)
            target.require_clear(ws, branch, tip, target.Part(task_id, onto, tree))
        except MuxError as error:
            yield task_id, error
            continue
        ends[branch], size = tree, ws.git.size(onto, tree)
        lines = f"+{size.added} -{size.removed}"
        yield task_id, f"would land on {branch}: {count(size.files, 'file')}, {lines}"


def _refresh(ws: Workspace, task_id: int, env: Mapping[str, str], *, with_github: bool) -> None:
    """Fetch the remote base and, `with_github`, refresh the state of the pull request."""
    card = ws.board.card(task_id)
    if not card.task.worktree:
        return
    remote_base = destination.target_of(ws, card.task)
    if with_github:
        github.require_gh(clean := environment.for_worktree(ws, env))
        if card.pull and card.pull.state is not PullState.MERGED:
            poll.poll_one(ws, task_id, clean)
    remote_bases.refresh(ws, str(remote_base), env)

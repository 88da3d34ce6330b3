"""Executes a journalled start: creates the worktree, then the pane. A failure is rolled back."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mux.agents import catalog, environment, launch, prompts, sandboxing, secrets
from mux.config.schema import Config
from mux.errors import GitFailed, MuxError, StartFailed
from mux.git import file_times
from mux.locks import Lock
from mux.model import (
    ALL_FLAGS,
    SUPERVISOR,
    Actor,
    FlagKind,
    LockedTask,
    Purpose,
    RunOrder,
    State,
    Task,
)
from mux.model.operations import NewWorktree, Start
from mux.ops.journal import Handler
from mux.ops.task_locks import reread
from mux.runs import readiness, start_journal
from mux.tasks import turns
from mux.user_state import repositories, tmux_servers
from mux.util import system
from mux.util.process import MARK
from mux.workspace import Workspace
from mux.worktrees import (
    baseline,
    bases,
    copied_files,
    create,
    folders,
    in_place,
    installed_hooks,
    lifecycle,
    reconcile,
    remote_bases,
    scopes,
    setup_steps,
    snapshot,
    spare,
    submodules,
)


@dataclass(frozen=True)
class StartOptions:
    """Options that apply to a single start, and so are not stored on the card."""

    with_changes: bool = False
    retry: readiness.Retry | None = None
    changes_of: Path | None = None
    """The checkout whose edits are copied. Default: the one that the user stands in."""


DEFAULT_START_OPTIONS = StartOptions()


class StartHandler(Handler[Start]):
    def apply(
        self,
        task: LockedTask,
        config: Config,
        env: Mapping[str, str],
        options: StartOptions = DEFAULT_START_OPTIONS,
        *,
        prompt: str,
    ) -> Task:
        ws, actor, operation = self.ws, self.actor, self.operation
        try:
            ws.wake_supervisor()  # It recovers the start if this process is killed.
            if not (task := reread(ws, task)).worktree:
                _make_worktree(ws, config, operation, env, options)
            else:
                _reuse_worktree(ws, config, operation, task, env)
            _launch(ws, config, actor, operation, env, options, prompt=prompt)
        except BaseException as error:
            run = ws.board.runs.get(operation.run)
            if isinstance(error, MuxError):
                error.output = secrets.hide(error.output, secrets.of_run(ws, run))
            # A launched agent may have changed files, so roll back only if it surely did not start.
            if isinstance(error, StartFailed) or readiness.cancel_launch(ws, run):
                cause = str(error) or "it was interrupted"
                start_journal.roll_back(ws, actor, operation, f"the start failed: {cause}", env)
                raise
            self.recover(task)
            if not isinstance(error, MuxError):
                raise
        else:
            start_journal.finish(ws, actor, operation)
        ws.wake_supervisor()
        return ws.board.tasks.get(operation.task_id)

    def recover(self, task: LockedTask) -> None:
        """Finish the start if its agent was launched, and otherwise roll it back."""
        ws, operation = self.ws, self.operation
        run = ws.board.runs.get(operation.run)
        if operation.failed or readiness.cancel_launch(ws, run):
            why = operation.failed or "the start was interrupted"
            order = ws.board.orders.get(RunOrder)
            is_unattended = order and order.is_unattended
            is_ours = operation.was == State.TODO or operation.actor == SUPERVISOR.name
            if operation.failed and not operation.interrupted:
                start_journal.roll_back(ws, SUPERVISOR, operation, why)
            else:  # An unattended order starts it again, so it needs no flag.
                operation.interrupted = True
                ws.board.operations.save(operation)
                flag = None if is_unattended and is_ours else FlagKind.START_INTERRUPTED
                start_journal.roll_back(ws, SUPERVISOR, operation, why, flag=flag)
            return
        if not run.pane and (pane := ws.panes.find(run.token)):
            start_journal.record_pane(ws, run, pane.id, pane.pid)
        _renew_times(reread(ws, task))
        start_journal.finish(ws, SUPERVISOR, operation)


def _launch(
    ws: Workspace,
    config: Config,
    actor: Actor,
    operation: Start,
    env: Mapping[str, str],
    options: StartOptions,
    *,
    prompt: str,
) -> None:
    board = ws.board
    task, run = board.tasks.get(operation.task_id), board.runs.get(operation.run)
    is_new = operation.made and not operation.reopens
    previous = None if is_new else board.runs.find(operation.previous)
    steps = [
        (name, command, lifecycle.shell(config, command))
        for name, command in setup_steps.pending_steps(ws, config, task).items()
    ]
    begun = previous is None and (task.adopted or operation.began)
    given = snapshot.take(ws, task).tree if begun else None
    installed_hooks.remember(ws)  # The agent may install hooks as well as `setup`.
    if steps:
        scopes.begin_setup(ws, task, again=not operation.made)
    variables = lifecycle.variables(ws, task)
    if left := previous and in_place.folder_left(ws, task, previous):
        prompt = prompts.moved(left, then=prompt)
    # A task that starts over does so with a new conversation, even if it had adopted one.
    briefed = replace(task, conversation=None) if is_new and operation.previous else task
    if start_journal.was_reopened(ws, task.id):  # The original prompt would repeat the work.
        briefed = replace(briefed, prompt=prompts.reopened(task) if prompt else "", accept=[])
    plan = launch.prepare(
        ws,
        briefed,
        run,
        previous,
        config,
        env,
        resume_prompt=prompt,
        afresh=operation.afresh,
        has_moved=bool(left and task.conversation),
        variables=variables,
        steps=steps,
        record_baseline=baseline.finish_command(folders.git_of(task)),
    )
    with board.transaction():
        board.runs.update(
            run.id,
            conversation=plan.conversation,
            mode=task.mode,
            window_cap=plan.prepared.window_cap,
            own_limit=plan.prepared.own_limit,
            turn_id=board.turns.begin(run).id if plan.passed else None,
            reason="running `setup`" if steps else "",
        )
        if plan.to_paste:
            board.outbox.add(task.id, actor, Purpose.BRIEF, plan.to_paste)
            board.tasks.unflag(task.id, *ALL_FLAGS)  # As its turn will, or it would hold no slot.
        if plan.passed:
            turns.on_turn_start(ws, task.id, actor)
    with ws.lock(Lock.TMUX):
        server = ws.panes.server.start()
        tmux_servers.note(ws.state, server.pid, server.started)
        name = f"{ws.name}:{task.id}" if repositories.every()[1:] else task.id
        pane = ws.panes.open(run.token, plan.pane_command, f"{name}  {task.title}")
    start_journal.record_pane(ws, run, pane.id, pane.pid)
    if plan.prepared.warning:
        board.events.warn(task.id, plan.prepared.warning)
    if ws.panes.server.lacks_keychain:
        board.events.warn(task.id, f"{system.NO_KEYCHAIN}. {system.KEYCHAIN_CURE}")
    run = board.runs.get(run.id)
    limit, first = config.check_timeout, previous is None or bool(operation.made)
    readiness.await_launch(
        ws, run, setup=bool(steps), time_limit=limit, first=first, retry=options.retry
    )
    _renew_times(task)
    if cause := readiness.failed_step(ws, run):
        setup_steps.warn_of(ws, task.id, readiness.failure_of(ws, run, cause))
    elif steps or first:
        setup_steps.mark_done(ws, config, task)
    agent = catalog.profile(config, run.agent)
    readiness.await_agent(ws, task, run, agent, plan.program, first=first, given=given)
    if plan.passed or plan.to_paste:
        sandboxing.forget_notice(ws, task.id)


def _make_worktree(
    ws: Workspace, config: Config, operation: Start, env: Mapping[str, str], options: StartOptions
) -> None:
    card, with_changes = ws.board.card(operation.task_id), options.with_changes
    base, below = card.task.base or "", bases.open_pulls_below(ws, card)
    if card.task.parent:
        tip = snapshot.of_parent(ws, card.task).shareable
        ws.git.set_ref(snapshot.fork_ref_of(card.task.id), tip)
    else:
        earlier = [ws.board.tasks.get(other) for other in card.after]
        earlier += [card.task] * operation.reopens
        base = bases.after(ws, base, [ws.board.tasks.get(pull.id) for pull in below] or earlier)
        if not (ws.remote and base == card.task.base):  # Already fetched before the claim.
            remote_bases.refresh(ws, base, env)
        tip = bases.starting_point(ws, base, earlier)
    with ws.lock(Lock.REPOSITORY):
        plan = create.plan(ws, config, card.task, tip)
        if (old := operation.folder) and not os.path.lexists(old):
            plan = replace(plan, path=Path(old))  # Agents find a conversation by its folder.
        operation.made = made = NewWorktree(plan.branch, str(plan.path), plan.fork)
        operation.branched = plan.start if plan.is_new else None
        ws.board.operations.save(operation)
        git = create.register(ws, plan)
    spare.check_out(ws, git, plan.start, _with_run_token(ws, operation, {}))
    is_used_at_once = below[1:] or with_changes or config.setup or config.hooks.post_create
    if is_used_at_once or not _can_renew_times_later(ws, config, card.task, operation):
        file_times.renew(git)
    if is_used_at_once:
        file_times.update_index(git)  # Otherwise the supervisor does, while the agent starts.
    baseline.create(git, plan.fork)
    if beside := below[1:]:
        create.merge_pulls(ws, git, beside, env)
    if with_changes:
        create.copy_user_edits(ws, git, options.changes_of or ws.location.here)
    columns: dict[str, Any] = {"git_dir": str(git.git_dir), "adopted": plan.adopted, "base": base}
    columns |= vars(made)
    _prepare_worktree(ws, config, operation, replace(card.task, **columns), env)
    ws.board.tasks.update(card.task.id, **columns)
    if plan.adopted or with_changes or beside:
        _note_given_work(ws, operation)


def _can_renew_times_later(ws: Workspace, config: Config, task: Task, operation: Start) -> bool:
    """Whether the files of a spare may get their times while the agent loads.

    A shipped CLI builds nothing before its model has answered, but any other command may. Copied
    files may be the output of a build, and in a sandbox the agent could put links in the way.
    """
    is_shipped = catalog.is_as_shipped(config, ws.board.runs.get(operation.run).agent)
    return is_shipped and not (task.sandbox or copied_files.patterns(ws, config))


def _renew_times(task: Task) -> None:
    with suppress(GitFailed, OSError):  # The agent has removed or replaced a folder.
        if task.worktree:
            file_times.renew(folders.git_of(task))


def _reuse_worktree(
    ws: Workspace, config: Config, operation: Start, task: Task, env: Mapping[str, str]
) -> None:
    is_adopted = operation.previous is None
    if reconcile.rebuild(ws, task, operation.id) or (is_adopted and not task.in_place):
        _prepare_worktree(ws, config, operation, ws.board.tasks.get(task.id), env)
    if is_adopted:
        _note_given_work(ws, operation)


def _note_given_work(ws: Workspace, operation: Start) -> None:
    if taken := snapshot.measure(ws, operation.task_id):
        snapshot.keep_for_rewinding(ws, operation.task_id, taken)  # So that no rewind drops it.
        operation.began = [taken.fork, taken.commit]
        ws.board.operations.save(operation)


def _prepare_worktree(
    ws: Workspace, config: Config, operation: Start, task: Task, env: Mapping[str, str]
) -> None:
    setup_steps.run_post_checkout(ws, config, task, env, ws.board.runs.get(operation.run).token)
    if submodules.are_used(ws):  # Slow, and only submodules need this environment.
        env = _with_run_token(ws, operation, environment.for_worktree(ws, env))
    for warning in setup_steps.populate(ws, config, folders.git_of(task), "HEAD", env):
        ws.board.events.warn(operation.task_id, warning)


def _with_run_token(ws: Workspace, operation: Start, env: Mapping[str, str]) -> dict[str, str]:
    """Add the run's token to `env`, so a rollback can kill git even after this process is gone."""
    return {**env, MARK: ws.board.runs.get(operation.run).token}

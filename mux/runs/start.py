"""Starts, resumes and reopens tasks: checks that each is allowed, and chooses the agent."""

import socket
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from mux.agents import catalog, environment, launch, prompts, sandboxing, secrets
from mux.config.schema import Config
from mux.errors import BadInput, Busy, MuxError, StartCancelled
from mux.model import (
    STARTED,
    SUPERVISOR,
    Action,
    Actor,
    LockedTask,
    RecoveryAction,
    Run,
    Spec,
    State,
    Status,
    Task,
    TaskEvent,
)
from mux.model.operations import Start
from mux.model.work import Size
from mux.ops.task_locks import locked_task, reread
from mux.runs import budgets, free_memory, slots, start_journal
from mux.runs.spawn import DEFAULT_START_OPTIONS, StartHandler, StartOptions
from mux.runs.stop import kill_run, record_end
from mux.tasks import (
    actors,
    cards,
    claims,
    hierarchy,
    inheritance,
    issues,
    permissions,
    pull_owners,
    transitions,
)
from mux.util import system
from mux.workspace import Workspace
from mux.worktrees import shared_snapshots, strangers

_END_TIMEOUT = 15.0
_MID_TASK = (Status.LIMITED, Status.COMPACTING)


class NoSlot(Busy):
    """An agent asked to start a subtask while no slot is free."""


class StateChanged(MuxError):
    """A task has left the state that it was listed in."""


def new(
    ws: Workspace,
    config: Config,
    actor: Actor,
    spec: Spec,
    env: Mapping[str, str],
    options: StartOptions = DEFAULT_START_OPTIONS,
) -> Task:
    """Add a card and start it. If the start fails, the card is removed."""
    if options.with_changes:
        actors.require_user(actor, "start from a checkout's edits")
    spec = inheritance.with_parent(ws, config, actor, spec, parked=False)
    if spec.parent and options.with_changes:
        raise BadInput("a subtask starts from its parent's worktree", "Leave out `--with-changes`.")
    if actor.task is None and (spec.prompt.strip() or spec.title.strip()):
        cards.check_text(spec.prompt, "prompt")
        spec = inheritance.with_role(config, spec)
        spec = replace(spec, agent=catalog.choose(config, catalog.routed(config, spec), env)[0])
    # In the backlog, no worker or dispatcher can take it first.
    (task,) = cards.add(ws, config, actor, [cards.Draft(spec, backlog=True)])
    return start_or_withdraw(ws, config, actor, task.id, env, options)


def start_or_withdraw(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    env: Mapping[str, str],
    options: StartOptions,
) -> Task:
    """Start a card that was added only to be started, and remove it if the start fails."""
    try:
        return start(ws, config, actor, task_id, env, options)
    except StartCancelled:
        raise  # Stopping a task never removes its card.
    except BaseException:
        ws.board.tasks.withdraw(task_id)
        raise


def start(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    env: Mapping[str, str],
    options: StartOptions = DEFAULT_START_OPTIONS,
    *,
    fallback: str | None = None,
) -> Task:
    """Claim a card, and give it a worktree and an agent. Returns once the agent is up.

    `fallback` takes the place of the card's own agent, which is held back.
    """
    board, env = ws.board, environment.of_the_user(ws, actor, env)
    transitions.expire_leases(board)
    _require_unclaimed(ws, task_id)
    with ExitStack() as stack:
        try:
            task = stack.enter_context(locked_task(ws, task_id, timeout=1))
        except Busy:
            _require_unclaimed(ws, task_id)  # Raises an error that says who was first.
            raise
        _require_unclaimed(ws, task_id)
        wanted = replace(task, agent=fallback, model=None) if fallback else task
        name = _agent_for(ws, config, actor, wanted, env)
        free_memory.require_memory(config)
        with board.transaction():
            task = reread(ws, task)
            if task.parent:
                _require_startable_subtask(ws, config, actor, replace(task, agent=name))
            event = TaskEvent.CLAIM if actor == SUPERVISOR else TaskEvent.START_BY_HAND
            if not transitions.claim(board, task_id, holder(ws), actor, event):
                raise claims.claim_error(board.card(task_id))
            operation = _begin(ws, config, actor, task, name)
            if fallback:
                why = f"its agent is rate limited or at its reserve, so {fallback} takes it"
                board.tasks.change(task_id, actor, "healing", why, model=None)
        prompt = prompts.continuation(task, "The task was put aside.")
        if task.run_id is None:  # Only an adopted conversation is resumed by a first run.
            prompt = "" if task.worktree else prompts.moved(options.changes_of or ws.home)
        return StartHandler(ws, actor, operation).apply(task, config, env, options, prompt=prompt)


def resume(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    env: Mapping[str, str],
    prompt: str = "",
    only_in_doing: bool = False,
) -> bool:
    """Restart a task's agent with its conversation, and send it `prompt`.

    Returns False if it is running already. Pass `only_in_doing` for one that was listed in `doing`.
    """
    env = environment.of_the_user(ws, actor, env)
    with locked_task(ws, task_id) as task:
        if only_in_doing and task.state is not State.DOING:
            raise StateChanged(f"task {task_id} has moved on to {task.state}")
        previous = last_run(ws, task)
        if previous.live and not previous.stopped:
            pane = ws.panes.find(previous.token)
            if pane and not pane.dead:
                return False
            _await_the_end(ws, previous)
        relaunch(ws, config, actor, task, env, prompt)
        return True


def relaunch(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task: LockedTask,
    env: Mapping[str, str],
    prompt: str = "",
    *,
    afresh: str | None = None,
    healing: str = "",
) -> None:
    """Replace the task's last run with a new one.

    `afresh` names an agent to start with a new conversation. `healing` is shown on the card.
    """
    board, previous = ws.board, last_run(ws, task)
    wanted = replace(task, agent=afresh or task.agent)
    if wanted.agent != task.agent:
        wanted = replace(wanted, model=None, agent_args=[])
    name = _agent_for(ws, config, actor, wanted, env)
    if previous.unfinished and not prompt:
        prompt = prompt_after_interruption(ws, task, "Your process ended in the middle of a turn.")
    if previous.live and (previous.turn_id or previous.status in _MID_TASK):
        board.runs.update(previous.id, unfinished=True)  # In case the next run fails to start.
    is_reopened = previous.remedy is RecoveryAction.REOPEN
    kill_run(ws, previous)
    with board.transaction():
        why = "a dialog was open at the reset" if is_reopened else "its pane was gone"
        record_end(ws, actor, previous, "handed over" if afresh else why)
        operation = _begin(ws, config, actor, reread(ws, task), name)
        operation.afresh = bool(afresh)
        if prompt and not catalog.profile(config, name).can_resume:
            operation.news = prompt
        board.operations.save(operation)
        board.tasks.update(task.id, claimed_by=holder(ws))
        if actor != SUPERVISOR:
            board.tasks.update(task.id, remedies=[])
        if healing:
            board.runs.update(operation.run, healing=healing)
            board.events.add(task.id, actor, "healing", healing)
    StartHandler(ws, actor, operation).apply(task, config, env, prompt=prompt)


def prompt_after_interruption(ws: Workspace, task: Task, why: str) -> str:
    """The prompt for resuming an agent whose turn was interrupted.

    An agent that cannot resume conversations has also lost its run's first prompt, so gets it
    again.
    """
    run, starts = last_run(ws, task), ws.board.operations.of_kind(Start, task.id)
    prompt = next((op.news for op in starts if op.run == run.id), None)
    is_first_turn = sum(turn.run_id == run.id for turn in ws.board.turns.of_task(task.id)) == 1
    return prompt if prompt and is_first_turn else prompts.continuation(task, why)


def last_run(ws: Workspace, task: Task) -> Run:
    """The task's last run. Raises if the task cannot be resumed."""
    run = ws.board.runs.find(task.run_id)
    if run is None or task.state not in STARTED or not task.worktree or task.lease_until:
        raise no_agent_error(task)
    return run


def _await_the_end(ws: Workspace, run: Run) -> None:
    """Wait for the watchdog to record the run's end: only it knows whether the turn finished."""
    ws.wake_supervisor()
    deadline = time.monotonic() + _END_TIMEOUT
    while ws.board.runs.get(run.id).live and time.monotonic() < deadline:
        time.sleep(0.05)


def reopen(
    ws: Workspace, config: Config, actor: Actor, task_id: int, env: Mapping[str, str]
) -> None:
    """Reopen a `done` task in a new worktree from its base, and resume its agent's conversation."""
    actors.require_user(actor, "reopen a task")
    board = ws.board
    with locked_task(ws, task_id) as task:
        if task.state is not State.DONE or task.run_id is None:
            raise no_agent_error(task)
        if board.landings.queued_for(task_id):
            raise Busy(f"the merge of task {task_id} is being undone", "Try again after that.")
        pull_owners.require_unadopted(ws, task_id)
        name = _agent_for(ws, config, actor, task, env)
        saves = (op.saved for op in reversed(board.operations.of_task(task_id)))
        left = next(filter(None, saves), None)
        folder = left.worktree if left and not left.in_place else None
        with board.transaction():
            operation = _begin(ws, config, actor, task, name)
            operation.folder = folder
            board.operations.save(operation)
            afresh = dict.fromkeys(("snapshot", "measured_from", "tree", "named_branch"))
            afresh |= vars(Size())
            board.verdicts.forget(task_id)  # Its new worktree may have the very tree that landed.
            transitions.apply(board, task_id, TaskEvent.REOPEN)
            board.tasks.change(task_id, actor, "state", "reopened", claimed_by=holder(ws), **afresh)
        StartHandler(ws, actor, operation).apply(task, config, env, prompt="")


def no_agent_error(task: Task) -> MuxError:
    """The error for acting on the agent of a task that has none."""
    if task.lease_until:
        return MuxError(f"task {task.id} is with the outside worker {task.claimed_by}")
    if task.state is State.DONE and task.run_id:
        return MuxError(
            f"task {task.id} has no agent: it is done",
            f"`mux resume {task.id}` reopens it; `mux undo` takes back its merge.",
        )
    closed = task.state in (State.DONE, State.DISCARDED)
    return MuxError(
        f"task {task.id} has no agent: it is {'' if closed else 'in '}{task.state}",
        "`mux undo` takes back a merge or a discard."
        if closed
        else f"`mux start {task.id}` gives it one.",
    )


def holder(ws: Workspace) -> str:
    return f"mux@{ws.board.machine or socket.gethostname()}"


def _begin(ws: Workspace, config: Config, actor: Actor, task: LockedTask, agent: str) -> Start:
    if ws.address:  # In the claim's transaction, or another machine could take the task over.
        ws.cluster.renew_lease(config)
    return start_journal.begin(ws, actor, task, agent)


def _require_unclaimed(ws: Workspace, task_id: int) -> None:
    if not ws.board.tasks.get(task_id).claimed_by:
        return
    card = ws.board.card(task_id)
    if card.task.lease_until:
        raise claims.claim_error(card)
    hint = f"`mux resume {task_id}` brings its agent back."
    if card.run and card.run.live:
        hint = f"`mux attach {task_id}` shows its agent."
    raise Busy(f"task {task_id} has started already", hint)


def _require_startable_subtask(ws: Workspace, config: Config, actor: Actor, task: Task) -> None:
    assert task.parent
    operation = ws.board.operations.open_on(task.parent)
    if operation and operation.action is not Action.START and actor == SUPERVISOR:
        raise Busy(f"the worktree of task {task.parent} is changing", "Try again shortly.")
    if actor.task is not None and not slots.has_free_slot(ws, config, task):
        raise NoSlot(
            f"no slot is free for task {task.id}", "From `todo`, it starts by itself once one is."
        )


def _agent_for(
    ws: Workspace, config: Config, actor: Actor, task: Task, env: Mapping[str, str]
) -> str:
    strangers.require_trusted(task)
    name, agent = catalog.choose(config, catalog.routed(config, task), env)
    task = replace(task, agent=name)
    permissions.require_no_wider(ws, config, actor, task)
    if ws.address:
        ws.cluster.require_allowed(config, actor, task)
    if task.parent:
        ws.require_here(parent := ws.board.tasks.get(task.parent))
        if not task.worktree:
            hierarchy.require_parent(ws, parent.id)
        permissions.require_within_parent(config, parent, task)
    launch.check_options(name, agent, task)
    if task.sandbox:
        sandboxing.require_possible(ws, name, agent, env)
    system.require_fifos(ws.state)  # Or no supervisor could watch the agent.
    if issues.is_from_issue(task) and agent.unrestricted:
        raise BadInput(f"`{name}` would run the text of an issue", "Choose an agent with `-a`.")
    secrets.for_agent(ws, config, name, env)  # A bad `env_file` is refused before anything is made.
    if task.state is not State.REVIEW:  # In review, a resumed agent is idle and spends nothing.
        budgets.require_budget(ws, config, task)
    if actor == SUPERVISOR and task.worktree and not Path(task.worktree).is_dir():
        raise BadInput(  # Whoever removed it may have meant to.
            f"the worktree of task {task.id} is gone: {task.worktree}",
            f"`mux resume {task.id}` makes it again from the last snapshot.",
        )
    if config.wrap and not catalog.find_program(config.wrap[0], env):
        raise BadInput(f"`{config.wrap[0]}`, which `wrap` names, is not on PATH", "Install it.")
    if not (task.worktree or task.parent):
        shared_snapshots.fetch_base(ws, task.base)  # Before the claim, as it may be unreachable.
    return name

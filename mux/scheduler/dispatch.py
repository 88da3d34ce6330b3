"""Starts queued cards. `mux run` stores a request, the order, which the supervisor executes."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping

from mux.agents import catalog, environment
from mux.config.schema import AllRepositories, Config
from mux.errors import Busy, MuxError, RemoteUnreachable, ShortOfMemory
from mux.model import (
    ALL_FLAGS,
    STARTED,
    SUPERVISOR,
    Actor,
    Card,
    Cause,
    FlagKind,
    RunOrder,
    State,
    Status,
    Task,
)
from mux.runs import budgets, free_memory, start
from mux.runs.slots import free_slots, holds_slot
from mux.scheduler import fallbacks, task_views
from mux.scheduler.next_step import Step, next_step
from mux.scheduler.pacing import Holds
from mux.scheduler.picker import Picker
from mux.scheduler.sharing import Share
from mux.tasks import transitions
from mux.user_state import folder as user_state
from mux.util import system
from mux.util.text import count, one_line
from mux.workspace import Workspace

_RETRYABLE = (FlagKind.NOT_MERGED, FlagKind.NOT_REVIEWED, FlagKind.START_INTERRUPTED)
_UNKNOWN_TIMEOUT, _BACKGROUND_TIMEOUT, _MEMORY_TIMEOUT = 60, 600, 600


def give_order(
    ws: Workspace,
    config: Config,
    actor: Actor,
    slots: int,
    env: Mapping[str, str],
    *,
    merge: bool = False,
    standing: bool = False,
    labels: list[str] | None = None,
    max_unread: int | None = None,
) -> None:
    """Store the order that has the supervisor start the cards in `todo`, `slots` at a time.

    `merge` also lands finished work. A `standing` order waits for new cards. With `labels` it is a
    worker's order, which lasts until the worker is drained and takes only cards that it can run.
    """
    board = ws.board
    system.require_fifos(ws.state)  # Or no supervisor could carry the order out.
    if config.all_repositories != AllRepositories():
        user_state.require_writable()  # Or those limits would count this repository alone.
    todo = board.cards(State.TODO, here=True)
    if labels is None and any(catalog.routed(config, card.task) is None for card in todo):
        catalog.choose(config, None, env)
    if todo:
        budgets.require_budget(ws, config)
    default = catalog.default_name(config, env)
    with board.transaction():
        environment.save(environment.order_env_file(ws), env)
        for card in todo:
            if card.task.flags:  # A start that failed before gets another try.
                board.tasks.unflag(card.task.id, *ALL_FLAGS)
        for card in board.cards(*STARTED, here=True) if merge else ():
            board.tasks.unflag(card.task.id, *_RETRYABLE)
        # If a killed command left an order, keep its start time, so used retry rounds still count.
        now, left = time.time(), board.orders.get(RunOrder)
        order = RunOrder(
            slots=slots,
            default_agent=default,
            merge=merge,
            standing=standing,
            since=left.since if merge and left and left.merge else now,
            given=now,
            labels=labels,
            max_unread=max_unread,
        )
        board.orders.give(order)
        board.events.add(None, actor, "run", f"working through todo with {count(slots, 'slot')}")
    ws.wake_supervisor()


def environment_of_order(ws: Workspace) -> dict[str, str]:
    return environment.load(environment.order_env_file(ws))


def withdraw_order(ws: Workspace, actor: Actor, why: str, *, is_holdup: bool = False) -> None:
    with ws.board.transaction():
        if ws.board.orders.get(RunOrder):
            ws.board.orders.withdraw(RunOrder)
            ws.board.events.add(None, actor, "run", why, is_holdup=is_holdup)
            environment.order_env_file(ws).unlink(missing_ok=True)


def can_progress(card: Card, now: float) -> bool:
    """Whether the card can be expected to get further without the user."""
    if card.run is None or card.run.stalled:
        return False
    if card.run.remedy_at:
        return True
    if card.status is Status.LIMITED:  # The CLI retries, or mux does.
        return bool(card.run.turn_id or card.queued)
    age = now - card.run.status_at
    if card.status is Status.STARTING and age < _UNKNOWN_TIMEOUT:
        return True  # A start proceeds even if the card is flagged for attention.
    if card.status is Status.UNKNOWN:
        return age < _UNKNOWN_TIMEOUT
    if card.status is Status.IDLE and card.run.cause is Cause.BACKGROUND:
        return age < _BACKGROUND_TIMEOUT
    return card.status is Status.WORKING or (holds_slot(card) and not card.attention)


def needs_user(card: Card, *, merge: bool = False) -> bool:
    """Whether a card needs the user after the order has ended. With `merge`, `review` cards do."""
    open_ = (State.TODO, *STARTED) if merge else (State.TODO, State.DOING)
    if card.waits_for_others:
        return False
    flag, evidence = card.shown_flag, card.task.evidence
    # What a background check has found is for the review, and it may not have got to every task.
    is_for_review = flag and flag.landing and evidence and flag.landing == evidence.failure
    is_open = card.task.state in open_ and not card.task.lease_until
    return is_open or bool(card.attention and not is_for_review)


def next_to_start(
    ws: Workspace,
    config: Config,
    under_way: Collection[int],
    landing: Callable[[], bool] = bool,
    share: Share | None = None,
) -> list[int]:
    """The ids of the cards to start now. Withdraws the order when nothing can make progress.

    `landing()` says whether any work is about to enter the merge queue or be sent back from it.
    """
    board, share = ws.board, share or Share(ws)
    if not (order := board.orders.get(RunOrder)):
        return _next_subtasks(ws, config, under_way, share)
    transitions.expire_leases(board)
    # A worker's order is never withdrawn here, so skip the write lock that all machines share.
    is_endless = order.is_for_worker and not board.machines.is_draining()
    with board.transaction(write=not is_endless):
        if not (order := board.orders.get(RunOrder)):
            return []
        cards = board.cards(*STARTED, here=True)
        is_behind = _has_backlog(order, cards) and (board.landings.queued() or landing())
        free = 0 if is_behind else free_slots(cards, order.slots, under_way)
        spent = budgets.daily_limit_reason(ws, config)
        picker = Picker(
            ws, config, cards, under_way, config.agent or order.default_agent, share.load
        )
        now = time.time()
        moving = under_way or board.landings.queued() or any(can_progress(c, now) for c in cards)
        moving = moving or landing()
        candidates = [] if spent else picker.candidates(order, free, bool(moving))
        unread = _too_much_unread(config, order, cards) if candidates else None
        if unread:  # A subtask is part of work that has begun, and so is a resumed agent.
            tasks = map(board.tasks.get, candidates)
            candidates = [task.id for task in tasks if task.parent or task.state in STARTED]
        fitting = picker.within_memory(candidates)
        ready = picker.take(share, fitting)
        if len(candidates) < free:
            share.held_by = unread or picker.held_by
        if is_endless:
            return ready
        if order.is_for_worker and not (ready or moving):
            withdraw_order(ws, SUPERVISOR, f"{board.machine} is drained")
            return []
        moving = moving or order.standing or share.is_waiting
        starved = bool(candidates and not fitting and not picker.launching())
        since = (order.starved_since or now) if starved else None
        if since != order.starved_since:
            board.orders.give(order._replace(starved_since=since))
            if since:
                text = f"waiting: {free_memory.low_memory_message(config)}"
                board.events.add(None, SUPERVISOR, "run", text, is_holdup=True)
        # An agent that has just become idle may still free its memory.
        active_at = since and max([since, *(c.run.status_at for c in cards if c.run)])
        if not (ready or moving or (active_at and now - active_at < _MEMORY_TIMEOUT)):
            why = spent or (free_memory.low_memory_message(config) if since else None)
            text = f"nothing more can move{f': {why}' if why else ''}"
            withdraw_order(ws, SUPERVISOR, text, is_holdup=bool(why))
    return ready


def _has_backlog(order: RunOrder, cards: Iterable[Card]) -> bool:
    """Whether more finished tasks wait to land than the order has slots.

    Agents work in parallel but tasks land one after another, and each waiting task keeps a worktree
    and an agent, which slows every landing. Without a limit the queue would keep growing.
    """
    finished = (card for card in cards if card.task.state is State.REVIEW)
    waiting = sum(not (card.attention or card.waits_for_others) for card in finished)
    return bool(order.merge and waiting > order.slots)


def _too_much_unread(config: Config, order: RunOrder, cards: Iterable[Card]) -> str | None:
    """Why no task starts until the user has read more. Work that lands by itself does not count."""
    limit = order.max_unread or config.max_unread
    unread = sum(card.is_unread and bool(card.attention or not order.merge) for card in cards)
    if not limit or unread < limit:
        return None
    return f"the limit of {count(limit, 'unread task')} is reached; read or merge one"


def _next_subtasks(
    ws: Workspace, config: Config, under_way: Collection[int], share: Share
) -> list[int]:
    """The delegated subtasks to start now. They need no order, but the same limits apply."""
    todo = list(ws.board.tasks.ready(delegated=True))
    if not todo or budgets.daily_limit_reason(ws, config):
        return []
    cards = ws.board.cards(*STARTED, here=True)
    free = free_slots(cards, config.max_parallel, under_way)
    picker = Picker(ws, config, cards, under_way, config.agent, share.load)
    return picker.take(share, picker.within_memory(picker.with_a_slot(todo, free)))


def start_ordered(ws: Workspace, task_id: int) -> None:
    """Start a card with the environment of its parent's run, or of the order."""
    task = ws.board.tasks.get(task_id)
    try:
        env = environment.of_the_run(ws, task.parent) or environment_of_order(ws)
    except FileNotFoundError:
        withdraw_order(ws, SUPERVISOR, "the order's environment is gone")
        if task.parent:
            why = f"not started, as its parent's agent has gone: `mux start {task_id}` starts it"
            ws.board.tasks.flag(task_id, SUPERVISOR, FlagKind.START_FAILED, why)
        return
    config = None
    try:
        config = ws.config()
        if task.state in STARTED:
            _resume(ws, config, task, env)
        else:
            usual = catalog.routed(config, task) or catalog.default_name(config, env)
            away = ws.board.runs.limited_agents() if task.delegated else Holds(ws, config)
            other = usual in away and fallbacks.for_new_card(ws, config, task_id, usual, away)
            start.start(ws, config, SUPERVISOR, task_id, env, fallback=other or None)
    except (Busy, ShortOfMemory):
        return  # Another process has the task, or it is retried in a later round.
    except RemoteUnreachable:
        raise  # Not the card's fault: another machine may be able to reach the remote.
    except (MuxError, OSError) as error:
        # The end of a program's output is where it says what went wrong.
        cause = f"{error} {error.output[-250:] if isinstance(error, MuxError) and config else ''}"
        why = one_line(f"the start failed: {cause}", 400)
        ws.board.tasks.flag(task_id, SUPERVISOR, FlagKind.START_FAILED, why)
        if config is None:  # Every other card would fail in the same way.
            withdraw_order(ws, SUPERVISOR, one_line(str(error)))


def _resume(ws: Workspace, config: Config, task: Task, env: Mapping[str, str]) -> None:
    board = ws.board
    if next_step(view := task_views.of_task(ws, task.id, config)) is not Step.RESUME:
        return  # Someone else has started it.
    why = "You were cut off in the middle of a turn."
    prompt = "" if view.card.queued else start.prompt_after_interruption(ws, task, why)
    try:
        start.resume(ws, config, SUPERVISOR, task.id, env, prompt)
    except (Busy, ShortOfMemory):
        raise
    except (MuxError, OSError):
        with board.transaction():
            if order := board.orders.get(RunOrder):
                tried = [*order.not_resumed, task.run_id or 0]
                board.orders.give(order._replace(not_resumed=tried))
        raise

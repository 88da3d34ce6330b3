"""Ordering the supervisor to work through `todo`, and following it as it does."""

import time
from dataclasses import dataclass

from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BoardUnreachable
from mux.model import Card, RunOrder, State
from mux.planning import plan_reports
from mux.scheduler import dispatch
from mux.views import lookup, plans

_PROGRESS = (
    "started", "state", "attention", "compaction", "discarded", "landing", "sent back", "resumed",
    "review", "adopted",
)  # fmt: skip
_OF_A_TASK = (*_PROGRESS, "done", "published", "status")


@dataclass(frozen=True)
class Outcome:
    """The cards of a run, an `account` of its merges, and why some tasks are `left` to the user."""

    cards: list[Card]
    account: list[str]
    left: dict[int, str]


@command("run", user_only="work through todo")
def give_order(
    ctx: Context, slots: int | None, *, merge: bool, max_unread: int | None = None
) -> tuple[int, set[int]]:
    """Returns the cursor from which to follow the order, and the tasks that it concerns."""
    ws, config = ctx.ws, ctx.config
    cursor = ws.board.events.cursor()
    states = (State.TODO, State.DOING, *([State.REVIEW] if merge else []))
    involved = {c.task.id for c in ws.board.cards(*states, here=True) if not c.task.lease_until}
    dispatch.give_order(
        ws,
        config,
        ctx.actor,
        slots or config.max_parallel,
        ctx.env,
        merge=merge,
        max_unread=max_unread,
    )
    return cursor, involved


@command("autostart", user_only="work through todo")
def autostart(ctx: Context, slots: int) -> None:
    """Keep starting queued tasks, that many at a time. 0 switches it off."""
    if slots:
        dispatch.give_order(ctx.ws, ctx.config, ctx.actor, slots, ctx.env, standing=True)
    else:
        dispatch.withdraw_order(ctx.ws, ctx.actor, "autostart is off")


@command("run.outcome")
def outcome(ctx: Context, involved: set[int], *, merge: bool) -> Outcome:
    """With `merge`, the cards' whole plans count, so a restarted run ends as an unbroken one."""
    ws, account = ctx.ws, []
    here = ws.board.cards(here=True)
    cards = [card for card in here if card.task.id in involved or card.task.state is State.TODO]
    if merge:
        config, touched = ctx.approved_config, plan_reports.touched_by(ws, cards)
        ended = [plan_reports.conclude(ws, config, ctx.actor, plan, ctx.env) for plan in touched]
        by_id = {card.task.id: card for card in (*cards, *(c for r in ended for c in r.cards))}
        cards = [by_id[task_id] for task_id in sorted(by_id)]
        account = plans.account(cards, ended)
    left = (card for card in cards if dispatch.needs_user(card, merge=merge))
    return Outcome(cards, account, {card.task.id: plan_reports.outcome_of(card) for card in left})


@command("run.follow")
def follow(ctx: Context, cursor: int, involved: set[int] | None = None) -> set[int]:
    """Tell of progress until the order ends, or Ctrl-C withdraws it. Returns the started tasks."""
    try:
        return _tell_progress(ctx, cursor, involved)
    except KeyboardInterrupt:
        dispatch.withdraw_order(ctx.ws, ctx.actor, "interrupted")
        ctx.tell("no more are started; the running agents go on")
        raise


def _tell_progress(ctx: Context, cursor: int, involved: set[int] | None) -> set[int]:
    started: set[int] = set()
    through: set[int] = set()
    ws, woken, is_away = ctx.ws, time.monotonic(), False
    while True:
        try:
            standing = ws.board.orders.get(RunOrder)
            events = ws.board.events.since(cursor)
            own = [e for e in events if not (e.kind in _OF_A_TASK and ws.other_owner(e.task_id))]
        except BoardUnreachable as error:
            if not is_away:
                ctx.tell(f"{error.message}; the agents go on")
            is_away = True
            time.sleep(1)
            continue
        cursor, is_away = events[-1].id if events else cursor, False
        for event in own:
            if event.task_id and event.kind == "started":
                started.add(event.task_id)
            if event.task_id and event.kind in ("done", "published"):
                through.add(event.task_id)
                of = len((involved or set()) | started | through)
                tally = "" if involved is None else f" ({len(through)} of {of})"
                ctx.tell(f"{lookup.event_line(event)}{tally}")
            elif event.kind in _PROGRESS or event.is_holdup:
                ctx.tell(lookup.event_line(event))
        if not standing:
            return started
        if time.monotonic() - woken > 2:
            woken = time.monotonic()
            ws.wake_supervisor()
        time.sleep(1 if ws.address else 0.1)

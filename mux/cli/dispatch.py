"""`mux run`: gives the order to work through todo, and follows it."""

import os
import time
from typing import TYPE_CHECKING

import click

from mux.cli import output
from mux.cli.plans import cost_of
from mux.cli.root import Session, cli, has_terminal, json_option
from mux.errors import BoardUnreachable, LeftForUser
from mux.model import Actor, Card, Event, State
from mux.util.text import count, one_line
from mux.views import schema
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.config.schema import Config

_PROGRESS = (
    "started",
    "state",
    "attention",
    "compaction",
    "discarded",
    "landing",
    "sent back",
    "resumed",
    "review",
    "adopted",
)
_HELD_UP = ("waiting", "limited", "nothing more can move:")


@cli.command()
@click.option("-j", "slots", type=click.IntRange(1, 10_000), metavar="N", help="Agents at a time.")
@click.option("--merge", is_flag=True, help="Land finished work, and send failures back to agents.")
@click.option("--detach", is_flag=True, help="Return at once, and let it go on.")
@json_option
@click.pass_obj
def run(session: Session, slots: int | None, merge: bool, detach: bool, as_json: bool) -> None:
    """Work through todo until nothing can move.

    N defaults to `max_parallel`. Finished work waits in review. Exits 7 if a task needs the user
    for anything else; with --merge, if any has not landed. Ctrl-C starts no more, and leaves the
    running agents at work. With --merge it also picks up what a kill has cut off, and ends with
    what landed and what it cost.
    """
    from mux.planning import plan_reports
    from mux.scheduler import dispatch

    ws = session.recovered()
    config = ws.config()
    cursor = ws.board.events.cursor()
    states = (State.TODO, State.DOING, *([State.REVIEW] if merge else []))
    involved = {c.task.id for c in ws.board.cards(*states, here=True) if not c.task.lease_until}
    dispatch.give_order(
        ws, config, session.actor, slots or config.max_parallel, os.environ, merge=merge
    )
    if detach:
        output.note("working through todo; `mux` shows it, and `mux down` ends it")
        if as_json:
            output.data(schema.Task.each(c for c in ws.board.cards() if c.task.id in involved))
        return
    involved |= follow_order(ws, session.actor, cursor, involved)
    cards = [
        c for c in ws.board.cards(here=True) if c.task.id in involved or c.task.state is State.TODO
    ]
    account: list[str] = []
    if merge:
        cards, account = _account(session, config, cards)
    left = [card for card in cards if dispatch.needs_user(card, merge=merge)]
    if as_json:
        output.data(schema.Task.each(cards))
    else:
        tally = (f"{n} in {s}" for s in State if (n := sum(c.task.state is s for c in cards)))
        output.result("\n".join([*account, ", ".join(tally) or "there was nothing to do"]))
    if left:
        why = (f"task {card.task.id}: {plan_reports.outcome_of(card)}" for card in left)
        is_said = merge and has_terminal() and not as_json
        raise LeftForUser(
            f"{count(len(left), 'task')} cannot go on without you",
            f"`mux` shows them. Then `mux run{' --merge' * merge}` goes on.",
            output="" if is_said else "\n".join(why),
        )


def _account(session: Session, config: "Config", cards: list[Card]) -> tuple[list[Card], list[str]]:
    """The cards with the rest of their plans, and the lines that tell what came of them.

    So a run that was killed and started again ends as an unbroken one does.
    """
    from mux.planning import plan_reports

    plans = [
        plan_reports.conclude(session.ws, config, session.actor, report, os.environ)
        for report in plan_reports.touched_by(session.ws, cards)
    ]
    by_id = {card.task.id: card for card in (*cards, *(c for r in plans for c in r.cards))}
    cards = [by_id[task_id] for task_id in sorted(by_id)]
    lines = [f"plan {r.plan.id}: {r.plan.title}\n{r.account}\n" for r in plans if r.account]
    for heading, group in plan_reports.by_outcome(cards).items():
        lines.append(f"{heading}:")
        lines += [
            f"  task {card.task.id}, {one_line(card.task.title, 72)}:"
            f" {plan_reports.outcome_of(card)}"
            for card in group
        ]
    usage = plan_reports.spent(cards, (report.plan for report in plans))
    return cards, [*lines, f"cost: {cost_of(usage)}"] if cards else []


def follow_order(
    ws: Workspace, actor: Actor, cursor: int, involved: set[int] | None = None
) -> set[int]:
    """Until it ends, or Ctrl-C withdraws it. Returns the tasks that were started meanwhile."""
    from mux.scheduler import dispatch

    try:
        return _show_progress(ws, cursor, involved)
    except KeyboardInterrupt:
        dispatch.withdraw_order(ws, actor, "interrupted")
        output.note("no more are started; the running agents go on")
        raise


def _show_progress(ws: Workspace, cursor: int, involved: set[int] | None) -> set[int]:
    from mux.scheduler import dispatch

    started: set[int] = set()
    through: set[int] = set()
    woken, is_away = time.monotonic(), False
    while True:
        try:
            standing = ws.board.orders.get(dispatch.ORDER)
            events = ws.board.events.since(cursor)
            own = [event for event in events if not _is_of_another_machine(ws, event)]
        except BoardUnreachable as error:
            if not is_away:
                output.note(f"{error.message}; the agents go on")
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
                output.note(f"{output.event_line(event)}{tally}")
            elif event.kind in _PROGRESS or event.text.startswith(_HELD_UP):
                output.note(output.event_line(event))
        if not standing:
            return started
        if time.monotonic() - woken > 2:
            woken = time.monotonic()
            ws.wake_supervisor()
        time.sleep(1 if ws.address else 0.1)


def _is_of_another_machine(ws: Workspace, event: Event) -> bool:
    is_shown = ws.address and event.kind in (*_PROGRESS, "done", "published", "status")
    task = ws.board.tasks.find(event.task_id) if is_shown else None
    return bool(task and ws.board.is_elsewhere(task))

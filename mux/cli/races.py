"""Commands that end a race: compare and pick."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from mux.cli import output
from mux.cli.landing import through_the_queue
from mux.cli.root import Session, cli, for_each, json_option, task_argument, tasks_argument
from mux.errors import MuxError
from mux.util.text import listing, one_line
from mux.views import schema

if TYPE_CHECKING:
    from mux.views.comparison import ComparedTask


@cli.command()
@tasks_argument
@click.option("--no-check", is_flag=True, help="Show the verdicts there are, and run no check.")
@click.option("--review", is_flag=True, help="Have the reviewers read what they have not yet read.")
@json_option
@click.pass_obj
def compare(
    session: Session, task_ids: tuple[int, ...], no_check: bool, review: bool, as_json: bool
) -> int:
    """Set the tasks of a race side by side.

    Shows each one's check, reviews, diff size, time and cost. Finished work that has no verdict
    is checked first. One id stands for its race, and none for the only open race.
    """
    from mux.merge import preflight
    from mux.review import review_run
    from mux.views import comparison

    ws = session.recovered()
    named = session.tasks(task_ids) if task_ids or ws.task_here() else []
    field = comparison.tasks_to_compare(ws, named)
    if review:
        review_run.require_reviewers(ws, ws.config(), session.actor)
    comparison.measure(ws, field)
    if not no_check and session.actor.task is None and ws.config().check:
        due = comparison.unchecked(comparison.compare(ws, field))
        for outcome in through_the_queue(session, due, preflight.Options(lands=False)).values():
            if isinstance(outcome, MuxError):
                output.note(outcome.message)

    def ask(task_id: int) -> None:
        review_run.review(ws, ws.config(), session.actor, task_id, os.environ, tell=output.note)

    due = comparison.unreviewed(comparison.compare(ws, field)) if review else []
    code = for_each(due, ask, at_once=max(1, len(due)))
    entrants = comparison.compare(ws, field)
    if as_json:
        output.data([schema.Compared.of(e.card, worked=e.seconds, files=e.files) for e in entrants])
    else:
        _show(entrants)
        if not review and ws.settings().review.voters and comparison.unreviewed(entrants):
            output.note("`--review` has the reviewers read them")
    return code


def _show(entrants: "Sequence[ComparedTask]") -> None:
    rows = [(str(e.id), *(fact or "-" for fact in e.facts().values())) for e in entrants]
    output.table([("ID", *map(str.upper, entrants[0].facts())), *rows])
    for entrant in entrants:
        if entrant.card.attention and not entrant.check:
            output.note(f"task {entrant.id}: {one_line(entrant.card.attention)}")


@cli.command()
@task_argument
@json_option
@click.pass_obj
def pick(session: Session, task_id: int | None, as_json: bool) -> None:
    """Keep one task of a race, and discard the others.

    Nothing is merged yet. One `mux undo` brings all the others back.
    """
    from mux.merge import race_pick

    ws, task_id = session.recovered(), session.task(task_id)
    discards = race_pick.pick(ws, session.actor, task_id, os.environ)
    session.end_try_of_closed_task()
    gone = [operation.task_id for operation in discards]
    if as_json:
        output.data(schema.Picked.of(ws.board.card(task_id), discarded=gone))
    elif gone:
        back = f"`mux undo {discards[-1].id}` takes that back"
        output.result(f"task {task_id}: picked; discarded task {listing(gone)}; {back}")
    else:
        output.result(f"task {task_id}: picked; no other task of its race is open")

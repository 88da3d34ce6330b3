import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mux.cli import output
from mux.cli.base import Section, Session, has_terminal, subcommand
from mux.cli.params import (
    Duration,
    agent_names,
    branch_names,
    file_option,
    sandbox_option,
    text_from,
)
from mux.errors import BadInput, MuxError
from mux.util.text import count, listing, one_line
from mux.views import schema

if TYPE_CHECKING:
    from mux.commands.plan import Draft

T = TypeVar("T")


@subcommand(Section.PLANNING, 1)
@click.argument("goal", required=False)
@file_option
@click.option(
    "-a", "--agent", metavar="NAME", shell_complete=agent_names,
    help="The planner, as NAME or NAME:MODEL. Default: that of the role `plan`.",
)  # fmt: skip
@click.option("--from", "written", metavar="FILE", help="Take this plan, and ask no planner.")
@click.option("-y", "--yes", is_flag=True, help="Accept the plan without asking.")
@click.option("--base", metavar="BRANCH", shell_complete=branch_names, help="Plan for this branch.")
@sandbox_option
@click.option("--yolo", is_flag=True, help="Let the plan's agents act without asking.")
@click.option("--again", is_flag=True, help="Add cards even if this goal has a plan already.")
@click.option("--no-cache", is_flag=True, help="Ask the planner even if it has answered before.")
@click.option("--timeout", type=Duration(), default="20m", help="For the planner. Default: 20m.")
def plan(
    session: Session, /, goal: str | None, file: str | None, yes: bool, **options: Any
) -> None:
    """Have a planner split a goal into cards.

    The plan is shown as a graph, to accept or to edit. With no terminal and no --yes, it is only
    shown. A goal that has a plan gets no second one, so the command is safe to repeat.
    """
    from mux.commands.plan import Draft, accept, draft
    from mux.views import plans

    written, yolo, sandbox = map(options.pop, ("written", "yolo", "sandbox"))
    if written and (options["agent"] or options["no_cache"]):
        raise BadInput("with `--from`, no planner is asked", "Leave out `-a` and `--no-cache`.")
    if goal and not file and os.path.isfile(goal):  # noqa: PTH113 (a goal is too long for `Path`)
        raise BadInput(f"`{one_line(goal)}` is a file, and no goal", "Put `-f` before it.")
    text = text_from(goal, file)
    own = (text_from(None, written) or "", _name(written)) if written else None
    found = draft(session, text, file and _name(file), own, **options)
    if not isinstance(found, Draft):
        session.answer(schema.Plan.of(found), plans.standing(found))
        return
    _draw(session, found)
    take = partial(accept, session, yolo=yolo, sandbox=sandbox, again=options["again"])
    if not (yes or (has_terminal() and not session.as_json)):
        session.tell("no cards were added; `--yes` accepts this plan")
        outline = found.proposal.outline.as_document()
        session.answer(schema.ProposedPlan.of(id=None, **outline, cards={}))
        return
    report = take(found) if yes else _negotiate(session, found, take)
    pairs = listing([f"{key}={task}" for key, task in report.plan.cards.items()], 20)
    added = f"\nplan {report.plan.id}: added {count(len(report.cards), 'card')}: {pairs}"
    session.answer(schema.Plan.of(report), added)
    session.remark("`mux run --merge` carries it out")


def _name(file: str) -> str:
    return "standard input" if file == "-" else one_line(file, 300)


def _draw(session: Session, draft: "Draft") -> None:
    from mux.views import plans

    session.print(plans.proposal(session.config, draft.proposal.outline, session.env))


def _negotiate(session: Session, draft: "Draft", accept: Callable[["Draft"], T]) -> T:
    """Ask until the plan is accepted. An edit that cannot be used stays in its file."""
    from mux.tui import programs

    file, is_usable = None, True
    while (answer := _choice(can_accept=is_usable)) != "q":
        try:
            if answer == "a":
                return accept(draft)
            file = file or draft.file(session)
            programs.edit(file, 0, None, session.env)
            is_usable = False
            _draw(session, edited := draft.edited(text_from(None, str(file)) or ""))
            draft, is_usable = edited, True
        except MuxError as failure:
            output.error(failure)
    kept = f"Your edits are kept; add `--from {file}` to go on with them."
    raise MuxError("the plan was not accepted", kept if file else "")


def _choice(*, can_accept: bool) -> str:
    """A word counts by its first letter."""
    ask = "\nAccept, edit or quit?" if can_accept else "\nEdit or quit?"
    letters = click.Choice(["a", "e", "q"] if can_accept else ["e", "q"], case_sensitive=False)
    return str(click.prompt(ask, type=letters, err=True, value_proc=lambda s: letters(s[:1])))

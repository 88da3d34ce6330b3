"""Commands for plans: making one from a goal, and seeing what came of it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from mux.cli import completion, output
from mux.cli.root import Duration, Session, cli, file_option, has_terminal, json_option, text_from
from mux.errors import BadInput, MuxError
from mux.model import CLOSED, State, Usage
from mux.util.text import count, listing, one_line
from mux.views import schema

if TYPE_CHECKING:
    from mux.config.schema import Config
    from mux.planning.outlines import Outline
    from mux.planning.plan_reports import Report
    from mux.planning.propose import Goal, Proposal


@cli.command()
@click.argument("goal", required=False)
@file_option
@click.option(
    "-a",
    "--agent",
    metavar="NAME",
    shell_complete=completion.agents,
    help="The planner, as NAME or NAME:MODEL. Default: that of the role `plan`.",
)
@click.option("--from", "written", metavar="FILE", help="Take this plan, and ask no planner.")
@click.option("-y", "--yes", is_flag=True, help="Accept the plan without asking.")
@click.option(
    "--base", metavar="BRANCH", shell_complete=completion.branches, help="Plan for this branch."
)
@click.option("--yolo", is_flag=True, help="Let the plan's agents act without asking.")
@click.option("--again", is_flag=True, help="Add cards even if this goal has a plan already.")
@click.option("--no-cache", is_flag=True, help="Ask the planner even if it has answered before.")
@click.option("--timeout", type=Duration(), default="20m", help="For the planner. Default: 20m.")
@json_option
@click.pass_obj
def plan(
    session: Session,
    goal: str | None,
    file: str | None,
    agent: str | None,
    written: str | None,
    yes: bool,
    base: str | None,
    yolo: bool,
    again: bool,
    no_cache: bool,
    timeout: float,
    as_json: bool,
) -> None:
    """Have a planner split a goal into cards.

    The plan is shown as a graph, to accept or to edit. With no terminal and no --yes, it is only
    shown. A goal that has a plan gets no second one, so the command is safe to repeat.
    """
    from mux.planning import outlines, plan_reports, propose

    if written and (agent or no_cache):
        raise BadInput("with `--from`, no planner is asked", "Leave out `-a` and `--no-cache`.")
    if goal and not file and os.path.isfile(goal):  # noqa: PTH113 (a goal is too long for `Path`)
        raise BadInput(f"`{one_line(goal)}` is a file, and no goal", "Put `-f` before it.")
    ws, actor = session.watched(), session.actor
    config, text = ws.config(), text_from(goal, file)
    own = outlines.read(text_from(None, written) or "", _name(written)) if written else None
    text = propose.as_goal(own) if own and text is None else text
    wanted = propose.goal_of(ws, config, actor, text or "", base, file and _name(file))
    if not again and (known := ws.board.plans.standing(wanted.digest)):
        output.note(f"this is plan {known.id} already, so nothing was added; `--again` plans anew")
        _show_report(plan_reports.of(ws, known.id), as_json)
        return
    if own:
        proposal = propose.Proposal(own)
    else:
        planner = propose.planner_of(config, agent, os.environ)
        output.note(f"{planner[0]} is planning on {wanted.base}")
        proposal = propose.propose(
            ws, config, wanted, planner, os.environ, time_limit=timeout, cache=not no_cache
        )
        if proposal.cached:
            output.note("this is its earlier answer; `--no-cache` asks again")
    _warn_of_earlier(session, wanted)
    drawn = _drawn(config, proposal.outline)
    if not as_json:
        output.result(drawn)

    def accept(agreed: "Proposal") -> "Report":
        made = propose.accept(ws, config, actor, wanted, agreed, os.environ, yolo=yolo, again=again)
        return plan_reports.of(ws, made.id)

    if yes:
        report: Report | None = accept(proposal)
    elif has_terminal() and not as_json:
        report = _negotiate(session, config, wanted, proposal, accept)
    else:
        report = None
        output.note("no cards were added; `--yes` accepts this plan")
    if as_json:
        unaccepted = schema.ProposedPlan.of(id=None, **proposal.outline.as_document(), cards={})
        output.data(schema.Plan.of(report) if report else unaccepted)
    elif report:
        pairs = listing([f"{key}={task}" for key, task in report.plan.cards.items()], 20)
        output.result(f"\nplan {report.plan.id}: added {count(len(report.cards), 'card')}: {pairs}")
        output.note("`mux run --merge` carries it out")


def _name(file: str) -> str:
    return "standard input" if file == "-" else one_line(file, 300)


def _warn_of_earlier(session: Session, goal: "Goal") -> None:
    """A document that has been reworded is a new goal."""
    board = session.ws.board
    for earlier in (p for p in board.plans.all() if goal.source and p.source == goal.source):
        cards = board.cards_of_plan(earlier.id)
        if left := [card.task.id for card in cards if card.task.state not in CLOSED]:
            output.note(
                f"warning: plan {earlier.id} came from {goal.source} too,"
                f" and task {listing(left)} of it stays open"
            )


def _negotiate(
    session: Session,
    config: "Config",
    goal: "Goal",
    proposal: "Proposal",
    accept: "Callable[[Proposal], Report]",
) -> "Report":
    """Until the plan is accepted. An edit that cannot be used stays in its file, to be mended."""
    from mux.planning import outlines, propose
    from mux.tui import programs

    draft, is_usable = None, True
    while True:
        answer = _choice(can_accept=is_usable)
        if answer == "q":
            kept = f"Your edits are kept; add `--from {draft}` to go on with them."
            raise MuxError("the plan was not accepted", kept if draft else "")
        try:
            if answer == "a":
                return accept(proposal)
            draft = draft or propose.draft_file(session.ws, goal, proposal.outline)
            programs.edit(draft, 0, None, os.environ)
            is_usable = False
            edited = outlines.read(text_from(None, str(draft)) or "", "your edit")
            output.result(_drawn(config, edited))
            proposal, is_usable = replace(proposal, outline=edited), True
        except MuxError as failure:
            output.error(failure)


def _choice(*, can_accept: bool) -> str:
    """A word counts by its first letter."""
    ask = "\nAccept, edit or quit?" if can_accept else "\nEdit or quit?"
    letters = click.Choice(["a", "e", "q"] if can_accept else ["e", "q"], case_sensitive=False)
    return str(click.prompt(ask, type=letters, err=True, value_proc=lambda s: letters(s[:1])))


def _drawn(config: "Config", outline: "Outline") -> str:
    from mux.planning import graph, propose

    nodes = []
    for step in outline.in_order():
        agent = propose.agent_of(config, step, os.environ)
        facts = [listing([*filter(None, [step.role]), *step.labels]), agent]
        facts += [f"after {listing(step.after)}"] if step.after else []
        lines = [f"{step.id}  {step.heading}  ({'; '.join(filter(None, facts))})"]
        details = [] if step.description == step.heading else _wrapped(step.description)
        details += [line for text in step.acceptance for line in _wrapped(text, "✓ ")]
        details += _wrapped(", ".join(step.paths), "in ") if step.paths else []
        nodes.append(graph.Node(step.id, step.after, [*lines, *(f"  {s}" for s in details)]))
    return "\n".join([*graph.draw(nodes), *_risks(outline.risk_points)])


def _wrapped(text: str, mark: str = "") -> list[str]:
    import textwrap

    lines = [part for line in text.split("\n") for part in textwrap.wrap(line, 72 - len(mark))]
    return [f"{' ' * len(mark) if number else mark}{line}" for number, line in enumerate(lines)]


def _risks(points: Sequence[str]) -> list[str]:
    return ["", "Risks:", *(line for p in points for line in _wrapped(p, "- "))] if points else []


@cli.command()
@click.argument("plan_id", metavar="[PLAN]", type=click.IntRange(1, 2**62), required=False)
@json_option
@click.pass_obj
def plans(session: Session, plan_id: int | None, as_json: bool) -> None:
    """List the plans, or show how one stands.

    Once a plan has ended, the summariser's report is shown too.
    """
    from mux.planning import plan_reports

    ws = session.watched()
    if plan_id:
        report = plan_reports.of(ws, plan_id)
        if report.has_ended and session.actor.task is None:
            report = plan_reports.conclude(ws, ws.settings(), session.actor, report, os.environ)
        _show_report(report, as_json)
        return
    found = [plan_reports.of(ws, each.id) for each in ws.board.plans.all()]
    if as_json:
        output.data(schema.Plan.each(found))
    elif found:
        rows = [(str(r.plan.id), _progress(r), cost_of(r.usage), r.plan.title) for r in found]
        output.table([("PLAN", "DONE", "COST", "GOAL"), *rows])
    else:
        output.note('no plans; `mux plan "GOAL"` makes one')


def _progress(report: "Report") -> str:
    return f"{sum(card.task.state is State.DONE for card in report.cards)} of {len(report.cards)}"


def cost_of(usage: Usage) -> str:
    return "none reported" if usage.is_unknown else str(usage)


def _show_report(report: "Report", as_json: bool) -> None:
    from mux.planning import graph, plan_reports

    if as_json:
        output.data(schema.Plan.of(report))
        return
    cards = {card.task.id: card for card in report.cards}
    after = {task_id: [i for i in card.after if i in cards] for task_id, card in cards.items()}
    nodes = [
        graph.Node(
            i,
            after[i],
            [
                f"{i}  {one_line(cards[i].task.title)}",
                f"  {one_line(plan_reports.outcome_of(cards[i]))}",
            ],
        )
        for i in graph.in_order(after)  # The user may have reordered them.
    ]
    lines = [f"plan {report.plan.id}: {report.plan.title}", "", *graph.draw(nodes)]
    lines += [*_risks(report.plan.risk_points), *(["", report.account] if report.account else [])]
    output.result(
        "\n".join([*lines, "", f"{_progress(report)} done; cost: {cost_of(report.usage)}"])
    )

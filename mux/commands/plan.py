"""Making a plan from a goal, and reporting what came of one."""

from dataclasses import dataclass, replace
from pathlib import Path

from mux.commands.base import command
from mux.commands.context import Context
from mux.model import CLOSED
from mux.planning import outlines, plan_reports, propose
from mux.planning.plan_reports import Report
from mux.util.text import listing


@dataclass(frozen=True)
class Draft:
    """A plan that has not been accepted yet."""

    goal: propose.Goal
    proposal: propose.Proposal

    def file(self, ctx: Context) -> Path:
        """The file in which the user edits it."""
        return propose.draft_file(ctx.ws, self.goal, self.proposal.outline)

    def edited(self, text: str) -> "Draft":
        return Draft(self.goal, replace(self.proposal, outline=outlines.read(text, "your edit")))


@command("plan", user_only="make a plan", first=Context.refreshed)
def draft(
    ctx: Context,
    text: str | None,
    source: str | None,
    written: tuple[str, str] | None,
    *,
    base: str | None,
    agent: str | None,
    again: bool,
    no_cache: bool,
    timeout: float,
) -> Draft | Report:
    """Ask the planner, or take the plan that is `written`: its text, and where that is from.

    Without `again`, a goal that has a plan already gets that plan's report.
    """
    ws, config = ctx.ws, ctx.config
    own = outlines.read(*written) if written else None
    text = propose.as_goal(own) if own and text is None else text
    goal = propose.goal_of(ws, config, text or "", base, source)
    if not again and (known := ws.board.plans.standing(goal.digest)):
        ctx.tell(f"this is plan {known.id} already, so nothing was added; `--again` plans anew")
        return plan_reports.of(ws, known.id)
    if own:
        proposal = propose.Proposal(own)
    else:
        planner = propose.planner_of(config, agent, ctx.env)
        ctx.tell(f"{planner[0]} is planning on {goal.base}")
        proposal = propose.propose(
            ws, config, goal, planner, ctx.env, time_limit=timeout, cache=not no_cache
        )
        if proposal.cached:
            ctx.tell("this is its earlier answer; `--no-cache` asks again")
    # A document that has been reworded is a new goal, so its earlier plans may still be open.
    for earlier in (plan for plan in ws.board.plans.all() if source and plan.source == source):
        cards = ws.board.cards_of_plan(earlier.id)
        if left := [card.task.id for card in cards if card.task.state not in CLOSED]:
            ctx.tell(
                f"warning: plan {earlier.id} came from {source} too,"
                f" and task {listing(left)} of it stays open"
            )
    return Draft(goal, proposal)


@command("plan.accept", user_only="accept a plan", first=Context.refreshed)
def accept(ctx: Context, agreed: Draft, *, yolo: bool, sandbox: bool | None, again: bool) -> Report:
    ws, goal, proposal = ctx.ws, agreed.goal, agreed.proposal
    made = propose.accept(
        ws, ctx.config, ctx.actor, goal, proposal, ctx.env, yolo=yolo, sandbox=sandbox, again=again
    )
    return plan_reports.of(ws, made.id)


@command("plan.report", first=Context.refreshed)
def report(ctx: Context, plan_id: int) -> Report:
    """How the plan stands. Once it has ended, the user also gets the summariser's account."""
    found = plan_reports.of(ctx.ws, plan_id)
    if found.has_ended and not ctx.actor.is_agent:
        return plan_reports.conclude(ctx.ws, ctx.ws.settings(), ctx.actor, found, ctx.env)
    return found

import click

from mux.cli.base import Section, Session, subcommand
from mux.views import schema


@subcommand(Section.PLANNING, 2)
@click.argument("plan_id", metavar="[PLAN]", type=click.IntRange(1, 2**62), required=False)
def plans(session: Session, plan_id: int | None) -> None:
    """List the plans, or show how one stands.

    Once a plan has ended, the summariser's report is shown too.
    """
    from mux.commands import plan
    from mux.views.plans import cost, every, progress, standing

    if plan_id:
        report = plan.report(session, plan_id)
        session.answer(schema.Plan.of(report), standing(report))
        return
    found = every(session.refreshed())
    rows = [(str(r.plan.id), progress(r), cost(r.usage), r.plan.title) for r in found]
    head, none = ("PLAN", "DONE", "COST", "GOAL"), 'no plans; `mux plan "GOAL"` makes one'
    session.table(schema.Plan.each(found), head, rows, otherwise=none)

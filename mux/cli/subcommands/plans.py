import click

from mux.cli import output
from mux.cli.root import Section, subcommand
from mux.cli.session import Session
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
    table = output.table(("PLAN", "DONE", "COST", "GOAL"), rows)
    session.answer(
        schema.Plan.each(found), table, otherwise='no plans; `mux plan "GOAL"` makes one'
    )

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import tasks_argument
from mux.util.text import one_line
from mux.views import schema


@subcommand(Section.PLANNING, 4, one_repository=True)
@tasks_argument()
@click.option("--no-check", is_flag=True, help="Show the verdicts there are, and run no check.")
@click.option("--review", is_flag=True, help="Have the reviewers read what they have not yet read.")
def compare(session: Session, task_ids: tuple[int, ...], no_check: bool, review: bool) -> int:
    """Set the tasks of a race side by side.

    Shows each one's check, reviews, diff size, time and cost. Finished work that has no verdict
    is checked first. One id stands for its race, and none for the only open race.
    """
    from mux.commands import race
    from mux.commands.review import review as ask_reviewers
    from mux.views import comparison

    def ask(task_id: int) -> None:
        ask_reviewers(session, task_id)

    named = session.tasks(task_ids) if task_ids or session.task_here() else []
    field = race.measure(session, named, check=not no_check, for_review=review)
    due = comparison.unreviewed(comparison.compare(session.ws, field)) if review else []
    code = session.for_each(due, ask, at_once=max(1, len(due)))
    found = comparison.compare(session.ws, field)
    rows = [(str(each.id), *(fact or "-" for fact in each.facts().values())) for each in found]
    data = [schema.Compared.of(each.card, worked=each.seconds, files=each.files) for each in found]
    session.table(data, ("ID", *map(str.upper, found[0].facts())), rows)
    if not session.as_json:
        for each in (each for each in found if each.card.attention and not each.check):
            session.tell(f"task {each.id}: {one_line(each.card.attention or '')}")
        if not review and session.ws.settings().review.voters and comparison.unreviewed(found):
            session.tell("`--review` has the reviewers read them")
    return code

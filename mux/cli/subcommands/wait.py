import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import Duration, tasks_argument
from mux.errors import MuxError, TimedOut
from mux.model import State, Status
from mux.util.text import listing
from mux.views import schema

_GOALS = [*State, *Status]


@subcommand(Section.AGENTS, 8, one_repository=True)
@tasks_argument()
@click.option(
    "--for", "goals", multiple=True, metavar="STATE_OR_STATUS",
    type=click.Choice([goal.value for goal in _GOALS], case_sensitive=False),
    help="Such as review, done, idle or waiting. Repeat it to accept any of several.",
)  # fmt: skip
@click.option("--timeout", type=Duration(), metavar="S", help="Exit 6 after this many seconds.")
def wait(
    session: Session, task_ids: tuple[int, ...], goals: tuple[str, ...], timeout: float | None
) -> None:
    """Block until tasks are in a state or have a status.

    All must be there at once, with no message queued. Exits 1 as soon as one cannot get there.

    An agent leaves out --for to wait for its subtasks, by default all of them. Their work is merged
    into its worktree, and their results are printed.
    """
    from mux.commands.wait import for_subtasks, own_subtasks, wait

    if not goals or (State.DONE in goals and task_ids and own_subtasks(session) >= {*task_ids}):
        reports = for_subtasks(session, task_ids, timeout)
        session.answer(
            [schema.Subtask.of(report.card, report=report.text) for report in reports],
            "\n\n".join(map(str, reports)),
            otherwise="no subtask is open, and you have had every result",
        )
        if stuck := [report.card.task.id for report in reports if report.needs]:
            raise MuxError(f"task {listing(stuck)} cannot go on without an answer or help")
        if left := [report.card.task.id for report in reports if not report.closed]:
            raise TimedOut(f"timed out after {timeout:g} s, with task {listing(left)} unfinished")
        session.as_json = False
    if goals:
        session.answer(schema.Task.each(wait(session, session.tasks(task_ids), goals, timeout)))

import time

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.errors import BadInput
from mux.model import STARTED
from mux.util.text import age, count
from mux.views import schema


@subcommand(Section.LANDING, 2)
@task_argument(STARTED)
@click.argument("turn", type=click.IntRange(0), required=False)
@click.option("--list", "only_list", is_flag=True, help="List the turns.")
@click.option("-m", "--message", default="", help="What the agent is to do instead.")
@click.option("--no-send", is_flag=True, help="Tell the agent nothing.")
def rewind(
    session: Session,
    task_id: int | None,
    turn: int | None,
    only_list: bool,
    message: str,
    no_send: bool,
) -> None:
    """Take a worktree back to the end of an earlier turn.

    With no TURN, the last change is taken back; turn 0 is the start. The agent must be at rest,
    and is told. `mux undo` brings the later work back.
    """
    from mux.commands import turns

    if message and no_send:
        raise BadInput("there is both a message and `--no-send`", "Give one of them.")
    task_id = session.task(task_id)
    if not only_list:
        done = turns.rewind(session, task_id, turn, message, tell_agent=not no_send)
        back = f"`mux undo {done.operation}` takes that back"
        session.show(task_id, f"task {task_id}: {done.text}; {back}")
        return
    data, rows = [], []
    for point, size in turns.points(session, task_id):
        changes = f"{count(size.files, 'file')}, +{size.added} -{size.removed}"
        rows.append((str(point.number), age(time.time() - point.at), changes, point.said))
        data.append(schema.Turn.of(point, changes=schema.Size.of(size)))
    session.table(data, ("TURN", "AGE", "CHANGES", "ABOUT"), rows)

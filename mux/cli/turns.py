"""Commands that work with a task's turns: try and rewind."""

import os
import time

import click

from mux.cli import output
from mux.cli.root import Session, cli, json_option, task_argument
from mux.errors import BadInput
from mux.util.text import age, count
from mux.views import schema
from mux.workspace import Workspace


@cli.command("try")
@task_argument
@click.option("--off", is_flag=True, help="Put your own branch back.")
@json_option
@click.pass_obj
def try_(session: Session, task_id: int | None, off: bool, as_json: bool) -> None:
    """Show a task's work in your own checkout, and follow its turns.

    The checkout must be clean. HEAD is detached there, so no branch moves. It ends with --off, or
    when the task is merged or discarded.
    """
    from mux.merge import try_out

    ws = session.recovered()
    if off:
        if trial := try_out.end(ws, session.actor):
            session.show(trial.task, as_json, f"{trial.folder} is back on {trial.home}")
        elif as_json:
            output.data(None)
        else:
            output.note("no task is being tried; your checkout stays as it is")
        return
    task_id = session.task(task_id)
    shown = try_out.begin(ws, ws.config(), session.actor, task_id, os.environ)
    for line in shown.notes:
        output.note(f"note: {line}")
    trial = shown.trial
    text = f"{trial.folder} shows task {task_id}; `mux try --off` goes back to {trial.home}"
    session.show(task_id, as_json, text)


@cli.command()
@task_argument
@click.argument("turn", type=click.IntRange(0), required=False)
@click.option("--list", "only_list", is_flag=True, help="List the turns.")
@click.option("-m", "--message", default="", help="What the agent is to do instead.")
@click.option("--no-send", is_flag=True, help="Tell the agent nothing.")
@json_option
@click.pass_obj
def rewind(
    session: Session,
    task_id: int | None,
    turn: int | None,
    only_list: bool,
    message: str,
    no_send: bool,
    as_json: bool,
) -> None:
    """Take a worktree back to the end of an earlier turn.

    With no TURN, the last change is taken back; turn 0 is the start. The agent must be at rest,
    and is told. `mux undo` brings the later work back.
    """
    from mux.merge import rewinds

    if message and no_send:
        raise BadInput("there is both a message and `--no-send`", "Give one of them.")
    ws, task_id = session.recovered(), session.task(task_id)
    if only_list:
        _list_turns(ws, task_id, as_json)
        return
    operation = rewinds.rewind(
        ws,
        ws.config(),
        session.actor,
        task_id,
        os.environ,
        turn,
        message=message,
        tell_agent=not no_send,
    )
    if message and not operation.facts["told"]:
        output.note("note: the task has no agent to tell, so the message was not sent")
    text = f"task {task_id}: {operation.facts['text']}; `mux undo {operation.id}` takes that back"
    session.show(task_id, as_json, text)


def _list_turns(ws: Workspace, task_id: int, as_json: bool) -> None:
    from mux.merge import rewinds

    found = rewinds.sized_points(ws, task_id)
    if as_json:
        output.data([schema.Turn.of(p, changes=schema.Size.of(size)) for p, size in found])
        return
    rows = [("TURN", "AGE", "CHANGES", "ABOUT")]
    for point, size in found:
        changes = f"{count(size.files, 'file')}, +{size.added} -{size.removed}"
        rows.append((str(point.number), age(time.time() - point.at), changes, point.said))
    output.table(rows)

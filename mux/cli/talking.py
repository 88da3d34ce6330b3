"""Commands that talk to running agents, wait for them, and hear from them."""

import os
from pathlib import Path

import click

from mux.cli import output
from mux.cli.root import (
    TASK_ID,
    Duration,
    Session,
    cli,
    file_option,
    json_option,
    task_argument,
    tasks_argument,
    text_from,
)
from mux.errors import BadInput, MuxError
from mux.model import Delivery, State, Status
from mux.workspace import Workspace

_GOALS = [*State, *Status]


@cli.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="[ID] [TEXT]", nargs=-1)
@file_option
@json_option
@click.pass_obj
def send(session: Session, words: tuple[str, ...], file: str | None, as_json: bool) -> None:
    """Send an agent a message.

    It is typed only into an idle, empty input box; until then it is queued. Put `--` before a
    text that begins with a dash.
    """
    from mux.tasks import talking

    has_id = len(words) > 1 or (bool(words) and (file is not None or not session.ws.task_here()))
    task_id = session.task(TASK_ID(words[0]) if has_id else None)
    rest = words[has_id:]
    if len(rest) > 1:
        raise click.UsageError("the message is one argument; put it in quotes")
    text = text_from(rest[0] if rest else None, file) or ""
    ws = session.recovered()
    message = talking.send(ws, ws.sources.load(), session.actor, task_id, text, os.environ)
    state = Delivery.QUEUED if message.state is Delivery.SENDING else message.state
    if as_json:
        output.data(
            {"task": task_id, "message": message.id, "state": state, "why": message.note or None}
        )
    if state in (Delivery.IN_DOUBT, Delivery.DROPPED):
        raise MuxError(f"the message is {state}: {message.note}", f"Look first: mux peek {task_id}")
    if not as_json:
        output.result(f"{state}: {message.note}" if message.note else state)


@cli.command()
@click.argument("text", required=False)
@click.option("-a", "--agent", metavar="NAME", help="The agent. Default: the first installed.")
@click.option("--model", metavar="NAME", help="The agent's model.")
@click.option(
    "--timeout", type=Duration(), default="30m", show_default=True, help="How long to wait."
)
@file_option
@json_option
@click.pass_obj
def ask(
    session: Session,
    text: str | None,
    agent: str | None,
    model: str | None,
    timeout: float,
    file: str | None,
    as_json: bool,
) -> None:
    """Ask an agent one question, with no task and no pane.

    It reads the folder that you stand in, in its read-only mode, and its answer is printed.
    """
    from mux.agents import headless
    from mux.tasks import actors, cards

    actors.require_user(session.actor, "ask another agent")
    question = text_from(text, file) or ""
    cards.check_text(question, "question")
    if not question.strip():
        raise BadInput("the question is empty", "Give some text, or `-f FILE`.")
    ws = session.ws
    answer = headless.ask(
        ws,
        ws.config(),
        agent,
        question,
        os.environ,
        folder=ws.location.here,
        model=model,
        time_limit=timeout,
    )
    if as_json:
        output.data({"answer": answer})
    else:
        output.result(answer)


@cli.command()
@task_argument
@json_option
@click.pass_obj
def compact(session: Session, task_id: int | None, as_json: bool) -> None:
    """Compact an agent's context at the first safe point."""
    from mux.tasks import talking

    ws, task_id = session.recovered(), session.task(task_id)
    talking.request_compaction(ws, ws.sources.load(), session.actor, task_id, os.environ)
    session.show(task_id, as_json, f"task {task_id}: compacting at the first safe point")


@cli.command()
@tasks_argument
@click.option(
    "--for",
    "goals",
    required=True,
    multiple=True,
    metavar="STATE_OR_STATUS",
    type=click.Choice([goal.value for goal in _GOALS], case_sensitive=False),
    help="Such as review, done, idle or waiting. Repeat it to accept any of several.",
)
@click.option("--timeout", type=Duration(), metavar="S", help="Exit 6 after this many seconds.")
@json_option
@click.pass_obj
def wait(
    session: Session,
    task_ids: tuple[int, ...],
    goals: tuple[str, ...],
    timeout: float | None,
    as_json: bool,
) -> None:
    """Block until tasks are in a state or have a status.

    All must be there at once, with no message queued. Exits 1 as soon as one cannot get there.
    """
    from mux.tasks import waiting

    cards = waiting.wait(session.watched(), session.tasks(task_ids), goals, timeout)
    if as_json:
        output.data([card.as_json() for card in cards])


@cli.command()
@click.argument(
    "status",
    metavar="STATUS",
    type=click.Choice(
        ["working", "waiting", "idle", "limited", "compacting", "compacted"], case_sensitive=False
    ),
)
@click.option("--used", type=click.IntRange(0), metavar="N", help="Tokens in the context.")
@click.option("--window", type=click.IntRange(1), metavar="N", help="Tokens that fit in it.")
@click.option("--input", type=click.IntRange(0), metavar="N", help="Tokens read since launch.")
@click.option("--output", type=click.IntRange(0), metavar="N", help="Tokens written since launch.")
@click.option("--cost", type=click.FloatRange(0), metavar="USD", help="The cost since launch.")
@click.option(
    "--reset-in", type=click.IntRange(0, 10**7), metavar="S", help="Seconds until a limit ends."
)
@click.option("-m", "--message", help="The reason, or with idle the agent's last message.")
@click.pass_obj
def report(session: Session, /, **payload: object) -> None:
    """Tell mux what this agent is doing. For use in its pane.

    STATUS is working, waiting, idle, limited, compacting or compacted.
    """
    from mux.agents.spool import REPORT, Spool

    nobody = BadInput("there is no running agent to report on", "Call it in an agent's pane.")
    if folder := os.environ.get("MUX_RUN"):
        run_dir = Path(folder)
    else:
        task = os.environ.get("MUX_TASK", "")
        if not (task or session.ws.task_here()):
            raise nobody
        card = session.ws.board.card(session.task(TASK_ID(task) if task else None))
        run_dir = session.ws.run_dir(card.task.id, card.task.run_id or 0)
    spool = Spool(run_dir)
    if not spool.folder.is_dir():
        raise nobody
    if not spool.write(REPORT, payload | {"run": run_dir.name}):
        Workspace.open(run_dir.parents[3]).wake_supervisor()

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
from mux.errors import BadInput, MuxError, TimedOut
from mux.model import Delivery, State, Status
from mux.util.text import listing
from mux.views import schema
from mux.workspace import Workspace

_GOALS = [*State, *Status]


@cli.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="[ID] [TEXT]", nargs=-1)
@file_option
@json_option
@click.pass_obj
def send(session: Session, words: tuple[str, ...], file: str | None, as_json: bool) -> None:
    """Send an agent a message.

    It is typed only into an idle, empty input box; until then it is queued. If the agent has asked
    you something, this is your answer. ID may also be a name in a team, and for an agent `parent`
    or `user`. Put `--` before a text that begins with a dash.
    """
    from mux.runs import interact
    from mux.subtasks import teams

    has_id = len(words) > 1 or (bool(words) and (file is not None or not session.ws.task_here()))
    name = words[0] if has_id else str(session.task(None))
    text = _one_text(words[has_id:], file, "message")
    ws, actor = session.recovered(), session.actor
    config = ws.sources.load()
    if interact.is_user(name):
        message = interact.tell_user(ws, actor, text)
    elif task := teams.assign_if_free(ws, config, actor, name, text):
        if as_json:
            output.data(schema.Receipt.of(task=task.id, message=None, state="queued", why=None))
        else:
            output.result(f"queued: as task {task.id}")
        return
    else:
        task_id = teams.resolve(ws, config, actor, name)
        message = interact.send(ws, config, actor, task_id, text, os.environ)
    receipt = schema.Receipt.of(message)
    state = receipt["state"]
    if as_json:
        output.data(receipt)
    if failure := interact.failure_of(message):
        raise failure
    if not as_json:
        said = "in the user's inbox" if state is Delivery.UNREAD else str(state)
        output.result(f"{said}: {message.note}" if message.note else said)
    if state is Delivery.PAUSED:
        output.note(interact.PAUSED)


@cli.command()
@click.argument("words", metavar="[ID] [TEXT]", nargs=-1)
@click.option("-a", "--agent", metavar="NAME", help="A fresh agent. Default: the first installed.")
@click.option("--model", metavar="NAME", help="The fresh agent's model.")
@click.option(
    "--timeout", type=Duration(), default="30m", show_default=True, help="How long to wait."
)
@file_option
@json_option
@click.pass_obj
def ask(
    session: Session,
    words: tuple[str, ...],
    agent: str | None,
    model: str | None,
    timeout: float,
    file: str | None,
    as_json: bool,
) -> None:
    """Ask a question, wait, and print the answer.

    With an ID, it goes to that task's agent, as for `mux send`. An answer that comes too late
    arrives as a message. With none, it goes to a fresh agent with no task and no pane, which reads
    the folder that you stand in, in its read-only mode.
    """
    from mux.runs import questions

    fresh = bool(agent or model)
    is_name = len(words) == 1 and _is_address(session, words[0])
    has_id = len(words) > 1 or (bool(words) and not fresh and (file is not None or is_name))
    if has_id and fresh:
        raise click.UsageError("a fresh agent takes no id, and its question in quotes")
    text = _one_text(words[has_id:], file, "question")
    facts: dict[str, object] = {}
    if has_id:
        answer, facts = _ask_by_name(session, words[0], text, timeout)
    else:
        ws, env = session.ws, os.environ
        answer = questions.one_shot(
            ws, ws.config(), session.actor, agent, text, env, model=model, timeout=timeout
        )
    if as_json:
        output.data(schema.Answer.of(answer=answer, **facts))
    else:
        output.result(answer)


def _ask_by_name(
    session: Session, name: str, text: str, timeout: float
) -> tuple[str, dict[str, object]]:
    from mux.runs import interact, questions
    from mux.subtasks import teams

    ws, actor = session.recovered(), session.actor
    config = ws.sources.load()
    if interact.is_user(name):
        reply = questions.ask_user(ws, actor, text, timeout)
    elif task := teams.assign_if_free(ws, config, actor, name, text):
        from mux.subtasks import collect

        (report,) = collect.wait(ws, actor, [task.id], timeout)
        if not report.closed:
            raise (MuxError if report.needs else TimedOut)(str(report))
        return str(report), {"task": task.id, "message": None, "question": False}
    else:
        task_id = teams.resolve(ws, config, actor, name)
        reply = questions.ask(ws, config, actor, task_id, text, os.environ, timeout)
    if reply.asks:
        output.note(f"This is a question back. Answer it with `mux send {reply.source or 'user'}`.")
    return reply.body, {"task": reply.source, "message": reply.id, "question": reply.asks}


def _is_address(session: Session, word: str) -> bool:
    """So that a forgotten question does not send a name to a fresh agent."""
    from mux.runs import interact
    from mux.subtasks import teams

    is_id = word.lstrip("#").isdecimal()
    return is_id or interact.is_user(word) or teams.is_name(session.ws.sources.load(), word)


def _one_text(words: tuple[str, ...], file: str | None, what: str) -> str:
    if len(words) > 1:
        raise click.UsageError(f"the {what} is one argument; put it in quotes")
    return text_from(words[0] if words else None, file) or ""


@cli.command()
@task_argument
@json_option
@click.pass_obj
def compact(session: Session, task_id: int | None, as_json: bool) -> None:
    """Compact an agent's context at the first safe point."""
    from mux.runs import interact

    ws, task_id = session.recovered(), session.task(task_id)
    interact.request_compaction(ws, ws.sources.load(), session.actor, task_id, os.environ)
    session.show(task_id, as_json, f"task {task_id}: compacting at the first safe point")


@cli.command()
@tasks_argument
@click.option(
    "--for",
    "goals",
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

    An agent leaves out --for to wait for its subtasks, by default all of them. Their work is merged
    into its worktree, and their results are printed.
    """
    from mux.runs import wait_for
    from mux.tasks import hierarchy

    ws, actor = session.watched(), session.actor
    own = {child.id for child in ws.board.tasks.children(actor.task or 0)}
    if not goals or (State.DONE in goals and task_ids and own.issuperset(task_ids)):
        _wait_for_subtasks(session, task_ids, timeout, as_json)
        if not goals:
            return
        as_json = False
    chosen = session.tasks(task_ids)
    with hierarchy.lending_slot(ws, actor):
        cards = wait_for.wait(ws, chosen, goals, timeout)
    if as_json:
        output.data(schema.Task.each(cards))


def _wait_for_subtasks(
    session: Session, task_ids: tuple[int, ...], timeout: float | None, as_json: bool
) -> None:
    from mux.subtasks import collect

    reports = collect.wait(session.recovered(), session.actor, task_ids, timeout)
    if as_json:
        output.data([schema.Subtask.of(report.card, report=report.text) for report in reports])
    elif reports:
        output.result("\n\n".join(map(str, reports)))
    else:
        output.note("no subtask is open, and you have had every result")
    if stuck := [report.card.task.id for report in reports if report.needs]:
        raise MuxError(f"task {listing(stuck)} cannot go on without an answer or help")
    if left := [report.card.task.id for report in reports if not report.closed]:
        raise TimedOut(f"timed out after {timeout:g} s, with task {listing(left)} unfinished")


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

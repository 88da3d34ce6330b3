"""Commands that run agents and talk to them."""

import os
import time
from pathlib import Path

import click

from mux.cli import output
from mux.cli.root import (
    TASK_ID,
    Duration,
    Session,
    cli,
    file_option,
    for_each,
    json_option,
    require_terminal,
    task_argument,
    tasks_argument,
    text_from,
)
from mux.errors import BadInput, LeftForUser, MuxError
from mux.model import Delivery, State, Status
from mux.text import count
from mux.workspace import Workspace

_AT_ONCE = 8
_GOALS = [*State, *Status]
_PROGRESS = ("started", "state", "attention", "compaction", "done", "discarded")


def _report_on(session: Session, task_ids: list[int], as_json: bool) -> None:
    if as_json:
        output.data([session.ws.board.card(task_id).as_json() for task_id in task_ids])


@cli.command()
@tasks_argument
@json_option
@click.pass_obj
def start(session: Session, task_ids: tuple[int, ...], as_json: bool) -> int:
    """Start cards now, however many agents are running."""
    from mux.tasks import starting

    ws, chosen = session.recovered(), session.tasks(task_ids)
    config, actor = ws.config(), session.actor

    def act(task_id: int) -> None:
        task = starting.start(ws, config, actor, task_id, os.environ)
        if not as_json:
            output.result(f"task {task.id}: started {task.agent} on {task.branch}")

    code = for_each(chosen, act, at_once=_AT_ONCE)
    _report_on(session, chosen, as_json)
    return code


@cli.command()
@tasks_argument
@json_option
@click.pass_obj
def stop(session: Session, task_ids: tuple[int, ...], as_json: bool) -> int:
    """End agents. Their cards and worktrees stay."""
    from mux.tasks import stopping

    ws, chosen, actor = session.recovered(), session.tasks(task_ids), session.actor

    def act(task_id: int) -> None:
        was_running = stopping.stop(ws, actor, task_id)
        if not as_json:
            output.result(f"task {task_id}: {'stopped' if was_running else 'no agent was running'}")

    code = for_each(chosen, act, at_once=_AT_ONCE)
    _report_on(session, chosen, as_json)
    return code


@cli.command()
@tasks_argument
@json_option
@click.pass_obj
def resume(session: Session, task_ids: tuple[int, ...], as_json: bool) -> int:
    """Bring agents back with their conversations.

    With no id, outside a worktree, resume every task in doing.
    """
    from mux.tasks import starting

    ws = session.recovered()
    config, actor = ws.config(), session.actor
    if task_ids or ws.task_here():
        chosen = session.tasks(task_ids)
    elif not (chosen := [card.task.id for card in ws.board.cards(State.DOING) if card.run]):
        output.note("no task is in doing; `mux resume ID` brings back one in review")

    def act(task_id: int) -> None:
        resumed = starting.resume(ws, config, actor, task_id, os.environ)
        if not as_json:
            output.result(f"task {task_id}: {'resumed' if resumed else 'is running already'}")

    code = for_each(chosen, act, at_once=_AT_ONCE)
    _report_on(session, chosen, as_json)
    return code


@cli.command()
@click.option("-j", "slots", type=click.IntRange(1, 10_000), metavar="N", help="Agents at a time.")
@click.option("--detach", is_flag=True, help="Return at once, and let it go on.")
@json_option
@click.pass_obj
def run(session: Session, slots: int | None, detach: bool, as_json: bool) -> None:
    """Work through todo until nothing can move.

    N defaults to `max_parallel`. Finished work waits in review. Exits 7 if a task needs the user
    for anything else. Ctrl-C starts no more, and leaves the running agents at work.
    """
    from mux.tasks import dispatch

    ws = session.recovered()
    config = ws.config()
    cursor = ws.board.events.cursor()
    involved = {
        c.task.id for c in ws.board.cards(State.TODO, State.DOING) if not c.task.lease_until
    }
    dispatch.give_order(ws, config, session.actor, slots or config.max_parallel, os.environ)
    if detach:
        output.note("working through todo; `mux` shows it, and `mux down` ends it")
        _report_on(session, sorted(involved), as_json)
        return
    try:
        involved |= _follow_order(ws, cursor)
    except KeyboardInterrupt:
        dispatch.withdraw_order(ws, session.actor, "interrupted")
        output.note("no more are started; the running agents go on")
        raise
    cards = [card for card in ws.board.cards() if card.task.id in involved]
    left = [card for card in cards if dispatch.is_left_for_user(card)]
    if as_json:
        output.data([card.as_json() for card in cards])
    else:
        tally = (f"{n} in {s}" for s in State if (n := sum(c.task.state is s for c in cards)))
        output.result(", ".join(tally) or "there was nothing to do")
    if left:
        why = (
            f"task {c.task.id}: {c.attention or c.blocked or c.status or 'not started'}"
            for c in left
        )
        raise LeftForUser(
            f"{count(len(left), 'task')} cannot go on without you",
            "`mux` shows them. Then `mux run` goes on.",
            output="\n".join(why),
        )


def _follow_order(ws: Workspace, cursor: int) -> set[int]:
    """Show progress until the order ends. Returns the tasks that were started meanwhile."""
    from mux.tasks import dispatch

    started = set()
    woken = time.monotonic()
    while True:
        standing = ws.board.orders.get(dispatch.ORDER)
        for event in ws.board.events.since(cursor):
            cursor = event.id
            if event.task_id and event.kind == "started":
                started.add(event.task_id)
            if event.kind in _PROGRESS or event.text.startswith(("waiting", "limited")):
                output.note(output.event_line(event))
        if not standing:
            return started
        if time.monotonic() - woken > 2:
            woken = time.monotonic()
            ws.wake_supervisor()
        time.sleep(0.1)


@cli.command()
@task_argument
@click.pass_obj
def attach(session: Session, task_id: int | None) -> None:
    """Show an agent's terminal. Ctrl-q comes back."""
    (task_id,) = session.tasks([task_id] if task_id else [])
    require_terminal("attaching", f"`mux peek {task_id}` shows the agent's screen.")
    attach_to(session, task_id)


def attach_to(session: Session, task_id: int) -> None:
    from mux.tasks import talking

    ws = session.recovered()
    config = ws.sources.load()
    pane = talking.pane_to_attach(ws, config, session.actor, task_id, os.environ)
    ws.panes.attach(pane, config.detach_key)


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
@click.option("-m", "--message", help="The reason, or with idle the agent's last message.")
@click.pass_obj
def report(session: Session, /, **payload: object) -> None:
    """Tell mux what this agent is doing. For use in its pane.

    STATUS is working, waiting, idle, limited, compacting or compacted.
    """
    from mux.agents.spool import REPORT, Spool

    if folder := os.environ.get("MUX_RUN"):
        run_dir = Path(folder)
    else:
        task = os.environ.get("MUX_TASK", "")
        card = session.ws.board.card(session.task(TASK_ID(task) if task else None))
        run_dir = session.ws.run_dir(card.task.id, card.task.run_id or 0)
    spool = Spool(run_dir)
    if not spool.folder.is_dir():
        raise BadInput("there is no running agent to report on", "Call it in an agent's pane.")
    if not spool.write(REPORT, payload):
        Workspace.open(run_dir.parents[3]).wake_supervisor()

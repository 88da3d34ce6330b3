"""Commands that only look."""

import os
import sys

import click

from mux.cli import output
from mux.cli.listing import context_used, list_tasks, size_of_work
from mux.cli.root import Session, cli, json_option, task_argument
from mux.errors import MuxError
from mux.git.locate import locate
from mux.model import CLOSED, STARTED, Card, State, Status
from mux.model.journal import QUIET_KINDS
from mux.util.text import age, count, listing, one_line, visible
from mux.views import schema
from mux.workspace import Workspace

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@cli.command()
@click.option("--all", "everything", is_flag=True, help="Include done and discarded tasks.")
@json_option
@click.pass_obj
def ls(session: Session, everything: bool, as_json: bool) -> None:
    """List the tasks, each subtask below its parent."""
    list_tasks(session, everything=everything, as_json=as_json)


@cli.command()
@task_argument
@click.option("--brief", is_flag=True, help="Print only the first prompt that its agent would get.")
@click.option("--handoff", is_flag=True, help="Print only what it leaves for later tasks.")
@json_option
@click.pass_obj
def show(session: Session, task_id: int | None, brief: bool, handoff: bool, as_json: bool) -> None:
    """Show one task."""
    card = session.watched().board.card(session.task(task_id))
    if brief and handoff:
        raise click.UsageError("there is both `--brief` and `--handoff`")
    if brief or handoff:
        (_show_brief if brief else _show_handoff)(session.ws, card, as_json)
        return
    facts = schema.Task.of(card)
    if as_json:
        output.data(facts)
        return
    task, run = card.task, card.run
    facts["changes"] = size_of_work(card)
    facts["context"] = (
        context_used(card) and run and f"{context_used(card)} of {run.context_window:,} tokens"
    )
    facts["usage"] = facts["usage"] and task.usage
    facts["check"] = card.verdict and " ".join(
        filter(None, [card.verdict.result.describe(task.target), card.verdict.log])
    )
    facts["conflicts"] = one_line("; ".join(card.conflicts), 1000)
    facts["behind"] = facts["behind"] and f"{count(task.behind, 'commit')} of {task.base}"
    facts["pull"] = card.pull and f"{card.pull} {card.pull.trouble}"
    facts["lease"] = task.lease_until and f"{age(task.lease_until - session.ws.board.now())} left"
    facts["children"] = [f"{child} ({state})" for child, state in card.children.items()]
    facts["last_message"] = one_line(facts["last_message"] or "", 300)
    facts["merge_blockers"] = "; ".join(blocker.text for blocker in card.merge_blockers)
    facts["left_out"] = listing([f"{item.path} ({item.reason})" for item in card.left_out])
    keys = (
        "id", "title", "state", "status", "reason", "attention", "healing", "drift", "blocked",
        "agent", "model", "yolo", "read_only", "priority", "role", "labels", "paths", "after",
        "parent", "children", "team", "member",
        "base", "branch", "machine", "worktree", "claimed_by", "lease", "context", "compactions",
        "changes", "merge_blockers", "left_out",
        "queued", "usage", "check", "conflicts", "held", "behind", "pull", "issue", "tried",
        "merge_commit", "unread", "last_message",
    )  # fmt: skip
    output.table(
        [
            (key.replace("_", " "), ", ".join(map(str, v)) if isinstance(v, list) else str(v))
            for key in keys
            if (v := facts[key])
        ]
    )
    if task.prompt and task.prompt != task.title:
        output.result(f"\n{task.prompt}")
    if task.accept:
        output.result("\n".join(["\nAcceptance criteria:", *(f"- {text}" for text in task.accept)]))
    if card.review:
        from mux.cli.reviews import account

        output.result(f"\n{account(card)}")
    if task.result and task.state in CLOSED:
        from mux.tasks.results import mark_read

        output.result(f"\nResult:\n{task.result}")
        mark_read(session.ws, session.actor, task.id)


def _show_brief(ws: Workspace, card: Card, as_json: bool) -> None:
    from mux.agents import briefs

    text = briefs.as_sent(ws, card.task, ws.config(), os.environ)
    if as_json:
        output.data(schema.Brief.of(card.task, brief=text))
    elif not text:
        output.note(f"task {card.task.id} has a title alone, so its agent gets no prompt")
    elif sys.stdout.isatty():
        output.result(visible(text))
    else:
        print(text, flush=True)
    if card.waits_for:
        output.note(f"note: it {card.blocked}, so a handoff is still to be added")


def _show_handoff(ws: Workspace, card: Card, as_json: bool) -> None:
    from mux.agents import handoffs

    report = handoffs.of(ws, card.task)
    if as_json:
        output.data(schema.Handoff.of(report))
    else:
        output.result(report.text)


@cli.command()
@task_argument
@json_option
@click.pass_obj
def path(session: Session, task_id: int | None, as_json: bool) -> None:
    """Print a task's worktree."""
    task = session.watched().board.tasks.get(session.task(task_id))
    if not task.worktree:
        raise MuxError(f"task {task.id} has no worktree", f"It is in {task.state}.")
    session.ws.require_here(task)
    if as_json:
        output.data(schema.Worktree.of(task))
    else:
        output.result(task.worktree)


@cli.command()
@task_argument
@click.option("--stat", is_flag=True, help="Show only how much changed in each file.")
@json_option
@click.pass_obj
def diff(session: Session, task_id: int | None, stat: bool, as_json: bool) -> None:
    """Show a task's changes: committed, uncommitted and untracked."""
    from mux.worktrees.changes import changes_of, mark_seen

    ws, task_id = session.watched(), session.task(task_id)
    changes = changes_of(ws, task_id)
    mark_seen(ws, session.actor, task_id, changes)
    text = ws.git.diff(changes.old, changes.new, stat=stat)
    if as_json:
        files = list(ws.git.changed(changes.old, changes.new))
        output.data(schema.Diff.of(changes, id=task_id, files=files, diff=text))
    elif not text:
        output.note(f"task {task_id} has no changes")
    elif sys.stdout.isatty():
        lines = visible(text).splitlines(keepends=True)
        sys.stdout.writelines(click.style(s, fg=_DIFF_COLOURS.get(s[0])) for s in lines)
    else:  # Byte for byte, so that it applies.
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    sys.stdout.flush()
    for line in changes.notes:
        output.note(f"note: {line}")
    for blocker in changes.blockers:
        output.note(f"merge blocker: {blocker.text}")


@cli.command()
@task_argument
@click.option(
    "-n", "lines", type=click.IntRange(0, 10_000), default=0, metavar="N", help="Lines of history."
)
@json_option
@click.pass_obj
def peek(session: Session, task_id: int | None, lines: int, as_json: bool) -> None:
    """Print an agent's screen."""
    from mux.runs import interact

    task_id = session.task(task_id)
    screen = interact.plain_screen(interact.peek(session.watched(), task_id, lines))
    if as_json:
        output.data(schema.Screen.of(id=task_id, screen=screen))
    else:
        output.result(screen)


@cli.command()
@task_argument
@click.option("-n", "limit", type=click.IntRange(1, 2**31), metavar="N", help="The last N only.")
@click.option("--all", "everything", is_flag=True, help="Include each change of usage and size.")
@json_option
@click.pass_obj
def log(
    session: Session, task_id: int | None, limit: int | None, everything: bool, as_json: bool
) -> None:
    """Show what happened, to one task or to all."""
    ws = session.watched()
    task = ws.board.tasks.get(task_id) if task_id else ws.task_here()
    without = () if everything else QUIET_KINDS
    events = ws.board.events.since(0, task.id if task else None, limit, without)
    if as_json:
        output.data(schema.Event.each(events))
    elif events:
        output.result("\n".join(map(output.event_line, events)))


@cli.command()
@click.option("--bar", is_flag=True, help="Shorter, and empty where nothing is going on.")
@json_option
@click.pass_obj
def status(session: Session, bar: bool, as_json: bool) -> None:
    """Sum up the board in one line, as for a status bar."""
    cards, writers = [], set()
    if Workspace.in_use(session.folder):
        board = session.watched().board
        cards = board.cards(State.TODO, *STARTED)
        writers = {message.task_id for message in board.outbox.for_user()}
    elif not bar:
        locate(session.folder).require_commit()
    busy = (Status.STARTING, Status.WORKING, Status.COMPACTING)
    tally = {
        "attention": len(writers | {card.task.id for card in cards if card.attention}),
        "review": sum(c.task.state is State.REVIEW and not c.waits_for_others for c in cards),
        "working": sum(card.status in busy for card in cards),
        "todo": sum(card.task.state is State.TODO for card in cards),
    }
    if as_json:
        output.data(schema.Counts.of(**tally))
    elif bar:
        signs = {"attention": "!", "review": "✓", "working": "●", "todo": "○"}
        output.result(" ".join(f"{signs[key]}{n}" for key, n in tally.items() if n))
    else:
        words = {"attention": "for you", "review": "to review"}
        parts = [f"{number} {words.get(key, key)}" for key, number in tally.items() if number]
        output.result(", ".join(parts) or "nothing going on")

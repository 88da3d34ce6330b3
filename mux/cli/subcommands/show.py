import sys

import click

from mux.cli import output
from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.cli.subcommands.ls import context_used, size_of_work
from mux.cli.subcommands.review import account
from mux.commands import messages
from mux.model import CLOSED, Card, State
from mux.util.text import age, count, in_columns, listing, one_line, visible
from mux.views import lookup, schema

_SHOWN = (
    "id", "title", "state", "status", "reason", "activity", "attention", "healing", "drift",
    "blocked", "agent", "model", "sandbox", "yolo", "read_only", "priority", "role", "labels",
    "paths", "after", "parent", "children", "team", "member", "base", "branch", "machine",
    "worktree", "claimed_by", "lease", "context", "compactions", "changes", "merge_blockers",
    "left_out", "queued", "usage", "check", "tests", "old_tests_log", "dev", "conflicts", "held",
    "behind", "pull", "issue", "tried", "merge_commit", "unread", "last_message",
)  # fmt: skip


@subcommand(Section.LOOKING, 4)
@task_argument(State)
@click.option("--brief", is_flag=True, help="Print only the first prompt that its agent would get.")
@click.option("--handoff", is_flag=True, help="Print only what it leaves for later tasks.")
def show(session: Session, task_id: int | None, brief: bool, handoff: bool) -> None:
    """Show one task."""
    ws, card = session.refreshed(), session.card(session.task(task_id))
    if brief and handoff:
        raise click.UsageError("there is both `--brief` and `--handoff`")
    if card.task.state is State.REVIEW and (card.verdict or card.review):
        from mux.commands.diff import with_own_edits

        card = with_own_edits(session, card)
    if brief:
        _show_brief(session, card)
    elif handoff:
        report = lookup.handoff(ws, card.task)
        session.answer(schema.Handoff.of(report), report.text)
    elif session.as_json:
        output.data(schema.Task.of(card))
    else:
        _show_card(session, card)


def _show_card(session: Session, card: Card) -> None:
    task, run, facts, used = card.task, card.run, schema.Task.of(card), context_used(card)
    facts["id"] = session.name(task.id)
    facts["changes"] = size_of_work(card)
    facts["context"] = used and run and f"{used} of {run.context_window:,} tokens"
    facts["usage"] = facts["usage"] and task.usage
    facts["check"] = card.verdict and " ".join(
        filter(None, [card.verdict.result.describe(task.target), card.verdict.log])
    )
    found = card.evidence
    facts["check"] = facts["check"] or card.evidence_line
    facts["tests"] = found and one_line("; ".join(found.parts), 1000)
    facts["old_tests_log"] = found and found.blocker and found.old_tests_log
    facts["dev"] = task.dev and str(task.dev)
    facts["conflicts"] = one_line("; ".join(card.conflicts), 1000)
    facts["behind"] = facts["behind"] and f"{count(task.behind, 'commit')} of {task.base}"
    facts["pull"] = card.pull and f"{card.pull} {card.pull.trouble}"
    facts["lease"] = task.lease_until and f"{age(lookup.until(session.ws, task.lease_until))} left"
    facts["children"] = [f"{child} ({state})" for child, state in card.children.items()]
    facts["last_message"] = one_line(facts["last_message"] or "", 300)
    texts = "; ".join(one_line(message.body, 80) for message in card.queued_messages)
    facts["queued"] = card.queued and f"{card.queued}{texts and ': '}{texts}"
    facts["merge_blockers"] = "; ".join(blocker.text for blocker in card.merge_blockers)
    facts["left_out"] = listing([f"{item.path} ({item.reason})" for item in card.left_out])
    facts |= {key: "yes" for key in _SHOWN if facts[key] is True}
    rows = [
        (key.replace("_", " "), ", ".join(map(str, v)) if isinstance(v, list) else str(v))
        for key in _SHOWN
        if (v := facts[key])
    ]
    output.result(session.aimed(in_columns(rows)))
    if task.prompt and task.prompt != task.title:
        output.result(f"\n{task.prompt}")
    if task.accept:
        output.result("\n".join(["\nAcceptance criteria:", *(f"- {text}" for text in task.accept)]))
    if card.review:
        output.result(f"\n{account(card)}")
    if task.result and task.state in CLOSED:
        output.result(f"\nResult:\n{task.result}")
        messages.mark_result_read(session, task.id)


def _show_brief(session: Session, card: Card) -> None:
    text = lookup.brief(session.ws, card.task, session.env)
    if session.as_json:
        output.data(schema.Brief.of(card.task, brief=text))
    elif not text:
        session.tell(f"task {card.task.id} has a title alone, so its agent gets no prompt")
    elif sys.stdout.isatty():
        output.result(visible(text))
    else:
        print(text, flush=True)
    if card.waits_for:
        session.tell(f"note: it {card.blocked}, so a handoff is still to be added")

import re
import textwrap
from typing import Any

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import task_argument
from mux.errors import BadInput, NotApproved
from mux.model import Card, Finding
from mux.util.text import count, one_line


class FindingName(click.ParamType[int]):
    name = "finding"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not (found := re.fullmatch(r"[Ff]?([0-9]{1,9})", str(value).strip())):
            raise BadInput(f"`{one_line(str(value), 60)}` is not a finding", "Name one like F2.")
        return int(found[1])


@subcommand(Section.PLANNING, 3)
@task_argument()
@click.option("--no-cache", is_flag=True, help="Ask again, even for work that was reviewed before.")
@click.option("--send", is_flag=True, help="Send the findings to the coder, and start the loop.")
@click.option(
    "--dismiss", type=FindingName(), multiple=True, help="Only set a finding aside, such as F2."
)
@click.option("--reopen", type=FindingName(), multiple=True, help="Only take a dismissal back.")
def review(
    session: Session, /, task_id: int | None, no_cache: bool, send: bool, **only: Any
) -> None:
    """Have the configured reviewers vote on a task's work.

    They work in parallel, each in a scratch checkout, and change nothing. Exits 5 unless the review
    gate would let the work be merged.
    """
    from mux.commands import review

    if no_cache and any(only.values()):
        raise BadInput("--dismiss and --reopen ask nobody, so --no-cache does not apply")
    task_id = session.task(task_id)
    if any(only.values()):
        review.dismiss(session, task_id, only["dismiss"], only["reopen"])
    else:
        review.review(session, task_id, cache=not no_cache)
    refused = review.gate_refusal(session, task_id)
    try:
        if send:
            sent = review.send_findings(session, task_id)
            session.tell(f"task {task_id}: sent {count(len(sent), 'finding')} to its agent")
            if refused and sent:
                onward = "It is reviewed again when its agent's turn completes."
                refused = NotApproved(refused.message, onward)
    finally:
        session.show(task_id, account(session.card(task_id)))
    if refused:
        raise refused


def account(card: Card) -> str:
    """Every vote and every finding, with the coder's side."""
    review = card.review
    assert review
    lapsed = "" if card.is_reviewed or not card.task.worktree else " of earlier work"
    rounds = f", after {count(review.rounds, 'round')}" if review.rounds else ""
    lines = [f"Review{lapsed}{rounds}: {review.standing}"]
    said = {vote.reviewer: str(vote) for vote in review.votes}
    width = max(map(len, review.reviewers))
    lines += [f"  {who:<{width}}  {said.get(who, 'has not voted')}" for who in review.reviewers]
    if review.overridden_by:
        lines.append(f"The gate was overridden by {review.overridden_by}.")
    if review.stop:
        lines.append(f"The loop stopped: {review.stop}.")
    parts = ["\n".join(lines), *map(_entry, review.findings if review.ended_at else [])]
    if review.reply:
        parts.append(f"The coder's answer:\n{textwrap.indent(review.reply, '  ')}")
    return "\n\n".join(parts)


def _entry(found: Finding) -> str:
    state = "" if found.state == "open" else f"({found.state})"
    head = "  ".join(filter(None, [found.heading, one_line(found.place, 1000), state]))
    said: dict[str, list[str]] = {}
    for who, message in zip(found.reviewers, found.messages, strict=True):
        said.setdefault(message, []).append(who)
    lines = [f"{', '.join(who)}: {message}" for message, who in said.items()]
    lines += [f"the coder disputes it: {reason}" for reason in found.disputes]
    return "\n".join([head, *("  " + line.replace("\n", "\n    ") for line in lines)])

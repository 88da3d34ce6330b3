from functools import partial
from typing import Any

import click

from mux.cli.base import Section, Session, attempt, subcommand
from mux.cli.params import tasks_argument
from mux.cli.subcommands.merge import gate_options, land
from mux.errors import BadInput
from mux.model import STARTED


@subcommand(Section.LANDING, 4)
@tasks_argument(STARTED)
@click.option("-m", "--message", help="The commit message; at first also the title and the text.")
@click.option("--dry-run", is_flag=True, help="List every file that would be published.")
@gate_options
@click.option("--status", is_flag=True, help="Push nothing; ask GitHub how it stands.")
@click.option("--feedback", is_flag=True, help="Send failed checks and open comments to the agent.")
@click.option(
    "--everyone", is_flag=True, help="With --feedback: comments from outside the team too."
)
def pr(
    session: Session, /, task_ids: tuple[int, ...], status: bool, feedback: bool, **push: Any
) -> int:
    """Push a task's work as a draft pull request, or its next round.

    Uncommitted and untracked files are published too. The work goes through the hooks and the
    check first. No local branch moves, and nothing that was pushed is rewritten.
    """
    from mux.commands import pulls

    pulls.status.prepare(session)
    everyone = push.pop("everyone")
    if status + feedback + (any(push.values()) or push["message"] is not None) > 1:
        raise BadInput("--status and --feedback push nothing, and stand alone", "Give one of them.")
    if everyone and not feedback:
        raise BadInput("--everyone goes with --feedback", "Give both.")
    chosen = session.tasks(task_ids)
    if not (status or feedback):
        return land(session, chosen, publish=True, **push)
    ask = pulls.status if status else partial(pulls.send_feedback, everyone=everyone)
    return session.report({each: attempt(ask, session, each) for each in chosen})

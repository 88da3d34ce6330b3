"""The command for pull requests."""

import os

import click

from mux.cli.landing import (
    blocker_options,
    no_check_option,
    override_option,
    report,
    require_one_task,
    through_the_queue,
)
from mux.cli.root import Session, cli, json_option, tasks_argument
from mux.errors import BadInput, MuxError


@cli.command()
@tasks_argument
@click.option("-m", "--message", help="The commit message; at first also the title and the text.")
@click.option("--dry-run", is_flag=True, help="List every file that would be published.")
@no_check_option
@override_option
@blocker_options
@click.option("--status", is_flag=True, help="Push nothing; ask GitHub how it stands.")
@click.option("--feedback", is_flag=True, help="Send failed checks and open comments to the agent.")
@click.option(
    "--everyone", is_flag=True, help="With --feedback: comments from outside the team too."
)
@json_option
@click.pass_obj
def pr(
    session: Session,
    task_ids: tuple[int, ...],
    message: str | None,
    dry_run: bool,
    no_check: bool,
    override: bool,
    anyway: bool,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    status: bool,
    feedback: bool,
    everyone: bool,
    as_json: bool,
) -> int:
    """Push a task's work and open a draft pull request, or push its next round.

    Uncommitted and untracked files are published too. The work goes through the hooks and the
    check first. No local branch moves, and nothing that was pushed is rewritten.
    """
    from mux.merge import preflight, submit
    from mux.pulls import poll
    from mux.pulls import pr_feedback as passing_on
    from mux.tasks import actors

    actors.require_user(session.actor, "push or follow a pull request")
    pushes = dry_run or no_check or override or anyway or include or exclude or message is not None
    if status + feedback + bool(pushes) > 1:
        raise BadInput("--status and --feedback push nothing, and stand alone", "Give one of them.")
    if everyone and not feedback:
        raise BadInput("--everyone goes with --feedback", "Give both.")
    ws, chosen, actor = session.recovered(), session.tasks(task_ids), session.actor
    require_one_task(chosen, *include, *exclude)
    options = preflight.Options(
        message,
        check=not no_check,
        publish=True,
        override=override,
        anyway=anyway,
        include=[*include],
        exclude=[*exclude],
    )

    def ask(task_id: int) -> str | MuxError:
        try:
            if status:
                return str(poll.refresh(ws, actor, task_id, os.environ))
            return str(
                passing_on.send(ws, ws.config(), actor, task_id, os.environ, everyone=everyone)
            )
        except MuxError as failure:
            return failure

    if status or feedback:
        outcomes = {task_id: ask(task_id) for task_id in chosen}
    elif dry_run:
        outcomes = dict(submit.dry_run(ws, chosen, options))
    else:
        outcomes = through_the_queue(session, chosen, options)
    return report(session, chosen, outcomes, as_json)

from typing import Any

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import given, no_check_option, tasks_argument, together
from mux.errors import BadInput
from mux.model import STARTED, Strategy

gate_options = together(
    no_check_option,
    click.option(
        "--override", is_flag=True, help="Go ahead without the reviewers' approval. It is recorded."
    ),
    click.option("--anyway", is_flag=True, help="Pass the merge blockers. It is recorded."),
    click.option(
        "--include", multiple=True, metavar="PATH", help="Take in a path that is left out."
    ),
    click.option("--exclude", multiple=True, metavar="PATH", help="Leave a path out."),
)


@subcommand(Section.LANDING, 3)
@tasks_argument(STARTED)
@click.option("--all", "everything", is_flag=True, help="Merge every task in review.")
@click.option("--squash", is_flag=True, help="One commit a task. The default.")
@click.option("--rebase", is_flag=True, help="The agent's own commits, on top of the target.")
@click.option("--no-ff", is_flag=True, help="The agent's own commits, and a merge commit.")
@click.option("-m", "--message", help="The commit message. Default: the task's own.")
@click.option("--into", metavar="BRANCH", help="Land on this branch instead of the task's base.")
@click.option("--keep", is_flag=True, help="Keep the agent and the worktree, to go on from here.")
@click.option("--seen", is_flag=True, help="Land the work as `mux diff` last showed it to you.")
@click.option("--dry-run", is_flag=True, help="Say what would land, or what conflicts.")
@gate_options
def merge(session: Session, /, task_ids: tuple[int, ...], everything: bool, **options: Any) -> int:
    """Land tasks on their base, if the merged tree passes the check.

    Uncommitted and untracked work is included. Several tasks are checked together; if that fails,
    the culprit is found and the others land. The exit code is the first failure's: 4 for a
    conflict, 5 for a failed check or a missing approval, 7 for a merge blocker. With land = "pr",
    this is `mux pr`, unless --into is given. A subtask goes into its parent's worktree instead,
    with no check.
    """
    from mux.commands.merge import in_review, merge

    merge.prepare(session)
    flags = [name for name in options if name in ("squash", "rebase", "no_ff")]
    named = [Strategy(name.replace("_", "-")) for name in flags if options.pop(name)]
    if len(named) > 1:
        raise BadInput(f"--{named[0]} and --{named[1]} rule each other out", "Give one of them.")
    if everything and task_ids:
        raise BadInput("there are both task ids and `--all`", "Give one of them.")
    chosen = in_review(session) if everything else session.tasks(task_ids)
    if not chosen:
        session.tell("no task is in review")
    return land(session, chosen, strategy=next(iter(named), Strategy.SQUASH), **options)


def land(session: Session, chosen: list[int], dry_run: bool, no_check: bool, **options: Any) -> int:
    from mux.commands.merge import Merge, merge

    if (options["include"] or options["exclude"]) and len(chosen) > 1:
        raise BadInput("--include and --exclude are for one task", "Merge that task by itself.")
    merges = [Merge(task_id=each, check=not no_check, **given(options)) for each in chosen]
    return session.report(merge(session, merges, dry_run=dry_run))

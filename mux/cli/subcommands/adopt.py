import time
from pathlib import Path
from typing import Any

import click

from mux.cli.base import Section, Session, has_terminal, subcommand
from mux.cli.params import agent_names, branch_names, given, sandbox_option
from mux.cli.subcommands.trust import ask_about_work
from mux.errors import BadInput
from mux.model import Spec, Task
from mux.util.text import age, count, one_line
from mux.views import schema


@subcommand(Section.TASKS, 2)
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--session", "talk", metavar="ID", help="A conversation of Claude Code or Codex.")
@click.option(
    "--pr", "number", type=click.IntRange(1, 2**31 - 1), metavar="N", help="A pull request."
)
@click.option("-a", "--agent", metavar="NAME", shell_complete=agent_names, help="The agent.")
@click.option("--title", help="The card's title.")
@click.option("--base", metavar="BRANCH", shell_complete=branch_names, help="Land on this branch.")
@sandbox_option
def adopt(
    session: Session, /, path: Path | None, talk: str | None, number: int | None, **options: Any
) -> None:
    """Make a task of work that began elsewhere. Prints its id.

    With no argument, it lists what could be adopted. The worktree at PATH stays where it is, also
    after a merge or a discard, and its newest conversation is resumed. Nothing of a stranger's pull
    request runs before you approve it.
    """
    from mux.commands import adopt, start

    spec = Spec(**given(options))
    if (named := [each for each in (path, talk, number) if each is not None]) and named[1:]:
        raise BadInput("PATH, `--session` and `--pr` rule each other out", "Give one of them.")
    session.offer_retry()
    if path is not None:
        task = adopt.worktree(session, path.absolute(), spec)
    elif talk is not None:
        task = adopt.conversation(session, talk, spec)
    elif number:
        task = adopt.pull_request(session, number, spec)
        if task.stranger and has_terminal() and ask_about_work(session, task.id):
            task = start.start(session, task.id)
    elif spec != Spec():
        raise BadInput("what is to be adopted?", "Give a PATH, `--session ID` or `--pr N`.")
    else:
        _list(session)
        return
    _explain(session, session.card(task.id).task)
    session.show(task.id)


def _explain(session: Session, task: Task) -> None:
    size = f"{count(task.files, 'file')}, +{task.added} -{task.removed} against {task.base}"
    session.tell(f"adopted {task.pull_url or task.worktree}: {size}" if task.adopted else size)
    if task.stranger:
        session.tell(
            f"nothing of it has run, as {one_line(task.stranger)} is a stranger here:"
            f" `mux diff {task.id}` shows it, and `mux trust {task.id}` lets it run"
        )
        return
    verb = "resumed the conversation of" if task.conversation else "started"
    session.tell(f"{verb} {task.agent} on {task.branch}; `mux attach {task.id}` shows it")
    if not task.adopted:
        session.tell("it has a worktree of its own now, with a copy of your checkout's edits")
    if task.pull_url and not session.card(task.id).pull:
        session.tell(f"mux will not push to its branch: `mux pr {task.id}` would open another")


def _list(session: Session) -> None:
    from mux.commands.adopt import candidates

    found, troubles = candidates(session)
    rows = []
    for each in found:
        how = each.name if each.kind == "worktree" else f"--{each.kind} {each.name}"
        said = (
            f"{one_line(each.title, 60)}  [{'; '.join(filter(None, [each.detail, each.obstacle]))}]"
        )
        rows.append(
            (
                one_line(how, 1000),
                age(time.time() - each.at) if each.at else "",
                one_line(said, 300),
            )
        )
    none = "nothing to adopt: no other worktree, recent conversation or open pull request"
    session.table(schema.Adoptable.each(found), ("ADOPT", "AGE", "WHAT"), rows, otherwise=none)
    for line in troubles:
        session.tell(line)

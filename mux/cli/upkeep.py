"""Commands that fit mux into a repository and a shell, tidy up, and take it out again."""

import os
from collections import Counter
from typing import TYPE_CHECKING

import click

from mux.cli import output
from mux.cli.root import Duration, Session, cli, has_terminal, json_option, task_argument
from mux.errors import BadInput, MuxError
from mux.util.text import count, last_lines, one_line, size
from mux.views import schema

if TYPE_CHECKING:
    from mux.admin.init import Proposal

yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask.")
dry_option = click.option("--dry-run", is_flag=True, help="Only show what would be done.")


@cli.command()
@click.option("--shared", is_flag=True, help="Write .mux.toml, for the team, and approve it.")
@click.option(
    "--try/--no-try",
    "tries",
    default=None,
    help="Run setup and check once in a fresh checkout. Default: ask; with --yes, do so.",
)
@yes_option
@dry_option
@json_option
@click.pass_obj
def init(
    session: Session, shared: bool, tries: bool | None, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Propose setup, check and files to copy, and save what works.

    They follow from lock files, test configuration and ignored .env files. Keys that are set
    already stay as they are. A trial also warns if the check passes with the source broken. In a
    terminal, this asks before it runs or writes anything.
    """
    from mux.admin import init as proposal
    from mux.admin import init_trial
    from mux.tasks import actors

    ws, asks = session.ws, has_terminal() and not (yes or as_json or dry_run)
    proposed = proposal.propose(
        ws, shared=shared, attempt=init_trial.static_attempt(ws, os.environ)
    )
    found = {
        key: proposed.settings.get(key, getattr(ws.config(), key)) for key in ("setup", "check")
    }
    commands = [f"{key}: {command}" for key, command in found.items() if command]
    if commands and tries is None and asks:
        output.note("\n".join(commands))
        tries = click.confirm("Try this once, in a fresh checkout?", True, err=True)
    tried = bool(commands) and (yes and not dry_run if tries is None else tries)
    if tried:
        actors.require_user(session.actor, proposal.VERB)
        with init_trial.clone_attempt(ws, os.environ, output.note) as attempt:
            proposed = proposal.propose(ws, shared=shared, attempt=attempt)
    _show(proposed, as_json)
    writes = bool(proposed.settings) and not dry_run
    if writes:
        if asks and not click.confirm(f"Write this to {proposed.file}?", True, err=True):
            raise MuxError("nothing was written")
        proposal.accept(ws, session.actor, proposed)
        output.note(f"wrote {proposed.file}{'; commit it to share it' if shared else ''}")
    if not ("check" in proposed.settings or ws.config().check):
        what = "no check that works" if proposed.problems else "no tests"
        output.note(
            f'found {what}, so merges land unchecked: add check = "COMMAND" to {proposed.file}'
        )
    if commands and not tried:
        output.note("nothing was run: `mux init --try` tries the commands in a fresh checkout")
    if as_json:
        output.data(schema.Init.of(proposed, written=writes, tried=tried))


def _show(proposed: "Proposal", as_json: bool) -> None:
    for problem in proposed.problems:
        lines = [f"  {line}" for line in last_lines(problem.output, 10).splitlines()]
        output.note(
            "\n".join([f"does not work: {problem.message}", *lines, f"hint: {problem.hint}"])
        )
    if proposed.settings and not as_json:
        output.result(proposed.text.rstrip())
    if proposed.kept:
        output.note(f"left as they are: {', '.join(proposed.kept)}")
    for check in proposed.blind:
        output.note(
            f"warning: the check still passes with the source broken: {check}\n"
            "hint: It finds no tests, or tests another copy of the code, so it would let broken"
            " work land."
        )


@cli.command()
@task_argument
@json_option
@click.pass_obj
def setup(session: Session, task_id: int | None, as_json: bool) -> None:
    """Run the setup command again in a task's worktree.

    Files to copy and submodules that the worktree lacks are added first.
    """
    from mux.runs import rerun_setup

    ws, task_id = session.recovered(), session.task(task_id)
    rerun_setup.rerun(ws, ws.config(), session.actor, task_id, os.environ, output.note)
    session.show(task_id, as_json, f"task {task_id}: its worktree is set up")


@cli.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
def completion(shell: str) -> None:
    """Print the script that completes commands and task ids.

    \b
    bash: eval "$(mux completion bash)"     in ~/.bashrc
    zsh:  eval "$(mux completion zsh)"      in ~/.zshrc, after compinit
    fish: mux completion fish | source      in ~/.config/fish/config.fish
    """
    from click.shell_completion import get_completion_class

    writer = get_completion_class(shell)
    assert writer
    for name in ("mux", "mux-agents"):
        output.result(writer(cli, {}, name, "_MUX_COMPLETE").source())


@cli.command()
@click.option(
    "--older-than",
    "age",
    type=Duration(),
    default="30d",
    help="The age from which trash goes, and can no longer be undone. Default: 30d.",
)
@dry_option
@json_option
@click.pass_obj
def gc(session: Session, age: float, dry_run: bool, as_json: bool) -> None:
    """Show what mux takes on disk, and remove old trash and leftovers.

    Worktrees of open tasks always stay, and so does whatever mux cannot account for.
    """
    from mux.admin import gc as sweeping

    ws = session.recovered()
    items = sweeping.survey(ws, age)
    due = [item for item in items if item.remove]
    if items and not as_json:
        rows = [("WHAT", "COUNT", "SIZE", "TO REMOVE")]
        for kind, number in Counter(item.kind for item in items).items():
            every, going = ([i.size for i in part if i.kind == kind] for part in (items, due))
            share = f"{len(going)}, {size(sum(going))}" if going else ""
            rows.append((kind, str(number), size(sum(every)), share))
        output.table(rows)
    removed = [] if dry_run else sweeping.sweep(ws, session.actor, due)
    if as_json:
        output.data(
            [schema.Stored.of(item, due=item in due, removed=item in removed) for item in items]
        )
        return
    for item in items:
        if item.kind == "unknown":
            output.note(f"left alone, since the board does not know it: {item.name}")
    gone, verb = (due, "would remove") if dry_run else (removed, "removed")
    output.result(f"{verb} {count(len(gone), 'item')}, {size(sum(i.size for i in gone))}")


@cli.command()
@yes_option
@json_option
@click.pass_obj
def purge(session: Session, yes: bool, as_json: bool) -> None:
    """Remove mux from this repository. Unmerged work stays, as branches.

    The board, the worktrees with their ignored files, the trash and the private configuration go
    for good. It asks first; with no terminal, it needs --yes.
    """
    from mux.admin import purge as purging

    ws = session.recovered()
    ahead = purging.preview(ws, session.actor)
    if not yes:
        for task in ahead.unmerged:
            output.note(f"to be kept as a branch: task {task.id}, {one_line(task.title, 60)}")
        output.note(
            f"to go for good: {count(ahead.worktrees, 'worktree')} with their ignored files,"
            f" {count(ahead.cards, 'unstarted card')}, {count(ahead.undoable, 'undo')},"
            " the log and the private configuration"
        )
        if not has_terminal():
            raise BadInput("a purge cannot be undone", "Confirm it with `mux purge --yes`.")
        if not click.confirm(f"Remove mux from {ws.root}?", err=True):
            raise MuxError("nothing was removed")
    os.chdir(ws.location.common)  # The caller may stand in a worktree that is about to go.
    purged = purging.purge(ws, session.actor, os.environ)
    for warning in purged.warnings:
        output.note(f"warning: {warning}")
    for path in purged.strangers:
        output.note(f"left alone, since the board does not know it: {path}")
    if as_json:
        output.data(schema.Purged.of(purged))
    else:
        kept = [f"kept unmerged work on {branch}" for branch in purged.branches]
        output.result("\n".join([*kept, f"removed mux from {ws.root}"]))

from mux.cli.base import Section, Session, confirm_in_terminal, has_terminal, subcommand
from mux.cli.params import yes_option
from mux.errors import BadInput
from mux.util.text import count, one_line
from mux.views import schema


@subcommand(Section.HOUSEKEEPING, 3)
@yes_option
def purge(session: Session, yes: bool) -> None:
    """Remove mux from this repository. Unmerged work stays, as branches.

    The board, the worktrees with their ignored files, the trash and the private configuration go
    for good. It asks first; with no terminal, it needs --yes.
    """
    from mux.commands import cleanup

    ahead, root = cleanup.preview_purge(session), session.ws.root
    if not yes:
        for task in ahead.unmerged:
            session.tell(f"to be kept as a branch: task {task.id}, {one_line(task.title, 60)}")
        session.tell(
            f"to go for good: {count(ahead.worktrees, 'worktree')} with their ignored files,"
            f" {count(ahead.cards, 'unstarted card')}, {count(ahead.undoable, 'undo')},"
            " the log and the private configuration"
        )
        if not has_terminal():
            raise BadInput("a purge cannot be undone", "Confirm it with `mux purge --yes`.")
        confirm_in_terminal(f"Remove mux from {root}?", "nothing was removed")
    purged = cleanup.remove_mux(session)
    for warning in purged.warnings:
        session.tell(f"warning: {warning}")
    for path in purged.strangers:
        session.tell(f"left alone, since the board does not know it: {path}")
    kept = [f"kept unmerged work on {branch}" for branch in purged.branches]
    session.answer(schema.Purged.of(purged), "\n".join([*kept, f"removed mux from {root}"]))

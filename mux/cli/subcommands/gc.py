from collections import Counter

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import Duration, dry_option
from mux.util.text import count, in_columns, size
from mux.views import schema


@subcommand(Section.HOUSEKEEPING, 1)
@click.option(
    "--older-than", "age", type=Duration(), default="30d",
    help="The age from which trash goes, and can no longer be undone. Default: 30d.",
)  # fmt: skip
@dry_option
def gc(session: Session, age: float, dry_run: bool) -> None:
    """Show what mux takes on disk, and remove old trash and leftovers.

    Worktrees of open tasks always stay, and so does whatever mux cannot account for. Repositories
    that are gone leave your list of them; outside a repository, that is all it does.
    """
    from mux.commands import cleanup, repositories

    is_outside = session.covers_all(asked=False)
    took = "would take" if dry_run else "took"
    for path, server in repositories.forget_gone(dry_run=dry_run).items():
        session.tell(
            f"{path} is gone, but its agents' tmux server runs; `kill {server}` ends them"
            if server
            else f"{took} off the list, as it is gone: {path}"
        )
    if is_outside:
        session.answer([])
        return
    items, rows = cleanup.survey(session, age), []
    due = [item for item in items if item.remove]
    for kind, number in Counter(item.kind for item in items).items():
        every, going = ([i.size for i in part if i.kind == kind] for part in (items, due))
        share = f"{len(going)}, {size(sum(going))}" if going else ""
        rows.append((kind, str(number), size(sum(every)), share))
    if rows:
        session.print(in_columns([("WHAT", "COUNT", "SIZE", "TO REMOVE"), *rows]))
    removed = [] if dry_run else cleanup.sweep(session, due)
    for item in items:
        if item.kind == "unknown":
            session.remark(f"left alone, since the board does not know it: {item.name}")
    gone, verb = (due, "would remove") if dry_run else (removed, "removed")
    data = [schema.Stored.of(item, due=item in due, removed=item in removed) for item in items]
    session.answer(data, f"{verb} {count(len(gone), 'item')}, {size(sum(i.size for i in gone))}")

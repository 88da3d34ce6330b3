"""Adding cards from a task list. No agent starts."""

from pathlib import Path
from typing import NamedTuple

from mux.commands.base import command
from mux.commands.context import Context
from mux.importing import importer
from mux.importing.importer import PlannedCard
from mux.model import Task


class Imported(NamedTuple):
    """`added` is empty after a dry run, and `planned` otherwise. `remarks` are for the user."""

    format: str
    added: list[Task]
    planned: list[PlannedCard]
    remarks: list[str]


@command("import", first=Context.refreshed)
def import_list(
    ctx: Context, text: str, file: Path | None, agent: str | None, *, backlog: bool, dry_run: bool
) -> Imported:
    """Add all new cards of a list, or none. `file` is where the text is from, if anywhere."""
    ws, config, actor = ctx.ws, ctx.config, ctx.actor
    proposal = importer.propose(ws, actor, text, file)
    for draft in proposal.drafts:
        draft.spec.agent = draft.spec.agent or agent
        draft.backlog |= backlog
    planned = importer.preview(ws, config, actor, proposal) if dry_run else []
    added = [] if dry_run else importer.accept(ws, config, actor, proposal)
    return Imported(proposal.found.format, added, planned, proposal.remarks)

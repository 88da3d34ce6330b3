"""Writing, listing and removing shared notes."""

from mux.agents import briefs
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput
from mux.model import PROJECT, Note
from mux.tasks import actors, notes


@command("note", first=Context.refreshed)
def write(ctx: Context, text: str, scope: str | None = None, task_id: int | None = None) -> Note:
    return notes.write(ctx.ws, ctx.ws.settings(), ctx.actor, text, scope or PROJECT, task_id)


@command("note.list", first=Context.refreshed)
def read(ctx: Context, scope: str | None, task_id: int | None) -> list[Note]:
    """The notes of `scope` if given, else those that apply to the task, else all notes."""
    ws = ctx.ws
    if scope:
        return ws.board.notes.within([notes.scope_named(ws, scope, task_id)])
    task = ws.board.tasks.find(task_id)
    return ws.board.notes.within(briefs.scopes_of(ws, task) if task else None)


@command("note.remove", first=Context.refreshed)
def remove(ctx: Context, note_id: int) -> Note:
    if (note := ctx.ws.board.notes.find(note_id)) is None:
        raise BadInput(f"there is no note {note_id}", "`mux note` lists them.")
    if (note.task_id, note.author) != (ctx.actor.task, ctx.actor.name):
        actors.require_user(ctx.actor, "remove another's note")
    ctx.ws.board.notes.remove(note, ctx.actor)
    return note

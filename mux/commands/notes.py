"""Writing, listing and removing shared notes."""

from mux.agents import briefs, catalog
from mux.commands.base import command
from mux.commands.context import Context
from mux.config.schema import Config
from mux.errors import BadInput, NotAllowed
from mux.model import PROJECT, USER, Actor, Note, Task
from mux.tasks import actors, notes


@command("note", first=Context.refreshed)
def write(ctx: Context, text: str, scope: str | None = None, task_id: int | None = None) -> Note:
    """Add a note. A bare `plan`, `team` or `task` scope is that of `task_id`, or the actor's."""
    ws, config, actor = ctx.ws, ctx.ws.settings(), ctx.actor
    own = ws.board.tasks.find(actor.task)
    if not (text := notes.cleaned(ws, actor, text, "note")):
        raise BadInput("the note is empty", "Give some text.")
    scope = notes.scope_named(ws, scope or PROJECT, task_id or actor.task)
    if actor.task is not None and scope not in (briefs.scopes_of(ws, own) if own else ()):
        raise NotAllowed(
            f"an agent may not write notes for {scope}", "Use your own scopes, or send a message."
        )
    return ws.board.notes.add(scope, actor, text, confined=_is_confined(config, actor, own))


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


def _is_confined(config: Config, actor: Actor, own: Task | None) -> bool:
    if own is None:
        return actor != USER
    is_free = own.yolo or (own.agent and catalog.profile(config, own.agent).unrestricted)
    return bool(own.sandbox or not is_free)

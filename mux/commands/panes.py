"""An agent's terminal: reading it, attaching to it, answering its dialog, compacting it."""

from collections.abc import Callable, Sequence

from mux.agents import catalog
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput, DialogGone, MuxError
from mux.model.dialogs import Dialog
from mux.runs import dialog_keys, interact
from mux.tasks import actors
from mux.views import availability as can


@command("peek", first=Context.refreshed)
def peek(ctx: Context, task_id: int, history: int = 0) -> str:
    """The screen as plain text, with that many lines of history."""
    return interact.plain_screen(interact.peek(ctx.ws, task_id, history))


@command("peek.dialog", first=Context.refreshed)
def peek_dialog(ctx: Context, task_id: int) -> tuple[str, str | None]:
    """The screen as plain text, and the mark of the dialog on it."""
    screen, dialog = dialog_keys.look(ctx.ws, task_id)
    return interact.plain_screen(screen), dialog.mark if dialog else None


@command("attach", guard=can.started)
def attach(ctx: Context, task_id: int, where: str | None = None) -> tuple[Callable[[], None], bool]:
    """Return a function that shows the pane, and whether it takes over this terminal."""
    config = ctx.approved_config
    config = config.model_copy(update={"attach": where or config.attach})
    return interact.prepare_attach(ctx.ws, config, ctx.actor, task_id, ctx.env)


@command("answer.key", guard=can.asking, user_only="answer a dialog", first=None)
def press(ctx: Context, dialog: Dialog, key: str) -> Dialog:
    """Press one key in the dialog. Pass the result with the next key."""
    return dialog_keys.answer(ctx.ws, ctx.actor, dialog, key)


@command("answer", guard=can.asking, user_only="answer a dialog")
def answer(ctx: Context, task_id: int, mark: str, keys: Sequence[str]) -> None:
    """Press keys in the dialog identified by `mark`. If it closes, the other keys are dropped."""
    for key in keys:
        dialog_keys.check(key)
    dialog = dialog_keys.look(ctx.ws, task_id)[1]
    if dialog is None or dialog.mark != mark:
        raise DialogGone(f"that dialog of task {task_id} has gone, so nothing was pressed")
    for key in keys:
        if dialog.unresponsive:
            raise MuxError(
                f"task {task_id} has not reacted to a key, so those after it were dropped",
                "Look at its dialog before you go on.",
            )
        dialog = press(ctx, dialog, key)


@command("compact", guard=can.reachable)
def compact(ctx: Context, task_id: int) -> None:
    """Ask the watchdog to compact the agent's context at the next safe point."""
    ws, config, actor = ctx.ws, ctx.approved_config, ctx.actor
    actors.require_own(actor, task_id, "compact")
    task = ws.board.tasks.get(task_id)
    if task.agent and not catalog.profile(config, task.agent).compact:
        raise BadInput(
            f"the agent `{task.agent}` has no command to compact with",
            f'Add compact = "/compact" under [agents.{task.agent}].',
        )
    run = interact.require_running(ws, config, actor, task_id, ctx.env)
    with ws.board.transaction():
        ws.board.runs.update(run.id, compact_wanted=True)
        ws.board.events.add(task_id, actor, "compaction", "asked for")
    ws.wake_supervisor()

"""An agent's terminal: reading it, attaching to it, answering its dialog, compacting it."""

from collections.abc import Callable, Sequence
from functools import partial

from mux.agents import catalog
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput, DialogGone, MuxError
from mux.model.dialogs import Dialog
from mux.runs import dialog_keys
from mux.tasks import actors
from mux.tmux.panes import Pane
from mux.util.text import one_line, plain
from mux.views import availability as can


@command("screen", first=None, runs_on="owner if reachable")
def screen(ctx: Context, task_id: int, history: int = 0) -> str:
    """The screen in colour. If it is to pass through the board, its secrets are hidden."""
    from mux.agents import secrets
    from mux.runs import interact

    shown = interact.peek(ctx.ws, task_id, history)
    run = ctx.card(task_id).run if ctx.is_remote else None
    return secrets.hide(shown, secrets.of_run(ctx.ws, run)) if run else shown


@command("peek", first=Context.refreshed)
def peek(ctx: Context, task_id: int, history: int = 0) -> str:
    """The screen as plain text, with that many lines of history."""
    return _plain_screen(screen(ctx, task_id, history))


@command("peek.dialog", first=Context.refreshed)
def peek_dialog(ctx: Context, task_id: int) -> tuple[str, str | None]:
    """The screen as plain text, and the mark of the dialog on it."""
    shown, dialog = dialog_keys.look(ctx.ws, task_id, partial(screen, ctx))
    return _plain_screen(shown), dialog.mark if dialog else None


@command("attach", guard=can.started)
def attach(ctx: Context, task_id: int, where: str | None = None) -> tuple[Callable[[], None], bool]:
    """Return a function that shows the pane, and whether it takes over this terminal."""
    from mux.tmux import attachment, user_session

    ws = ctx.ws
    if ws.other_owner(task_id):
        _ready_to_attach(ctx, task_id)
    if owner := ws.other_owner(task_id):  # Unless this machine has taken it over just now.
        from mux.cluster import ssh

        return partial(ssh.run_mux, ws, owner, "attach", "--here", str(task_id)), True
    pane, config = pane_to_attach(ctx, task_id), ctx.approved_config
    task, how = ws.board.tasks.get(task_id), where or config.attach
    if not opens_elsewhere(ctx, how):
        return partial(attachment.attach, ws.panes.server, pane.id, config.back_keys), True
    name, folder = f"{task.id} {one_line(task.title, 24)}", task.worktree or "/"
    show = partial(user_session.show, ws.panes.server, pane.id, config.back_keys)
    return partial(show, how, name, folder), False


def pane_to_attach(ctx: Context, task_id: int) -> Pane:
    """The pane of a task on this machine. Its agent is brought back if need be."""
    _ready_to_attach(ctx, task_id)
    run = ctx.card(task_id).run
    if not (run and (pane := ctx.ws.panes.find(run.token))):
        raise MuxError(f"the pane of task {task_id} is gone", f"`mux log {task_id}` says why.")
    return pane


def opens_elsewhere(ctx: Context, how: str) -> bool:
    """Whether the pane is shown in a window or a split of the user's own tmux."""
    from mux.tmux import user_session

    return how != "here" and user_session.is_possible(ctx.ws.panes.server)


@command("attach.prepare", first=None, runs_on="owner")
def _ready_to_attach(ctx: Context, task_id: int) -> None:
    """Bring the agent back if it was stopped or has exited."""
    from mux.runs import start

    ws, own = ctx.ws, ctx.ws.board.tasks.find(ctx.actor.task)
    # Whoever is in a plain shell's pane is the user.
    if not (own and own.agent and catalog.profile(ctx.approved_config, own.agent).unrestricted):
        actors.require_user(ctx.actor, "attach to a pane")
    run = ctx.card(task_id).run
    pane = ws.panes.find(run.token) if run and run.live else None
    if not pane or pane.dead:
        start.resume(ws, ctx.config, ctx.actor, task_id, ctx.env)


@command("answer.key", guard=can.asking, user_only="answer a dialog", first=None, runs_on="owner")
def press(ctx: Context, dialog: Dialog, key: str) -> Dialog:
    """Press one key in the dialog. Pass the result with the next key."""
    return dialog_keys.answer(ctx.ws, dialog, key, partial(screen, ctx))


@command("answer", guard=can.asking, user_only="answer a dialog")
def answer(ctx: Context, task_id: int, mark: str, keys: Sequence[str]) -> None:
    """Press keys in the dialog identified by `mark`. If it closes, the other keys are dropped."""
    for key in keys:
        dialog_keys.check(key)
    dialog = dialog_keys.look(ctx.ws, task_id, partial(screen, ctx))[1]
    if dialog is None or dialog.mark != mark:
        raise DialogGone(f"that dialog of task {task_id} has gone, so nothing was pressed")
    for key in keys:
        if dialog.unresponsive:
            raise MuxError(
                f"task {task_id} has not reacted to a key, so those after it were dropped",
                "Look at its dialog before you go on.",
            )
        dialog = press(ctx, dialog, key)


@command("compact", guard=can.reachable, runs_on="owner")
def compact(ctx: Context, task_id: int) -> None:
    """Ask the watchdog to compact the agent's context at the next safe point."""
    from mux.runs import interact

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


def _plain_screen(screen: str) -> str:
    """The screen as plain text, without colours or padding."""
    return "\n".join(line.rstrip() for line in plain(screen).split("\n")).strip("\n")

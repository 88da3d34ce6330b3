"""Adopting work that began elsewhere, and approving a stranger's."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.content import Content

from mux.commands import trust
from mux.commands.context import Context
from mux.model import Spec, Task
from mux.tui.dialogs.basic import Choice, ChoiceDialog
from mux.tui.render import cards
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState
from mux.util.text import one_line, plain
from mux.views.overview import TaskRef

if TYPE_CHECKING:
    from mux.commands.adopt import Adoptable

_GROUPS = {"worktree": "Worktrees", "session": "Conversations", "pr": "Pull requests"}


def choose(board: BoardScreen, now: UiState) -> None:
    from mux.commands import adopt

    ws = now.ws

    def take(chosen: "Adoptable", ctx: Context) -> Task:
        if chosen.kind == "worktree":
            return adopt.worktree(ctx, Path(chosen.name), Spec())
        if chosen.kind == "session":
            return adopt.conversation(ctx, chosen.name, Spec())
        return adopt.pull_request(ctx, int(chosen.name), Spec())

    async def go_ahead(chosen: "Adoptable") -> str:
        board.show_status(f"Adopting {one_line(chosen.title, 60)}…")
        try:
            task = await board.change(ws, "adopting", partial(take, chosen))
        finally:
            board.show_status("")
        board.select(ref := board.reading.ref(ws, task.id))
        if task.stranger:
            keys = board.keys
            return f"It is task {ref}. {keys['diff']} shows it, and {keys['trust']} lets it run."
        return f"It is task {ref}{', in its own folder as before' * task.in_place}."

    async def ask() -> str:
        found, troubles = await board.read(ws, adopt.candidates)
        if found:
            dialog = ChoiceDialog(f"Adopt in {ws.name}", [*map(_choice, found)], verb="adopt")
            board.open(dialog, lambda chosen: board.spawn(go_ahead(chosen)))
        none = "Nothing to adopt: no other worktree, recent conversation or open pull request."
        return " ".join([none] * (not found) + troubles)

    board.clear_status()
    board.show_status("Looking for worktrees, conversations and pull requests…")
    board.spawn_and_hold(ask())


def _choice(each: "Adoptable") -> Choice["Adoptable"]:
    name = {"worktree": Path(each.name).name, "session": each.name[:8]}.get(each.kind)
    line = Content.assemble(
        (one_line(name or f"#{each.name}", 30), "$primary"),
        f" {one_line(each.title, 60)}" * (each.title != name),
        (f"  {one_line(each.detail)}", cards.MUTED),
        (f"; {each.obstacle}" if each.obstacle else "", "$warning"),
    )
    return Choice(line, each, (each.name,), line.plain, _GROUPS[each.kind])


def approve(board: BoardScreen, task: TaskRef) -> None:
    async def approved() -> str:
        await board.change(
            task.ws, "approving", partial(trust.approve_work, task_id=task.id), task.id
        )
        return f"Task {task} may run. {board.keys['start']} gives it an agent."

    async def ask() -> None:
        if question := await board.read(task.ws, partial(trust.pending_work, task_id=task.id)):
            title, text = f"Let task {task} run?", Content(plain(question))
            board.confirm(title, text, "let it run", lambda: board.spawn(approved()))

    board.spawn_and_hold(ask())

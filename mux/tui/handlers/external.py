"""Leaving the board for a shell, the editor or the pager; and the clipboard."""

from collections.abc import Callable
from functools import partial

from mux.commands import diff
from mux.commands.context import Context
from mux.commands.shell import enter_worktree
from mux.errors import MuxError
from mux.tui import programs
from mux.tui.handlers.base import task_of
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState

Program = Callable[[], None]


def shell(board: BoardScreen, now: UiState) -> None:
    task_id = task_of(now).id
    run_outside(
        board, now, "opening", lambda ctx: partial(programs.shell, *enter_worktree(ctx, task_id))
    )


def editor(board: BoardScreen, now: UiState) -> None:
    cursor = now.cursor
    file = cursor.file if cursor and cursor.file and cursor.file.status != "D" else None
    line = cursor.line.new if file and cursor and cursor.line else 0

    def prepare(ctx: Context) -> Program:
        folder, env = enter_worktree(ctx, task_of(now).id)
        return partial(programs.edit, folder / file.path if file else folder, line, folder, env)

    run_outside(board, now, "opening", prepare)


def pager(board: BoardScreen, now: UiState) -> None:
    def prepare(ctx: Context) -> Program:
        work, _ = diff.diff(ctx, task_of(now).id, stat=True, seen=True)
        return partial(programs.page_diff, ctx.folder, work.old, work.new)

    run_outside(board, now, "opening", prepare)


def copy(board: BoardScreen, text: str | None) -> None:
    board.app.copy_to_clipboard(text or "")
    board.show_status(f"Sent to the terminal's clipboard: {text}")


def run_outside(
    board: BoardScreen,
    now: UiState,
    doing: str,
    prepare: Callable[[Context], Program | None],
    afterwards: Callable[[], None] = lambda: None,
) -> None:
    """Give the terminal to the program that `prepare` returns. It is called in a thread."""

    async def run() -> None:
        try:
            use_terminal = await board.change(now.ws, doing, prepare)
        except MuxError:
            board.drop_text()
            raise
        finally:
            board.show_status("")
        if use_terminal:
            board.hand_over_terminal(use_terminal)
            afterwards()

    board.clear_status()
    board.show_status(f"{doing.title()}. {board.keys['back']} cancels.")
    board.attaching = board.spawn(run())

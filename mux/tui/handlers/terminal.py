"""Showing an agent's terminal, beside the list of tasks where that is possible."""

from functools import partial

from mux.commands import panes, split_view
from mux.commands.context import Context
from mux.errors import TmuxFailed
from mux.tui.handlers.base import ref_of
from mux.tui.handlers.external import Program, run_outside
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState, View
from mux.views import screens


def attach(board: BoardScreen, now: UiState) -> None:
    from mux.tui.screens.task_list import Onward, TaskList

    task, onward = ref_of(now), Onward.SELECT

    def beside_list(opener: split_view.Opener) -> None:
        nonlocal task, onward
        with opener() as view:
            tasks = TaskList(board.boards, view, task, board.preview.to_ansi)
            tasks.run(hidden=board.hides_list)
        task, onward, board.hides_list = tasks.task, tasks.onward, tasks.is_hidden

    def prepare(ctx: Context) -> Program | None:
        if opener := split_view.prepare(ctx, task.id):
            return partial(beside_list, opener)
        show, takes_terminal = panes.attach(ctx, task.id)
        if takes_terminal:
            return show
        show()
        return None

    def has_gone(ctx: Context) -> bool:
        try:
            return screens.has_gone(ctx.ws, task.id)
        except TmuxFailed:  # The server ends with its last pane.
            return True

    async def on_return() -> None:
        if onward is Onward.SELECT and await board.read(task.ws, has_gone):
            board.drop_text()  # The agent has exited, and the user may still be typing.
        await board.reload(task.ws)
        board.select(task)  # It may be newer than the board's last reading.
        if board.selected == task and onward is Onward.DIFF:
            board.show(View.REVIEW)
        elif board.selected == task and onward is Onward.OPEN:
            _open(board)

    def afterwards() -> None:
        board.select(task)
        board.spawn_and_hold(on_return())

    run_outside(board, now, "attaching", prepare, afterwards)


def _open(board: BoardScreen) -> None:
    """Go on to a task that had no terminal: to what it needs, or else to its resumed agent."""
    item = board.ui_state.item
    if item and item.entry and not item.running:
        board.go_to(item)
        board.drop_text()
    elif item and not panes.attach.guard(item):
        attach(board, board.ui_state)
    else:
        board.drop_text()

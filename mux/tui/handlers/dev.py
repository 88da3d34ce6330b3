"""A task's dev server."""

from functools import partial

from mux.commands import dev
from mux.tui.handlers.base import ref_of
from mux.tui.handlers.external import run_outside
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState


def toggle(board: BoardScreen, now: UiState) -> None:
    task, is_running = ref_of(now), bool(now.item and now.item.card.task.running_dev)

    async def switch() -> str:
        if is_running:
            await board.change(task.ws, "stopping", partial(dev.stop, task_id=task.id))
            return f"The dev server of task {task} is stopped."
        await board.change(task.ws, "starting", partial(dev.start, task_id=task.id))
        board.show_status(f"The dev server of task {task} is starting.")
        server = await board.read(task.ws, partial(dev.wait, task_id=task.id))
        said = f"is at {server.url}" if server.url else server
        return (
            f"The dev server of task {task} {said} · {board.keys['dev_output']} shows its output."
        )

    board.clear_status()
    board.spawn(switch())


def attach(board: BoardScreen, now: UiState) -> None:
    run_outside(board, now, "attaching", partial(dev.attach, task_id=ref_of(now).id))

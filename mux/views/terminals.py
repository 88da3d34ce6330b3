"""Follows many agents' terminals at once, for the web page."""

from collections.abc import Callable

from rich.text import Text

from mux.errors import TmuxFailed
from mux.model import Status
from mux.runs import dialog_keys
from mux.runs.interact import Peek
from mux.views import screens
from mux.workspace import Workspace

_MAX_FAILED_CAPTURES = 3


class Terminals:
    """Reads the `wanted` tasks' terminals, all from one batch of captures.

    `draw` gets the task, its lines and its dialog's mark, and is called only when they change.
    """

    def __init__(
        self, ws: Workspace, peek: Peek, draw: Callable[[int, list[Text], str | None], bytes]
    ) -> None:
        self._ws, self._peek, self._draw = ws, peek, draw
        self.wanted: frozenset[int] = frozenset()
        self._decoder = screens.Decoder(ws)
        self._made: dict[int, tuple[object, bytes]] = {}
        self._misses = 0

    def __call__(self) -> dict[int, bytes]:
        try:
            self._made, self._misses = self._read(self.wanted), 0
        except TmuxFailed:  # A pane that closes makes one batch fail.
            self._misses += 1
            if self._misses > _MAX_FAILED_CAPTURES:
                raise
        return {task_id: made for task_id, (_, made) in self._made.items()}

    def _read(self, wanted: frozenset[int]) -> dict[int, tuple[object, bytes]]:
        ws, made = self._ws, {}
        live = {
            run.task_id: run for run in ws.board.runs.live(anywhere=True) if run.task_id in wanted
        }
        tiles = self._decoder.tiles(live.values(), self._peek) if live else {}
        for task_id in wanted:
            if run := live.get(task_id):
                lines = tiles[task_id]
                source: object = (run.id, run.status_at, run.status, lines)
            else:
                task = ws.board.tasks.find(task_id)
                lines, source = [], task and task.run_id
            if task_id in self._made and self._made[task_id][0] == source:
                made[task_id] = self._made[task_id]
                continue
            dialog = None
            if run and run.status is Status.WAITING:  # Show the dialog that keys will go to.
                screen, dialog = dialog_keys.look(ws, task_id, self._peek)
                lines = screens.decode(screen)
            elif source and not run:
                lines = screens.decode(self._peek(task_id, 0))
            made[task_id] = source, self._draw(task_id, lines, dialog.mark if dialog else None)
        return made

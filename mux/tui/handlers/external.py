"""Leaving the board for an agent's pane, a shell, the editor or the pager; and the clipboard."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from mux.agents import environment
from mux.errors import MuxError
from mux.model import Actor
from mux.runs import interact
from mux.tui import programs
from mux.tui.handlers.base import Handler, task_of
from mux.tui.ui_state import UiState
from mux.worktrees import changes

Program = Callable[[], None]


class ExternalHandler(Handler):
    def attach(self, now: UiState) -> None:
        ws, task_id = self._ws, task_of(now).id

        def find(actor: Actor) -> Program | None:
            show, takes_terminal = interact.prepare_attach(
                ws, ws.sources.load(), actor, task_id, os.environ
            )
            if takes_terminal:
                return show
            show()
            return None

        def agent_has_gone() -> bool:
            card = ws.board.card(task_id)
            if card.run and card.run.live and not ws.board.is_elsewhere(card.task):
                return (pane := ws.panes.all().get(card.run.token)) is None or pane.dead
            return not (card.run and card.run.live)

        async def on_return() -> None:
            """Drop typed text if the agent exited while attached: the user may still be typing."""
            if await self._jobs.read(agent_has_gone):
                self._screen.drop_text()

        self._run_program("attaching", find, lambda: self._screen.spawn_and_hold(on_return()))

    def shell(self, now: UiState) -> None:
        folder = Path(task_of(now).worktree or "")
        self._open(now, lambda: partial(programs.shell, folder, self._env(folder)))

    def editor(self, now: UiState) -> None:
        folder, cursor = Path(task_of(now).worktree or ""), now.cursor
        file = cursor.file if cursor and cursor.file and cursor.file.status != "D" else None
        line = cursor.line.new if file and cursor and cursor.line else 0
        edit = partial(programs.edit, folder / file.path if file else folder, line, folder)
        self._open(now, lambda: partial(edit, self._env(folder)))

    def _open(self, now: UiState, prepare: Callable[[], Program]) -> None:
        def here(_: Actor) -> Program:
            self._ws.require_here(task_of(now))
            return prepare()

        self._run_program("opening", here)

    def pager(self, now: UiState) -> None:
        ws, task_id = self._ws, task_of(now).id

        def measure(actor: Actor) -> Program:
            work = changes.changes_of(ws, task_id)
            changes.mark_seen(ws, actor, task_id, work)
            return partial(programs.page_diff, ws.root, work.old, work.new)

        self._run_program("opening", measure)

    def copy(self, now: UiState, what: Literal["branch", "worktree"]) -> None:
        text = getattr(task_of(now), what)
        self._screen.app.copy_to_clipboard(text)
        self._screen.show_status(f"Sent to the terminal's clipboard: {text}")

    def _env(self, folder: Path) -> dict[str, str]:
        """Return an agent's environment (no other checkout's virtualenv), plus our $TMUX*."""
        of_tmux = {name: value for name, value in os.environ.items() if name.startswith("TMUX")}
        return environment.for_worktree(self._ws, os.environ, own=folder) | of_tmux

    def _run_program(
        self,
        doing: str,
        prepare: Callable[[Actor], Program | None],
        afterwards: Callable[[], None] = lambda: None,
    ) -> None:
        async def run() -> None:
            try:
                use_terminal = await self._change(doing, None, prepare)
            except MuxError:
                self._screen.drop_text()
                raise
            finally:
                self._screen.show_status("")
            if use_terminal:
                self._screen.hand_over_terminal(use_terminal)
                afterwards()

        self._clear_status()
        self._screen.show_status(f"{doing.title()}. {self._keys['back']} cancels.")
        self._screen.attaching = self._screen.spawn(run())

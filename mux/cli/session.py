"""What a command knows of its invocation."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mux.cli import output
from mux.errors import BadInput
from mux.model import TRY, WARNING, Actor
from mux.ops.locks import reconcile_worktrees
from mux.util.files import user_file
from mux.views import schema
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.config.schema import Config


class Session:
    """One invocation: where it was made, and by whom."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._heard: int | None = None

    def finish(self) -> None:
        self.show_warnings()
        if "ws" in vars(self) and "board" in vars(self.ws):
            self.ws.board.on_exit()
            self.ws.board.close()  # The last to do so leaves the whole board in one file.

    def show_warnings(self) -> None:
        """Of hooks, set-ups and fetches that failed during this command, without failing it."""
        if self._heard is not None and self.ws.state.exists():
            for event in self.ws.board.events.since(self._heard):
                if event.kind == WARNING:
                    whose = f"task {event.task_id}: " if event.task_id else ""
                    output.note(f"warning: {whose}{event.text}")

    @cached_property
    def ws(self) -> Workspace:
        return Workspace.open(self.folder)

    @cached_property
    def actor(self) -> Actor:
        from mux.tasks.actors import identify

        return identify(self.ws)

    def config_anywhere(self) -> "Config":
        """The settings, or the user's own where there is no repository."""
        from mux.config.sources import load

        try:
            sources = self.ws.sources
        except BadInput:
            return load(user_file())
        return sources.load()

    def recovered(self) -> Workspace:
        """For a command that changes things: first, deal with what a killed one left."""
        import click

        from mux.util import trace

        board = self.ws.board
        board.timers.catch_up()
        if board.operations.open() or any(run.stopped for run in board.runs.live()):
            from mux.merge.recovery import recover

            recover(self.ws)
        trace.record(self.ws.state, click.get_current_context().info_name or "")
        return self.watched()

    def watched(self) -> Workspace:
        """For a command that looks: what it shows is kept current from now on."""
        reconcile_worktrees(self.ws)
        if self._heard is None:
            self._heard = self.ws.board.events.cursor()
        self.ws.refresh_board()
        return self.ws

    def end_try_of_closed_task(self) -> None:
        """At once, so that the user's branch is back when the command returns."""
        if self.ws.board.orders.get(TRY):
            from mux.merge import try_out

            try_out.follow(self.ws)

    def task(self, task_id: int | None) -> int:
        """That id, or that of the worktree which the user stands in."""
        if task_id is not None:
            return task_id
        if task := self.ws.task_here():
            return task.id
        raise BadInput("which task?", "Give its id, or run this in its worktree; see `mux ls`.")

    def tasks(self, task_ids: Iterable[int]) -> list[int]:
        """As `task`, for several. One unknown id refuses them all."""
        chosen = list(dict.fromkeys(task_ids)) or [self.task(None)]
        for task_id in chosen:
            self.ws.board.tasks.get(task_id)
        return chosen

    def show(self, task_id: int, as_json: bool, text: str | None = None) -> None:
        if as_json:
            output.data(schema.Task.of(self.ws.board.card(task_id)))
        else:
            output.result(text or str(task_id))

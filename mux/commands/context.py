"""One request: who asks, in which repository, and what is done before any command runs."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mux.errors import BadInput, MuxError
from mux.model import WARNING, Actor, Card, Event, TryOrder
from mux.ops.task_locks import reconcile_worktrees
from mux.tasks import actors, transitions
from mux.util import trace
from mux.util.files import user_file, wake
from mux.workspace import Workspace
from mux.worktrees import base_moves

if TYPE_CHECKING:
    from mux.config.schema import Config


class Context:
    """Make one for each request: the commands that share it recover and refresh only once.

    A folder is opened, and the actor identified, when first needed. `tell` gets lines of progress,
    and a wait ends once `cancelled()` is true. `purpose` labels the request in the command log.
    """

    def __init__(
        self,
        place: Workspace | Path | Callable[[], Workspace],
        actor: Actor | None = None,
        *,
        env: Mapping[str, str] | None = None,
        tell: Callable[[str], None] = lambda _: None,
        cancelled: Callable[[], bool] = bool,
        purpose: str = "",
    ) -> None:
        self._place, self._actor, self._env = place, actor, env
        self.tell, self.cancelled, self.purpose = tell, cancelled, purpose
        self.retry: Callable[[MuxError], bool] | None = None
        """Asks whether to run a failed set-up again, if there is someone to ask."""
        self.is_remote = bool(actor and actor.remote)
        self._is_recovered = False
        self._cursor: int | None = None

    @cached_property
    def ws(self) -> Workspace:
        if not isinstance(self._place, Path):
            return self._place if isinstance(self._place, Workspace) else self._place()
        actors.admit(ws := Workspace.open(self._place))
        return ws

    @property
    def is_open(self) -> bool:
        return "ws" in vars(self)

    @property
    def folder(self) -> Path:
        return self._place if isinstance(self._place, Path) else self.ws.root

    @property
    def env(self) -> Mapping[str, str]:
        if self._env is not None:
            return self._env
        return os.environ if isinstance(self._place, Path) else self.ws.env

    @cached_property
    def actor(self) -> Actor:
        return self._actor or actors.identify(self.ws)

    @property
    def config(self) -> "Config":
        """The settings. Raises if the team's file has changed since it was approved."""
        return self.ws.config()

    @property
    def approved_config(self) -> "Config":
        """The settings as last approved, for a command that must work after such a change."""
        return self.ws.sources.load()

    @property
    def settings(self) -> "Config":
        """The approved settings or, if those are invalid, the defaults: for drawing a screen."""
        return self.ws.settings()

    def config_anywhere(self) -> "Config":
        """The approved settings, or the user's own where there is no repository."""
        from mux.config.sources import load

        try:
            sources = self.ws.sources
        except BadInput:
            return load(user_file())
        return sources.load()

    def recovered(self) -> Workspace:
        """The workspace for a change: what a killed command left is finished or rolled back."""
        if not self._is_recovered:
            board = self.ws.board
            if self.ws.address:
                from mux.cluster.this_machine import ThisMachine

                self.ws.cluster = ThisMachine(self.ws)
            board.timers.catch_up()
            if board.operations.open() or any(run.stopped for run in board.runs.live()):
                from mux.merge.recovery import recover

                recover(self.ws)
            self._refresh()
            self._is_recovered = True
        trace.record(self.ws.state, self.purpose)
        return self.ws

    def refreshed(self) -> Workspace:
        """The workspace for reading: the board matches the disk, and is kept current."""
        if self._cursor is None:
            self._refresh()
            self._follow_bases()
        return self.ws

    def _follow_bases(self) -> None:
        """Update what the cards say of their bases, if there is no supervisor to do that."""
        ws = self.ws
        if not (ws.address or wake(ws.wakeup_fifo, b"")) and base_moves.any_unseen(ws):
            from mux.merge import radar

            with suppress(MuxError, OSError):  # The board is still worth showing.
                radar.scan(ws)

    def _refresh(self) -> None:
        reconcile_worktrees(self.ws)
        if self._cursor is None:
            self._cursor = self.ws.board.events.cursor()
        transitions.refresh_board(self.ws)

    def task_here(self) -> int | None:
        """The task whose worktree holds the folder, even if that worktree has just been moved."""
        if self._cursor is None:
            reconcile_worktrees(self.ws)
        return task.id if (task := self.ws.task_here()) else None

    def card(self, task_id: int) -> Card:
        return self.ws.board.card(task_id)

    def cards(self, task_ids: Collection[int]) -> list[Card]:
        return self.ws.board.cards_of(task_ids)

    def update_try(self) -> None:
        """Update a checkout that tries a task, or put its branch back, before the request ends."""
        if self.ws.board.orders.get(TryOrder):
            from mux.merge import try_out

            try_out.follow(self.ws)

    def warnings(self) -> Iterator[Event]:
        """Hooks, set-ups and fetches that failed during this request, without failing it."""
        if self._cursor is not None and self.ws.state.exists():
            yield from (e for e in self.ws.board.events.since(self._cursor) if e.kind == WARNING)

    def close(self) -> None:
        """Call this when the process ends. The last to close the board leaves it in one file."""
        if self.is_open and "board" in vars(self.ws):
            self.ws.board.on_exit()
            self.ws.board.close()

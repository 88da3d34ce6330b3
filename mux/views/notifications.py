"""Notifies the user of new inbox entries: once per entry, and several at once as one notice."""

import json
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mux.agents import environment
from mux.errors import MuxError, TmuxFailed
from mux.model import Actor, Need
from mux.tmux import status_line
from mux.util import process, system
from mux.util.files import read_json, write_json
from mux.util.text import listing, one_line
from mux.views import inbox, schema
from mux.views.inbox import Entry
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.config.schema import Config


GATHER, GAP = 2.0, 10.0
"""Seconds to wait for more entries before a notice, and the least time between two notices."""
_TIME_LIMIT = 30.0
_ROUTINE = ("usage", "tool")
"""The kinds of event that never change the inbox."""
_STATE_FILE = "notified.json"


@dataclass(frozen=True)
class LastNotification:
    """The last notice, and the keys (`marks`) of the entries that have been notified."""

    at: float = 0
    text: str = ""
    marks: list[str] = field(default_factory=list)


def last_notification(ws: Workspace) -> LastNotification:
    return LastNotification(**(read_json(ws.state / _STATE_FILE) or {}))


def summary(entries: Sequence[Entry]) -> str:
    if len(entries) > 1:
        return f"{len(entries)} tasks need you: {listing([entry.task_id for entry in entries])}"
    (entry,) = entries
    why = f"ready to review ({entry.why})" if entry.need is Need.REVIEW else entry.why
    return f"Task {entry.task_id}, {one_line(entry.title, 60)}: {why}"


class Notifier:
    """Sends notices. What was sent is saved in a file, so a new supervisor repeats nothing."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._cursor = -1
        self._gathering_since: float | None = None
        self._shown_tokens: list[str] | None = None
        self._env: Mapping[str, str] | None = None

    def is_due(self) -> bool:
        events, seen = self._ws.board.events, self._cursor
        if (now := events.cursor()) > seen >= 0 and not events.any_notable_after(seen, _ROUTINE):
            self._cursor = now
        return self._gathering_since is not None or now != self._cursor

    def attend(self, config: "Config", now: float | None = None) -> None:
        ws, now = self._ws, now or time.time()
        self._cursor = ws.board.events.cursor()
        entries, told = inbox.entries(ws), last_notification(ws)
        self._learn_environment()
        with suppress(TmuxFailed):  # The notice matters more; the next change tries again.
            self._update_status_line(entries, config)
        fresh = [entry for entry in entries if _key_of(entry) not in told.marks]
        self._gathering_since = (self._gathering_since or now) if fresh else None
        if self._gathering_since is None:
            return
        if 0 <= now - self._gathering_since < GATHER or 0 <= now - told.at < GAP:
            return
        self._gathering_since = None
        # Remember old entries too: one may vanish briefly, as during a check, and then return.
        marks = [*told.marks, *map(_key_of, fresh)][-10 * len(entries) - 100 :]
        told = LastNotification(
            now, summary(fresh), list(dict.fromkeys([*marks, *map(_key_of, entries)]))
        )
        write_json(ws.state / _STATE_FILE, told)
        ws.board.announce()
        self._send(config, told.text, fresh)

    def _learn_environment(self) -> None:
        """Get the user's environment from a run: the supervisor's own may be that of an agent."""
        if self._env is None and (runs := self._ws.board.runs.live()):
            self._env = environment.of_the_user(self._ws, Actor("", runs[-1].task_id), {}) or None

    def _update_status_line(self, entries: Sequence[Entry], config: "Config") -> None:
        live = {run.task_id: run.token for run in self._ws.board.runs.live()}
        wanted = [live[entry.task_id] for entry in entries if entry.task_id in live]
        may_bind = config.next_key != config.detach_key  # The detach key takes precedence.
        if wanted != self._shown_tokens and may_bind and self._ws.panes.server.record():
            status_line.show_waiting(self._ws.panes, wanted, config.next_key)
            self._shown_tokens = wanted

    def _send(self, config: "Config", text: str, entries: Sequence[Entry]) -> None:
        ws = self._ws
        tasks = " ".join(str(entry.task_id) for entry in entries)
        env = {**(self._env or os.environ), "MUX_MESSAGE": text, "MUX_TASKS": tasks}

        def run(*argv: str) -> process.Finished:
            return process.run_to_end(
                argv,
                cwd=ws.root,
                env=env,
                mark=f"notify:{ws.state}",
                time_limit=_TIME_LIMIT,
                question=json.dumps(schema.InboxEntry.each(entries)),
            )

        if "bell" in config.alerts:
            with suppress(TmuxFailed):
                status_line.ring(ws.panes)
        ended = run("/bin/sh", "-c", config.notify) if config.notify else None
        title = f"mux: {one_line(ws.root.name)}"
        argv = system.notification_command(title, text)
        if "desktop" in config.alerts and shutil.which(argv[0], path=env.get("PATH")):
            run(*argv)  # It fails where there is no desktop, as over ssh.
        if ended and ended.code != 0:
            raise MuxError(f"the `notify` command failed: {one_line(ended.output)}")


def _key_of(entry: Entry) -> str:
    return f"{entry.task_id} {entry.need} {entry.since}"

"""Puts on each card where its dev server listens now, or that the server has ended."""

import time
from dataclasses import replace

from mux.model import SUPERVISOR, DevServer, Task
from mux.ops.task_locks import locked_task
from mux.tmux.panes import Pane
from mux.workspace import Workspace
from mux.worktrees import dev_servers, dev_urls

_EVERY = 2.0
_OPENS_WITHIN, _OWN_PORT_WITHIN = 10.0, 5.0


class DevWatch:
    def __init__(self, ws: Workspace) -> None:
        self._ws, self._looked_at = ws, 0.0

    def is_due(self) -> bool:
        """In each round while a server has no URL, and otherwise every few seconds."""
        urls = [task.dev.url for task in dev_servers.running(self._ws) if task.dev]
        return bool(urls) and (not all(urls) or time.monotonic() - self._looked_at > _EVERY)

    def look(self) -> None:
        self._looked_at = time.monotonic()
        tasks, panes = dev_servers.running(self._ws), self._ws.panes.all()
        for task in tasks:
            assert task.dev
            if (
                now := self._state_of(task.dev, panes.get(dev_servers.tag_of(task.id)))
            ) != task.dev:
                self._record(task, now)

    def _state_of(self, server: DevServer, pane: Pane | None) -> DevServer:
        if pane is None:
            is_new = abs(time.time() - server.started_at) < _OPENS_WITHIN
            return server if is_new else replace(server, url=None, ended="ended with its pane")
        if not pane.dead:
            url = dev_urls.find(pane.pid, server.port, dev_servers.output_of(self._ws, pane))
            is_early = not server.url and abs(time.time() - server.started_at) < _OWN_PORT_WITHIN
            is_other = f":{server.port}/" not in (url or "")  # A helper may be up before it.
            return server if is_early and is_other else replace(server, url=url)
        if pane.exit_code is None:  # tmux has yet to collect it.
            return server
        return replace(server, url=None, ended=f"ended with code {pane.exit_code}")

    def _record(self, task: Task, now: DevServer) -> None:
        ws = self._ws
        with locked_task(ws, task.id, timeout=0) as held:
            if held.dev != task.dev:
                return  # It has been stopped or started meanwhile.
            if now.ended:
                dev_servers.end_processes(ws, task.id, keeps_pane=True)
            said = f"listens at {now.url}" if now.url else now
            ws.board.tasks.change(task.id, SUPERVISOR, "dev", f"the dev server {said}", dev=now)

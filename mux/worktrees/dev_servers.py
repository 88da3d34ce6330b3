"""Runs tasks' dev servers, each in a pane of its own on mux's tmux server."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mux.agents import environment, launch_orders, secrets
from mux.config.schema import Config
from mux.errors import BadInput, MuxError, TmuxFailed
from mux.locks import Lock
from mux.model import Actor, DevServer, LockedTask, Task
from mux.sandbox import bubblewrap
from mux.tmux.panes import Pane
from mux.user_state import tmux_servers
from mux.util import process
from mux.util.files import private_dir
from mux.util.text import plain
from mux.workspace import Workspace
from mux.worktrees import lifecycle, ports, strangers

KEPT = 3
"""How many dev servers of one repository stay alive."""
_HISTORY = 2000


def start(
    ws: Workspace, config: Config, actor: Actor, task: LockedTask, env: Mapping[str, str]
) -> None:
    """Start the task's dev server unless it runs, and end the oldest of the others."""
    if not config.dev:
        raise BadInput(
            "no dev server is configured",
            f'Run `mux init`, or put dev = "COMMAND" in {ws.sources.private}.',
        )
    if not (task.worktree and task.git_dir):
        raise MuxError(f"task {task.id} has no worktree", f"It is in {task.state}.")
    strangers.require_trusted(task)
    if task.dev and (pane := pane_of(ws, task.id)) and not pane.dead:
        again = replace(task.dev, started_at=time.time())  # So that it is the last to be ended.
        ws.board.tasks.update(task.id, dev=again)
        return
    end_processes(ws, task.id)
    server = DevServer(time.time(), ports.free_in_range(ws, Path(task.git_dir)))
    command = _prepare(ws, config, task, server.port, env)
    ws.board.tasks.change(task.id, actor, "dev", "the dev server is starting", dev=server)
    with ws.lock(Lock.TMUX):
        tmux = ws.panes.server.start()
        tmux_servers.note(ws.state, tmux.pid, tmux.started)
        ws.panes.open(tag_of(task.id), command, f"{task.id}  dev server")
    for oldest in running(ws)[:-KEPT]:
        stop(ws, actor, oldest, f"only the last {KEPT} stay alive")


def running(ws: Workspace) -> list[Task]:
    """The tasks whose dev servers run on this machine, the oldest server first."""
    started = {dev.started_at: t for t in ws.board.tasks.with_dev() if (dev := t.running_dev)}
    return [started[moment] for moment in sorted(started)]


def stop(ws: Workspace, actor: Actor, task: Task, why: str = "") -> bool:
    """End the task's dev server. False if none was running."""
    if not task.dev:
        return False
    end_processes(ws, task.id)
    text = f"the dev server was stopped{why and ': '}{why}"
    ws.board.tasks.change(task.id, actor, "dev", text, dev=None)
    return not task.dev.ended


def end_processes(ws: Workspace, task_id: int, *, keeps_pane: bool = False) -> None:
    pane = None
    with suppress(TmuxFailed):  # The processes are known without tmux.
        pane = pane_of(ws, task_id)
    process.end_trees([pane.pid] if pane and not pane.dead else [], [_mark_of(ws, task_id)])
    if pane and not keeps_pane:
        with suppress(TmuxFailed):
            ws.panes.close(pane)


def pane_of(ws: Workspace, task_id: int) -> Pane | None:
    return ws.panes.find(tag_of(task_id))


def output_of(ws: Workspace, pane: Pane) -> str:
    return plain(ws.panes.history(pane, _HISTORY))


def _prepare(
    ws: Workspace, config: Config, task: Task, port: int, given: Mapping[str, str]
) -> list[str]:
    """Write what the launcher needs, and return the pane's command."""
    worktree, folder = Path(task.worktree or ""), private_dir(ws.task_dir(task.id) / "dev")
    env = environment.for_worktree(ws, given, own=worktree)
    env |= secrets.for_agent(ws, config, "", env)  # Only `env_file`, since it is no agent.
    env |= lifecycle.variables(ws, task) | {"PORT": str(port)}
    confined = bubblewrap.prefix(ws, config, task, worktree, env)
    env |= {"MUX_RUN": str(ws.state), process.MARK: _mark_of(ws, task.id)}
    argv = [*confined, *lifecycle.shell(config, config.dev or "")]
    return launch_orders.write(folder, argv, env, worktree)


def tag_of(task_id: int) -> str:
    return f"dev-{task_id}"


def _mark_of(ws: Workspace, task_id: int) -> str:
    return f"dev-{task_id}:{ws.state}"

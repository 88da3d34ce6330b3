"""Runs the user's `setup` command and lifecycle hooks, and builds their variables."""

import os
import re
import shlex
import time
from collections.abc import Mapping
from pathlib import Path

from mux.agents import environment, secrets
from mux.config.schema import Config
from mux.errors import MuxError
from mux.model import Task
from mux.sandbox import bubblewrap
from mux.util import process
from mux.util.files import private_dir, write_private
from mux.workspace import Workspace
from mux.worktrees import ports

_RELATIVE_PROGRAM = re.compile(r"[\w.-]+(/[\w.-]+)+(?=\s|$)")


def variables(ws: Workspace, task: Task | None, git_dir: Path | None = None) -> dict[str, str]:
    """The `MUX_*` variables for a command. With `git_dir`, the ports are that worktree's."""
    exported = {"MUX_REPO": str(ws.home)}
    if task:
        exported |= {
            "MUX_TASK": str(task.id),
            "MUX_TITLE": task.title,
            "MUX_BASE": task.base or "",
            "MUX_BRANCH": task.branch or "",
            "MUX_WORKTREE": task.worktree or "",
        }
    if (record := git_dir or (task and task.git_dir)) and Path(record).is_dir():
        exported["MUX_PORT"] = str(ports.first_of(ws, Path(record)))
        exported["MUX_PORT_COUNT"] = str(ports.COUNT)
    return exported


def hook(ws: Workspace, config: Config, name: str) -> str | None:
    """The hook's command. A leading script path resolves to the user's checkout, not a task's."""
    command = (getattr(config.hooks, name) or "").strip()
    if (script := _RELATIVE_PROGRAM.match(command)) and (ws.home / script[0]).is_file():
        return f"{shlex.quote(str(ws.home))}/{command}"
    return command or None


def shell(config: Config, command: str) -> list[str]:
    return [*config.wrap, "/bin/sh", "-c", command]


def logs(ws: Workspace) -> Path:
    return ws.state / "logs"


def new_log(ws: Workspace, task_id: int) -> Path:
    name = f"task-{task_id}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.log"
    return private_dir(logs(ws)) / name


def run(
    ws: Workspace,
    config: Config,
    task: Task,
    what: str,
    command: str,
    env: Mapping[str, str],
    about: Mapping[str, str] | None = None,
    *,
    secret: Mapping[str, str] | None = None,
) -> None:
    """Run a command with no terminal, in the task's worktree or else the user's checkout.

    It gets the variables in `secret` too, and their values are hidden in the saved output.
    """
    folder = Path(task.worktree or ws.home)
    env = environment.for_worktree(ws, env, own=folder) | dict(secret or {})
    env |= variables(ws, task)
    confined = bubblewrap.prefix(ws, config, task, folder, env) if task.worktree else []
    log, mark = new_log(ws, task.id), f"hook-{task.id}:{ws.state}"
    process.end_trees([], [mark])  # What a killed command has left running.
    ran = process.run_to_end(
        [*confined, *shell(config, command)],
        cwd=folder,
        env={**env, **(about or {}), "MUX_RUN": str(ws.state)},
        mark=mark,
        time_limit=config.check_timeout,
        log_file=log,
    )
    if ran.code != 0:
        if secret:
            write_private(log, secrets.hide(os.fsdecode(log.read_bytes()), secret))
        raise failure(config, what, ran.code, log, secrets.hide(ran.output, secret or {}))
    log.unlink()


def failure(config: Config, what: str, code: int | None, log: Path, output: str = "") -> MuxError:
    """The error for a command that failed or, with no `code`, ran out of time."""
    late = f"did not end within {config.check_timeout:g} s"
    how = late if code is None else f"failed with code {code}"
    return MuxError(f"{what} {how}", f"The whole output is in {log}.", output=output)


def notify(
    ws: Workspace,
    task: Task,
    name: str,
    env: Mapping[str, str],
    about: Mapping[str, str] | None = None,
) -> None:
    """Run a hook that cannot block the action. A failure is only a warning."""
    config = ws.settings()
    if name == "pre_remove" and (task.in_place or task.stranger):
        return  # That folder stays, or nothing has been set up in it.
    if (command := hook(ws, config, name)) and Path(task.worktree or ws.home).is_dir():
        try:
            run(ws, config, task, f"the {name} hook", command, env, about)
        except (MuxError, OSError) as error:
            ws.board.events.warn(task.id, describe_error(error))


def describe_error(error: MuxError | OSError) -> str:
    return f"{error}. {error.hint if isinstance(error, MuxError) else ''}".rstrip()

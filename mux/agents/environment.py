"""Builds the environment of runs, checks and hooks from that of the calling command."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mux.git.locate import LOCAL_VARIABLES
from mux.model import Actor
from mux.util.files import read_json, read_private, write_json, write_private
from mux.workspace import RUN_VARIABLES, Workspace

_NESTED_AGENT_MARKERS = (
    "CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE", "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_EXECPATH", "CLAUDE_CODE_CHILD_NOTES_DIR", "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_EFFORT", "AI_AGENT",
    "CLAUDE_CODE_PERSONS_COREDUMP_FILTER", "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CODEX_SANDBOX", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE",
)  # fmt: skip
_TERMINAL_VARIABLES = ("TMUX", "TMUX_PANE", "COLUMNS", "LINES", "PWD", "OLDPWD", "_")
_DROPPED = {
    *_NESTED_AGENT_MARKERS, *_TERMINAL_VARIABLES, *RUN_VARIABLES, *LOCAL_VARIABLES, "MUX_WORKER",
    "MUX_PORT", "MUX_PORT_COUNT", "MUX_BASE_SHA", "MUX_COMMIT", "MUX_BOARD",
}  # fmt: skip
_ACTIVE_ENVIRONMENTS = {
    "VIRTUAL_ENV": ("VIRTUAL_ENV_PROMPT",),
    "CONDA_PREFIX": ("CONDA_DEFAULT_ENV", "CONDA_PROMPT_MODIFIER"),
    "UV_PROJECT_ENVIRONMENT": (),
}
RUN_ENV_FILE = "env.json"
"""A file in a live run's folder: the environment of the user's command that led to the run."""


def for_worktree(
    ws: Workspace, given: Mapping[str, str], *, own: Path | None = None
) -> dict[str, str]:
    """The caller's environment, without per-run variables and paths into other checkouts.

    With such a path, tests could pass on the wrong code.
    """
    env = {name: value for name, value in given.items() if name not in _DROPPED}
    checkouts = filter(None, [ws.location.checkout, *ws.git.linked_checkouts()])
    foreign = {*checkouts} - {own, Path.home().resolve()}

    @cache  # The folders of PATH share their parents.
    def real(folder: Path) -> Path:
        return Path(os.path.realpath(folder))

    def is_foreign(entry: str) -> bool:
        # Check every parent too, since a checkout's `.venv` can be a link to elsewhere.
        way = [Path(entry), *Path(entry).parents] if entry.startswith("/") else []
        places = (real(folder) for folder in way)
        if own and Path(entry).is_relative_to(own):  # It may itself be inside a checkout.
            places = (
                place
                for place in places
                if not (own.is_relative_to(place) or place.is_relative_to(own))
            )
        return any(not foreign.isdisjoint([place, *place.parents]) for place in places)

    for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"):
        if env.get(name) and any(map(is_foreign, editable_sources(Path(env[name])))):
            foreign.add(Path(env[name]).resolve())
    for name, companions in _ACTIVE_ENVIRONMENTS.items():
        if is_foreign(env.get(name, "")):
            for dropped in (name, *companions):
                env.pop(dropped, None)
    for name in ("PATH", "PYTHONPATH"):
        if name in env:
            kept = [entry for entry in env.pop(name).split(os.pathsep) if not is_foreign(entry)]
            if kept:
                env[name] = os.pathsep.join(kept)
    if not shutil.which("mux", path=env.get("PATH")):
        env["PATH"] = f"{env.get('PATH', os.defpath)}{os.pathsep}{_folder_with_mux(ws)}"
    return env


def editable_sources(virtualenv: Path) -> Iterator[str]:
    """The folders outside the virtualenv that its editable installs import from."""
    for record in virtualenv.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, KeyError):  # Not editable, or being installed.
            origin = json.loads(record.read_bytes())
            source = unquote(urlsplit(origin["url"]).path)
            if origin["dir_info"]["editable"] and not Path(source).is_relative_to(virtualenv):
                yield source
    for record in virtualenv.glob("lib/*/site-packages/*.pth"):  # As `setup.py develop` makes.
        with suppress(OSError):
            for line in os.fsdecode(record.read_bytes()).splitlines():
                is_installed = Path(line).is_relative_to(virtualenv) or line.endswith("-packages")
                if line.startswith("/") and not is_installed:
                    yield line


def of_the_user(ws: Workspace, actor: Actor, given: Mapping[str, str]) -> Mapping[str, str]:
    """The user's environment, even if an agent calls: it must not choose what other panes run."""
    return of_the_run(ws, actor.task) or given


def of_the_run(ws: Workspace, task_id: int | None) -> dict[str, str] | None:
    """The saved environment of the user's command that led to the task's run."""
    if (task := ws.board.tasks.find(task_id)) and task.run_id:
        return load_if_there(ws.run_dir(task.id, task.run_id) / RUN_ENV_FILE)  # Gone once it ends.
    return None


def order_env_file(ws: Workspace) -> Path:
    """Where the environment of `mux run` or `mux worker` is kept."""
    return ws.state / "run-env.json"


def of_the_machine(ws: Workspace) -> Mapping[str, str]:
    """The environment for work that no local command asked for.

    The supervisor inherits from whoever started it, so it uses that of `mux run` or `mux worker`.
    """
    if os.environ.get("MUX_MARK") == ws.supervisor_mark:
        with suppress(FileNotFoundError):
            return load(order_env_file(ws))
    return ws.env


def review_env_file(ws: Workspace, task_id: int) -> Path:
    """The file with the environment in which the supervisor reviews this task."""
    return ws.task_dir(task_id) / "review-env.json"


def check_env_file(ws: Workspace, task_id: int) -> Path:
    """Holds the environment of a run that has ended, until the task's background check has."""
    return ws.task_dir(task_id) / "check-env.json"


def landing_env_file(ws: Workspace, task_id: int) -> Path:
    return ws.task_dir(task_id) / "landing-env.json"


def for_finished_work(ws: Workspace, task_id: int) -> dict[str, str] | None:
    """The saved environment of a user's command, for a check or a review that none asked for."""
    of_task = (file(ws, task_id) for file in (review_env_file, landing_env_file, check_env_file))
    saved = map(load_if_there, (order_env_file(ws), *of_task))
    return next(filter(None, saved), None) or of_the_run(ws, task_id)


def _folder_with_mux(ws: Workspace) -> Path:
    """A folder with a `mux` script, so that `mux report` works however mux was installed."""
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m mux "$@"\n'
    return write_private(ws.state / "bin" / "mux", script, 0o700).parent


def save(path: Path, env: Mapping[str, str]) -> None:
    """Save an environment for work that another process may do. It never enters the board."""
    write_json(path, dict(env))


def load(path: Path) -> dict[str, str]:
    return dict(json.loads(read_private(path)))


def load_if_there(path: Path) -> dict[str, str] | None:
    saved: dict[str, str] | None = read_json(path)
    return saved


def pull_env_file(ws: Workspace, task_id: int) -> Path:
    """The file with the environment of the user's last command on a pull request, for polling."""
    return ws.task_dir(task_id) / "pull-env.json"

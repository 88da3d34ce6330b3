"""The environment of runs, checks and hooks: the asking command's own, less what would mislead."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from mux.files import write_private
from mux.git.locate import LOCAL_VARIABLES
from mux.workspace import RUN_VARIABLES, Workspace

_NESTED_AGENT_MARKERS = (
    "CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE", "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_EXECPATH", "CLAUDE_CODE_CHILD_NOTES_DIR", "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_EFFORT", "AI_AGENT",
    "CLAUDE_CODE_PERSONS_COREDUMP_FILTER", "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CODEX_SANDBOX", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE",
)  # fmt: skip
_OF_THE_TERMINAL = ("TMUX", "TMUX_PANE", "COLUMNS", "LINES", "PWD", "OLDPWD", "_")
_DROPPED = {*_NESTED_AGENT_MARKERS, *_OF_THE_TERMINAL, *RUN_VARIABLES, *LOCAL_VARIABLES}


def for_worktree(ws: Workspace, asker: Mapping[str, str]) -> dict[str, str]:
    """Nothing in it leads into another checkout, where tests would pass on the wrong code."""
    env = {name: value for name, value in asker.items() if name not in _DROPPED}
    checkouts = [checkout.path for checkout in ws.git.checkouts(ws.location.checkout)]
    foreign = [path for path in checkouts if path != Path.home().resolve()]

    def is_foreign(entry: str) -> bool:
        return entry.startswith("/") and any(map(Path(entry).resolve().is_relative_to, foreign))

    if (venv := env.get("VIRTUAL_ENV")) and is_foreign(venv):
        del env["VIRTUAL_ENV"]
        env.pop("VIRTUAL_ENV_PROMPT", None)
    for name in ("PATH", "PYTHONPATH"):
        if name in env:
            kept = [entry for entry in env.pop(name).split(os.pathsep) if not is_foreign(entry)]
            if kept:
                env[name] = os.pathsep.join(kept)
    if not shutil.which("mux", path=env.get("PATH")):
        env["PATH"] = f"{env.get('PATH', os.defpath)}{os.pathsep}{_folder_with_mux(ws)}"
    return env


def _folder_with_mux(ws: Workspace) -> Path:
    """So that `mux report` works in every pane, however mux was installed."""
    script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m mux "$@"\n'
    return write_private(ws.state / "bin" / "mux", script, 0o700).parent


def keep(path: Path, env: Mapping[str, str]) -> None:
    """Save an environment for work that another process may do. It never enters the board."""
    write_private(path, json.dumps(dict(env)))


def kept(path: Path) -> dict[str, str]:
    return dict(json.loads(path.read_bytes()))

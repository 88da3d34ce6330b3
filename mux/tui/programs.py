"""Runs the user's shell, editor and pager, which take over the terminal until they exit."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mux.errors import MuxError
from mux.model import MAX_PROMPT_BYTES
from mux.util.files import read_text

_TAKE_LINE = ("vi", "vim", "nvim", "view", "nano", "pico", "emacs", "emacsclient", "kak", "micro")
_NOT_FOUND, _MIN_PAGER_SECONDS = 127, 1.0


def _run(argv: Sequence[str], cwd: Path | None, env: Mapping[str, str]) -> int:
    # Ctrl-C is meant for that program. Unlike an ignored signal, a handler is not inherited.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.run(argv, cwd=cwd, env=env, check=False).returncode
    finally:
        signal.signal(signal.SIGINT, before)


def shell(folder: Path, env: Mapping[str, str]) -> None:
    print("A shell in the task's worktree. `exit` goes back to mux.", flush=True)
    _run([env.get("SHELL") or "/bin/sh"], folder, {**env, "PWD": str(folder)})


def edit(path: Path, line: int, cwd: Path | None, env: Mapping[str, str]) -> None:
    """Open `path` in $VISUAL or $EDITOR. As in git, that is a shell command; the path is not."""
    editor = env.get("VISUAL", "").strip() or env.get("EDITOR", "").strip() or "vi"
    at = [f"+{line}"] if line and Path(editor.split()[0]).name in _TAKE_LINE else []
    if code := _run(["/bin/sh", "-c", f'{editor} "$@"', "sh", *at, str(path)], cwd, env):
        how = "was not found" if code == _NOT_FOUND else f"ended with code {code}"
        raise MuxError(f"the editor `{editor}` {how}", "$VISUAL or $EDITOR names it.")


def edit_text(text: str) -> str:
    with tempfile.TemporaryDirectory(prefix="mux-") as folder:
        file = Path(folder, "prompt.md")
        file.write_text(text, encoding="utf-8")
        edit(file, 0, None, os.environ)
        return read_text(file, 4 * MAX_PROMPT_BYTES).rstrip()


def page_diff(checkout: Path, old: str, new: str) -> None:
    """Page a diff. git runs in the user's checkout, so the worktree's settings do not apply."""
    began = time.monotonic()
    _run(["git", "diff", old, new, "--"], checkout, {"LESS": "R", **os.environ})
    if time.monotonic() - began < _MIN_PAGER_SECONDS:  # There is no pager, or it did not wait.
        with suppress(EOFError):
            input("Enter goes back to mux. ")

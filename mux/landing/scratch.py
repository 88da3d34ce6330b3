"""The worktree in which hooks and checks run. There is one, and the landing lock guards it."""

import hashlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mux import process
from mux.files import private_dir
from mux.git.runner import Git
from mux.model import Landing
from mux.text import count, one_line
from mux.workspace import Workspace
from mux.worktrees import folders


@dataclass(frozen=True)
class Failure:
    """A command that did not succeed. `output` is the end of its `log`."""

    what: str
    output: str
    log: Path


class Scratch:
    """Runs the commands that `terms` has pinned, with the environment of whoever asked."""

    def __init__(
        self, ws: Workspace, terms: Landing, env: Mapping[str, str], tell: Callable[[str], None]
    ) -> None:
        self.ws, self.terms, self.env, self.tell = ws, terms, env, tell
        self.failed_setup: Failure | None = None
        self._git: Git | None = None
        self._made_for: str | None = None

    def show(self, head: str, tree: str, *, afresh: bool = False) -> Git:
        """Put `tree` in the index and the files, on top of `head`.

        With `afresh`, nothing is left of any other tree or of an earlier check.
        """
        ws = self.ws
        if afresh and self._made_for != tree:
            self._git = None
        is_new = self._git is None
        if self._git is None:
            clear(ws)
            with ws.lock(folders.REPOSITORY_LOCK):
                self._git = folders.add(ws, _folder(ws), head)
            (self._git.git_dir / "info/sparse-checkout").unlink(missing_ok=True)
        else:
            self._git.line("update-ref", "--no-deref", "HEAD", head)
        self._git.line("-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree)
        if is_new and (setup := self.terms.setup_command):
            self.tell(f"running `setup`: {one_line(setup, 80)}")
            self.failed_setup = self.run("`setup`", ["/bin/sh", "-c", setup], self.new_log())
            self._git.line("read-tree", "--reset", "-u", tree)
        self._made_for = tree if is_new and not afresh else None
        return self._git

    def run(self, name: str, argv: Sequence[str], log: Path) -> Failure | None:
        ws, limit = self.ws, self.terms.time_limit
        # It runs an agent's code, so any mux command in it counts as an agent's.
        env = {**self.env, "MUX_TASK": str(self.terms.task_id), "MUX_RUN": str(ws.state)}
        ran = process.run_to_end(
            argv, cwd=_folder(ws), env=env, mark=_mark(ws), time_limit=limit, log_file=log
        )
        if ran.code == 0:
            return None
        late = f"ran for more than {count(round(limit), 'second')}"
        how = late if ran.code is None else f"failed with code {ran.code}"
        return Failure(f"{name} {how}", ran.output, log)

    def new_log(self) -> Path:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.log"
        return private_dir(_logs(self.ws)) / name


def clear(ws: Workspace) -> None:
    """Remove the scratch worktree, and end what a killed landing left running in it."""
    if _folder(ws).exists() or (ws.location.common / "worktrees" / _folder(ws).name).exists():
        process.end_trees([], [_mark(ws)])
        folders.destroy(ws, _folder(ws))


def remove_logs_before(ws: Workspace, moment: float) -> None:
    for log in _logs(ws).glob("*.log"):
        if log.stat().st_mtime < moment:
            log.unlink()


def _folder(ws: Workspace) -> Path:
    return ws.area / "mux-landing"


def _logs(ws: Workspace) -> Path:
    return ws.state / "checks"


def _mark(ws: Workspace) -> str:
    return f"landing-{hashlib.sha256(os.fsencode(ws.state)).hexdigest()[:16]}"

"""The clone in which hooks and checks run. There is one, and the landing lock guards it."""

import hashlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mux.errors import GitFailed
from mux.git import clone, hooks
from mux.git.runner import Git
from mux.locks import Lock
from mux.model import Landing, Spec
from mux.sandbox import bubblewrap
from mux.util import process
from mux.util.files import private_dir, write_private
from mux.util.process import MARK
from mux.util.text import count, one_line
from mux.workspace import Workspace
from mux.worktrees import bases, folders, installed_hooks, lifecycle, setup_steps

_REF = "refs/mux/scratch"
"""Keeps a `git gc` in the user's repository from pruning what the clone has checked out."""


@dataclass(frozen=True)
class Failure:
    """A command that did not succeed. `output` is the end of its `log`."""

    what: str
    output: str
    log: Path
    timed_out: bool = False
    in_setup: bool = False


class Scratch:
    """Runs the commands stored in the queue row `terms`, in the requester's environment.

    `base` is the target's current commit. `watch` is called while a command runs, and aborts it by
    raising. They run in the sandbox if `task` does. `mux init` tests commands with a row that names
    no task on the board.
    """

    def __init__(
        self,
        ws: Workspace,
        terms: Landing,
        base: str,
        env: Mapping[str, str],
        tell: Callable[[str], None],
        task: Spec | None,
    ) -> None:
        self.task = task
        self.ws, self.terms, self.env, self.tell = ws, terms, env, tell
        self.check_digest = ws.sources.check_digest()
        self.base, self.config = base, ws.sources.load()
        self.time_limit = terms.time_limit
        self._set_up_for = ""
        self.failed_setup: Failure | None = None
        self._git: Git | None = None
        self.watch: Callable[[], None] = lambda: None
        self._tree = ""
        self._kept: set[tuple[str, ...]] = set()

    @cached_property
    def hooks(self) -> hooks.UserHooks:
        """The git hooks of the user's checkout."""
        return hooks.find(folders.users_checkout(self.ws) or self.ws.git, self.env)

    @cached_property
    def _branch(self) -> str:
        """The branch that the commits are for: the target, or that of a pull request."""
        ws, terms = self.ws, self.terms
        if not terms.publishes and bases.local_branch(ws, terms.target) == terms.target:
            return terms.target
        pull = ws.board.pulls.find(terms.task_id)
        task = ws.board.tasks.find(terms.task_id)
        return pull.branch if pull else (task and task.branch) or terms.target

    def discard(self) -> None:
        """Have the next `show` make a new clone, with nothing that any command has left."""
        self._git = None

    def keep(self, tree: str, *commits: str) -> None:
        """Protect these objects from pruning until `clear`, via a reflog, which is not pushed."""
        if (tree, *commits) not in self._kept:
            self.ws.git.hold(_REF, self.ws.git.wrap(tree, *commits), self.base, add=True)
            self._kept.add((tree, *commits))

    def show(self, head: str, tree: str) -> Git:
        """Put `tree` in the index and the files, on top of `head`."""
        ws = self.ws
        self.keep(tree, head)
        is_new = self._git is None
        if self._git is None:
            _remove(ws)
            with ws.lock(Lock.REPOSITORY):
                folders.make_area(ws.area)
                folder(ws).mkdir()
            private_dir(folder(ws) / ".git")  # The configuration may hold credentials.
            self._git = clone.make(self.hooks.git, folder(ws), self.env)
        self._tree = tree
        self._git.line("symbolic-ref", "HEAD", f"refs/heads/{self._branch}")
        self._git.line("update-ref", "HEAD", head)
        self._git.line("-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree)
        setup = self.terms.setup_command
        if is_new or setup_steps.fingerprint(self._git, setup) != self._set_up_for:
            self._set_up_for = setup_steps.fingerprint(self._git, setup)
            self.failed_setup = self._prepare_files(self._git, tree)
            if setup and not self.failed_setup:
                self.tell(f"running `setup`: {one_line(setup, 80)}")
                installed_hooks.remember(self.ws)  # An absolute `core.hooksPath` is shared.
                failure = self.run("`setup`", ["/bin/sh", "-c", setup], self.new_log())
                self.failed_setup = failure and replace(failure, in_setup=True)
                self._git.line("read-tree", "--reset", "-u", tree)
        return self._git

    def _prepare_files(self, git: Git, tree: str) -> Failure | None:
        try:
            setup_steps.populate(
                self.ws, self.config, git, tree, {**self.env, MARK: _mark(self.ws)}
            )
        except GitFailed as error:
            return Failure(error.message, error.output, write_private(self.new_log(), error.output))
        return None

    def run_with_hooks(self, name: str, argv: Sequence[str]) -> Failure | None:
        """Run a git command that calls the user's hooks. Only a failure keeps its log."""
        assert self._git
        with clone.with_hooks(self._git, self.hooks.git, self.hooks.folder):
            failure = self.run(name, argv, log := self.new_log())
        if not failure:
            log.unlink()
        return failure

    def run(
        self, name: str, argv: Sequence[str], log: Path, about: Mapping[str, str] | None = None
    ) -> Failure | None:
        """Run a command in the clone; None on success. `about` holds extra variables."""
        assert self._git
        ws, limit, place = self.ws, self.time_limit, self._git.work_tree
        assert place
        env = {
            **self.env,
            **lifecycle.variables(ws, ws.board.tasks.find(self.terms.task_id), self._git.git_dir),
            "MUX_BASE_SHA": self.base,
            **(about or {}),
            "MUX_BASE": self.terms.target,
            "MUX_WORKTREE": str(place),
            "MUX_RUN": str(ws.state),  # It runs an agent's code, so it counts as an agent.
        }
        confined = bubblewrap.prefix(ws, self.config, self.task, place, env)
        with clone.distrusted(self._git) if confined else nullcontext():
            ran = process.run_to_end(
                [*confined, *self.config.wrap, *argv],
                cwd=place,
                env=env,
                mark=_mark(ws),
                time_limit=limit,
                log_file=log,
                watch=self.watch,
            )
        clone.export_staged(self._git, self._tree)
        if ran.code == 0:
            return None
        late = f"ran for more than {count(round(limit), 'second')}"
        how = late if ran.code is None else f"failed with code {ran.code}"
        # An agent that is shown these paths must not go and edit the scratch clone.
        output = ran.output.replace(f"{folder(ws)}/", "")
        return Failure(f"{name} {how}", output, log, timed_out=ran.code is None)

    def new_log(self) -> Path:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}.log"
        return private_dir(logs(self.ws)) / name


def clear(ws: Workspace) -> None:
    """Remove the scratch clone, and end what a killed landing left running in it."""
    _remove(ws)
    ws.git.delete_refs(ws.git.refs(_REF))


def _remove(ws: Workspace) -> None:
    record = ws.location.git_dir_of(folders.SCRATCH)  # An earlier mux used a worktree.
    if folder(ws).exists() or record.exists():
        process.end_trees([], [_mark(ws)])
        folders.destroy(ws, folder(ws))


def remove_logs_before(ws: Workspace, moment: float) -> None:
    for log in (*logs(ws).glob("*.log"), *lifecycle.logs(ws).glob("*.log")):
        if log.stat().st_mtime < moment:
            log.unlink()


def folder(ws: Workspace) -> Path:
    return ws.area / folders.SCRATCH


def logs(ws: Workspace) -> Path:
    return ws.state / "checks"


def _mark(ws: Workspace) -> str:
    return f"landing-{hashlib.sha256(os.fsencode(ws.state)).hexdigest()[:16]}"

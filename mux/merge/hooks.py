"""Runs the user's commit hooks on a commit that is about to be made.

They come from the user's checkout, never from the work that is landing. `post-commit` is left out,
since the commit may yet fail its check.
"""

import os
import re
from dataclasses import dataclass
from functools import cached_property

from mux.errors import MuxError
from mux.git import checkout
from mux.git.runner import Git
from mux.merge.scratch import Failure, Scratch
from mux.sandbox import bubblewrap
from mux.worktrees import lifecycle

_NAMES = ("pre-merge-commit", "pre-commit", "prepare-commit-msg", "commit-msg")
_ON_MESSAGE = {"prepare-commit-msg", "commit-msg"}


class HookFailed(MuxError):
    """A commit hook refused the work."""


@dataclass(frozen=True)
class HookRejection:
    """A hook's refusal of one commit message."""

    hook: str
    failure: Failure


class Hooks:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self.folder = scratch.hooks.folder
        self._present = {name for name in _NAMES if scratch.hooks.for_event(name)}
        self._staged: Git | None = None

    def on_tree(self, task_id: int, head: str, tree: str, *, merge: bool = False) -> str:
        """Run the pre-commit hooks and return their tree. It stays staged for `on_message`."""
        if not self._present:
            return tree
        self._staged = self._scratch.show(head, tree)
        tree, failure = self._before_commit(self._staged, head, tree, merge)
        if failure:
            self.require_setup(task_id, failure)
            raise HookFailed(
                f"{failure.what} on the commit of task {task_id}",
                f"Nothing was changed. `mux send-back {task_id}` sends this to its agent."
                + bubblewrap.hint_for(self._scratch.task),
                output=failure.output,
            )
        return tree

    def stage(self, head: str, tree: str) -> None:
        """Prepare `on_message` for a commit whose tree the hooks need not see."""
        if self._present & _ON_MESSAGE:
            self._staged = self._scratch.show(head, tree)

    def on_message(self, message: str) -> str | HookRejection:
        """Run the message hooks for the last staged commit. Return the message or a refusal."""
        if not (self._staged and self._present & _ON_MESSAGE):
            return message
        file = self._staged.git_dir / "COMMIT_EDITMSG"
        file.write_bytes(os.fsencode(message if message.endswith("\n") else f"{message}\n"))
        for name, args in (("prepare-commit-msg", ["message"]), ("commit-msg", [])):
            if failure := self._run(name, str(file), *args):
                return HookRejection(name, failure)
        return os.fsdecode(file.read_bytes())

    def require_setup(self, task_id: int, failure: Failure) -> None:
        """If `setup` failed, raise that error: the hook may only be missing its tools."""
        if setup := self._scratch.failed_setup:
            raise MuxError(
                f"{setup.what}, and then {failure.what}, on the commit of task {task_id}",
                f"Nothing was changed. The whole output is in {setup.log}.",
                output=f"{setup.output}\n{failure.output}",
            )

    def pre_merge(self, task_id: int, before: str, commit: str) -> None:
        """Run mux's `pre_merge` hook on the merged tree, which spans `before` to `commit`."""
        scratch, ws = self._scratch, self._scratch.ws
        if not (command := lifecycle.hook(ws, scratch.config, "pre_merge")):
            return
        git = scratch.show(commit, ws.git.tree_of(commit))
        about = lifecycle.variables(ws, ws.board.tasks.get(task_id), git.git_dir)
        about |= {"MUX_BASE_SHA": before, "MUX_COMMIT": commit}
        argv, log = ["/bin/sh", "-c", command], scratch.new_log()
        if failure := scratch.run("the pre_merge hook", argv, log, about):
            raise MuxError(
                f"{failure.what} on the merged tree of task {task_id}",
                f"Nothing was changed. The whole output is in {log}.",
                output=failure.output,
            )
        log.unlink()

    def _before_commit(
        self, git: Git, head: str, tree: str, merge: bool
    ) -> tuple[str, Failure | None]:
        """Run the hooks, stage their edits, and retry once: many formatters fail on an edit."""
        ours = self._scratch.ws.git.changed(head, tree).keys()
        for _ in range(2):
            failure = (self._run("pre-merge-commit") if merge else None) or self._run("pre-commit")
            rewritten = sorted(checkout.differing(git) & ours)
            git.fields("update-index", "--remove", "-z", "--stdin", paths=rewritten)
            before, tree = tree, git.line("write-tree")
            if not failure or tree == before:
                break
        return tree, failure

    def _run(self, name: str, *args: str) -> Failure | None:
        if name not in self._present:
            return None
        command = ["env", *self._variables, "git", "hook", "run", name, "--", *args]
        return self._scratch.run_with_hooks(f"the {name} hook", command)

    @cached_property
    def _variables(self) -> list[str]:
        """The environment variables that `git commit -m` gives its hooks."""
        told = ["GIT_EDITOR=:", "GIT_INDEX_FILE=.git/index"]
        users = self._scratch.hooks
        ident = users.git.query("var", "GIT_AUTHOR_IDENT", env=users.env).out
        if author := re.match(r"(.*) <(.*)> (\d+ \S+)", ident):  # Else the commit is refused.
            name, email, date = author.groups()
            told += [f"GIT_AUTHOR_NAME={name}", f"GIT_AUTHOR_EMAIL={email}"]
            told.append(f"GIT_AUTHOR_DATE=@{date}")
        return told

"""Tries a `setup` and a `check` for `mux init`, as a merge would run them."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import PurePosixPath

from mux.agents import environment
from mux.errors import MuxError
from mux.git import entries
from mux.merge import activity, diagnosis, scratch
from mux.merge.scratch import Failure, Scratch
from mux.model import USER, Landing, Spec
from mux.sandbox import bubblewrap
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import folders

_SOURCE = {
    ".c", ".cc", ".cjs", ".cpp", ".cs", ".dart", ".ex", ".go", ".hs", ".java", ".js", ".jsx", ".kt",
    ".lua", ".mjs", ".php", ".py", ".rb", ".rs", ".scala", ".svelte", ".swift", ".ts", ".tsx",
    ".vue", ".zig",
}  # fmt: skip
_NOT_SOURCE = (
    "test", "tests", "__tests__", "testing", "spec", "docs", "test_*", "tests.*", "test.*",
    "*_test.*", "*_spec.*", "*.test.*", "*.spec.*", "*.config.*", "conftest.py", "setup.py",
    "noxfile.py", "build.rs", ".*",
)  # fmt: skip
_BROKEN = "<?php )( This is no code in any language.\n"


@dataclass(frozen=True)
class Outcome:
    """A trial's result. `blind` means that the check passes with every source file broken."""

    setup_works: bool = True
    problem: MuxError | None = None
    blind: bool = False


Attempt = Callable[[str | None, str | None, PurePosixPath], Outcome]
"""Judges a `setup` and a `check`, for the project in that folder of the checkout."""


def static_attempt(ws: Workspace, asker: Mapping[str, str]) -> Attempt:
    """An attempt that runs nothing, and only checks that the commands' programs are installed."""
    env, is_wrapped = environment.for_worktree(ws, asker), bool(ws.config().wrap)

    def attempt(setup: str | None, check: str | None, _: PurePosixPath) -> Outcome:
        for key, command in (("setup", setup), ("check", check)):
            if cause := diagnosis.predict_failure(ws, command or "", env, is_wrapped=is_wrapped):
                return Outcome(key != "setup", MuxError(f"`{key}` {cause.text}", cause.cure))
        return Outcome()

    return attempt


@contextmanager
def clone_attempt(
    ws: Workspace, asker: Mapping[str, str], tell: Callable[[str], None], *, sandbox: bool
) -> Iterator[Attempt]:
    """An attempt that runs the commands in a fresh clone of the user's checked-out commit."""
    with activity.landing_lock(ws, tell):
        activity.begin(ws, "the trial of `setup` and `check` by `mux init`")
        try:
            yield _Runner(ws, asker, tell, Spec(sandbox=sandbox)).attempt
        finally:
            scratch.clear(ws)
            activity.end(ws)


class _Runner:
    def __init__(
        self, ws: Workspace, asker: Mapping[str, str], tell: Callable[[str], None], task: Spec
    ) -> None:
        self._ws, self._tell, self._task = ws, tell, task
        self._env, self._predict = environment.for_worktree(ws, asker), static_attempt(ws, asker)
        git = folders.users_checkout(ws) or ws.git
        self._head = git.line("rev-parse", "HEAD")
        self._unused: Scratch | None = None
        """A clone in which only `setup` has run, so that the next attempt need not repeat it."""
        self._terms = Landing(
            id=0,
            task_id=0,
            actor=USER.name,
            target=git.branch() or "detached",
            fork=self._head,
            snapshot=self._head,
            message="",
            created_at=time.time(),
            time_limit=ws.config().check_timeout,
        )

    def attempt(self, setup: str | None, check: str | None, place: PurePosixPath) -> Outcome:
        predicted = self._predict(setup, None, place)  # `setup` may install the check's tool.
        if predicted.problem:
            return predicted
        clone, self._unused = self._unused, None
        if not (clone and clone.terms.setup_command == setup):
            terms = replace(self._terms, setup_command=setup)
            clone = Scratch(self._ws, terms, self._head, self._env, self._tell, self._task)
        git = clone.show(self._head, self._ws.git.tree_of(self._head))
        if clone.failed_setup:
            return Outcome(False, self._problem("setup", setup, clone.failed_setup))
        if not check:
            self._unused = clone
            return Outcome()
        if cause := diagnosis.wrong_virtualenv(self._ws, check, self._env, git.work_tree):
            return Outcome(problem=MuxError(f"`check` {cause.text}", cause.cure))
        self._tell(f"running `check`: {one_line(check, 80)}")
        if failure := _check(clone, check):
            return Outcome(problem=self._problem("check", check, failure))
        return Outcome(blind=self._is_blind(clone, check, place))

    def _is_blind(self, clone: Scratch, check: str, place: PurePosixPath) -> bool:
        if not (tree := self._with_source_broken(check, place)):
            return False
        self._tell("running it again with the source broken, where it should fail")
        clone.show(self._head, tree)
        if _check(clone, check):
            return False
        if not clone.terms.setup_command:
            return True
        clone.discard()  # `setup` may have built or installed the unbroken source.
        clone.show(self._head, tree)
        return not (clone.failed_setup or _check(clone, check))

    def _with_source_broken(self, check: str, place: PurePosixPath) -> str | None:
        """The tree with a syntax error in each source file. None if it has none."""
        git = self._ws.git
        files = entries.in_tree(git, self._head, mode=entries.FILE)
        if not (sources := [p for p in files if _is_source(p, place) and p not in check.split()]):
            return None
        blob = git.line("hash-object", "-w", "--stdin", stdin=_BROKEN)
        with git.temp_index() as spare:
            spare.line("read-tree", self._head)
            rows = (f"{files[path][0]} {blob}\t{path}" for path in sources)
            spare.fields("update-index", "-z", "--index-info", paths=rows)
            return spare.line("write-tree")

    def _problem(self, key: str, command: str | None, failure: Failure) -> MuxError:
        log = f"The whole output is in {failure.log}.{bubblewrap.hint_for(self._task)}"
        if cause := diagnosis.explain(self._ws, command or "", self._env, failure.output):
            return MuxError(f"`{key}` {cause.text}", f"{cause.cure}\n{log}", output=failure.output)
        return MuxError(failure.what, log, output=failure.output)


def _check(clone: Scratch, command: str) -> Failure | None:
    return clone.run("`check`", ["/bin/sh", "-c", command], clone.new_log())


def _is_source(name: str, place: PurePosixPath) -> bool:
    path = PurePosixPath(name)
    if path.suffix not in _SOURCE or not path.is_relative_to(place):
        return False
    parts = path.relative_to(place).parts
    return not any(fnmatch(part, pattern) for part in parts for pattern in _NOT_SOURCE)

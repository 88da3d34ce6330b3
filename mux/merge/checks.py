"""Runs the check on commits. Passes are cached on the board; failures only for one batch.

Each run has a fresh checkout. It passes only if it leaves the task's own files unchanged, since it
would otherwise have tested something other than what lands.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mux.git.runner import Git
from mux.merge import diagnosis
from mux.merge.candidate import Rewrite
from mux.merge.scratch import Failure, Scratch
from mux.model import CheckStatus
from mux.util.text import listing, one_line

_RULES = "2"
"""Part of the cache key of a pass. Increase it when the rules for passing get stricter."""


@dataclass
class CheckRun:
    """The results of checking one tree within one batch.

    `rewrite` holds the check's changes to the tasks' own files. `others` are the other files that
    it changed or created.
    """

    failures: list[Failure] = field(default_factory=list)
    passed: bool = False
    remembered: bool = False
    flaky: bool = False
    log: str | None = None
    rewrite: Rewrite | None = None
    others: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> CheckStatus:
        if not self.passed:
            return CheckStatus.FAILED
        return CheckStatus.FLAKY if self.flaky else CheckStatus.PASSED

    @property
    def timeouts(self) -> int:
        return sum(failure.timed_out for failure in self.failures)

    @property
    def hangs(self) -> bool:
        return not self.passed and bool(self.timeouts)


@dataclass(frozen=True)
class _Edits:
    """What a run did to its checkout.

    `tracked` has git's letter for each path that differs in `tree`. `new` files are not in it.
    """

    tree: str
    tracked: dict[str, str]
    new: list[str]


class Checks:
    def __init__(self, scratch: Scratch) -> None:
        command = scratch.terms.check_command or ""
        self._scratch, self._command = scratch, command
        base = [scratch.base] if "MUX_BASE_SHA" in command else []
        self._key = "\n".join(
            [_RULES, *scratch.config.wrap, *base, scratch.terms.setup_command or "", command]
        )
        self._trials: dict[tuple[str, frozenset[str]], CheckRun] = {}
        self.longest = 0.0
        """The seconds that the longest run so far has taken."""

    def test(
        self,
        commit: str,
        what: str,
        own: Collection[str] = (),
        *,
        tries: int,
        timeouts: int = 1,
        today: bool = False,
    ) -> CheckRun:
        """Run the check until it passes, or rewrites one of the `own` paths.

        It also stops after `tries` failures or `timeouts` timeouts in this batch. With `today`, a
        pass cached before this batch is ignored, since the environment may have changed.
        """
        ws = self._scratch.ws
        tree, paths = ws.git.tree_of(commit), frozenset(own)
        trial = self._trials.setdefault((tree, paths), CheckRun())
        if today and trial.remembered:
            trial = self._trials[tree, paths] = CheckRun()
        elif not (today or trial.passed or trial.failures):
            flaky = ws.board.verdicts.was_flaky(tree, self._key)
            if flaky is not None:
                trial.passed, trial.remembered, trial.flaky = True, True, flaky
                self._scratch.tell(f"{what}: this tree has passed the check before")
        while not (trial.passed or trial.rewrite):
            if len(trial.failures) >= tries or trial.timeouts >= timeouts:
                break
            self._run(commit, tree, what, paths, trial)
        return trial

    def _run(self, commit: str, tree: str, what: str, own: frozenset[str], trial: CheckRun) -> None:
        scratch, verdicts = self._scratch, self._scratch.ws.board.verdicts
        again = " once more" if trial.failures else ""
        scratch.tell(f"checking {what}{again}: {one_line(self._command, 80)}")
        log, began = scratch.new_log(), time.monotonic()
        failure, edits = self._run_in_new_clone(commit, tree, own, log)
        self.longest = max(self.longest, time.monotonic() - began)
        touched = sorted(own & edits.tracked.keys())
        if deleted := [path for path in touched if edits.tracked[path] == "D"]:
            failure = failure or Failure(f"the check deleted {listing(deleted)}", "", log)
        elif touched:
            trial.rewrite = Rewrite(edits.tree, touched)
            failure = failure or Failure(f"the check keeps rewriting {listing(touched)}", "", log)
        trial.others = sorted({*edits.tracked, *edits.new} - own)
        if failure:
            trial.failures.append(failure)
            trial.log = str(failure.log)
            verdicts.forget_pass(tree, self._key)
            said = f"the check rewrote {listing(touched)}" if trial.rewrite else failure.what
            scratch.tell(f"{what}: {said}")
        else:
            trial.passed, trial.flaky = True, bool(trial.failures)
            trial.log = trial.log or str(log)  # Of a flaky check, the failure is worth reading.
            if not edits.tracked:  # For another task with this tree, those may be its own files.
                verdicts.remember_pass(tree, self._key, flaky=trial.flaky)

    def _run_in_new_clone(
        self, commit: str, tree: str, own: frozenset[str], log: Path
    ) -> tuple[Failure | None, _Edits]:
        scratch, command, unchanged = self._scratch, self._command, _Edits(tree, {}, [])
        scratch.discard()  # Drop whatever a hook has left there.
        try:
            git = scratch.show(commit, tree)
            if scratch.failed_setup:
                return scratch.failed_setup, unchanged
            if cause := diagnosis.wrong_virtualenv(scratch.ws, command, scratch.env, git.folder):
                log.write_text(f"{cause.text}\n{cause.cure}\n")
                return Failure(f"the check {cause.text}", cause.cure, log), unchanged
            with git.temp_index() as before:  # The check may run git commands of its own.
                untracked = _untracked(before)
                failure = scratch.run("the check", ["/bin/sh", "-c", command], log)
                if failure and failure.timed_out:
                    return failure, unchanged
                return failure, self._edits(before, tree, own, _untracked(before) - untracked)
        finally:
            scratch.discard()  # Or a later hook could stage what the check has left.

    def _edits(self, before: Git, tree: str, own: frozenset[str], new: set[str]) -> _Edits:
        listed = ("diff-files", "-z", "--name-only", "--ignore-submodules=all")
        paths = [*before.fields(*listed), *(new & own)]
        tracked: dict[str, str] = {}
        if paths:
            before.fields(
                "update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=paths
            )
            old, tree = tree, before.line("write-tree")
            self._scratch.keep(tree)
            tracked = self._scratch.ws.git.changed(old, tree)
        caches = set(self._scratch.config.disposable)
        return _Edits(tree, tracked, [p for p in new if caches.isdisjoint(PurePosixPath(p).parts)])


def _untracked(git: Git) -> set[str]:
    return set(git.fields("ls-files", "-z", "--others", "--exclude-standard"))

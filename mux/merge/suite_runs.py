"""The two further runs of the check, which say what a task's tests are worth.

One has the target's tests on the task's code, and one the task's tests on the target's code. Each
is made at most once for one version of the work, unless the user asks again after a failure.
"""

import zlib
from dataclasses import replace
from typing import Any

from mux.evidence.suite import SuiteChange
from mux.merge.candidate import Link
from mux.merge.chains import Chains
from mux.merge.checks import CheckRun
from mux.model import SUPERVISOR, Evidence, NewTests

_SHORTEST_LIMIT, _TIMES_AS_LONG = 60.0, 3
_LONGEST_MESSAGE = 10_000


class SuiteRuns:
    """For the work of one link. Its `before` stands for the target."""

    def __init__(self, chains: Chains, link: Link) -> None:
        self._chains, self.link, self._row = chains, link, link.landing
        self._ws = ws = chains.scratch.ws
        paths, check = chains.scratch.config.test_paths, self._row.check_command
        work = link.before_rewrite or link.after
        self._change = SuiteChange(ws.git, link.before, work, paths, check)
        tree = ws.git.tree_of(self._row.snapshot)
        terms = f"{zlib.crc32(ascii([self._row.target, check, paths]).encode()):08x}"
        known = ws.board.tasks.get(self._row.task_id).evidence
        is_current = known and (known.tree, known.terms) == (tree, terms)
        self.evidence = known if known and is_current else Evidence(tree, terms)

    @property
    def needs_old_tests(self) -> bool:
        known = self.evidence.old_tests_pass
        is_known = known or (known is False and self._row.background)
        return bool(self._change.suspects and not is_known)

    @property
    def remarks(self) -> list[str]:
        return self._change.signs.summary

    def old_tests_pass(self) -> bool:
        """Run the old tests if need be. A pass is stored at once, since a batch may start over."""
        if self.needs_old_tests:
            run = self._run("old tests", self._change.with_old_tests())
            self._note(old_tests_pass=run.passed, old_tests_log=run.log)
            if run.passed:
                self._store()
        return self.evidence.old_tests_pass is not False

    def complete(self) -> Evidence:
        """Make the runs that are missing, and put the result on the card.

        Call this only for work that has passed the check: otherwise a failure would mean nothing.
        """
        self.old_tests_pass()
        if self._change.has_new_tests and not self.evidence.new_tests:
            self._store()
            self._note(new_tests=self._new_tests())
        is_untouched = self._change.is_empty and not self._change.has_inline_tests
        self._note(new_tests=NewTests.UNCHANGED if is_untouched else self.evidence.new_tests)
        self._store(checked=self.evidence.tree)
        return self.evidence

    def _new_tests(self) -> NewTests | None:
        """A test of a fix for a hang hangs here, so the time is short."""
        scratch, longest = self._chains.scratch, self._chains.checks.longest
        limit = scratch.time_limit
        if longest:
            scratch.time_limit = min(limit, max(_SHORTEST_LIMIT, _TIMES_AS_LONG * longest))
        try:
            run = self._run("new tests", self._change.with_old_code())
        finally:
            scratch.time_limit = limit
        if run.passed:
            return NewTests.PASS
        return None if run.failures[-1].in_setup else NewTests.FAIL

    def _run(self, name: str, tree: str) -> CheckRun:
        link, task_id = self.link, self._row.task_id
        self._chains.begin(f"the run of the {name}", [self._row])
        message = link.message[:_LONGEST_MESSAGE] or name  # A check may lint it.
        commit = self._ws.git.wrap(tree, link.before, message=message)
        code = f"the code of task {task_id}" if name == "old tests" else self._row.target
        return self._chains.checks.test(commit, f"the {name} on {code}", tries=1)

    def _note(self, **found: Any) -> None:
        paths, remarks = self._change.suspects, self.remarks
        self.evidence = replace(self.evidence, paths=paths, remarks=remarks, **found)

    def _store(self, **columns: object) -> None:
        text = "; ".join(self.evidence.parts)
        tasks = self._ws.board.tasks
        tasks.change(
            self._row.task_id, SUPERVISOR, "tests", text, evidence=self.evidence, **columns
        )

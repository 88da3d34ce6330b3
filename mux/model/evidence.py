"""What is known of a task's tests, beside the verdict of the check."""

from dataclasses import dataclass, field
from enum import StrEnum

from mux.model.work import BlockerKind, MergeBlocker


class Checking(StrEnum):
    """How far the background check of a task has come."""

    WAITING = "waiting"
    RUNNING = "running"


class NewTests(StrEnum):
    """What the task's tests do on the target's code."""

    FAIL = "fail"
    PASS = "pass"
    UNCHANGED = "unchanged"

    def describe(self) -> str:
        if self is NewTests.UNCHANGED:
            return "no tests changed"
        return f"new tests {self} without the change"


@dataclass(frozen=True)
class Evidence:
    """What was found for the work with this `tree`. A run that was not made leaves None.

    `terms` is a digest of the settings that the runs depend on. `paths` are the tests and test
    settings that the work changes, and `remarks` say how. `trouble` says why a background check
    gave no verdict, and `failure` is the landing that holds its failure.
    """

    tree: str
    terms: str = ""
    old_tests_pass: bool | None = None
    old_tests_log: str | None = None
    new_tests: NewTests | None = None
    paths: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    trouble: str = ""
    failure: int | None = None

    @property
    def parts(self) -> list[str]:
        """Each finding in a few words."""
        old = {True: ["old tests pass"], False: ["old tests fail"], None: []}[self.old_tests_pass]
        return [*old, *self.remarks, *([self.new_tests.describe()] if self.new_tests else [])]

    @property
    def blocker(self) -> MergeBlocker | None:
        if self.old_tests_pass is not False:
            return None
        text = "the old tests fail on its code" + "".join(f"; {each}" for each in self.remarks)
        fix = "That stops only unattended merges: read what it does to the tests."
        return MergeBlocker(BlockerKind.TESTS, text, self.paths, fix)

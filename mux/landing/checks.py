"""Runs the check on commits. The board remembers passes; a failure lasts for one batch."""

from dataclasses import dataclass, field

from mux.landing.scratch import Failure, Scratch
from mux.model import Checked
from mux.text import one_line


@dataclass
class Trial:
    """What one batch has learnt of one tree."""

    failures: list[Failure] = field(default_factory=list)
    passed: bool = False
    remembered: bool = False
    flaky: bool = False
    log: str | None = None

    @property
    def verdict(self) -> Checked:
        if not self.passed:
            return Checked.FAILED
        return Checked.FLAKY if self.flaky else Checked.PASSED


class Checks:
    def __init__(self, scratch: Scratch, command: str) -> None:
        self._scratch, self._command = scratch, command
        base = [scratch.base] if "MUX_BASE_SHA" in command else []
        self._key = "\n".join(
            [*scratch.config.wrap, *base, scratch.terms.setup_command or "", command]
        )
        self._trials: dict[str, Trial] = {}

    def test(self, commit: str, what: str, *, tries: int, today: bool = False) -> Trial:
        """Run the check until it has passed, or has failed `tries` times in this batch.

        With `today`, a pass from before this batch does not count: the world may have changed.
        """
        ws = self._scratch.ws
        tree = ws.git.tree_of(commit)
        trial = self._trials.setdefault(tree, Trial())
        if today and trial.remembered:
            trial = self._trials[tree] = Trial()
        elif not (today or trial.passed or trial.failures):
            flaky = ws.board.verdicts.passed_flakily(tree, self._key)
            if flaky is not None:
                trial.passed, trial.remembered, trial.flaky = True, True, flaky
                self._scratch.tell(f"{what}: this tree has passed the check before")
        while not trial.passed and len(trial.failures) < tries:
            self._run(commit, tree, what, trial)
        return trial

    def _run(self, commit: str, tree: str, what: str, trial: Trial) -> None:
        scratch, verdicts = self._scratch, self._scratch.ws.board.verdicts
        again = " once more" if trial.failures else ""
        scratch.tell(f"checking {what}{again}: {one_line(self._command, 80)}")
        scratch.show(commit, tree, afresh=True)
        log = scratch.new_log()
        argv = ["/bin/sh", "-c", self._command]
        if failure := scratch.failed_setup or scratch.run("the check", argv, log):
            trial.failures.append(failure)
            trial.log = str(failure.log)
            verdicts.forget_pass(tree, self._key)
            scratch.tell(f"{what}: {failure.what}")
        else:
            trial.passed, trial.flaky = True, bool(trial.failures)
            trial.log = trial.log or str(log)  # Of a flaky check, the failure is worth reading.
            verdicts.remember_pass(tree, self._key, flaky=trial.flaky)

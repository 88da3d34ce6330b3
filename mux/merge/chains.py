"""Builds chains of commits in the scratch clone, runs the check on them, and words its failures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mux.errors import CheckFailed, MuxError
from mux.git.commits import CommitRefused
from mux.merge import activity, diagnosis, outcomes, target
from mux.merge.candidate import Builder, Link, Rewrite
from mux.merge.checks import CheckRun, Checks
from mux.merge.scratch import Scratch
from mux.model import CheckStatus, Landing
from mux.sandbox import bubblewrap
from mux.util.text import listing
from mux.worktrees import forks

FAILURES_TO_CONFIRM = 2
"""How many times a check must fail before the failure is believed."""


@dataclass(frozen=True)
class Tested:
    """The `links` as they were checked. `refusal` is why a rewrite could not be committed."""

    links: list[Link]
    trial: CheckRun
    refusal: MuxError | None = None


class Chains:
    """Works on `rows`, which share a target. `begin` is told each step, and whose it is."""

    def __init__(
        self, scratch: Scratch, rows: Sequence[Landing], begin: Callable[[str, list[Landing]], None]
    ) -> None:
        self.scratch, self.begin = scratch, begin
        self.builder, self.checks = Builder(scratch), Checks(scratch)
        self._ws, self._rows, self._tip = scratch.ws, rows, scratch.base
        self._amended: dict[str, list[Link]] = {}
        self._rows_in: dict[str, list[Landing]] = {}

    def link(self, row: Landing, onto: str, rewrite: Rewrite | None = None) -> Link:
        self.begin("the hooks", [row])
        row = next(each for each in self._rows if each.id == row.id)  # With its fork as queued.
        ahead = self._rows_in.get(onto, [])
        if not row.undoes:
            row = replace(row, fork=forks.fork_in_queue(self._ws, row, self._tip, ahead))
        link = self.builder.link(row, onto, rewrite)
        if link.after != onto:
            self._rows_in[link.after] = [*ahead, row]
        self.scratch.keep(self._ws.git.tree_of(link.after), link.after)
        return link

    def test(self, links: list[Link], tries: int) -> Tested:
        """Check the last link. If the check rewrites the tasks' files, amend and recheck."""
        trial, end = self._run_check(links, tries), links[-1].after
        if not trial.rewrite:
            return Tested(links, trial)
        try:
            if end not in self._amended:
                self._amended[end] = self._amend(links, trial.rewrite)
        except (target.Moved, CommitRefused):
            raise
        except MuxError as error:
            return Tested(links, trial, error)
        return Tested(self._amended[end], self._run_check(self._amended[end], tries))

    def test_base(self, chain: list[Link]) -> CheckRun:
        what = f"{self.scratch.terms.target} alone"
        self.begin(f"the check of {what}, for the landing", [link.landing for link in chain])
        return self.checks.test(self._tip, what, tries=FAILURES_TO_CONFIRM, today=True)

    def record_verdict(self, row: Landing, result: CheckStatus, log: str | None) -> None:
        if not row.undoes:
            tree, settings = self._ws.git.tree_of(row.snapshot), self.scratch.check_digest
            self._ws.board.verdicts.give(row.task_id, tree, result, log, self._tip, settings)

    def base_error(self, row: Landing, base: CheckRun) -> MuxError:
        """The error for a row whose target fails the check by itself."""
        failure, branch = base.failures[-1], row.target
        key = "`setup`" if failure.in_setup else "the check"
        command = row.setup_command if failure.in_setup else row.check_command
        if cause := diagnosis.explain(self._ws, command or "", self.scratch.env, failure.output):
            message, hint = f"{key} {cause.text}", cause.cure
        else:
            message = f"the check already fails on `{branch}`: with no task merged, {failure.what}"
            hint = (
                f"Fix `{branch}`, or merge a task that does. If it passes in your own checkout,"
                " have `setup` or `copy_files` add what a fresh one lacks."
            )
        return outcomes.BaseFails(
            message,
            f"{hint}{bubblewrap.hint_for(self.scratch.task)}\nTask {row.task_id} is not to blame,"
            f" and `--no-check` goes ahead regardless. The whole output is in {failure.log}.",
            output=failure.output,
        )

    def _run_check(self, links: list[Link], tries: int) -> CheckRun:
        rows = [link.landing for link in links]
        self.begin("the check", rows)
        own = {path for link in links for path in self._own_paths(link)}
        what = activity.name_tasks([row.task_id for row in rows])
        timeouts = max(1, FAILURES_TO_CONFIRM - rows[0].timeouts) if len(self._rows) == 1 else 1
        trial = self.checks.test(links[-1].after, what, own, tries=tries, timeouts=timeouts)
        for row in rows if trial.hangs else ():
            self._ws.board.landings.update(row.id, timeouts=row.timeouts + trial.timeouts)
        return trial

    def _own_paths(self, link: Link) -> set[str]:
        """The paths in which the check's rewrites are kept. A revert must be exact: none."""
        return set() if link.landing.undoes else set(self._ws.git.changed(link.before, link.after))

    def _amend(self, links: list[Link], rewrite: Rewrite) -> list[Link]:
        """Rebuild the chain, with each rewritten file in the last task that changed it."""
        owners = {path: link.landing.id for link in links for path in self._own_paths(link)}
        amended: list[Link] = []
        for link in links:
            onto = amended[-1].after if amended else link.before
            paths = [path for path in rewrite.paths if owners[path] == link.landing.id]
            if not paths and onto == link.before:
                amended.append(link)
                continue
            amended.append(self.link(link.landing, onto, Rewrite(rewrite.tree, paths)))
            if paths:
                amended[-1].before_rewrite = link.after
                amended[-1].notes.append(f"the check rewrote {listing(paths)}")
        return amended


def check_error(row: Landing, trial: CheckRun) -> MuxError:
    """The error for a row that makes the check fail."""
    failure, task_id = trial.failures[-1], row.task_id
    where = "with task {} taken back" if row.undoes else "on the merged tree of task {}"
    fix_hint = "" if row.undoes else f"`mux send-back {task_id}` sends this to its agent; "
    return CheckFailed(
        f"{failure.what} {where.format(task_id)}",
        f"{fix_hint}`--no-check` goes ahead regardless. The whole output is in {failure.log}.",
        output=failure.output,
    )

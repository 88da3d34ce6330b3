"""Lands a batch: queue rows that have the same target, commands and use of the sandbox.

Their commits form a chain, and its last commit is checked. If that fails, a bisection finds the
longest prefix that passes. The target moves once, and only to a commit that was checked. Rows that
neither land nor fail stay in the queue for the next batch.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from mux.agents import environment
from mux.errors import BoardUnreachable, MuxError, OnOtherMachine, RemoteUnreachable
from mux.git.commits import CommitRefused
from mux.merge import (
    activity,
    blocker_checks,
    chains,
    diagnosis,
    finalize,
    outcomes,
    publish,
    scratch,
    target,
    undo_ops,
)
from mux.merge.candidate import Link
from mux.merge.chains import FAILURES_TO_CONFIRM, Chains, Tested
from mux.merge.checks import CheckRun
from mux.merge.retries import Retries
from mux.merge.suite_runs import SuiteRuns
from mux.model import SUPERVISOR, Actor, CheckStatus, Landing, LockedTask, State
from mux.model.operations import CardBeforeMerge, Merge, MergeUndo, Move
from mux.ops import restore
from mux.ops.task_locks import locked_task
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import bases


class Outgrown(target.Moved):
    """More rows could share the check that is running, so the batch starts over with them."""


class Batch:
    """One attempt to land `rows`. `announce` is called after each progress event is logged."""

    def __init__(
        self,
        ws: Workspace,
        rows: Sequence[Landing],
        announce: Callable[[], None],
        retries: Retries,
        can_grow: Callable[[], bool] = bool,
    ) -> None:
        self._ws, self._rows, self._announce = ws, rows, announce
        self._retries, self._can_grow = retries, can_grow
        self._first = first = rows[0]
        env = environment.load(environment.landing_env_file(ws, first.task_id))
        if not os.isatty(0):  # A prompt for a passphrase would be drawn over the board's screen.
            env.pop("GPG_TTY", None)
        self._tip = bases.tip_of(ws, first.target)
        task = ws.board.tasks.get(first.task_id)
        self._scratch = scratch.Scratch(ws, first, self._tip, env, self._tell, task)
        self._chains = Chains(self._scratch, rows, self._watch)

    def run(self) -> None:
        """Land, fail or delay at least one row, or mark it to be checked alone; or raise."""
        if self._first.check_command:
            diagnosis.require_no_foreign_virtualenv(self._ws, self._first, self._scratch.env)
        try:
            if chain := self._chain():
                if self._first.check_command:
                    self._check_and_land(chain)
                else:
                    self._land(chain, None)
        finally:
            scratch.clear(self._ws)

    def _chain(self) -> list[Link]:
        chain: list[Link] = []
        for row in self._rows:
            try:
                link = self._chains.link(row, chain[-1].after if chain else self._tip)
                suite = self._failing_old_tests(link)
                if suite and self._blocks(suite):
                    continue
            except (target.Moved, CommitRefused):
                raise
            except MuxError as error:
                if not chain:  # Otherwise the cause may be an earlier task, which may not land.
                    self._retries.retry_or_fail(row, error)
                continue
            if suite and not chain:
                return [link]  # It fails the check too, which its agent is to hear first.
            if suite:
                continue
            if link.after == self._tip and row.lands:
                self._land([link], None)
            else:
                chain.append(link)
        return chain

    def _failing_old_tests(self, link: Link) -> SuiteRuns | None:
        """For an unattended merge, run the target's tests on the task alone. None if they pass."""
        row = link.landing
        if not (row.check_command and _is_unattended(row)):
            return None
        if not (suite := SuiteRuns(self._chains, link)).needs_old_tests:
            return None
        if link.before != self._tip:
            suite = SuiteRuns(self._chains, self._chains.link(row, self._tip))
        return None if suite.old_tests_pass() else suite

    def _blocks(self, suite: SuiteRuns) -> bool:
        """Leave the task to the user if it passes the check with its own tests."""
        trial, row = self._chains.test([suite.link], FAILURES_TO_CONFIRM).trial, suite.link.landing
        if trial.passed:
            self._chains.record_verdict(row, trial.verdict, trial.log)
            blocker = suite.complete().blocker
            assert blocker
            outcomes.record_block(self._ws, row, blocker_checks.refusal(row.task_id, [blocker]))
        return trial.passed

    def _check_and_land(self, chain: list[Link]) -> None:
        """Check the chain and land its longest passing prefix.

        After a timeout, the rows stay queued to be checked one by one: a bisection would be slow.
        """
        last = self._chains.test(chain, FAILURES_TO_CONFIRM)
        self._can_grow = bool  # What is known by now would be lost.
        if last.trial.passed:
            self._land(last.links, last.trial)
            return
        if not (base := self._chains.test_base(chain)).passed:
            self._on_failing_base(chain, base)
            return
        good, bad = 0, len(chain)
        while bad - good > 1 and not last.trial.hangs:
            middle = (good + bad) // 2
            last = self._chains.test(chain[:middle], 1)
            good, bad = (middle, bad) if last.trial.passed else (good, middle)
        if (last := self._chains.test(chain[:bad], FAILURES_TO_CONFIRM)).trial.passed:
            self._land(last.links, last.trial)
            return
        if good:
            passing = self._chains.test(chain[:good], 1)
            self._land(passing.links, passing.trial)
        if not last.trial.hangs or len(self._rows) == 1:
            self._fail_row(chain[good].landing, last)

    def _on_failing_base(self, chain: list[Link], base: CheckRun) -> None:
        """The target fails the check: land the first task that fixes it, or else fail all."""
        for link in () if base.hangs else chain:  # Else each task would wait out the timeout.
            try:
                alone = link if link is chain[0] else self._chains.link(link.landing, self._tip)
            except target.Moved:
                raise
            except MuxError:
                continue  # It depends on an earlier task, so it cannot fix the target alone.
            if (tested := self._chains.test([alone], 1)).trial.passed:
                self._land(tested.links, tested.trial)
                return
        for row in (link.landing for link in chain):
            self._chains.record_verdict(row, CheckStatus.RED_BASE, base.log)
            outcomes.record_failure(self._ws, row, self._chains.base_error(row, base))

    def _fail_row(self, row: Landing, tested: Tested) -> None:
        if tested.refusal:
            self._retries.retry_or_fail(row, tested.refusal)
            return
        self._chains.record_verdict(row, CheckStatus.FAILED, tested.trial.log)
        outcomes.record_failure(self._ws, row, chains.check_error(row, tested.trial))

    def _watch(self, step: str, rows: list[Landing]) -> None:
        """Record the step, and abort scratch clone commands if any row leaves the queue."""
        ws = self._ws

        def require_queued() -> None:
            with suppress(BoardUnreachable):  # The next write to the board raises it.
                if not all(ws.board.landings.get(row.id).is_queued for row in rows):
                    raise target.Moved("a task has left the batch")
                if step == "the check" and self._can_grow():
                    raise Outgrown("another task joins the batch")

        activity.begin(ws, step, [row.task_id for row in rows])
        self._scratch.watch = require_queued

    def _land(self, links: list[Link], trial: CheckRun | None) -> None:
        ws, span = self._ws, [self._tip, links[-1].after]
        self._watch("the landing", [link.landing for link in links])
        for link in links:
            if trial:
                self._chains.record_verdict(link.landing, trial.verdict, trial.log)
                link.notes += _notes_of(trial)
                if _is_unattended(link.landing):  # Nobody has read what it does to the tests.
                    link.notes += SuiteRuns(self._chains, link).remarks
            elif link.after != link.before:
                link.notes.insert(0, "unchecked")
        if not self._first.lands:
            if trial:
                links[0].notes += SuiteRuns(self._chains, links[0]).complete().parts
            finalize.conclude_check(ws, links[0])
            return
        if self._first.publishes:
            publish.publish(self._scratch, self._chains.builder, links[0])
            return
        with ExitStack() as locks:  # Only now, so that a task can be stopped during a check.
            tasks = {}
            for row in sorted((link.landing for link in links), key=lambda row: row.task_id):
                try:
                    tasks[row.id] = self._hold(locks, row)
                except MuxError as error:
                    outcomes.record_failure(ws, row, error)
                    raise target.Moved("a task has left the batch") from error
            with ws.board.transaction():
                if any(ws.board.landings.get(link.landing.id).has_failed for link in links):
                    raise target.Moved("a task has left the batch")
                handlers = [self._begin(link, tasks[link.landing.id], span) for link in links]
            try:
                target.move(ws, [handler.operation for handler in handlers])
            except (target.Moved, RemoteUnreachable, BoardUnreachable):
                raise
            except OnOtherMachine as error:
                raise target.Moved("a task has left the batch") from error
            except MuxError as error:
                for link in links:
                    self._retries.retry_or_fail(link.landing, error)
                return
            finalize.apply_all(ws, [(each, tasks[each.operation.landing]) for each in handlers])
        for link in links:
            finalize.run_post_merge_hook(ws, link, self._scratch.env)
            finalize.sync_kept_task(ws, link.landing, self._scratch.env)

    def _hold(self, locks: ExitStack, row: Landing) -> LockedTask:
        ws = self._ws
        task = locks.enter_context(locked_task(ws, row.task_id, timeout=-1))
        if row.undoes:
            restore.require_restorable(ws, task, Merge, row.undoes)
        elif not task.worktree:
            raise MuxError(f"task {task.id} is {task.state} by now", "Nothing was merged.")
        return task

    def _begin(self, link: Link, task: LockedTask, span: list[str]) -> target.MoveHandler[Any]:
        ws, row, actor = self._ws, link.landing, Actor(link.landing.actor)
        move = Move(target=row.target, span=span, before=link.before, after=link.after)
        move.landing, move.notes = row.id, link.notes
        if undoes := row.undoes:
            undo = ws.board.operations.begin(task, actor, MergeUndo(**vars(move), undoes=undoes))
            return undo_ops.MergeUndoHandler(ws, actor, undo)
        ws.board.landings.update(row.id, fork=row.fork)
        was, holder = (State.REVIEW, None) if task.lease_until else (task.state, task.claimed_by)
        card = CardBeforeMerge(task.base, task.merge_commit)
        merge = Merge(**vars(move), was=was, holder=holder, card=card)
        return finalize.MergeHandler(ws, actor, ws.board.operations.begin(task, actor, merge))

    def _tell(self, text: str) -> None:
        task_id = self._first.task_id if len(self._rows) == 1 else None
        self._ws.board.events.add(task_id, Actor(self._first.actor), "landing", text)
        self._announce()


def _is_unattended(row: Landing) -> bool:
    return row.actor == SUPERVISOR.name and row.lands and not row.undoes


def _notes_of(trial: CheckRun) -> list[str]:
    notes = []
    if trial.flaky:
        where = f" ({trial.log})" if trial.log else ""
        notes.append(f"the check is flaky: it failed{where}, then passed")
    if trial.others:
        notes.append(f"left out what the check did to {listing(trial.others)}")
    return notes

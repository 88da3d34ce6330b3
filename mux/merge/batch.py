"""Lands a batch: queue rows that have the same target, commands and use of the sandbox.

Their commits form a chain, and its last commit is checked. If that fails, a bisection finds the
longest prefix that passes. The target moves once, and only to a commit that was checked. Rows that
neither land nor fail stay in the queue for the next batch.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mux.agents import environment
from mux.errors import BoardUnreachable, CheckFailed, MuxError, OnOtherMachine, RemoteUnreachable
from mux.git.commits import CommitRefused
from mux.git.gc_retry import repeat_if_git_fails
from mux.merge import activity, diagnosis, finalize, outcomes, publish, scratch, target, undo_ops
from mux.merge.candidate import Builder, Link, Rewrite
from mux.merge.checks import CheckRun, Checks
from mux.merge.retries import Retries
from mux.model import Actor, CheckStatus, Landing, LockedTask, State
from mux.model.operations import CardBeforeMerge, Merge, MergeUndo, Move
from mux.ops import restore
from mux.ops.task_locks import locked_task
from mux.sandbox import bubblewrap
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import bases, forks

_FAILURES_TO_CONFIRM = 2
"""How many times a check must fail before the failure is believed."""


@dataclass(frozen=True)
class _Tested:
    """The `links` as they were checked. `refusal` is why a rewrite could not be committed."""

    links: list[Link]
    trial: CheckRun
    refusal: MuxError | None = None


class Batch:
    """One attempt to land `rows`. `announce` is called after each progress event is logged."""

    def __init__(
        self, ws: Workspace, rows: Sequence[Landing], announce: Callable[[], None], retries: Retries
    ) -> None:
        self._ws, self._rows, self._announce = ws, rows, announce
        self._retries = retries
        self._first = first = rows[0]
        env = environment.load(environment.landing_env_file(ws, first.task_id))
        if not os.isatty(0):  # A prompt for a passphrase would be drawn over the board's screen.
            env.pop("GPG_TTY", None)
        self._tip = bases.tip_of(ws, first.target)
        task = ws.board.tasks.get(first.task_id)
        self._scratch = scratch.Scratch(ws, first, self._tip, env, self._tell, task)
        self._builder = Builder(self._scratch)
        self._checks = Checks(self._scratch)
        self._amended: dict[str, list[Link]] = {}
        self._rows_in: dict[str, list[Landing]] = {}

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
                link = self._link(row, chain[-1].after if chain else self._tip)
            except (target.Moved, CommitRefused):
                raise
            except MuxError as error:
                if not chain:  # Otherwise the cause may be an earlier task, which may not land.
                    self._retries.retry_or_fail(row, error)
                continue
            if link.after == self._tip and row.lands:
                self._land([link], None)
            else:
                chain.append(link)
        return chain

    def _check_and_land(self, chain: list[Link]) -> None:
        """Check the chain and land its longest passing prefix.

        After a timeout, the rows stay queued to be checked one by one: a bisection would be slow.
        """
        if (last := self._test(chain, _FAILURES_TO_CONFIRM)).trial.passed:
            self._land(last.links, last.trial)
            return
        if not (base := self._test_base(chain)).passed:
            self._on_failing_base(chain, base)
            return
        good, bad = 0, len(chain)
        while bad - good > 1 and not last.trial.hangs:
            middle = (good + bad) // 2
            last = self._test(chain[:middle], 1)
            good, bad = (middle, bad) if last.trial.passed else (good, middle)
        if (last := self._test(chain[:bad], _FAILURES_TO_CONFIRM)).trial.passed:
            self._land(last.links, last.trial)
            return
        if good:
            passing = self._test(chain[:good], 1)
            self._land(passing.links, passing.trial)
        if not last.trial.hangs or len(self._rows) == 1:
            self._fail_row(chain[good].landing, last)

    def _on_failing_base(self, chain: list[Link], base: CheckRun) -> None:
        """The target fails the check: land the first task that fixes it, or else fail all."""
        ws, failure, branch = self._ws, base.failures[-1], self._first.target
        for link in () if base.hangs else chain:  # Else each task would wait out the timeout.
            try:
                alone = link if link is chain[0] else self._link(link.landing, self._tip)
            except target.Moved:
                raise
            except MuxError:
                continue  # It depends on an earlier task, so it cannot fix the target alone.
            if (tested := self._test([alone], 1)).trial.passed:
                self._land(tested.links, tested.trial)
                return
        key = "`setup`" if failure.in_setup else "the check"
        command = self._first.setup_command if failure.in_setup else self._first.check_command
        if cause := diagnosis.explain(ws, command or "", self._scratch.env, failure.output):
            message, hint = f"{key} {cause.text}", cause.cure
        else:
            message = f"the check already fails on `{branch}`: with no task merged, {failure.what}"
            hint = (
                f"Fix `{branch}`, or merge a task that does. If it passes in your own checkout,"
                " have `setup` or `copy_files` add what a fresh one lacks."
            )
        hint += bubblewrap.hint_for(self._scratch.task)
        for link in chain:
            error = outcomes.BaseFails(
                message,
                f"{hint}\nTask {link.landing.task_id} is not to blame, and `--no-check` goes ahead"
                f" regardless. The whole output is in {failure.log}.",
                output=failure.output,
            )
            self._record_verdict(link.landing, CheckStatus.RED_BASE, base.log)
            outcomes.record_failure(ws, link.landing, error)

    def _fail_row(self, row: Landing, tested: _Tested) -> None:
        if tested.refusal:
            self._retries.retry_or_fail(row, tested.refusal)
            return
        failure, task_id = tested.trial.failures[-1], row.task_id
        where = "with task {} taken back" if row.undoes else "on the merged tree of task {}"
        fix_hint = "" if row.undoes else f"`mux send-back {task_id}` sends this to its agent; "
        error = CheckFailed(
            f"{failure.what} {where.format(task_id)}",
            f"{fix_hint}`--no-check` goes ahead regardless. The whole output is in {failure.log}.",
            output=failure.output,
        )
        self._record_verdict(row, CheckStatus.FAILED, tested.trial.log)
        outcomes.record_failure(self._ws, row, error)

    def _test(self, links: list[Link], tries: int) -> _Tested:
        """Check the last link. If the check rewrites the tasks' files, amend and recheck."""
        trial, end = self._run_check(links, tries), links[-1].after
        if not trial.rewrite:
            return _Tested(links, trial)
        try:
            if end not in self._amended:
                self._amended[end] = self._amend(links, trial.rewrite)
        except (target.Moved, CommitRefused):
            raise
        except MuxError as error:
            return _Tested(links, trial, error)
        return _Tested(self._amended[end], self._run_check(self._amended[end], tries))

    def _run_check(self, links: list[Link], tries: int) -> CheckRun:
        rows = [link.landing for link in links]
        self._watch("the check", rows)
        own = {path for link in links for path in self._own_paths(link)}
        what = activity.name_tasks([row.task_id for row in rows])
        timeouts = max(1, _FAILURES_TO_CONFIRM - rows[0].timeouts) if len(self._rows) == 1 else 1
        trial = self._checks.test(links[-1].after, what, own, tries=tries, timeouts=timeouts)
        for row in rows if trial.hangs else ():
            self._ws.board.landings.update(row.id, timeouts=row.timeouts + trial.timeouts)
        return trial

    def _test_base(self, chain: list[Link]) -> CheckRun:
        what = f"{self._first.target} alone"
        self._watch(f"the check of {what}, for the landing", [link.landing for link in chain])
        return self._checks.test(self._tip, what, tries=_FAILURES_TO_CONFIRM, today=True)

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
            amended.append(self._link(link.landing, onto, Rewrite(rewrite.tree, paths)))
            if paths:
                amended[-1].before_rewrite = link.after
                amended[-1].notes.append(f"the check rewrote {listing(paths)}")
        return amended

    def _link(self, row: Landing, onto: str, rewrite: Rewrite | None = None) -> Link:
        self._watch("the hooks", [row])
        row = next(each for each in self._rows if each.id == row.id)  # With its fork as queued.
        ahead = self._rows_in.get(onto, [])
        if not row.undoes:
            row = replace(row, fork=forks.fork_in_queue(self._ws, row, self._tip, ahead))
        link = self._builder.link(row, onto, rewrite)
        if link.after != onto:
            self._rows_in[link.after] = [*ahead, row]
        self._scratch.keep(self._ws.git.tree_of(link.after), link.after)
        return link

    def _watch(self, step: str, rows: list[Landing]) -> None:
        """Record the step, and abort scratch clone commands if any row leaves the queue."""
        ws = self._ws

        def require_queued() -> None:
            with suppress(BoardUnreachable):  # The next write to the board raises it.
                if not all(ws.board.landings.get(row.id).is_queued for row in rows):
                    raise target.Moved("a task has left the batch")

        activity.begin(ws, step, [row.task_id for row in rows])
        self._scratch.watch = require_queued

    def _land(self, links: list[Link], trial: CheckRun | None) -> None:
        ws, span = self._ws, [self._tip, links[-1].after]
        self._watch("the landing", [link.landing for link in links])
        for link in links:
            if trial:
                self._record_verdict(link.landing, trial.verdict, trial.log)
                link.notes += _notes_of(trial)
            elif link.after != link.before:
                link.notes.insert(0, "unchecked")
        if not self._first.lands:
            finalize.conclude_check(ws, links[0])
            return
        if self._first.publishes:
            publish.publish(self._scratch, self._builder, links[0])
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
            for link, handler in zip(links, handlers, strict=True):
                try:
                    repeat_if_git_fails(partial(handler.apply, tasks[link.landing.id]))
                except (MuxError, OSError) as error:
                    outcomes.record_failure(ws, link.landing, error)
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

    def _record_verdict(self, row: Landing, result: CheckStatus, log: str | None) -> None:
        if not row.undoes:
            tree = self._ws.git.tree_of(row.snapshot)
            self._ws.board.verdicts.give(row.task_id, tree, result, log, self._tip)

    def _tell(self, text: str) -> None:
        task_id = self._first.task_id if len(self._rows) == 1 else None
        self._ws.board.events.add(task_id, Actor(self._first.actor), "landing", text)
        self._announce()


def _notes_of(trial: CheckRun) -> list[str]:
    notes = []
    if trial.flaky:
        where = f" ({trial.log})" if trial.log else ""
        notes.append(f"the check is flaky: it failed{where}, then passed")
    if trial.others:
        notes.append(f"left out what the check did to {listing(trial.others)}")
    return notes

"""Lands a batch: rows for one target that pin the same commands.

Their commits form a chain, whose end is checked. If it fails, a bisection finds the longest part
that passes. The target moves once, and only to a commit that was checked. What is neither landed
nor refused stays in the queue, for the next batch.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from mux.agents import environment
from mux.errors import BoardAway, CheckFailed, Elsewhere, MuxError, RemoteAway
from mux.git.commits import CommitRefused
from mux.landing import concluding, outcomes, retiring, scratch, summaries, target, undoing
from mux.landing.candidate import Builder, Link
from mux.landing.checks import Checks, Trial
from mux.landing.hooks import HookFailed
from mux.landing.pulls import publishing
from mux.model import Action, Actor, Checked, Landing, Operation, Task
from mux.tasks.locks import holding
from mux.text import listing
from mux.workspace import Workspace
from mux.worktrees import bases, trash

_BEFORE_BLAME = 2
"""How often a check must fail before anything is concluded from it."""


class Batch:
    """`announce` is called whenever there is progress in the log."""

    def __init__(
        self, ws: Workspace, rows: Sequence[Landing], announce: Callable[[], None]
    ) -> None:
        self._ws, self._rows, self._announce = ws, rows, announce
        self._terms = terms = rows[0]
        env = environment.kept(outcomes.env_file(ws, terms.task_id))
        if not os.isatty(0):  # A prompt for a passphrase would be drawn over the board's screen.
            env.pop("GPG_TTY", None)
        self._tip = bases.tip_of(ws, terms.target)
        self._scratch = scratch.Scratch(ws, terms, self._tip, env, self._tell)
        self._builder = Builder(self._scratch, self._tip)
        self._checks = Checks(self._scratch, terms.check_command or "")

    def run(self) -> None:
        """Deal with at least one row, or raise."""
        try:
            if chain := self._chain():
                if self._terms.check_command:
                    self._check_and_land(chain)
                else:
                    self._land(chain, None)
        finally:
            scratch.clear(self._ws)

    def _chain(self) -> list[Link]:
        chain: list[Link] = []
        for row in self._rows:
            try:
                link = self._builder.link(row, chain[-1].after if chain else self._tip)
            except (target.Moved, CommitRefused):
                raise
            except MuxError as error:
                if isinstance(error, HookFailed) and error.for_message and row.summary:
                    summaries.drop(self._ws, row, error.message)
                elif not chain:  # Else an earlier task, which may yet fail, can be the cause.
                    outcomes.give_up(self._ws, row, error)
                continue
            if link.after == self._tip and row.lands:
                self._land([link], None)
            else:
                chain.append(link)
        return chain

    def _check_and_land(self, chain: list[Link]) -> None:
        if (trial := self._test(chain, _BEFORE_BLAME)).passed:
            self._land(chain, trial)
            return
        if not (base := self._test([], _BEFORE_BLAME, today=True)).passed:
            self._on_red_base(chain, base)
            return
        good, bad = 0, len(chain)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if self._test(chain[:middle], 1).passed else (good, middle)
        if (trial := self._test(chain[:bad], _BEFORE_BLAME)).passed:
            self._land(chain[:bad], trial)
            return
        if good:
            self._land(chain[:good], self._test(chain[:good], 1))
        self._blame(chain[good].landing, trial)

    def _on_red_base(self, chain: list[Link], base: Trial) -> None:
        """Only a task that makes the base green gets through."""
        for link in chain:
            try:
                alone = link if link is chain[0] else self._builder.link(link.landing, self._tip)
            except MuxError:
                continue  # It needs an earlier task, and so is no cure by itself.
            if (trial := self._test([alone], 1)).passed:
                self._land([alone], trial)
                return
        failure, branch = base.failures[-1], self._terms.target
        for link in chain:
            error = outcomes.RedBase(
                f"the base is red: on `{branch}` by itself, {failure.what}",
                f"Task {link.landing.task_id} is not to blame. Fix `{branch}`, or merge a task that"
                f" does; `--no-check` goes ahead regardless. The whole output is in {failure.log}.",
                output=failure.output,
            )
            self._give_verdict(link.landing, Checked.RED_BASE, base.log)
            outcomes.give_up(self._ws, link.landing, error)

    def _blame(self, row: Landing, trial: Trial) -> None:
        failure, task_id = trial.failures[-1], row.task_id
        where = "with task {} taken back" if row.undoes else "on the merged tree of task {}"
        onward = "" if row.undoes else f"`mux sync {task_id}` sends this to its agent; "
        error = CheckFailed(
            f"{failure.what} {where.format(task_id)}",
            f"{onward}`--no-check` goes ahead regardless. The whole output is in {failure.log}.",
            output=failure.output,
        )
        self._give_verdict(row, Checked.FAILED, trial.log)
        outcomes.give_up(self._ws, row, error)

    def _test(self, links: list[Link], tries: int, *, today: bool = False) -> Trial:
        ids = [link.landing.task_id for link in links]
        what = (
            f"task{'s' * (len(ids) > 1)} {listing(ids)}" if ids else f"{self._terms.target} alone"
        )
        commit = links[-1].after if links else self._tip
        return self._checks.test(commit, what, tries=tries, today=today)

    def _land(self, links: list[Link], trial: Trial | None) -> None:
        ws, span = self._ws, [self._tip, links[-1].after]
        if trial:
            where = f" ({trial.log})" if trial.log else ""
            for link in links:
                self._give_verdict(link.landing, trial.verdict, trial.log)
                if trial.flaky:
                    link.notes.append(f"the check is flaky: it failed{where}, then passed")
        if not self._terms.lands:
            concluding.conclude_check(ws, links[0])
            return
        if self._terms.publishes:
            publishing.publish(self._scratch, self._builder, links[0])
            return
        with ExitStack() as locks:  # Only now, so that a task can be stopped during a check.
            tasks = []
            for row in (link.landing for link in links):
                try:
                    tasks.append(self._hold(locks, row))
                except MuxError as error:
                    outcomes.give_up(ws, row, error)
                    raise target.Moved("a task has left the batch") from error
            with ws.board.transaction():
                if any(ws.board.landings.get(link.landing.id).exit_code for link in links):
                    raise target.Moved("a task has left the batch")
                operations = [self._begin(*pair, span) for pair in zip(links, tasks, strict=True)]
            try:
                target.move(ws, operations)
            except (target.Moved, RemoteAway, BoardAway):
                raise
            except Elsewhere as error:
                raise target.Moved("a task has left the batch") from error
            except MuxError as error:
                for link in links:
                    outcomes.give_up(ws, link.landing, error)
                return
            for link, operation in zip(links, operations, strict=True):
                conclude = undoing.conclude if link.landing.undoes else concluding.conclude
                try:
                    conclude(ws, Actor(link.landing.actor), operation)
                except (MuxError, OSError) as error:
                    outcomes.give_up(ws, link.landing, error)
        for link in links:
            concluding.announce(ws, link, self._scratch.env)
            concluding.go_on(ws, link.landing, self._scratch.env)

    def _hold(self, locks: ExitStack, row: Landing) -> Task:
        ws = self._ws
        task = locks.enter_context(holding(ws, row.task_id, patience=-1))
        if row.undoes:
            if saved := retiring.to_restore(undoing.choose(ws, row.undoes)):
                trash.require_room(saved)
        elif not task.worktree:
            raise MuxError(f"task {task.id} is {task.state} by now", "Nothing was merged.")
        return task

    def _begin(self, link: Link, task: Task, span: list[str]) -> Operation:
        row = link.landing
        facts: dict[str, object] = {"landing": row.id, "target": row.target, "span": span}
        facts |= {"before": link.before, "after": link.after, "notes": link.notes}
        if row.undoes:
            facts["undoes"] = row.undoes
        else:
            facts["holder"] = None if task.lease_until else task.claimed_by
            facts["was"] = "review" if task.lease_until else task.state
            facts["card"] = {"base": task.base, "merge_commit": task.merge_commit}
        action = Action.UNDO if row.undoes else Action.MERGE
        return self._ws.board.operations.begin(task.id, action, Actor(row.actor), **facts)

    def _give_verdict(self, row: Landing, result: Checked, log: str | None) -> None:
        if not row.undoes:
            self._ws.board.verdicts.give(
                row.task_id, self._ws.git.tree_of(row.snapshot), result, log
            )

    def _tell(self, text: str) -> None:
        task_id = self._terms.task_id if len(self._rows) == 1 else None
        self._ws.board.events.add(task_id, Actor(self._terms.actor), "landing", text)
        self._announce()

"""Checks finished work before anyone asks, so that it is read with its evidence.

It uses the scratch clone, but is no row of the merge queue. So it holds up no command on its task,
and it ends as soon as anything else wants the clone. `mux.scheduler.next_step` decides when.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from mux.agents import environment
from mux.config.schema import Config
from mux.errors import BoardUnreachable, Busy, Conflict, MuxError
from mux.locks import Lock
from mux.merge import activity, chains, diagnosis, feedback, outcomes, preflight, scratch, target
from mux.merge.chains import FAILURES_TO_CONFIRM, Chains
from mux.merge.recovery import recover_moves
from mux.merge.suite_runs import SuiteRuns
from mux.model import (
    SUPERVISOR,
    Card,
    Checking,
    CheckStatus,
    Evidence,
    Fault,
    FeedbackKind,
    FlagKind,
    Landing,
    State,
)
from mux.model.merge_options import Options
from mux.runs.send_back import MAX_ROUNDS, accepts_messages, rounds_so_far
from mux.scheduler import task_views
from mux.scheduler.next_step import Step, next_step, why_unfinished
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import bases, conflicts

_REPLACED_FLAGS = (FlagKind.LANDING_FAILED, FlagKind.NOT_MERGED)


def mark(
    ws: Workspace, marked: Mapping[int, Checking], due: Sequence[Card], *, is_running: bool
) -> None:
    """Show on each card whether it waits for its check. Read `marked` before `due`."""
    wanted = {card.task.id for card in due}
    for task_id in wanted - marked.keys():
        _set(ws, task_id, Checking.WAITING)
    for task_id, state in marked.items():
        if task_id not in wanted and not (is_running and state is Checking.RUNNING):
            _set(ws, task_id, None)


def call_off(ws: Workspace) -> None:
    mark(ws, ws.board.tasks.being_checked(), [], is_running=False)


def advance(ws: Workspace, task_id: int) -> None:
    """Check the task, unless the scratch clone is wanted. Send a failure back, if that is set."""
    config, left = ws.settings(), None
    with ws.lock(Lock.LANDING, timeout=0):
        if ws.board.landings.queued() or activity.is_wanted(ws, time.time() - 1):
            return
        if next_step(view := task_views.of_task(ws, task_id, config)) is not Step.CHECK:
            return
        recover_moves(ws)
        check = _Check(ws, config, view.card)
        _set(ws, task_id, Checking.RUNNING)
        try:
            failed = check.run()
        except (target.Moved, Busy):
            failed, left = None, Checking.WAITING
        finally:
            scratch.clear(ws)
            activity.end(ws)
    if failed and config.send_back_failures:
        _send_back(ws, config, failed, check.env)
    _set(ws, task_id, left)


def _set(ws: Workspace, task_id: int, state: Checking | None) -> None:
    with ws.board.transaction():
        ws.board.tasks.change(task_id, SUPERVISOR, "checking", state or "ended", checking=state)
        if not state:
            environment.check_env_file(ws, task_id).unlink(missing_ok=True)


def _send_back(ws: Workspace, config: Config, failed: Landing, env: Mapping[str, str]) -> None:
    task_id = failed.task_id
    with suppress(Busy), ws.lock(Lock.SEND_BACK, task_id, timeout=0):
        view = task_views.of_task(ws, task_id, config)
        card, flag = view.card, view.card.shown_flag
        is_due = flag and flag.landing == failed.id and failed.rounds < MAX_ROUNDS
        is_for_agent = not (why_unfinished(view.turn) or card.task.pull_url or view.is_undone)
        if is_due and is_for_agent and card.is_at_rest and accepts_messages(config, card):
            try:
                feedback.sync_and_tell(ws, config, SUPERVISOR, task_id, env)
            except MuxError as error:
                ws.board.events.warn(task_id, f"its failure could not be sent back: {error}")


class _Check:
    """One attempt. It raises `target.Moved` if it has to give way."""

    def __init__(self, ws: Workspace, config: Config, card: Card) -> None:
        self._ws, self._config, self._card, self._task = ws, config, card, card.task
        self._began = time.time()
        self._row: Landing | None = None
        self._tree = card.task.tree or ""
        self._serves_own_merge = False
        self.env: Mapping[str, str] = {}

    def run(self) -> Landing | None:
        """Put the outcome on the card. Returns the failure, if its agent could mend it."""
        try:
            self._check()
        except (target.Moved, Busy, BoardUnreachable):
            raise
        except (MuxError, OSError) as error:
            return self._fail(error if isinstance(error, MuxError) else MuxError(str(error)))
        self._conclude(None)
        return None

    def _check(self) -> None:
        ws, config, task = self._ws, self._config, self._task
        scratch.clear(ws)
        if (saved := environment.for_finished_work(ws, task.id)) is None:
            raise MuxError(f"no environment is left to run it in; `mux check {task.id}` does it")
        self.env = env = environment.for_worktree(ws, saved)
        env.pop("GPG_TTY", None)
        options = preflight.as_configured(config, Options(lands=False))
        taken = preflight.work_for(ws, task, options)
        self._tree, branch = taken.tree, preflight.target_of(ws, task, options)
        self._row = row = Landing(
            id=0,
            task_id=task.id,
            actor=SUPERVISOR.name,
            target=branch,
            fork=taken.fork,
            snapshot=taken.commit,
            message="",
            created_at=self._began,
            lands=False,
            background=True,
            check_command=config.check,
            setup_command=config.setup,
            time_limit=config.check_timeout,
        )
        conflicts.require_resolved(ws, task, taken)
        diagnosis.require_no_foreign_virtualenv(ws, row, env)
        clone = scratch.Scratch(ws, row, bases.tip_of(ws, branch), env, lambda _: None, task)
        clone.watch = self._give_way
        self._test(Chains(clone, [row], self._begin), row)

    def _test(self, runner: Chains, row: Landing) -> None:
        self._serves_own_merge = True
        link = runner.link(row, runner.scratch.base)
        tested = runner.test([link], 1)
        self._serves_own_merge = False
        tested = tested if tested.trial.passed else runner.test([link], FAILURES_TO_CONFIRM)
        if tested.trial.passed:
            runner.record_verdict(row, tested.trial.verdict, tested.trial.log)
            SuiteRuns(runner, link).complete()
        elif tested.refusal:
            raise tested.refusal
        elif (base := runner.test_base([link])).passed:
            runner.record_verdict(row, CheckStatus.FAILED, tested.trial.log)
            raise chains.check_error(row, tested.trial)
        else:
            runner.record_verdict(row, CheckStatus.RED_BASE, base.log)
            raise runner.base_error(row, base)

    def _begin(self, step: str, _: list[Landing]) -> None:
        self._give_way()
        activity.begin(self._ws, step, [self._task.id])

    def _give_way(self) -> None:
        """Raise if the clone is wanted, or the work is no longer what is being checked.

        A merge of this very work would make the same run, so that goes on.
        """
        board, row = self._ws.board, self._row
        task, queued = board.tasks.get(self._task.id), board.landings.queued()
        is_own = row and [(r.snapshot, r.target, r.check_command) for r in queued] == [
            (row.snapshot, row.target, row.check_command)
        ]
        is_wanted = queued or activity.is_wanted(self._ws, self._began)
        is_over = task.state is not State.REVIEW or task.tree != self._tree
        is_over = is_over or board.is_elsewhere(task)
        if is_over or (is_wanted and not (is_own and self._serves_own_merge)):
            raise target.Moved("the background check gives way")

    def _fail(self, error: MuxError) -> Landing | None:
        board, row, fault = self._ws.board, self._row, outcomes.fault_of(error)
        self._serves_own_merge = False
        # Without a send-back, a conflict is left to the radar, which sees when it has gone.
        is_kept = fault is not Fault.CONFLICT or self._config.send_back_failures
        with board.transaction():
            self._give_way()
            failed = self._record(row, error) if row and fault and is_kept else None
            has_verdict = fault is Fault.CHECK or isinstance(error, outcomes.BaseFails)
            trouble = "" if has_verdict or isinstance(error, Conflict) else one_line(error.message)
            self._conclude(
                Evidence(self._tree, trouble=trouble, failure=failed.id if failed else None)
            )
            if not failed:
                board.events.add(self._task.id, SUPERVISOR, "checked", one_line(error.message))
        return failed

    def _record(self, row: Landing, error: MuxError) -> Landing:
        """Record it as a failed row, which can be sent back. A question stays the newest flag."""
        board, task_id = self._ws.board, row.task_id
        earlier = board.tasks.get(task_id).flags
        row = replace(row, rounds=rounds_so_far(board, task_id, FeedbackKind.LANDING))
        columns = {name: value for name, value in vars(row).items() if name != "id"}
        failed = outcomes.record_refusal(self._ws, error, **columns)
        for flag in (flag for flag in earlier if flag.kind not in _REPLACED_FLAGS):
            board.tasks.add_flag(task_id, flag)
        return failed

    def _conclude(self, failure: Evidence | None) -> None:
        board, task_id = self._ws.board, self._task.id
        with board.transaction():
            board.tasks.update(task_id, checked=self._tree, tried_conflict=self._card.base_conflict)
            if failure:
                board.tasks.update(task_id, evidence=failure)
                return
            if (last := board.landings.last_for(task_id)) and last.background:
                rounds_so_far(board, task_id, FeedbackKind.LANDING, restart=True)
                board.tasks.unflag(task_id, FlagKind.LANDING_FAILED)
            card = board.card(task_id)
            card.task.checking = None
            board.events.add(task_id, SUPERVISOR, "checked", card.evidence_line or "")

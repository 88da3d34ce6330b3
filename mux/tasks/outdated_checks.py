"""Takes a check's result off the card once what it depended on has changed."""

from contextlib import suppress

from mux.errors import BadInput, CheckFailed
from mux.model import SUPERVISOR, CheckStatus, FlagKind, Verdict
from mux.workspace import Workspace


def forget_for_old_settings(ws: Workspace) -> None:
    """Drop the results that were made with other settings. Unreadable settings drop none."""
    with suppress(BadInput):
        if verdicts := ws.board.verdicts.newest_here():
            settings = ws.sources.check_digest()
            for verdict in verdicts:
                if verdict.settings not in (None, settings):
                    why = "the check's settings have changed since it ran"
                    _forget(ws, verdict, why, only_target=False)


def forget_for_moved_targets(ws: Workspace) -> None:
    """Take "the check already fails" off each card whose target has moved on since."""
    from mux.worktrees import bases  # `mux ls` loads this module, and must stay quick.

    board = ws.board
    for verdict in (v for v in board.verdicts.newest_here() if v.result is CheckStatus.RED_BASE):
        last = board.landings.last_for(verdict.task_id)
        branch = last.target if last else board.tasks.get(verdict.task_id).base or ""
        if verdict.target_tip not in bases.tips_of(ws, branch):
            why = f"{branch} has moved since the check failed there"
            _forget(ws, verdict, why, only_target=True)


def _forget(ws: Workspace, verdict: Verdict, why: str, *, only_target: bool) -> None:
    """With `only_target`, what was found about the task's own work still holds, and stays."""
    board, task_id = ws.board, verdict.task_id
    with board.transaction():
        last = board.landings.last_for(task_id)
        is_running = (last and last.is_queued) or task_id in board.tasks.being_checked()
        if is_running or verdict not in board.verdicts.newest_here():
            return
        board.verdicts.forget(task_id)
        if last and last.exit_code == CheckFailed.exit_code and not (only_target and last.fault):
            board.tasks.unflag(task_id, FlagKind.LANDING_FAILED)
        evidence = board.tasks.get(task_id).evidence if only_target else None
        board.tasks.change(task_id, SUPERVISOR, "checked", why, checked=None, evidence=evidence)

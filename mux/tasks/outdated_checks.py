"""Takes a check's result off the card once the settings that it was made with have changed."""

from contextlib import suppress

from mux.errors import BadInput, CheckFailed
from mux.model import SUPERVISOR, FlagKind, Verdict
from mux.workspace import Workspace


def forget(ws: Workspace) -> None:
    """While the settings cannot be read, the results stay."""
    with suppress(BadInput):
        if verdicts := ws.board.verdicts.newest_here():
            settings = ws.sources.check_digest()
            for verdict in verdicts:
                if verdict.settings not in (None, settings):
                    _forget(ws, verdict)


def _forget(ws: Workspace, verdict: Verdict) -> None:
    board, task_id = ws.board, verdict.task_id
    with board.transaction():
        last = board.landings.last_for(task_id)
        is_running = (last and last.is_queued) or task_id in board.tasks.being_checked()
        if is_running or verdict not in board.verdicts.newest_here():
            return
        board.verdicts.forget(task_id)
        if last and last.exit_code == CheckFailed.exit_code:
            board.tasks.unflag(task_id, FlagKind.LANDING_FAILED)
        text = "the check's settings have changed since it ran"
        board.tasks.change(task_id, SUPERVISOR, "checked", text, checked=None, evidence=None)

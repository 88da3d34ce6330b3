"""`mux doctor --repair`: replaces a damaged board with a backup.

A backup is out of date, so its pending actions are cancelled. No id that names an existing ref or
folder is reused, since that could overwrite the only copy of some work.
"""

import re
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mux.admin import shutdown
from mux.agents import environment
from mux.db import Board, backups
from mux.db.sqlite import BACKUPS
from mux.errors import BadBoard, NewerBoard
from mux.locks import Lock
from mux.model import OPEN, UNSTARTED, USER, Delivery, FlagKind, RunOrder, TaskEvent
from mux.tasks import actors, transitions
from mux.util.files import private_dir
from mux.workspace import Workspace

_RESTORED = "the board was restored from a backup"
_DRAFTS = ".repair-"


@dataclass(frozen=True)
class Repaired:
    """The result. `backed_up_at` is None if no backup was readable and the board is now empty."""

    backed_up_at: float | None
    damaged_in: Path


def repair(ws: Workspace) -> Repaired | None:
    """Restore the board, or return None if it is intact. `ws` must not have opened it yet."""
    path = ws.state / "board.db"
    with ws.lock(Lock.REPAIR):
        if ws.address or _is_intact(path):  # A shared board is restored on its server.
            return None
        actors.require_user(actors.by_environment(ws), "repair the board")
        shutdown.end_background(ws)  # The restored board may not know the running agents.
        environment.order_env_file(ws).unlink(missing_ok=True)
        for left in ws.state.glob(f"{_DRAFTS}*"):  # Left by a killed repair.
            shutil.rmtree(left)
        with tempfile.TemporaryDirectory(prefix=_DRAFTS, dir=ws.state) as folder:
            draft, backed_up_at = _best_board(Path(folder), backups.existing_backups(path))
            with closing(Board(draft)) as board:
                _reconcile(ws, board)
            aside = Path(tempfile.mkdtemp(prefix=time.strftime("damaged-%Y%m%d-"), dir=ws.state))
            if (ws.state / BACKUPS).exists():  # New backups would overwrite these.
                shutil.copytree(ws.state / BACKUPS, aside / BACKUPS)
            if path.exists():
                (aside / path.name).hardlink_to(path)
            for log in ws.state.glob("board.db-*"):
                log.rename(aside / log.name)
            draft.replace(path)
    return Repaired(backed_up_at, aside)


def _is_intact(path: Path) -> bool:
    try:
        with closing(Board(path)) as board:
            board.check()
    except NewerBoard:
        raise
    except BadBoard:
        return False
    return True


def _best_board(folder: Path, kept: list[Path]) -> tuple[Path, float | None]:
    for backup in kept:
        draft = private_dir(folder / backup.stem) / "board.db"
        shutil.copy(backup, draft)
        if _is_intact(draft):
            return draft, backup.stat().st_mtime
    return folder / "board.db", None


def _reconcile(ws: Workspace, board: Board) -> None:
    refs = ws.git.refs("refs/mux")
    folders = [*ws.state.glob("tasks/*"), *ws.area.glob("[0-9]*")]
    started = _numbers(r"refs/mux/tasks/(\d+)/", refs)
    started |= _numbers(r"(\d+)", (folder.name for folder in folders))
    bins = (path.name for path in ws.state.glob("trash/*"))
    runs = (path.name for path in ws.state.glob("tasks/*/run-*"))
    used = {
        "tasks": started,
        "runs": _numbers(r"run-(\d+)", runs),
        "operations": _numbers(r"refs/mux/operations/(\d+)/", refs) | _numbers(r"(\d+)", bins),
    }
    with board.transaction():
        for table, numbers in used.items():
            board.skip_ids(table, max(numbers, default=0))
        board.orders.withdraw(RunOrder)
        board.reviews.call_off()
        board.reviews.stop_driving()
        for landing in board.landings.queued():
            board.landings.cancel(landing.id, f"not landed: {_RESTORED}")
        for landing in board.landings.returned():
            board.landings.stop_requeueing(landing.task_id)
        for task_id in board.outbox.tasks_with_pending():
            for message in board.outbox.pending(task_id):
                board.outbox.advance(message, Delivery.IN_DOUBT, _RESTORED)
        for task in (card.task for card in board.cards(*OPEN)):
            if task.state in UNSTARTED and task.id in started:
                why = f"{_RESTORED}, after which this task was started; see `mux doctor`"
                transitions.apply(board, task.id, TaskEvent.PARK)
                board.tasks.flag(task.id, USER, FlagKind.WORKTREE, why)
            elif task.worktree and not Path(task.worktree).is_dir():
                why = f"{_RESTORED}, after which this task may have been merged or discarded"
                board.tasks.flag(task.id, USER, FlagKind.WORKTREE, why)
        board.events.add(None, USER, "repaired", _RESTORED)


def _numbers(pattern: str, names: Iterable[str]) -> set[int]:
    found = (re.match(pattern, name) for name in names)
    return {int(match[1]) for match in found if match and len(match[1]) < 10}

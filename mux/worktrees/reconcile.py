"""Adapts to manual changes: a moved or removed worktree, a renamed branch, a moved repository."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from mux.model import SUPERVISOR, FlagKind, LockedTask, Task
from mux.util.files import opened
from mux.workspace import Workspace

_LONGEST_POINTER = 8192


def is_as_recorded(
    ws: Workspace, worktree: str | None, record: str | None, branch: str | None
) -> bool:
    """Whether the worktree's path and branch match the card. Reads files only, without git."""
    if not (worktree and record):
        return True
    # Every command asks this of every task, and pathlib would take ten times as long.
    return (
        record.rsplit("/", 2)[0] == str(ws.location.common)
        and (
            _text(f"{record}/gitdir") == f"{worktree}/.git"
            or _folder_of(Path(record)) in (Path(worktree), None)
        )
        and _text(f"{record}/HEAD") in (f"ref: refs/heads/{branch}", "")
    )


def update_card(ws: Workspace, task: LockedTask) -> bool:
    """Update the card to the worktree's current path and branch. False if it had them already."""
    if is_as_recorded(ws, task.worktree, task.git_dir, task.branch):
        return False
    from mux.git.runner import Git
    from mux.worktrees import folders

    was, folder = Path(task.git_dir or ""), Path(task.worktree or "")
    record = ws.location.git_dir_of(was.name)
    if (moved := _folder_of(record)) and _record_of(moved) == record:
        folder = moved
    elif record != was:
        # The repository has moved. If it was copied, the original keeps its worktrees.
        if was.exists() or not folder.is_dir():
            folder = _moved_along(ws, task) or ws.area / folder.name
        if record.is_dir():
            folders.relink(Git(record, folder))
        if not was.exists() and (run := ws.board.runs.find(task.run_id)) and run.live:
            why = "the repository has moved, so its agent's signals are lost"
            again = f"`mux stop {task.id}`, then `mux resume {task.id}`"
            ws.board.tasks.flag(task.id, SUPERVISOR, FlagKind.AGENT, f"{why}: {again}")
    columns: dict[str, object] = {"worktree": str(folder), "git_dir": str(record)}
    columns["in_place"] = task.in_place and folder.parent != ws.area
    if record.is_dir() and not ws.git.tip(task.branch or ""):
        branch = Git(record).branch() or ""
        if ws.git.tip(branch) and branch not in (task.base, (task.base or "").partition("/")[2]):
            columns |= {"branch": branch, "adopted": True}  # The user named it, so mux keeps it.
    if updates := {key: value for key, value in columns.items() if getattr(task, key) != value}:
        text = f"its worktree is now {folder}, on {columns.get('branch', task.branch)}"
        ws.board.tasks.change(task.id, SUPERVISOR, "followed", text, **updates)
    return True


def _moved_along(ws: Workspace, task: Task) -> Path | None:
    """Where an adopted worktree is now that was inside the checkout, as Claude Code's are."""
    old_root, folder = Path(task.git_dir or "").parents[2], Path(task.worktree or "")
    if task.in_place and folder.is_relative_to(old_root):
        now = ws.location.common.parent / folder.relative_to(old_root)
        return now if now.is_dir() else None
    return None


def rebuild(ws: Workspace, task: Task, operation: int) -> bool:
    """Recreate a removed worktree or its git folder. True if the files had to be recreated."""
    from mux.worktrees import naming

    had_files = Path(task.worktree or "").is_dir()
    if had_files and Path(task.git_dir or "").is_dir():
        return False
    if task.in_place and not had_files:  # Its owner has removed it, so it comes back as mux's own.
        folder = naming.free_names(ws, task)[1]
        record = ws.location.git_dir_of(folder.name)
        ws.board.tasks.update(task.id, worktree=str(folder), git_dir=str(record), in_place=False)
    build(ws, ws.board.tasks.get(task.id) if task.in_place else task, operation)
    what = "its record in git" if had_files else "its worktree, from the last snapshot"
    ws.board.events.warn(task.id, f"it was removed, so mux rebuilt {what}")
    return not had_files


def build(ws: Workspace, task: Task, operation: int | None = None) -> None:
    """Make the missing parts of the worktree that the card names. Each appears only when whole."""
    from mux.model.operations import Saved
    from mux.worktrees import folders, snapshot, trash

    git = folders.git_of(task)
    assert task.branch
    folders.require_unused(ws, task.branch, git.folder)
    last = snapshot.last_known(ws, task)
    tip = ws.git.tip(task.branch) or (task.snapshot and ws.git.commit_at(f"{task.snapshot}^"))
    places = (str(git.folder), str(git.git_dir), task.branch)
    number = operation or -task.id  # It only names folders, which no other may be using.
    saved = Saved(number, *places, tip, last.commit, last.fork, in_place=task.in_place)
    trash.restore(ws, saved, task.branch)


def belongs_elsewhere(ws: Workspace, folder: Path) -> bool:
    """Whether that worktree is another repository's, such as the one that this is a copy of."""
    record = _record_of(folder)
    return _folder_of(record) == folder and record.parent.parent != ws.location.common


def _folder_of(record: Path) -> Path | None:
    pointer = _text(record / "gitdir")
    return (record / pointer).parent.resolve() if pointer else None


def _record_of(folder: Path) -> Path:
    return (folder / _text(folder / ".git").removeprefix("gitdir: ")).resolve()


def _text(file: Path | str) -> str:
    """A small file's text. Empty for anything but a readable regular file."""
    with suppress(OSError), opened(file, os.O_RDONLY) as descriptor:
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            return os.fsdecode(os.read(descriptor, _LONGEST_POINTER)).rstrip("\n")
    return ""

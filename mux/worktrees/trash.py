"""Puts a worktree away whole, and brings it back.

The work is saved under refs. The folder and its git folder are moved, not deleted, so that
ignored files, nested repositories, the index and HEAD come back too. Every step can be repeated
after a kill.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from mux.errors import GitFailed, MuxError
from mux.files import private_dir
from mux.git.repository import check_out
from mux.git.runner import Git
from mux.model import Task
from mux.workspace import Workspace
from mux.worktrees import folders
from mux.worktrees.snapshot import Snapshot


@dataclass(frozen=True)
class Saved:
    """All that an operation records of the worktree that it puts away."""

    operation: int
    worktree: str
    git_dir: str
    branch: str
    tip: str | None
    snapshot: str
    fork: str


def refs_of(operation: int) -> str:
    return f"refs/mux/operations/{operation}"


def _bins(ws: Workspace, saved: Saved) -> tuple[Path, Path]:
    """Each part stays on its own file system, so that one rename moves it."""
    worktree = Path(saved.worktree)
    name = f"{saved.operation}-{worktree.name}"
    return worktree.parent / ".trash" / name, ws.state / "trash" / name


def save(ws: Workspace, task: Task, operation: int, snapshot: Snapshot) -> Saved:
    assert task.worktree
    assert task.git_dir
    assert task.branch
    tip = ws.git.tip(task.branch)
    commits = {"work": snapshot.commit, "fork": snapshot.fork, "branch": tip}
    # What is staged may be in no file and no commit. An index with conflicts has no tree.
    staged = (
        Git(Path(task.git_dir)).ask("write-tree", ok=None) if Path(task.git_dir).is_dir() else None
    )
    if staged and staged.code == 0:
        commits["index"] = ws.git.wrap(staged.out.strip())
    for name, commit in commits.items():
        if commit:
            ws.git.set_ref(f"{refs_of(operation)}/{name}", commit)
    return Saved(
        operation, task.worktree, task.git_dir, task.branch, tip, snapshot.commit, snapshot.fork
    )


def put_away(ws: Workspace, saved: Saved) -> None:
    with ws.lock(folders.REPOSITORY_LOCK):
        for source, bin_ in zip((saved.worktree, saved.git_dir), _bins(ws, saved), strict=True):
            if os.path.lexists(source) and not bin_.exists():
                private_dir(bin_.parent)
                Path(source).rename(bin_)
    if saved.tip:
        folders.delete_branch(ws, saved.branch, saved.tip)


def require_room(saved: Saved) -> None:
    for path in (saved.worktree, saved.git_dir):
        if os.path.lexists(path):
            raise MuxError(f"{path} is in the way", "Move it away, then run `mux undo` again.")


def bring_back(ws: Workspace, saved: Saved, branch: str) -> Git:
    """Restore the worktree, on `branch` if its own branch's name has since been taken."""
    folder, record = Path(saved.worktree), Path(saved.git_dir)
    places = list(zip(_bins(ws, saved), (folder, record), strict=True))
    whole = all(bin_.is_dir() or place.is_dir() for bin_, place in places)
    git = Git(record, folder)
    with ws.lock(folders.REPOSITORY_LOCK):
        if not ws.git.tip(branch):
            ws.git.set_ref(f"refs/heads/{branch}", saved.tip or saved.fork, old="")
        if not whole:
            git = _rebuild(ws, saved, branch)
        else:
            for bin_, place in places:
                if bin_.is_dir():
                    place.parent.mkdir(exist_ok=True)
                    bin_.rename(place)
            _point(git)
    head = git.maybe("symbolic-ref", "-q", "HEAD")
    if branch != saved.branch and head == f"refs/heads/{saved.branch}":
        git.line("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    return git


def _point(git: Git) -> None:
    """Write the worktree's `.git` pointer afresh: the agent may have changed it."""
    assert git.work_tree
    pointer = git.work_tree / ".git"
    if pointer.is_symlink() or not pointer.is_dir():
        pointer.unlink(missing_ok=True)
        pointer.write_bytes(os.fsencode(f"gitdir: {git.git_dir}\n"))


def _rebuild(ws: Workspace, saved: Saved, branch: str) -> Git:
    """Someone has emptied the trash, so only what the refs hold comes back."""
    folder = Path(saved.worktree)
    git = folders.add(ws, folder, saved.snapshot)
    try:
        check_out(git)
    except GitFailed:
        folders.remove_tree(folder)
        folders.remove_tree(git.git_dir)
        raise
    git.line("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    git.line("read-tree", "HEAD")
    return git


def empty(ws: Workspace, operation: int, saved: Saved | None) -> None:
    """Let go of all that an operation kept."""
    for bin_ in _bins(ws, saved) if saved else ():
        folders.remove_tree(bin_)
    ws.git.delete_refs(ws.git.refs(refs_of(operation)))

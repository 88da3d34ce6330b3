"""Puts a worktree away whole, and brings it back.

The work is saved under refs. The folder and its git folder are moved, not deleted, so that
ignored files, nested repositories, the index and HEAD come back too. Every step can be repeated
after a kill.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mux.errors import GitFailed, MuxError
from mux.files import private_dir
from mux.git.repository import check_out
from mux.git.runner import Git
from mux.model import Task
from mux.workspace import Workspace
from mux.worktrees import disposables, folders, readying
from mux.worktrees.snapshot import Snapshot, heads_of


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
    adopted: bool = False


def refs_of(operation: int) -> str:
    return f"refs/mux/operations/{operation}"


def hold(ws: Workspace, operation: int, name: str, *commits: str) -> None:
    """Keep commits that may hold uncommitted files from being pruned, with no ref reaching them."""
    nothing = ws.git.line("mktree")
    holder = ws.git.wrap(nothing, *commits)
    ws.git.hold(f"{refs_of(operation)}/{name}", holder, ws.git.wrap(nothing))


def bins(ws: Workspace, saved: Saved) -> tuple[Path, Path]:
    """Each part stays on its own file system, so that one rename moves it."""
    worktree = Path(saved.worktree)
    name = f"{saved.operation}-{worktree.name}"
    return worktree.parent / folders.TRASH / name, ws.state / "trash" / name


def save(ws: Workspace, task: Task, operation: int, snapshot: Snapshot) -> Saved:
    assert task.worktree
    assert task.git_dir
    assert task.branch
    tip = ws.git.tip(task.branch)
    commits: dict[str, str | None] = {"work": snapshot.commit, "fork": snapshot.fork, "branch": tip}
    record = Git(Path(task.git_dir))
    with suppress(GitFailed):  # The git folder is gone, or its index has conflicts and no tree.
        commits |= zip(("head", "merging"), heads_of(record), strict=False)
        with record.spare_index() as index:  # What is staged may be in no file and no commit.
            commits["index"] = ws.git.wrap(index.line("write-tree"))
    ws.git.set_refs({f"{refs_of(operation)}/{name}": c for name, c in commits.items() if c})
    names = (task.worktree, task.git_dir, task.branch)
    return Saved(operation, *names, tip, snapshot.commit, snapshot.fork, task.adopted)


def put_away(ws: Workspace, saved: Saved) -> None:
    with ws.lock(folders.REPOSITORY_LOCK):
        for source, bin_ in zip((saved.worktree, saved.git_dir), bins(ws, saved), strict=True):
            if os.path.lexists(source) and not bin_.exists():
                private_dir(bin_.parent)
                Path(source).rename(bin_)
    if saved.tip and not saved.adopted:
        folders.delete_branch(ws, saved.branch, saved.tip)
    disposables.drop(ws, bins(ws, saved)[0], saved.snapshot)


def require_room(saved: Saved) -> None:
    for path in (saved.worktree, saved.git_dir):
        if os.path.lexists(path):
            raise MuxError(f"{path} is in the way", "Move it away, then run `mux undo` again.")


def bring_back(ws: Workspace, saved: Saved, branch: str) -> Git:
    """Restore the worktree, on `branch` if its own branch's name has since been taken."""
    git = Git(Path(saved.git_dir), Path(saved.worktree))
    places = dict(zip(bins(ws, saved), (Path(saved.worktree), git.git_dir), strict=True))
    if not ws.git.tip(branch):
        ws.git.set_ref(f"refs/heads/{branch}", saved.tip or saved.fork, old="")
    if lost := [bin_ for bin_, place in places.items() if not (bin_.is_dir() or place.is_dir())]:
        _refill(ws, saved, branch, lost)
    with ws.lock(folders.REPOSITORY_LOCK):
        for bin_, place in places.items():
            if bin_.is_dir():
                place.parent.mkdir(parents=True, exist_ok=True)
                bin_.rename(place)
        folders.tie(git)
    folders.destroy(ws, spare(ws, saved.operation))
    readying.forget(git)
    (git.git_dir / "index.lock").unlink(missing_ok=True)  # Left by a git that was stopped.
    head = git.maybe("symbolic-ref", "-q", "HEAD")
    if branch != saved.branch and head == f"refs/heads/{saved.branch}":
        git.line("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    return git


def spare(ws: Workspace, operation: int) -> Path:
    """Where a worktree is made again from the refs."""
    return ws.area / f"mux-undo-{operation}"


def _refill(ws: Workspace, saved: Saved, branch: str, lost: list[Path]) -> None:
    """Someone has removed a part, before or after the discard. It is made again from the refs."""
    folder = spare(ws, saved.operation)
    folders.destroy(ws, folder)
    with ws.lock(folders.REPOSITORY_LOCK):
        git = folders.add(ws, folder, saved.snapshot)
    check_out(git)
    git.line("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    git.line("read-tree", "--reset", "HEAD")
    for part, bin_ in zip((folder, git.git_dir), bins(ws, saved), strict=True):
        if bin_ in lost:
            private_dir(bin_.parent)
            part.rename(bin_)


def _is_anothers(ws: Workspace, saved: Saved) -> bool:
    """A copy of a repository has a copy of its board, which names the original's trash."""
    common = Path(saved.git_dir).parent.parent
    return common != ws.location.common and common.exists()


def empty(ws: Workspace, operation: int, saved: Saved | None) -> None:
    """Let go of all that an operation kept."""
    for bin_ in bins(ws, saved) if saved and not _is_anothers(ws, saved) else ():
        folders.remove_tree(bin_)
    ws.git.delete_refs(ws.git.refs(refs_of(operation)))

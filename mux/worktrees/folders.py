"""Making and removing worktrees in mux's area."""

import shutil
import stat
from contextlib import suppress
from pathlib import Path

from mux.git.runner import Git
from mux.model import Task
from mux.workspace import Workspace

REPOSITORY_LOCK = "the repository"


def git_of(task: Task) -> Git:
    """git for a task's worktree, through the git folder recorded when it was made."""
    assert task.git_dir
    assert task.worktree
    return Git(Path(task.git_dir), Path(task.worktree))


def add(ws: Workspace, path: Path, start: str, branch: str | None = None) -> Git:
    """A worktree with no files yet. Call this under the repository lock."""
    ws.area.mkdir(exist_ok=True)
    # The area lies inside another checkout when the repository is a submodule.
    (ws.area / ".gitignore").write_text("*\n")
    return ws.git.add_worktree(path, start, branch)


def destroy(ws: Workspace, path: Path) -> None:
    """Remove a worktree of mux's that holds nobody's work, however far it was made."""
    assert path.parent == ws.area
    remove_tree(path)
    with ws.lock(REPOSITORY_LOCK):
        for record in ws.location.common.glob(f"worktrees/{path.name}*"):
            pointer = record / "gitdir"
            owner = record / pointer.read_text().rstrip("\n") if pointer.exists() else None
            if owner.parent.resolve() == path if owner else record.name == path.name:
                remove_tree(record)
        with suppress(OSError):  # Another process's folder has just appeared, or there is none.
            if [entry.name for entry in ws.area.iterdir()] == [".gitignore"]:
                (ws.area / ".gitignore").unlink()
                ws.area.rmdir()


def remove_tree(path: Path) -> None:
    """Read-only folders go too, such as those of Go's module cache."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _unlock(path)
        shutil.rmtree(path)


def _unlock(folder: Path) -> None:
    folder.chmod(stat.S_IRWXU)
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            _unlock(entry)


def delete_branch(ws: Workspace, branch: str, tip: str) -> None:
    """Delete a branch that mux made, unless it has moved or someone has it checked out."""
    with ws.lock(REPOSITORY_LOCK):
        in_use = any(c.branch == branch for c in ws.git.checkouts(ws.location.checkout))
        if not in_use and ws.git.tip(branch) == tip:
            ws.git.delete_refs({f"refs/heads/{branch}": tip})

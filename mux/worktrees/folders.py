"""Creates and removes worktrees in the area, the folder that holds all of mux's worktrees."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from mux.errors import BadInput
from mux.git.runner import Git
from mux.locks import Lock
from mux.model import Task
from mux.workspace import AREA_SUFFIX, Workspace
from mux.worktrees import installed_hooks, reconcile

TRASH = ".trash"
SCRATCH = "mux-landing"


def git_of(task: Task) -> Git:
    """git for a task's worktree, through the git folder recorded when it was made."""
    assert task.git_dir
    assert task.worktree
    return Git(Path(task.git_dir), Path(task.worktree))


def users_checkout(ws: Workspace) -> Git | None:
    if main := ws.location.checkout:
        return Git(ws.location.common, main) if main.is_dir() else None
    checkouts = ws.git.checkouts(None)  # A bare repository has only linked ones.
    return next((checkout.git for checkout in checkouts if checkout.path == ws.home), None)


def require_unused(ws: Workspace, branch: str, own: Path | None = None) -> None:
    for checkout in ws.git.checkouts(ws.location.checkout):
        if checkout.branch == branch and checkout.path != own:
            raise BadInput(
                f"`{branch}` is checked out in {checkout.path}",
                "Switch to another branch there, then try again.",
            )


def make_area(folder: Path) -> None:
    """Create the area, ignored by git: `worktree_dir` or a submodule can put it in a checkout."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")


def relink(git: Git) -> None:
    """Point a worktree and its git folder at each other, whatever they said before."""
    pointer = git.folder / ".git"
    (git.git_dir / "gitdir").write_bytes(os.fsencode(f"{pointer}\n"))
    is_folder = git.folder.is_dir() and not git.folder.is_symlink()
    if is_folder and (pointer.is_symlink() or not pointer.is_dir()):
        pointer.unlink(missing_ok=True)
        pointer.write_bytes(os.fsencode(f"gitdir: {git.git_dir}\n"))
    if is_folder and (git.git_dir / "modules").is_dir():
        _relink_submodules(git.folder, git.git_dir)


def _relink_submodules(root: Path, record: Path) -> None:
    """Rewrite the submodules' `.git` files, whose absolute paths are wrong after a move."""
    inside = f"/worktrees/{record.name}/modules/"
    for folder, _, files in os.walk(root):
        pointer = Path(folder, ".git")
        if ".git" in files and pointer.is_file() and not pointer.is_symlink():
            _, found, name = os.fsdecode(pointer.read_bytes()).partition(inside)
            if found:
                pointer.write_bytes(os.fsencode(f"gitdir: {record}/modules/{name}"))


def add(ws: Workspace, path: Path, start: str, branch: str | None = None) -> Git:
    """Register a worktree with no files yet. Needs the repository lock."""
    make_area(path.parent)
    return ws.git.add_worktree(path, start, branch)


def destroy(ws: Workspace, path: Path) -> None:
    """Delete one of mux's worktrees, even a half-made one. It must hold no work."""
    assert path.parent.suffix == AREA_SUFFIX or path.parent == ws.area
    if reconcile.belongs_elsewhere(ws, path):
        return
    installed_hooks.release(ws, path)
    remove_tree(path)
    with ws.lock(Lock.REPOSITORY):
        for record in ws.location.common.glob(f"worktrees/{path.name}*"):
            pointer = record / "gitdir"
            owner = record / pointer.read_text().rstrip("\n") if pointer.exists() else None
            if owner.parent.resolve() == path if owner else record.name == path.name:
                remove_tree(record)
        remove_if_empty(path.parent)


def remove_if_empty(area: Path) -> None:
    """Remove the area if nothing is left in it. Needs the repository lock."""
    with suppress(OSError):  # There is something in it, or there is none.
        (area / TRASH).rmdir()
    with suppress(OSError):
        if [entry.name for entry in area.iterdir()] == [".gitignore"]:
            (area / ".gitignore").unlink()
            area.rmdir()


def remove_tree(path: Path) -> None:
    """Delete a folder, including read-only ones inside it such as Go's module cache."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _make_writable(path)
        shutil.rmtree(path)


def _make_writable(folder: Path) -> None:
    folder.chmod(stat.S_IRWXU)
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            _make_writable(entry)


def delete_branch(ws: Workspace, branch: str, tip: str) -> None:
    """Delete a branch that mux made, unless it has moved or someone has it checked out."""
    with ws.lock(Lock.REPOSITORY):
        in_use = any(c.branch == branch for c in ws.git.checkouts(ws.location.checkout))
        if not in_use and ws.git.tip(branch) == tip:
            ws.git.delete_refs({f"refs/heads/{branch}": tip})

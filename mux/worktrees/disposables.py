"""Folders such as `node_modules`, which a tool makes again and the trash need not keep."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from mux.workspace import Workspace
from mux.worktrees import folders


def drop(ws: Workspace, root: Path, snapshot: str) -> None:
    """A folder stays if the snapshot has a file in it, or if it holds a repository."""
    if root.is_symlink() or not (found := list(_named(root, ws.settings().disposable))):
        return
    files = ws.git.fields("ls-tree", "-r", "-z", "--name-only", snapshot)
    with_work = {root / folder for file in files for folder in Path(file).parents}
    for folder in found:
        if folder not in with_work and not _holds_repository(folder):
            folders.remove_tree(folder)


def _named(root: Path, names: Sequence[str]) -> Iterator[Path]:
    for parent, below, files in os.walk(root):
        if parent != str(root) and ".git" in (*below, *files):
            below.clear()
        for name in [*below]:
            if any(fnmatchcase(name, pattern.rstrip("/")) for pattern in names):
                below.remove(name)
                if not (folder := Path(parent, name)).is_symlink():
                    yield folder


def _holds_repository(folder: Path) -> bool:
    return any(".git" in below for _, below, _ in os.walk(folder))

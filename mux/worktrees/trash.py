"""Moves a whole worktree to the trash, and restores it.

The folder and its git folder are moved, not deleted, so that ignored files, nested repositories,
the index and HEAD come back too. Caches, and the files that git can give back, are then removed
from it. Every step can be repeated after a kill.
"""

import json
import os
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from mux.errors import GitFailed, MuxError
from mux.git import entries, sparse
from mux.git.runner import Git
from mux.locks import Lock
from mux.model import Action, Task
from mux.model.operations import Saved
from mux.util.files import private_dir, read_private, write_json
from mux.workspace import Workspace
from mux.worktrees import (
    bases,
    caches,
    folders,
    installed_hooks,
    operation_refs,
    ports,
    setup_steps,
    trash_dedupe,
)
from mux.worktrees.forks import heads_of
from mux.worktrees.snapshot import Snapshot

_FILES_AT_ONCE, _BYTES_AT_ONCE = 200, 5 * 2**20
"""The most that is slimmed while the user waits. The supervisor slims larger worktrees."""


def locate(ws: Workspace, saved: Saved) -> Saved:
    """`saved` with its paths updated, in case the repository has moved.

    A copy of a repository has a copy of its board, but the original keeps its trash.
    """
    record, folder = Path(saved.git_dir), Path(saved.worktree)
    common = record.parent.parent
    if common == ws.location.common or saved.in_place:
        return saved
    is_copy = record.exists() or (common / ws.state.name / "trash").exists()
    areas = (folder.parent, ws.area.parent / folder.parent.name, ws.area)
    names = (f"{folders.TRASH}/{_bin_name(saved)}", folder.name)
    ours = [area for area in areas if not (is_copy and area == folder.parent)]
    area = next((a for name in names for a in ours if (a / name).exists()), ws.area)
    record = ws.location.git_dir_of(record.name)
    return replace(saved, worktree=str(area / folder.name), git_dir=str(record))


def bins(ws: Workspace, saved: Saved) -> tuple[Path, Path]:
    """The trash paths of the worktree and its git folder, each on its source's file system."""
    area = ws.area if saved.in_place else Path(locate(ws, saved).worktree).parent
    name = _bin_name(saved)
    return area / folders.TRASH / name, ws.state / "trash" / name


def _bin_name(saved: Saved) -> str:
    return f"{saved.operation}-{Path(saved.worktree).name}"


def save(ws: Workspace, task: Task, operation: int, snapshot: Snapshot) -> Saved:
    assert task.worktree
    assert task.git_dir
    assert task.branch
    tip = ws.git.tip(task.branch)
    commits: dict[str, str | None] = {"work": snapshot.commit, "fork": snapshot.fork, "branch": tip}
    record = Git(Path(task.git_dir))
    with suppress(GitFailed):  # The git folder is gone.
        commits |= zip(("head", "merging"), heads_of(record), strict=False)
        commits["index"] = ws.git.wrap(_staged(record))
    refs = {f"{operation_refs.prefix_of(operation)}/{name}": c for name, c in commits.items() if c}
    operation_refs.keep(ws.git, refs, bases.tips_of(ws, task.base or ""))
    names = (task.worktree, task.git_dir, task.branch)
    return Saved(
        operation, *names, tip, snapshot.commit, snapshot.fork, task.adopted, task.in_place
    )


def _staged(record: Git) -> str:
    """A tree of the index, which may hold what no file and no commit does.

    The sides of an unmerged path are in it as `PATH~1` to `PATH~3`.
    """
    with record.temp_index() as index:
        lines = []
        for row in index.fields("ls-files", "-z", "--unmerged"):
            entry, _, path = row.partition("\t")
            mode, blob, stage = entry.split()
            lines += [f"0 {'0' * len(blob)}\t{path}", f"{mode} {blob}\t{path}~{stage}"]
        if lines:
            index.fields("update-index", "-z", "--index-info", paths=lines)
        return index.line("write-tree")


def move_to_trash(ws: Workspace, saved: Saved) -> None:
    if saved.in_place:  # Only its ports are given back. The refs keep its work.
        ports.release(Path(saved.git_dir))
        _hide_earlier_refs(ws, saved.operation)
        return
    saved = locate(ws, saved)
    files, record = bins(ws, saved)
    installed_hooks.release(ws, Path(saved.worktree))
    with ws.lock(Lock.REPOSITORY):
        for source, bin_ in ((saved.worktree, files), (saved.git_dir, record)):
            if os.path.lexists(source) and not bin_.exists():
                private_dir(bin_.parent)
                Path(source).rename(bin_)
    _hide_earlier_refs(ws, saved.operation)
    operation_refs.pack(ws.git, saved.operation, record)
    if saved.tip and _is_own_branch(ws, saved):
        folders.delete_branch(ws, saved.branch, saved.tip)
    if _is_small(files):
        _slim(ws, saved)
    else:
        write_json(_to_slim(ws) / str(saved.operation), saved)
        ws.wake_supervisor()


def _is_own_branch(ws: Workspace, saved: Saved) -> bool:
    """Whether mux has named it. That of an adopted pull request is only a copy."""
    if not saved.adopted:
        return True
    task = ws.board.tasks.get(ws.board.operations.get(saved.operation).task_id)
    return bool(task.pull_url) and saved.branch.endswith(Path(saved.worktree).name)


def _hide_earlier_refs(ws: Workspace, operation: int) -> None:
    """Move snapshots off the task's earlier operation refs, where an older mux put them."""
    task = ws.board.tasks.get(ws.board.operations.get(operation).task_id)
    others = (op for op in ws.board.operations.of_task(task.id) if op.id != operation)
    if prefixes := [
        operation_refs.prefix_of(op.id) for op in others if op.action is not Action.START
    ]:
        operation_refs.hide(ws.git, prefixes, bases.tips_of(ws, task.base or ""))


def _work_files(ws: Workspace, saved: Saved) -> list[str]:
    """The files that are work, or are in the index."""
    files = ws.git.fields("ls-tree", "-r", "-z", "--name-only", saved.snapshot)
    index = replace(ws.git, index=bins(ws, saved)[1] / "index")
    return [*files, *index.fields("ls-files", "-z", ok=(0, 128))]


def _blobs_to_slim(ws: Workspace, saved: Saved) -> dict[str, str]:
    """The blob of each file, in a commit that a ref keeps for as long as the trash is there."""
    if not (head := ws.git.commit_at(f"{operation_refs.prefix_of(saved.operation)}/head")):
        return {}
    files = entries.in_tree(ws.git, head, "--no-replace-objects", mode=entries.FILE)
    return {path: blob for path, (_, blob) in files.items()}


def _is_small(root: Path) -> bool:
    files = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    first = list(islice(files, _FILES_AT_ONCE + 1))
    with suppress(OSError):  # Something still writes there.
        size = sum(file.lstat().st_size for file in first)
        return len(first) <= _FILES_AT_ONCE and size <= _BYTES_AT_ONCE
    return False


def _slim(ws: Workspace, saved: Saved) -> None:
    """Delete the trashed caches, and the files that git can restore."""
    files = bins(ws, saved)[0]
    # After an error the files stay, which loses nothing.
    with ws.lock(Lock.TRASH, Path(saved.git_dir).name), suppress(OSError):
        if files.is_dir() and not files.is_symlink():
            caches.drop(files, ws.settings().disposable, lambda: _work_files(ws, saved))
            if blobs := _blobs_to_slim(ws, saved):
                trash_dedupe.slim(ws.git, files, blobs, _list_folder(saved))


def waits_for_slimming(ws: Workspace) -> bool:
    return any(_to_slim(ws).glob("[0-9]*"))


def slim_waiting(ws: Workspace) -> None:
    """Slim the worktrees that were too large for the user to wait for."""
    for request in _to_slim(ws).glob("[0-9]*"):
        try:
            saved = Saved(**json.loads(read_private(request)))
            _slim(ws, saved)
        finally:
            request.unlink(missing_ok=True)


def _to_slim(ws: Workspace) -> Path:
    return ws.state / "to-slim"


def _list_folder(saved: Saved) -> str:
    return f".mux-trash-{saved.operation}"


def require_free_paths(saved: Saved) -> None:
    for path in () if saved.in_place else (saved.worktree, saved.git_dir):
        if os.path.lexists(path):
            raise MuxError(f"{path} is in the way", "Move it away, then run `mux undo` again.")


def restore(ws: Workspace, saved: Saved, branch: str) -> Git:
    """Restore the worktree, on `branch` if its own branch's name has since been taken."""
    git = Git(Path(saved.git_dir), Path(saved.worktree))
    if saved.in_place and git.git_dir.is_dir():
        return git
    places = dict(zip(bins(ws, saved), (Path(saved.worktree), git.git_dir), strict=True))
    files, record = places
    operation_refs.unpack(ws.git, record)
    if not ws.git.tip(branch):
        ws.git.set_ref(f"refs/heads/{branch}", saved.tip or saved.fork, old="")
    if lost := [bin_ for bin_, place in places.items() if not (bin_.is_dir() or place.is_dir())]:
        _rebuild_lost(ws, saved, branch, lost)
    with ws.lock(Lock.TRASH, Path(saved.git_dir).name):
        was_slim = trash_dedupe.restore(ws.git, files, _list_folder(saved))
        with ws.lock(Lock.REPOSITORY):
            for bin_, place in places.items():
                if bin_.is_dir():
                    place.parent.mkdir(parents=True, exist_ok=True)
                    bin_.rename(place)
            folders.relink(git)
    folders.destroy(ws, rebuild_folder(ws, saved.operation))
    setup_steps.forget(git)
    (git.git_dir / "index.lock").unlink(missing_ok=True)  # Left by a git that was stopped.
    if was_slim:  # Or every snapshot would reread each restored file.
        git.refresh_index()
    if branch != saved.branch == git.branch():
        git.line("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    return git


def rebuild_folder(ws: Workspace, operation: int) -> Path:
    """Where a worktree is made again from the refs."""
    return ws.area / f"mux-undo-{operation}"


def _rebuild_lost(ws: Workspace, saved: Saved, branch: str, lost: list[Path]) -> None:
    """Rebuild from the refs the worktree or git folder that someone has deleted."""
    folder, branch_ref = rebuild_folder(ws, saved.operation), f"refs/heads/{branch}"
    folders.destroy(ws, folder)
    with ws.lock(Lock.REPOSITORY):
        git = folders.add(ws, folder, work := ws.git.commit_at(saved.snapshot) or branch_ref)
    git.line("symbolic-ref", "HEAD", branch_ref)
    sparse.check_out_as_work(git, work)
    for part, bin_ in zip((folder, git.git_dir), bins(ws, saved), strict=True):
        if bin_ in lost:
            private_dir(bin_.parent)
            part.rename(bin_)


def empty(ws: Workspace, operation: int, saved: Saved | None) -> None:
    """Delete an operation's trash and refs."""
    if saved and not saved.in_place:
        with ws.lock(Lock.TRASH, Path(saved.git_dir).name):
            for bin_ in bins(ws, saved):
                folders.remove_tree(bin_)
    ws.git.delete_refs(ws.git.refs(operation_refs.prefix_of(operation)))

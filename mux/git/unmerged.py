"""The unmerged entries of a worktree's index, and those that a sync puts there.

As in git, a conflict of the agent's own making lasts until `git add` or `git rm`. Some agents
cannot write to the index, so one that a sync left also ends when its file is written.
"""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mux.git.entries import in_tree
from mux.git.runner import Git
from mux.util.files import read_private, write_json, write_private

_RECORD = "mux-conflicts"


@dataclass(frozen=True)
class _Record:
    """The conflicts that a sync left. Times are mtimes in nanoseconds.

    `stages` has the index entries of each path. `unmarked` has the time of each file that got no
    markers. `merge` is the time of MERGE_HEAD, which tells this merge from a later one.
    """

    merge: int | None
    stages: dict[str, list[str]]
    unmarked: dict[str, int | None]


@dataclass(frozen=True)
class Unresolved:
    """Paths in conflict: from a git command in the worktree, and from a sync with no markers."""

    from_git: list[str]
    from_sync: list[str]


def unresolved(git: Git) -> Unresolved:
    stages = _stages(git) if git.git_dir.is_dir() else {}
    record = _read(git) or _Record(None, {}, {})
    from_git = [path for path in stages if stages[path] != record.stages.get(path)]
    from_sync = [
        path
        for path, written_at in record.unmarked.items()
        if stages.get(path) == record.stages[path] and _is_untouched(git, path, written_at)
    ]
    return Unresolved(from_git, from_sync)


def is_left_by_sync(git: Git) -> bool:
    """Whether a merge is open, and it is the one that a sync began."""
    return bool((record := _read(git)) and record.merge)


def open_merge(git: Git, tree: str, other: str, message: str) -> None:
    """Stage `tree` as the merge of HEAD and `other`, for `git commit` or `git merge --abort`."""
    git.line("reset", "--quiet", "--no-refresh", tree, "--", ".")
    git.ask("update-index", "--ignore-submodules", "--refresh", ok=(0, 1))
    write_private(git.git_dir / "MERGE_MSG", f"{message}\n")
    write_private(git.git_dir / "MERGE_HEAD", f"{other}\n")


def mark_unmerged(git: Git, sides: Mapping[str, Sequence[str]], unmarked: Collection[str]) -> None:
    """Make these paths unmerged. Each comes with the trees of the base, our side and theirs."""
    (git.git_dir / _RECORD).unlink(missing_ok=True)
    merge = _written_at(git.git_dir / "MERGE_HEAD")
    if not (sides or merge):
        return
    trees = {tree: in_tree(git, tree) for tree in {t for three in sides.values() for t in three}}
    lines = []
    for path, three in sides.items():
        if _written_at(git.folder / path) is None:
            continue  # The old name of a file that was moved. The new names are listed too.
        found = {n: trees[tree][path] for n, tree in enumerate(three, 1) if path in trees[tree]}
        # git makes up a name for a file whose own name a folder has taken.
        found = found or {2: ("100644", git.line("hash-object", "-w", "--stdin"))}
        lines.append(f"0 {'0' * len(three[0])}\t{path}")
        lines += [f"{mode} {blob} {stage}\t{path}" for stage, (mode, blob) in found.items()]
    git.fields("update-index", "-z", "--index-info", paths=lines)
    stages = _stages(git)
    times = {path: _written_at(git.folder / path) for path in unmarked if path in stages}
    _write(git, _Record(merge, stages, times))


def disregard_writes(git: Git) -> None:
    """Do not count any write so far as resolving a conflict. Call after mux has run `setup`."""
    if record := _read(git):
        times = {path: _written_at(git.folder / path) for path in record.unmarked}
        _write(git, replace(record, unmarked=times))


def _is_untouched(git: Git, path: str, written_at: int | None) -> bool:
    return not git.folder.is_dir() or _written_at(git.folder / path) == written_at


def _stages(git: Git) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for line in Git(git.git_dir).fields("ls-files", "-z", "--unmerged"):
        entry, _, path = line.partition("\t")
        found.setdefault(path, []).append(entry)
    return found


def _written_at(file: Path) -> int | None:
    return file.lstat().st_mtime_ns if os.path.lexists(file) else None


def _read(git: Git) -> _Record | None:
    try:
        record = _Record(**json.loads(read_private(git.git_dir / _RECORD)))
    except (OSError, ValueError, TypeError):  # Then every unmerged entry counts.
        return None
    return record if record.merge == _written_at(git.git_dir / "MERGE_HEAD") else None


def _write(git: Git, record: _Record) -> None:
    write_json(git.git_dir / _RECORD, record)

"""Records what set-up has done to a worktree's files, so that it does not count as work.

The record is a file in the worktree's git folder. It holds digests, never content. A task's pane
runs this module as `python -m mux.worktrees.baseline GIT_DIR WORKTREE`, between set-up and agent.
"""

import hashlib
import json
import os
import re
import stat
import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from mux.git import checkout
from mux.git.runner import Git
from mux.util.files import read_json, read_private, write_json

_FILE, _PENDING = "mux-baseline.json", "mux-baseline-pending.json"
_LOCK_FILE = re.compile(
    r"lock|shrinkwrap|go\.sum|\.resolved$|requirements[^/]*\.txt$", re.IGNORECASE
)
_MISSING, _FOLDER = "missing", "folder"


@dataclass(frozen=True)
class Baseline:
    """What set-up changed. `files` has each path's digest and stamp as set-up left it.

    `fork` and `identity` are the task's first fork, and the repository's git identity then.
    `staged` are ignored paths that the agent had staged when mux reset the index.
    """

    fork: str
    identity: str
    files: dict[str, tuple[str, str]] = field(default_factory=dict)
    staged: list[str] = field(default_factory=list)

    def is_untouched(self, folder: Path, path: str, former: str | None = None) -> bool:
        """Whether set-up made the path what it is now, or did so under its `former` name."""
        if not (known := self.files.get(former or path)):
            return False
        digest, stamp = known
        return stamp == _stamp(folder / path) or digest == _digest(folder / path)


@dataclass(frozen=True)
class _Pending:
    """The worktree as it was before a set-up that has yet to end. `tree` is its work."""

    fork: str
    tree: str
    stamps: dict[str, str]
    work: list[str]


def read(git: Git) -> Baseline | None:
    saved = read_json(git.git_dir / _FILE)
    return None if saved is None else Baseline(**saved)


def create(git: Git, fork: str) -> None:
    """Save an empty baseline, for a worktree that has just been checked out."""
    _save(git, Baseline(fork, identity(git)))


def infer(git: Git, fork: str, launched_ns: int, given: Collection[str]) -> Baseline:
    """Save a guessed baseline: the files last changed before the first agent was launched.

    The `given` paths held work from the start.
    """
    files = {}
    for path in _differing(git, fork).keys() - given if launched_ns else ():
        file = git.folder / path
        if os.path.lexists(file) and file.lstat().st_ctime_ns <= launched_ns:
            files[path] = (_digest(file), _stamp(file))
    return _save(git, Baseline(fork, identity(git), files))


def untouched(git: Git, paths: Collection[str]) -> set[str]:
    """Those of the paths that are still as set-up left them."""
    known = read(git)
    return {path for path in paths if known and known.is_untouched(git.folder, path)}


def note_staged(git: Git, paths: Collection[str]) -> None:
    """Record ignored paths that the agent staged, before mux resets the index."""
    if paths and (known := read(git)):
        _save(git, replace(known, staged=sorted({*known.staged, *paths})))


def reset(git: Git, tree: str, paths: Collection[str]) -> None:
    """Restore these files from `tree`, and delete those that it lacks."""
    for file in (git.folder / path for path in paths):
        if file.is_symlink() or file.is_file():
            file.unlink()
    checkout.write_files(git, tree, paths)


def identity(git: Git) -> str:
    """The name and address in the repository's own configuration, which all worktrees share."""
    keys = re.compile(r"(user|author|committer)\.(name|email)")
    found = (setting for setting in git.local_settings() if keys.fullmatch(setting[0]))
    return "\n".join(key if value is None else f"{key} {value}" for key, value in found)


def begin(git: Git, fork: str, tree: str, work: Collection[str], *, again: bool) -> None:
    """Record the state before a set-up. `tree` is the work so far, and `work` its paths.

    If it runs `again`, its tracked by-products are reset first, so that it gives the same files.
    """
    differing = _differing(git, fork)
    tracked = [path for path, is_tracked in differing.items() if is_tracked and path not in work]
    if again and (by_products := untouched(git, tracked)):
        reset(git, fork, by_products)
    stamps = {path: _stamp(git.folder / path) for path in differing}
    write_json(git.git_dir / _PENDING, _Pending(fork, tree, stamps, [*work]))


def finish(git: Git, *, alone: bool = True) -> None:
    """Add the changes since `begin` to the baseline. Work that set-up overwrote is restored.

    While the task has work, a tracked file that set-up changes is work too, as a lock file is after
    an edit of the manifest. Another file that was a by-product stays one. Unless set-up ran
    `alone`, a change may be the agent's, and is work.
    """
    before, known = _Pending(**json.loads(read_private(git.git_dir / _PENDING))), read(git)
    assert known
    files, work, now = dict(known.files), set(before.work), _differing(git, before.fork)
    overwritten = work - now.keys()
    for path, is_tracked in now.items():
        if before.stamps.get(path) == (stamp := _stamp(git.folder / path)):
            continue
        digest, earlier = _digest(git.folder / path), files.get(path)
        is_as_before = earlier and earlier[0] == digest
        is_made_again = earlier and not _LOCK_FILE.search(path)
        if path in work:
            overwritten |= {path} if is_as_before or is_made_again else set()
        elif is_as_before or (alone and (is_made_again or not (is_tracked and work))):
            files[path] = (digest, stamp)
    if alone and (lost := overwritten & before.stamps.keys()):
        reset(git, before.tree, lost)
    _save(git, replace(known, files=files))
    (git.git_dir / _PENDING).unlink()


def finish_command(git: Git) -> list[str]:
    """The command line that runs `finish`."""
    return [sys.executable, "-P", "-m", __name__, str(git.git_dir), str(git.work_tree)]


def _save(git: Git, baseline: Baseline) -> Baseline:
    if git.git_dir.is_dir():  # Else it has just gone to the trash.
        write_json(git.git_dir / _FILE, baseline)
    return baseline


def _differing(git: Git, fork: str) -> dict[str, bool]:
    """The paths that are not as in `fork`, and whether it has them. Ignored files do not count."""
    with git.temp_index() as spare:
        spare.ask("update-index", "-q", "--ignore-submodules", "--refresh", ok=(0, 1))
        how = ("-z", "--name-status", "--no-renames", "--ignore-submodules=all")
        fields = spare.fields("diff-index", *how, fork, "--")
        untracked = spare.fields("ls-files", "-z", "--others", "--exclude-standard")
    tracked = {path: status != "A" for status, path in zip(fields[::2], fields[1::2], strict=True)}
    return dict.fromkeys(untracked, False) | tracked


def _stamp(file: Path) -> str:
    """A `stat` signature that changes with every write, which saves reading the file."""
    try:
        found = file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return _MISSING
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _digest(file: Path) -> str:
    """A digest of what git would record: content or link target, and the executable bit."""
    if file.is_symlink():
        return f"link {file.readlink()}"
    if not file.is_file():
        return _FOLDER if file.is_dir() else _MISSING
    with file.open("rb") as stream:
        runs = os.fstat(stream.fileno()).st_mode & stat.S_IXUSR
        return f"{runs} {hashlib.file_digest(stream, 'sha256').hexdigest()}"


if __name__ == "__main__":
    finish(Git(Path(sys.argv[1]), Path(sys.argv[2])))

"""In a large repository, checks the files out ahead of time for the next task to take.

A start asks for a spare, and the supervisor makes it: a folder and an index, of which git has no
record. The next start moves both into its worktree, and git then writes only what differs.
"""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mux.errors import GitFailed
from mux.git import repository
from mux.git.runner import Git
from mux.locks import Lock
from mux.util.files import read_json, write_json
from mux.workspace import Workspace
from mux.worktrees import folders

_SMALLEST_INDEX = 2**16
"""About 700 files. Fewer are checked out at once."""
_LARGEST, _SHARE_OF_FREE_DISK = 2**31, 0.1
_READY, _FILES, _INDEX, _RECORD = "ready", "files", "index", "record.json"
_TAKEN = "mux-spare.json"
_OF_ONE_CHECKOUT = ("core.bare", "core.worktree")


@dataclass(frozen=True)
class _Record:
    commit: str
    began_at: float
    settings: list[str]


def folder(ws: Workspace) -> Path:
    return ws.area / ".spare"


def check_out(ws: Workspace, git: Git, commit: str, env: Mapping[str, str]) -> None:
    """Give a new worktree the files of `commit`, its HEAD, from the spare if that fits."""
    if _take(ws, git, commit):
        git.line("clean", "-ffdxq", env=env)  # Someone may have written to the spare.
    repository.check_out(git, env, alone=len(ws.board.operations.open()) == 1)
    if (git.git_dir / "index").stat().st_size >= _SMALLEST_INDEX:
        write_json(_request(ws), commit)


def checked_out_at(git: Git) -> float | None:
    """The time of the worktree's oldest files, if they came from a spare."""
    record = read_json(git.git_dir / _TAKEN)
    return _Record(**record).began_at if record else None


def is_wanted(ws: Workspace) -> bool:
    return _request(ws).exists()


def make(ws: Workspace) -> None:
    """Make the spare that was asked for, unless there is one. A failure only costs time."""
    with ws.lock(Lock.SPARE, timeout=0), suppress(GitFailed, OSError):
        commit, root = read_json(_request(ws)), folder(ws)
        try:
            if commit and not (root / _READY).exists():
                folders.remove_tree(root)
                _build(ws, commit, root)
        finally:
            _request(ws).unlink(missing_ok=True)


def remove(ws: Workspace) -> None:
    with ws.lock(Lock.SPARE, timeout=0):
        _request(ws).unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # So that no start takes what is half deleted.
            (folder(ws) / _READY).rename(_unused_name(folder(ws)))
        folders.remove_tree(folder(ws))


def _request(ws: Workspace) -> Path:
    return ws.state / "spare-wanted.json"


def _unused_name(parent: Path) -> Path:
    return parent / f".mux-{os.urandom(8).hex()}"


def _build(ws: Workspace, commit: str, root: Path) -> None:
    draft = _unused_name(root)
    git = Git(ws.location.common, draft / _FILES, draft / _INDEX)
    with ws.lock(Lock.REPOSITORY):
        folders.make_area(root.parent)
        git.folder.mkdir(parents=True)
    try:
        record = _Record(commit, time.time(), _settings(ws.git))
        if _is_possible(git, commit):
            git.line("read-tree", "--reset", "-u", commit)
            time.sleep(1)  # git rereads each file that is from the same second as the index.
            git.ask("update-index", "-q", "--refresh", ok=(0, 1))
            write_json(draft / _RECORD, record)
            draft.rename(root / _READY)
    finally:
        if draft.exists():
            folders.remove_tree(root)


def _is_possible(git: Git, commit: str) -> bool:
    """Whether there is room, and the files are all there and the same in any worktree.

    A filter, such as that of LFS, may give other bytes in another place or at another time.
    """
    if (git.git_dir / "info/sparse-checkout").exists():
        return False
    rows = [row.split("\t", 1) for row in git.fields("ls-tree", "-r", "-l", "-z", commit)]
    size = sum(int(head.split()[3]) for head, _ in rows if " blob " in head)
    if size > min(_LARGEST, shutil.disk_usage(git.folder).free * _SHARE_OF_FREE_DISK):
        return False
    git.line("read-tree", commit)
    filters = git.attribute("filter", [path for _, path in rows], "--cached")
    return {*filters.values()} <= {"unspecified", "unset"}


def _settings(git: Git) -> list[str]:
    """All that decides, besides the commit, which bytes a checkout writes."""
    core = {key: value for key, value in git.settings({}) if key.startswith("core.")}
    users = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/attributes")
    files = [git.common_dir / "info/attributes", core.get("core.attributesfile") or users]
    paths = [Path(file).expanduser() for file in files]
    return [
        *(f"{key}={value}" for key, value in core.items() if key not in _OF_ONE_CHECKOUT),
        *(f"{path} {path.stat().st_ctime_ns}" for path in paths if path.exists()),
    ]


def _take(ws: Workspace, git: Git, commit: str) -> bool:
    """Move the spare's files and index into the worktree. False if there is none that fits."""
    taken = _unused_name(git.folder)  # Here it goes with the worktree, if the start is killed.
    try:
        (folder(ws) / _READY).rename(taken)
    except OSError:
        return False
    if not _fits(git, taken, commit):
        with suppress(OSError):  # Or the next `make` deletes it, so that nobody waits for that.
            taken.rename(_unused_name(folder(ws)))
        folders.remove_tree(taken)
        return False
    shutil.copy2(taken / _INDEX, git.git_dir / "index")
    shutil.copy2(taken / _RECORD, git.git_dir / _TAKEN)
    for entry in (taken / _FILES).iterdir():
        if entry.name != ".git":
            entry.rename(git.folder / entry.name)
    folders.remove_tree(taken)
    return True


def _fits(git: Git, taken: Path, commit: str) -> bool:
    """Whether git would write each file that both commits have just as the spare has it."""
    saved = read_json(taken / _RECORD)
    if not (saved and (taken / _INDEX).is_file() and (taken / _FILES).is_dir()):
        return False
    record, attributes = _Record(**saved), ":(glob,icase)**/.gitattributes"
    if record.settings != _settings(git):
        return False
    compare = ("diff-tree", "-r", "--quiet", record.commit, commit, "--", attributes)
    return record.commit == commit or git.ask(*compare, ok=None).code == 0

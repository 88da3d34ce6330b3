"""In a large repository, checks the files out ahead of time for the next tasks to take.

A start asks for spares, and the supervisor makes them: each a folder and an index, of which git has
no record. A later start moves both into its worktree, and git then writes only what differs.
"""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mux.errors import GitFailed
from mux.git import file_times, repository
from mux.git.runner import Git
from mux.locks import Lock
from mux.util.files import modified_at, read_json, write_json
from mux.workspace import Workspace
from mux.worktrees import folders

_SMALLEST_INDEX = 2**16
"""700 to 1,000 files, by the length of their names. Fewer are checked out at once."""
_MOST, _ROOM_FOR_SEVERAL, _LARGEST, _SHARE_OF_FREE_DISK = 20, 2**29, 2**31, 0.1
_BLOCK = 2048
"""What a file takes on disk beyond its size, on average."""
_READY, _FILES, _INDEX, _PATHS, _RECORD = "ready-", "files", "index", "paths", "record.json"
_OF_ONE_CHECKOUT = ("core.bare", "core.worktree")


@dataclass(frozen=True)
class _Record:
    commit: str
    settings: list[str]


def folder(ws: Workspace) -> Path:
    return ws.area / ".spare"


def folders_in_use(ws: Workspace) -> list[Path]:
    """The folders that hold spares: also that from before the repository or its area was moved."""
    common, former = read_json(_place_record(ws)) or (ws.location.common, folder(ws))
    is_ours = Path(common) == ws.location.common or not Path(common).exists()  # Not in a copy.
    return [each for each in {folder(ws), *[Path(former)] * is_ours} if each.exists()]


def check_out(ws: Workspace, git: Git, commit: str, env: Mapping[str, str]) -> None:
    """Give a new worktree the files of `commit`, its HEAD, from the spare if that fits.

    Call `file_times.renew` before anything is built there.
    """
    taken = _take(ws, git, commit)
    is_changed = taken and git.fields("ls-files", "-z", "--modified", "--others", "--directory")
    if is_changed:
        git.line("clean", "-ffdxq", env=env)
    if not taken or is_changed or taken.commit != commit:
        repository.check_out(git, env, alone=len(ws.board.operations.open()) == 1)
    if taken and taken.commit != commit:
        file_times.note_as_old(git, file_times.paths_in(git, commit))
    if (git.git_dir / "index").stat().st_size >= _SMALLEST_INDEX:
        write_json(_request(ws), commit)


def demand(ws: Workspace) -> tuple[float, int] | None:
    """A value that changes when `make` may have work. None if no start has asked for a spare."""
    asked_at = modified_at(_request(ws))
    return (asked_at, min(_MOST, max(1, ws.board.tasks.count_todo()))) if asked_at else None


def make(ws: Workspace) -> bool:
    """Make one spare for each card in To do, or else one. False if it gave way to an operation.

    First it updates the index of each worktree that has taken one.
    """
    with ws.lock(Lock.SPARE, timeout=0), suppress(GitFailed, OSError):  # That only costs time.
        for task in ws.board.tasks.with_worktree():
            if not ws.board.is_elsewhere(task):
                file_times.update_index(folders.git_of(task))
        if not ((commit := read_json(_request(ws))) and (wanted := demand(ws))):
            return True
        for former in {*folders_in_use(ws)} - {folder(ws)}:
            _remove_folder(ws, former)
        write_json(_place_record(ws), [str(ws.location.common), str(folder(ws))])
        try:
            for unfit in (each for each in _ready(ws) if not _fitting_record(ws.git, each, commit)):
                unfit.rename(_unused_name(folder(ws)))
            _remove_unready(ws)
            return _fill(ws, commit, wanted[1])
        finally:
            _remove_unready(ws)
    return True


def remove(ws: Workspace) -> None:
    with ws.lock(Lock.SPARE, timeout=0):
        _request(ws).unlink(missing_ok=True)
        for each in folders_in_use(ws):
            _remove_folder(ws, each)


def _remove_folder(ws: Workspace, spares: Path) -> None:
    for each in spares.glob(f"{_READY}*"):
        with suppress(FileNotFoundError):  # So that no start takes what is half deleted.
            each.rename(_unused_name(spares))
    folders.remove_tree(spares)
    with ws.lock(Lock.REPOSITORY):
        folders.remove_if_empty(spares.parent)


def _place_record(ws: Workspace) -> Path:
    return ws.state / "spare-folder.json"


def _request(ws: Workspace) -> Path:
    return ws.state / "spare.json"


def _ready(ws: Workspace) -> list[Path]:
    """The spares that can be taken, oldest first."""
    return sorted(folder(ws).glob(f"{_READY}*"))


def _unused_name(parent: Path) -> Path:
    return parent / f".mux-{os.urandom(8).hex()}"


def _remove_unready(ws: Workspace) -> None:
    for each in folder(ws).glob(".mux-*"):
        folders.remove_tree(each)
    with suppress(OSError):  # It holds spares.
        folder(ws).rmdir()


def _fill(ws: Workspace, commit: str, wanted: int) -> bool:
    have, drafts = len(_ready(ws)), list[Git]()
    lacking = min(wanted, _room(ws, commit)) - have if have < wanted else 0
    while len(drafts) < lacking and not (drafts and ws.board.operations.open()):
        drafts.append(_check_out_draft(ws, commit))
    if drafts:
        time.sleep(1)  # git rereads each file that is from the same second as the index.
    for git in drafts:
        git.ask("update-index", "-q", "--refresh", ok=(0, 1))
        git.folder.parent.rename(folder(ws) / f"{_READY}{time.time_ns()}")
    return len(drafts) >= lacking


def _check_out_draft(ws: Workspace, commit: str) -> Git:
    draft = _unused_name(folder(ws))
    git = Git(ws.location.common, draft / _FILES, draft / _INDEX)
    with ws.lock(Lock.REPOSITORY):
        folders.make_area(ws.area)
        git.folder.mkdir(parents=True)
    write_json(draft / _RECORD, _Record(commit, _settings(ws.git)))
    git.line("read-tree", "--reset", "-u", commit)
    (draft / _PATHS).write_bytes(file_times.paths_in(git, commit))
    return git


def _room(ws: Workspace, commit: str) -> int:
    """How many spares of that commit may be kept. Zero if a worktree's files could differ.

    A filter, such as that of LFS, may give other bytes in another place or at another time.
    """
    if ws.git.setting("core.sparseCheckout", "bool", {}) == "true":
        return 0
    rows = [row.split("\t", 1) for row in ws.git.fields("ls-tree", "-r", "-l", "-z", commit)]
    with replace(ws.git, work_tree=ws.state).temp_index() as git:
        git.line("read-tree", commit)
        filters = git.attribute("filter", [path for _, path in rows], "--cached")
    if {*filters.values()} - {"unspecified", "unset"}:
        return 0
    size = _BLOCK + sum(int(head.split()[3]) + _BLOCK for head, _ in rows if " blob " in head)
    allowed = min(_LARGEST, int(shutil.disk_usage(ws.area).free * _SHARE_OF_FREE_DISK))
    return min(allowed // size, max(1, _ROOM_FOR_SEVERAL // size))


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


def _take(ws: Workspace, git: Git, commit: str) -> _Record | None:
    """Move the spare's files and index into the worktree. None if there is none that fits."""
    taken = _unused_name(git.folder)  # Here it goes with the worktree, if the start is killed.
    for each in _ready(ws):
        with suppress(OSError):  # Another start was quicker.
            if (each / _FILES).stat().st_mode != git.folder.stat().st_mode:
                return None  # This start has another umask than the supervisor.
            each.rename(taken)
            break
    else:
        return None
    if not (record := _fitting_record(git, taken, commit)):
        with suppress(OSError):  # Or the next `make` deletes it, so that nobody waits for that.
            taken.rename(_unused_name(folder(ws)))
        folders.remove_tree(taken)
        return None
    shutil.copy2(taken / _INDEX, git.git_dir / "index")
    file_times.note_as_old(git, (taken / _PATHS).read_bytes())
    for entry in (taken / _FILES).iterdir():
        if entry.name != ".git":
            entry.rename(git.folder / entry.name)
    folders.remove_tree(taken)
    return record


def _fitting_record(git: Git, taken: Path, commit: str) -> _Record | None:
    """The spare's record, if git would write each file that both commits have just as it is."""
    saved = read_json(taken / _RECORD)
    has_lists = (taken / _INDEX).is_file() and (taken / _PATHS).is_file()
    if not (saved and has_lists and (taken / _FILES).is_dir()):
        return None
    record, attributes = _Record(**saved), ":(glob,icase)**/.gitattributes"
    if record.settings != _settings(git):
        return None
    compare = ("diff-tree", "-r", "--quiet", record.commit, commit, "--", attributes)
    return record if record.commit == commit or not git.ask(*compare, ok=None).code else None

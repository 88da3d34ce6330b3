"""Repairs git hooks that refer to a worktree which mux is removing.

All worktrees share one set of hooks. An installer such as `pre-commit install` writes the path of
the worktree's own tools into them, and once those are gone the user could not commit. So mux
remembers the user's hooks before anything runs in a worktree, and puts them back.
"""

import json
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from mux.git import hooks
from mux.git.runner import Git
from mux.locks import Lock
from mux.util.files import private_dir, read_private, write_json, write_private
from mux.util.text import listing
from mux.workspace import AREA_SUFFIX, Workspace

_RECORD = "git-hooks.json"
_LARGEST = 2**18
_HOOK_KEY = re.compile(r"core\.hookspath|hook\..+\.command")
_IN_ANY_WORKTREE = re.compile(rf"{re.escape(AREA_SUFFIX)}/(\d|mux-)")
_BACKUP_SUFFIXES = (".legacy", ".old")  # Where pre-commit and lefthook move the hook they replace.


class Kind(StrEnum):
    FILE = "file"
    LINK = "link"
    SETTING = "setting"


@dataclass(frozen=True)
class Hook:
    """`place` is a path or a key of the configuration; `text` is its content, target or value."""

    kind: Kind
    place: str
    text: str
    mode: int = 0


def remember(ws: Workspace) -> None:
    """Record the user's hooks. If one now refers to a worktree, its earlier record is kept."""
    with ws.lock(Lock.GIT_HOOKS):
        _remember(ws, _installed(ws, _local_settings(ws)))


def release(ws: Workspace, worktree: Path) -> None:
    """Repair every hook that refers to this worktree. Call this before removing the worktree."""
    inside = re.compile(rf"{re.escape(str(worktree))}(?![\w.-])([^\s'\";:)]*)")
    with ws.lock(Lock.GIT_HOOKS):
        settings = _local_settings(ws)
        installed = _installed(ws, settings)
        if broken := [hook for hook in installed if inside.search(hook.text)]:
            users = _remember(ws, installed)
            for hook in broken:
                _repair(ws, hook, users.get(hook.place), worktree, inside)
    others = (key for key, value in settings.items() if inside.search(value))
    if keys := [key for key in others if not _HOOK_KEY.fullmatch(key)]:
        text = f"git's configuration names {worktree}, which is being removed, in {listing(keys)}"
        ws.board.events.warn(None, f"{text}. Set that again in your checkout.")


def _repair(
    ws: Workspace, hook: Hook, users: Hook | None, worktree: Path, inside: re.Pattern[str]
) -> None:
    """Restore the user's hook, else point this one at another checkout, else remove it."""
    if users and not _IN_ANY_WORKTREE.search(users.text):
        _write(ws, users)
        _remove_backups(users)
        return
    others = [Path(place) for _, place, *_ in sorted(ws.board.tasks.places())]
    # A record that refers to a worktree was made too late to hold the user's own hook.
    for folder in [ws.home, *others] if users else others:
        needed = (Path(f"{folder}{rest}") for rest in inside.findall(hook.text))
        if folder != worktree and all(os.access(path, os.F_OK) for path in needed):
            _write(ws, replace(hook, text=_moved(hook.text, inside, folder)))
            return
    copy = private_dir(ws.state / "logs") / f"hook-{time.time_ns()}.log"
    write_private(copy, hook.text)
    _remove(ws, hook)
    text = f"{hook.place} needed {worktree}, and was removed with it; a copy is in {copy}"
    ws.board.events.warn(None, f"{text}. Install it in your own checkout.")


def _moved(text: str, inside: re.Pattern[str], folder: Path) -> str:
    return inside.sub(lambda found: f"{folder}{found[1]}", text)


def _remember(ws: Workspace, installed: list[Hook]) -> dict[str, Hook]:
    file = ws.state / _RECORD
    try:
        rows = json.loads(read_private(file))
        before = {row["place"]: Hook(**row | {"kind": Kind(row["kind"])}) for row in rows}
    except (FileNotFoundError, ValueError):
        before = {hook.place: hook for hook in installed}
    kept = (before.get(h.place) if _IN_ANY_WORKTREE.search(h.text) else h for h in installed)
    users = {hook.place: hook for hook in kept if hook}
    if users != before or not file.exists():
        write_json(file, list(users.values()))
    return users


def _local_settings(ws: Workspace) -> dict[str, str]:
    return {key: value or "" for key, value in ws.git.local_settings()}


def _installed(ws: Workspace, settings: dict[str, str]) -> list[Hook]:
    found = [Hook(Kind.SETTING, *pair) for pair in settings.items() if _HOOK_KEY.fullmatch(pair[0])]
    configured = hooks.folder_of(Git(ws.location.common), {})
    for folder in {ws.location.common / "hooks", configured}:
        files = () if _IN_ANY_WORKTREE.search(str(folder)) else sorted(folder.glob("*"))
        for file in (file for file in files if file.suffix != ".sample"):
            with suppress(OSError):  # An installer is replacing it.
                if file.is_symlink():
                    found.append(Hook(Kind.LINK, str(file), str(file.readlink())))
                elif file.is_file() and (stat := file.stat()).st_size <= _LARGEST:
                    text = os.fsdecode(file.read_bytes())
                    found.append(Hook(Kind.FILE, str(file), text, stat.st_mode & 0o777))
    return found


def _write(ws: Workspace, hook: Hook) -> None:
    path = Path(hook.place)
    if hook.kind is Kind.SETTING:
        ws.git.line("config", "--local", "--replace-all", hook.place, hook.text)
    elif hook.kind is Kind.FILE:
        write_private(path, hook.text, hook.mode)
    else:
        draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
        draft.symlink_to(hook.text)
        draft.replace(path)


def _remove(ws: Workspace, hook: Hook) -> None:
    if hook.kind is not Kind.SETTING:
        Path(hook.place).unlink(missing_ok=True)
    elif hook.place.startswith("hook."):  # git refuses an event that has no command.
        ws.git.line("config", "--local", "--remove-section", hook.place.rpartition(".")[0])
    else:
        ws.git.line("config", "--local", "--unset-all", hook.place)


def _remove_backups(restored: Hook) -> None:
    """Delete an installer's backups of a hook that has been restored."""
    for suffix in _BACKUP_SUFFIXES if restored.kind is not Kind.SETTING else ():
        with suppress(OSError):  # There is none.
            backup = Path(f"{restored.place}{suffix}")
            if backup.read_bytes() == Path(restored.place).read_bytes():
                backup.unlink()

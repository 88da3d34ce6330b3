"""Copies ignored files, such as `.env`, from the user's checkout into a worktree."""

import hashlib
import os
import shutil
from pathlib import Path

from mux.config.schema import Config
from mux.git.runner import Git
from mux.util.files import read_json, read_text, write_json
from mux.workspace import AREA_SUFFIX, Workspace
from mux.worktrees import folders

LIST = ".worktreeinclude"
_MAX_BYTES, _LARGEST_READ = 2**16, 5 * 2**20
_COPIED = "mux-copied.json"


def patterns(ws: Workspace, config: Config) -> list[str]:
    """The patterns of files to copy, in `.gitignore` syntax. Never read from a task's worktree."""
    file = ws.home / LIST
    lines = read_text(file, _MAX_BYTES).split("\n") if os.path.lexists(file) else []
    stripped = (line.strip() for line in [*lines, *config.copy_files])
    return [line for line in stripped if line and not line.startswith("#")]


def untracked(source: Git, config: Config, wanted: list[str]) -> list[str]:
    """The files that match. Those of installed packages count only if a pattern names them."""
    named = {part for pattern in wanted if pattern[0] != "!" for part in pattern.split("/")}
    foreign = {name.rstrip("/") for name in config.disposable} - named
    excludes = [f"--exclude={pattern}" for pattern in wanted]
    return [
        path
        for path in source.fields("ls-files", "-z", "--others", "--ignored", *excludes)
        if not path.endswith("/")
        and not any(f in foreign or f.endswith(AREA_SUFFIX) for f in path.split("/")[:-1])
    ]


def ignored(git: Git, paths: list[str]) -> list[str]:
    asked = (f"./{path}" for path in paths)  # Or a leading colon would be pathspec magic.
    found = git.fields("check-ignore", "-z", "--no-index", "--stdin", paths=asked, ok=(0, 1))
    return [path.removeprefix("./") for path in found]


def copy_into(ws: Workspace, config: Config, git: Git) -> list[str]:
    """Copy the matching files. Returns those skipped because the worktree does not ignore them."""
    wanted = patterns(ws, config)
    if not wanted or not (source := folders.users_checkout(ws)):
        _note_copies(git, git.folder, [])
        return []
    paths = [path for path in untracked(source, config, wanted) if _can_create(git.folder, path)]
    safe = ignored(git, paths)
    for path in safe:
        original, copy = ws.home / path, git.folder / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        if original.is_symlink() and not original.resolve().is_relative_to(ws.home):
            copy.symlink_to(original.resolve())  # A relative link would lead elsewhere from here.
        else:
            shutil.copy2(original, copy, follow_symlinks=False)
    _note_copies(git, git.folder, safe)
    return sorted({*paths} - {*safe})


def copied(ws: Workspace, git: Git) -> dict[str, list[str]]:
    """The digests of every version of each copied file, to recognise it even after a rename.

    Where that was not recorded, the originals in the user's checkout stand in.
    """
    if (known := read_json(git.git_dir / _COPIED)) is not None:
        return dict(known)
    config, originals = ws.settings(), []
    if (wanted := patterns(ws, config)) and (source := folders.users_checkout(ws)):
        originals = untracked(source, config, wanted)
    return _note_copies(git, ws.home, originals)


def digest(content: bytes) -> str:
    """A digest that ignores line endings, since git may convert them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def digest_of_file(file: Path) -> str:
    """A file's digest. That of a large file is its size, and that of a link its target."""
    if file.is_symlink() or not file.is_file():
        return f"link {os.path.realpath(file)}"
    size = file.stat().st_size
    return digest(file.read_bytes()) if size <= _LARGEST_READ else f"size {size}"


def _note_copies(git: Git, folder: Path, paths: list[str]) -> dict[str, list[str]]:
    """Add to the record in the worktree's git folder, and return all of it."""
    known: dict[str, list[str]] = read_json(git.git_dir / _COPIED) or {}
    known |= {path: [*known.get(path, []), digest_of_file(folder / path)] for path in paths}
    if git.git_dir.is_dir():  # Else it has just gone to the trash.
        write_json(git.git_dir / _COPIED, known)
    return known


def _can_create(root: Path, path: str) -> bool:
    """Whether `path` can be created without overwriting anything or writing through a link."""
    way = [root / folder for folder in Path(path).parents]
    return not (os.path.lexists(root / path) or any(f.is_symlink() or f.is_file() for f in way))

"""Deletes folders that a tool can regenerate, such as `node_modules`, from the trash.

People also write code in folders called `venv`. So a folder with a well-known name is deleted only
if there is evidence that a tool made it. Any other name that the user has put in `disposable` needs
no evidence.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from mux.config.schema import DISPOSABLE
from mux.worktrees import folders

_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"
_VIRTUALENV_ENTRIES = {
    "pyvenv.cfg", "bin", "lib", "lib64", "include", "share", "etc", "man", "Scripts", "Lib",
    "Include", "CACHEDIR.TAG", ".gitignore", ".lock", ".DS_Store",
}  # fmt: skip
_NODE_FOLDERS = ("node_modules", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache")
_PROJECT_FILES = {
    **dict.fromkeys(_NODE_FOLDERS, ("package.json",)),
    ".gradle": ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
    ".tox": ("tox.ini", "tox.toml"),
    "target": ("Cargo.toml", "pom.xml"),
    "_build": ("mix.exs",),
}
"""For each folder name, the sibling files that show that a tool made the folder."""
_INSTALL_MARKERS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")


def drop(root: Path, names: Sequence[str], work: Callable[[], Iterable[str]]) -> None:
    """Delete the caches with these names. One stays if it holds a repository or a `work` file."""
    if root.is_symlink() or not (found := list(_caches(root, names))):
        return
    with_work = {root / folder for file in work() for folder in Path(file).parents}
    for folder in found:
        if folder not in with_work and not _holds_repository(folder):
            folders.remove_tree(folder)


def _caches(root: Path, names: Sequence[str]) -> Iterator[Path]:
    for parent, below, files in os.walk(root):
        if parent != str(root) and ".git" in (*below, *files):
            below.clear()
        for name in [*below]:
            is_named = any(fnmatchcase(name, pattern.rstrip("/")) for pattern in names)
            if not is_named or (folder := Path(parent, name)).is_symlink():
                continue
            if _is_cache(folder):
                below.remove(name)
                yield folder
            elif name in (".tox", ".nox"):  # They hold a virtualenv for each session.
                yield from (e for e in folder.glob("*") if not e.is_symlink() and _is_tagged(e))


def _is_cache(folder: Path) -> bool:
    name = folder.name
    if name not in DISPOSABLE and name not in _PROJECT_FILES:
        return True
    if name == "__pycache__":
        return all(file.suffix == ".pyc" for file in folder.glob("*"))
    signs = [folder.parent / file for file in _PROJECT_FILES.get(name, ())]
    signs += [folder / file for file in _INSTALL_MARKERS if name == "node_modules"]
    return any(map(os.path.isfile, signs)) or _is_tagged(folder)


def _is_tagged(folder: Path) -> bool:
    """Whether it is a virtualenv and nothing else, or is tagged as a cache."""
    try:
        if (folder / "pyvenv.cfg").is_file():
            return {entry.name for entry in folder.iterdir()} <= _VIRTUALENV_ENTRIES
        tag = folder / "CACHEDIR.TAG"
        return tag.is_file() and tag.read_bytes().startswith(_CACHE_TAG)
    except OSError:  # What cannot be read proves nothing.
        return False


def _holds_repository(folder: Path) -> bool:
    return any(".git" in below for _, below, _ in os.walk(folder))

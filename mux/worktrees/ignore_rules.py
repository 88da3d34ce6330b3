"""Says which new files are ignored, by the rules of several commits and of a worktree together.

Each set of `.gitignore` files is checked alone, with `info/exclude` and the user's global file,
so that a rule which one set removes or negates still holds in the others. git does the matching,
since a library that differed from it in any case would change what lands.
"""

import os
import tempfile
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path, PurePosixPath

from mux.git import entries
from mux.git.runner import Git
from mux.worktrees import copied_files

_NAME = ".gitignore"
Rules = frozenset[tuple[str, bytes]]
"""The path and content of each `.gitignore`."""


def of_commit(git: Git, commit: str, paths: Iterable[str]) -> Rules:
    """The rules of that commit that can apply to these paths."""
    blobs = _rule_files(git.common_dir, commit)
    wanted = blobs.keys() & _files_above(paths)
    return frozenset((name, _content(git.common_dir, blobs[name])) for name in wanted)


def of_folder(folder: Path, paths: Iterable[str]) -> Rules:
    """As `of_commit`, from the files of a worktree. Like git, it follows no link to one."""
    files = {name: folder / name for name in _files_above(paths)}
    real = {name: file for name, file in files.items() if file.is_file() and not file.is_symlink()}
    return frozenset((name, file.read_bytes()) for name, file in real.items())


def ignored(git: Git, rules: Rules, paths: Collection[str]) -> set[str]:
    """Those of the paths that the rules ignore. One that ends in `/` is taken for a folder."""
    if not paths:
        return set()
    with tempfile.TemporaryDirectory(prefix="mux-") as scratch:
        folder = Path(scratch, "rules")
        folder.mkdir()
        for name, content in rules:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return set(copied_files.ignored(Git(git.git_dir, folder, Path(scratch, "index")), [*paths]))


def _files_above(paths: Iterable[str]) -> set[str]:
    folders = {path.rstrip("/").rpartition("/")[0] for path in paths}
    above = {place for folder in folders for place in PurePosixPath(folder, _NAME).parents}
    return {str(place / _NAME) for place in above}


@lru_cache(256)
def _rule_files(git_dir: Path, commit: str) -> dict[str, str]:
    """The blob of each `.gitignore`. `commit` is an id, so the result can be cached."""
    files = entries.in_tree(Git(git_dir), commit, mode=entries.FILE, ending=_NAME)
    return {path: blob for path, (_, blob) in files.items()}


@lru_cache(256)
def _content(git_dir: Path, blob: str) -> bytes:
    return os.fsencode(Git(git_dir).ask("cat-file", "blob", blob).out)

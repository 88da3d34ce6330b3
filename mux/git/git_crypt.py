"""Keeps git-crypt's files readable in a worktree, and finds those that git stored unencrypted."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from mux.git import entries
from mux.git.entries import Entry
from mux.git.runner import Git

_NAME, _HEADER = "git-crypt", b"\0GITCRYPT\0"


def link_keys(worktree: Git) -> bool:
    """git-crypt looks for its keys in each worktree's own git folder. Link them, never copy.

    Returns whether the repository is unlocked.
    """
    common, link = worktree.common_dir, worktree.git_dir / _NAME
    places = [link, common / _NAME]
    if common.name != ".git":  # A bare repository is unlocked in one of its worktrees.
        places += common.glob(f"worktrees/*/{_NAME}")
    if not (keys := next((it for it in places if any(it.glob("keys/*"))), None)):
        return False
    with suppress(FileExistsError):
        link.symlink_to(os.path.relpath(keys.resolve(), worktree.git_dir.resolve()))
    return True


def follow_unlock(worktree: Git) -> None:
    """Decrypt what was checked out before an unlock, which git would otherwise encrypt twice."""
    if link_keys(worktree):
        keys = {key.name for key in (worktree.git_dir / _NAME).glob("keys/*")}
        needed = _key_names(worktree, worktree.fields("ls-files", "-z"))
        readable = (path for path, key in needed.items() if key in keys)
        if encrypted := [path for path in readable if _is_encrypted(worktree.folder / path)]:
            _check_out_again(worktree, encrypted)


def _check_out_again(worktree: Git, paths: Sequence[str]) -> None:
    """Replace each file in one step. git removes it first, so a failure would lose it."""
    with tempfile.TemporaryDirectory(dir=worktree.git_dir) as spare:
        worktree.fields("checkout-index", f"--prefix={spare}/", "-z", "--stdin", paths=paths)
        for path in paths:
            shutil.move(Path(spare, path), worktree.folder / path)
    worktree.fields("update-index", "-z", "--stdin", paths=paths)


def unencrypted(git: Git, fork: str, files: Sequence[Entry]) -> list[str]:
    """The paths that `fork` has git-crypt encrypt, and that are stored as plain text.

    That happens while the repository is locked: git then has no filter, and says nothing.
    """
    if not (files and _is_used(Git(git.git_dir), fork)):
        return []
    with Git(git.git_dir).temp_index() as spare:
        spare.line("read-tree", fork)
        filtered = _key_names(spare, [entry.path for entry in files])
    files = [entry for entry in files if entry.path in filtered and entry.mode != entries.LINK]
    stored = entries.contents(git, entries.sizes(git, [entry.blob for entry in files]))
    plain = {blob for blob, content in stored if content and not content.startswith(_HEADER)}
    return [entry.path for entry in files if entry.blob in plain]


@lru_cache(256)
def _is_used(git: Git, commit: str) -> bool:
    asked = ("grep", "-q", "-F", f"filter={_NAME}", commit, "--", ":(top,glob)**/.gitattributes")
    return not git.ask(*asked, ok=(0, 1)).code


def _key_names(git: Git, paths: Sequence[str]) -> dict[str, str]:
    """Those of the paths that are for git-crypt, each with the name of its key."""
    return {
        path: name.removeprefix(_NAME).removeprefix("-") or "default"
        for path, name in git.attribute("filter", paths, "--cached").items()
        if name.startswith(_NAME)
    }


def _is_encrypted(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(len(_HEADER)) == _HEADER

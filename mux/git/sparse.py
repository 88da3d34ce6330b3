"""Keeps uncommitted work on disk in a sparse checkout, wherever it lies.

When git updates the files, it removes each one outside the sparse patterns that equals its entry
in the index. mux updates them through an index that holds the work, so git would remove that too.
"""

import os
from collections.abc import Iterable
from dataclasses import replace

from mux.git import checkout
from mux.git.runner import Git


def without_patterns(git: Git) -> Git:
    """A `Git` that ignores the sparse-checkout patterns."""
    return replace(git, is_whole=True)


def to_write(git: Git, old: str, new: str, head: str, needed: Iterable[str]) -> str:
    """The tree `new`, but as `old` in the paths that a checkout of `head` leaves off the disk.

    The `needed` paths are written wherever they lie.
    """
    if not _has_patterns(git):
        return new
    changed = git.fields("diff-tree", "-r", "-z", "--name-only", old, new)
    with git.temp_index() as spare:
        spare.line("reset", "--quiet", "--no-refresh", head, "--", ".")
        off_disk = _absent(git, _skipped(spare).intersection(changed).difference(needed))
    return checkout.with_paths_of(without_patterns(git), new, old, [*off_disk]) if off_disk else new


def check_out_as_work(git: Git, tree: str) -> None:
    """Give a new worktree the files of `tree` as uncommitted work: its index stays at HEAD."""
    git.line("-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree)
    git.line("read-tree", "--reset", "HEAD")
    show_work(git, tree)


def show_work(git: Git, tree: str) -> None:
    """Write the missing files in which `tree` differs from the index, despite sparse patterns."""
    if not _has_patterns(git):
        return
    differing = git.fields("diff-index", "--cached", "-z", "--name-only", tree, "--")
    if absent := _absent(git, differing):
        unskip = ("update-index", "--no-skip-worktree", "-z", "--stdin")
        git.fields(*unskip, paths=absent & _skipped(git))
        checkout.write_files(without_patterns(git), tree, absent)


def _has_patterns(git: Git) -> bool:
    return (git.git_dir / "info/sparse-checkout").exists()


def _skipped(git: Git) -> set[str]:
    return {row[2:] for row in git.fields("ls-files", "-z", "-t") if row.startswith("S")}


def _absent(git: Git, paths: Iterable[str]) -> set[str]:
    return {path for path in paths if not os.path.lexists(git.folder / path)}

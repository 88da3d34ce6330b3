"""Updates a checkout's files as a fast-forward would, and finds its uncommitted edits."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path

from mux.git.runner import Git, pathspecs

_PATHS_AS_ARGUMENTS = 50
"""With more, git looks at the whole checkout: a command line is limited."""
_IN_PROGRESS = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_HELD_BRANCH = {
    "rebase-merge/head-name": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}


def command_on_branch(git: Git, checked_out: str | None, branch: str) -> str | None:
    """The kind of git command that the user is in the middle of, on that branch."""
    for name, what in _HELD_BRANCH.items():
        file = git.git_dir / name
        if file.exists() and os.fsdecode(file.read_bytes()).strip() in (
            branch,
            f"refs/heads/{branch}",
        ):
            return what
    if checked_out == branch:
        return _unfinished_commit(git)
    return None


def command_in_progress(git: Git) -> str | None:
    """The kind of git command that the user is in the middle of, on any branch."""
    held = (what for name, what in _HELD_BRANCH.items() if (git.git_dir / name).exists())
    return next(held, None) or _unfinished_commit(git)


def _unfinished_commit(git: Git) -> str | None:
    """Find an open merge, cherry-pick or revert. With reftable, only git knows the last two."""
    present = [(git.git_dir / name).exists() for name in _IN_PROGRESS]
    if not any(present) and (git.git_dir / "reftable").is_dir():
        asked = "".join(f"{name}\n" for name in _IN_PROGRESS)
        answers = git.line("cat-file", "--batch-check", stdin=asked).split("\n")
        present = [not answer.endswith(" missing") for answer in answers]
    return next(compress(_IN_PROGRESS.values(), present), None)


def with_paths_of(git: Git, tree: str, other: str, paths: list[str]) -> str:
    """That tree, with these paths as the commit `other` has or lacks them."""
    with git.temp_index() as spare:
        spare.line("read-tree", tree)
        stage_from(spare, other, paths)
        return spare.line("write-tree")


def stage_from(git: Git, commit: str, paths: list[str]) -> None:
    """Give the index these paths as the commit has or lacks them. No file changes."""
    if paths:  # With none, git would reset every path, and move HEAD.
        reset = ("reset", "-q", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul")
        git.fields("--literal-pathspecs", *reset, commit, paths=paths)


def write_files(git: Git, tree: str, paths: Iterable[str]) -> None:
    """Write those of these absent files that the tree has. The index is not touched."""
    with git.temp_index() as spare:
        spare.line("read-tree", tree)
        tracked = set(spare.fields("ls-files", "-z")).intersection(paths)
        spare.fields("checkout-index", "-z", "--stdin", paths=tracked)


def in_the_way(git: Git, old: str, changed: Mapping[str, str]) -> list[str]:
    """The user's edits and files, ignored ones too, that these changes would overwrite."""
    only = [*changed] if len(changed) <= _PATHS_AS_ARGUMENTS else []
    edited = differing(git, old, only=only) | differing(git, "--cached", old, only=only)
    blocked = edited & changed.keys()
    deleted = {_folded(path): git.folder / path for path, how in changed.items() if how == "D"}
    for path in (path for path, how in changed.items() if how == "A"):
        for place in (Path(path), *Path(path).parents[:-1]):
            file = git.folder / place
            if file.is_symlink() or file.is_file():
                twin = deleted.get(_folded(str(place)))
                if changed.get(str(place)) != "D" and not (twin and _is_same_file(file, twin)):
                    blocked.add(str(place))
            elif str(place) == path and file.is_dir():  # A file is to replace a folder.
                others = ("--literal-pathspecs", "ls-files", "-z", "--others", "--", path)
                blocked.update(git.fields(*others))
    return sorted(blocked)


def _folded(path: str) -> str:
    """The path as a disk that ignores letter case and Unicode forms compares it, as on a Mac."""
    return unicodedata.normalize("NFD", path).casefold()


def _is_same_file(one: Path, other: Path) -> bool:
    """Whether two spellings name one file. A FUSE disk gives each its own inode, but lists one."""
    if not os.path.lexists(other):
        return False
    return os.path.samestat(one.lstat(), other.lstat()) or _is_other_spelling(one)


def _is_other_spelling(file: Path) -> bool:
    """Whether the file opens by this name, while its folder lists it by another."""
    return os.path.lexists(file) and file not in file.parent.iterdir()


def differing(git: Git, *sides: str, only: Sequence[str] = ()) -> set[str]:
    """The paths that `git diff` lists, except those only touched. The index is not written."""
    args = (*sides, "--", *pathspecs(only))
    rows = _numstat(git, args)
    if "--cached" not in sides and any(added == "-" for added, _, _ in rows):
        # git lists a touched binary file without comparing it, unless the index is refreshed.
        with git.temp_index() as spare:
            spare.refresh_index(ok=(0,))
            rows = _numstat(spare, args)
    return {path for _, _, path in rows}


def _numstat(git: Git, args: tuple[str, ...]) -> list[list[str]]:
    diff = ("-c", "diff.autoRefreshIndex=false", "diff", "-z", "--no-renames", "--no-ext-diff")
    rows = git.fields(*diff, "--no-textconv", "--ignore-submodules=all", "--numstat", *args)
    return [row.split("\t", 2) for row in rows]


def follow(git: Git, old: str, new: str) -> None:
    """Update files and index from `old` to `new`. Safe to repeat, or to reverse if never run."""
    # With `-q`, git would not say that the index is locked, and nothing would wait for the lock.
    git.ask("update-index", "--ignore-submodules", "--refresh", ok=(0, 1))
    git.line("read-tree", "-m", "-u", old, new)


def undo_follow(git: Git, old: str, new: str, changed: Mapping[str, str]) -> None:
    """Undo `follow`, however far it got. git writes the files first, and the index last."""
    with git.temp_index() as spare:
        spare.line("read-tree", new)  # A new index, so that no index flag hides an edit.
        unlike_new = differing(spare)
    edited, spellings = differing(git), Counter(map(_folded, changed))
    twins = (path for path in changed if spellings[_folded(path)] > 1)
    aliases = {path for path in twins if _is_other_spelling(git.folder / path)}
    for path in (path for path, how in changed.items() if how == "A" or path in edited):
        is_suspect = changed[path] != "D" and path in unlike_new and path not in aliases
        if is_suspect and _is_half_written(git, new, path):
            (git.folder / path).unlink()
    missing = aliases | {path for path in changed if not os.path.lexists(git.folder / path)}
    unlike_new |= missing
    written = [
        path
        for path, how in changed.items()
        if (path in missing if how == "D" else path not in unlike_new)
    ]
    git.fields("update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=written)
    follow(git, new, old)
    lost = missing & set(git.fields("diff-files", "-z", "--name-only", "--diff-filter=D"))
    git.fields("checkout-index", "-u", "-z", "--stdin", paths=lost)


def _is_half_written(git: Git, commit: str, path: str) -> bool:
    """Whether the file is a prefix of its version in `commit`, as git leaves it on a full disk."""
    file = git.folder / path
    if file.is_symlink() or not file.is_file():
        return False
    whole = git.ask("cat-file", "--filters", f"{commit}:{path}", ok=None)
    return not whole.code and os.fsencode(whole.out).startswith(file.read_bytes())

"""Keeps the user's comments on their lines while the work changes."""

from collections.abc import Iterable
from functools import lru_cache

from mux.git.patch import files_between, new_number
from mux.git.repository import Repository
from mux.model import Comment
from mux.model.diffs import FileChange, name_of


def followed(git: Repository, comments: Iterable[Comment], old: str, new: str) -> list[Comment]:
    """The comments as they stand in the diff from `old` to `new`. One that cannot is outdated."""
    return [_followed(git, comment, old if comment.removed else new) for comment in comments]


def _followed(git: Repository, comment: Comment, commit: str) -> Comment:
    if comment.written_on in (None, commit):
        return comment
    if (files := _changes(git, comment.written_on, commit)) is None:
        return comment._replace(outdated=bool(comment.line))
    if (file := files.get(comment.path)) is None:
        return comment
    line = new_number(file, comment.line) if comment.line else 0
    moved = comment._replace(path=name_of(file.path))
    return moved._replace(outdated=True) if line is None else moved._replace(line=line)


@lru_cache(16)
def _changes(git: Repository, old: str, new: str) -> dict[str, FileChange] | None:
    """The changed files by their old names. None if git no longer has a commit."""
    if git.missing([old, new]):
        return None
    files = files_between(git, old, new, context=0)
    return {name_of(file.old_path): file for file in files if file.status != "A"}

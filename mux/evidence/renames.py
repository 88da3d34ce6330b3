"""Recognises edits to tests that only follow a rename in the code."""

import re
from collections.abc import Iterable, Sequence

from mux.model.diffs import FileChange

IMPORT = re.compile(r"\s*(import|from \S+ import|use)\b|\s*(const|let|var)\b.*=\s*require\(")
_WORD = re.compile(r"\w+|[^\w\s]")
_VALUES = {"true", "false", "none", "null", "nil", "undefined"}


def followed_by(tests: Sequence[FileChange], code: Sequence[FileChange]) -> dict[str, str]:
    """The code's old and new names, if replacing them is all that happens to existing tests."""
    edited = [file for file in tests if file.status != "A"]
    if any(file.binary for file in edited):
        return {}
    before, after = (_words(edited, sign, with_imports=False) for sign in "-+")
    if len(before) != len(after):
        return {}
    pairs = {(old, new) for old, new in zip(before, after, strict=True) if old != new}
    removed, added = (_names(code, sign) for sign in "-+") if pairs else (set(), set())
    renamed = {old: new for old, new in pairs if old in removed - added and new in added - removed}

    def follows(old: str, new: str) -> bool:  # As a test's own name does.
        return any(old.lower().replace(a.lower(), b.lower()) == new.lower() for a, b in known)

    known = sorted(renamed.items())
    return dict(known) if all(follows(*pair) for pair in pairs) else {}


def _words(files: Iterable[FileChange], sign: str, *, with_imports: bool) -> list[str]:
    lines = (line.text for file in files for line in file.lines if line.sign == sign)
    kept = (text for text in lines if with_imports or not IMPORT.match(text))
    return [word for text in kept for word in _WORD.findall(text)]


def _names(files: Iterable[FileChange], sign: str) -> set[str]:
    words = set(_words(files, sign, with_imports=True))
    return {word for word in words if word.isidentifier() and word.lower() not in _VALUES}

"""Finds a text in the lines of a diff."""

import re
from collections.abc import Sequence

from mux.model.diffs import FileChange, Line

Place = tuple[int, int]
"""A file's index, and that of a line in it. The line -1 is the file's name."""


def pattern_for(text: str) -> re.Pattern[str] | None:
    """The text is literal. Letter case counts only if it holds a capital."""
    return re.compile(re.escape(text), re.IGNORECASE * (text == text.lower())) if text else None


def places(files: Sequence[FileChange], pattern: re.Pattern[str]) -> list[Place]:
    found = []
    for number, file in enumerate(files):
        found += [(number, -1)] * bool(pattern.search(file.path))
        code = ((i, line.text) for i, line in enumerate(file.lines) if line.sign in "+- ")
        found += ((number, index) for index, text in code if pattern.search(text))
    return found


def following(found: Sequence[Place], here: Place, step: int) -> Place:
    """The next place after `here`, or with a negative step the one before. It wraps round."""
    if step > 0:
        return next((place for place in found if place > here), found[0])
    return next((place for place in reversed(found) if place < here), found[-1])


def same_place(file: FileChange, index: int, files: Sequence[FileChange]) -> Place | None:
    """Where that line of an earlier diff is in these files: the nearest that reads the same."""
    number = next((n for n, other in enumerate(files) if other.path == file.path), None)
    if number is None:
        return None
    was = next((line for line in file.lines[index:] if line.old or line.new), None)
    if index < 0 or was is None:
        return number, -1

    def distance(place: tuple[int, Line]) -> tuple[bool, int]:
        _, line = place
        apart = line.old - was.old if was.old and line.old else line.new - was.new
        return (line.sign, line.text) != (was.sign, was.text), abs(apart)

    lines = (place for place in enumerate(files[number].lines) if place[1].old or place[1].new)
    return number, min(lines, key=distance, default=(-1, None))[0]

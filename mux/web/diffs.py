"""Converts a diff to JSON for the page, and finds the line that a comment refers to."""

from collections.abc import Sequence
from typing import Any

from mux.errors import BadInput, MuxError
from mux.review import comments
from mux.review.patch import FileChange, Line
from mux.util.text import one_line
from mux.views import highlights, schema
from mux.web.requests import NewComment

_MAX_FILE_LINES, _MAX_DIFF_LINES = 1000, 5000
"""Beyond these limits, a file's lines are sent only on request."""


def shown(files: Sequence[FileChange], asked_for: str | None) -> list[dict[str, Any]]:
    """The files as JSON. Characters that would hide or reorder text are made visible."""
    room, found = _MAX_DIFF_LINES, []
    for file in files:
        fits = not file.is_lock_file and len(file.lines) <= min(room, _MAX_FILE_LINES)
        unfolded = file.digest == asked_for if asked_for else fits
        room -= len(file.lines) * unfolded
        lines = _lines(file) if unfolded else None
        found.append(schema.File.of(file, path=comments.name_of(file.path), lines=lines))
    return found


def _lines(file: FileChange) -> list[tuple[object, ...]]:
    highlighter = highlights.Highlighter(file)
    return [
        (line.sign, line.old, line.new, highlights.shown(line.text), highlighter.highlights(index))
        for index, line in enumerate(file.lines)
    ]


def locate(files: Sequence[FileChange], place: NewComment) -> tuple[FileChange, Line | None]:
    name = one_line(place.path)
    named = [file for file in files if comments.name_of(file.path) == place.path]
    file = next((file for file in named if place.digest in (None, file.digest)), None)
    if file is None and place.digest:
        raise MuxError(f"{name} has changed since you read it", "Read it again.")
    if file is None:
        raise BadInput(f"the diff has no file {name}")
    if not place.line:
        return file, None
    for line in file.lines:
        if comments.place_of(line)[:2] == (place.line, place.removed):
            return file, line
    raise BadInput(f"the diff of {name} has no line {place.line}")

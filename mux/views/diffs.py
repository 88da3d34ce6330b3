"""A task's diff by file and line, for the web page, and the line that a comment refers to."""

from mux.errors import BadInput, MuxError
from mux.model.diffs import FileChange, Line, name_of, place_of
from mux.review.patch import files_between
from mux.util.text import one_line
from mux.views import highlights, schema
from mux.views.shape import Json
from mux.workspace import Workspace
from mux.worktrees.changes import Changes

_MAX_FILE_LINES, _MAX_DIFF_LINES = 1000, 5000
"""Beyond these limits, a file's lines are sent only on request."""


def by_file(ws: Workspace, task_id: int, changes: Changes, asked_for: str | None) -> Json:
    """The diff as JSON. Characters that would hide or reorder text are made visible.

    With `asked_for`, only the file with that digest has its lines.
    """
    room, found = _MAX_DIFF_LINES, []
    for file in files_between(ws.git, changes.old, changes.new):
        fits = not file.is_lock_file and len(file.lines) <= min(room, _MAX_FILE_LINES)
        unfolded = file.digest == asked_for if asked_for else fits
        room -= len(file.lines) * unfolded
        lines = _lines(file) if unfolded else None
        found.append(schema.File.of(file, path=name_of(file.path), lines=lines))
    return schema.FileDiff.of(changes, id=task_id, files=found)


def _lines(file: FileChange) -> list[tuple[object, ...]]:
    highlighter = highlights.Highlighter(file)
    return [
        (line.sign, line.old, line.new, highlights.shown(line.text), highlighter.highlights(index))
        for index, line in enumerate(file.lines)
    ]


def locate(
    ws: Workspace, changes: Changes, path: str, line: int, removed: bool, digest: str | None
) -> tuple[str, Line | None]:
    """The real path and the line. `path` is as `by_file` gave it, and line 0 the whole file."""
    name = one_line(path)
    files = files_between(ws.git, changes.old, changes.new)
    named = (file for file in files if name_of(file.path) == path)
    file = next((file for file in named if digest in (None, file.digest)), None)
    if file is None and digest:
        raise MuxError(f"{name} has changed since you read it", "Read it again.")
    if file is None:
        raise BadInput(f"the diff has no file {name}")
    if not line:
        return file.path, None
    for found in file.lines:
        if place_of(found)[:2] == (line, removed):
            return file.path, found
    raise BadInput(f"the diff of {name} has no line {line}")

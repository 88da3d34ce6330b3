"""A task's diff by file and line, for the web page, and the line that a comment refers to."""

from mux.errors import BadInput, MuxError
from mux.git.patch import files_between, with_context
from mux.model.diffs import FileChange, Line, name_of, place_of
from mux.model.work import Changes
from mux.util.text import one_line
from mux.views import highlights, schema
from mux.views.diff_reader import in_reading_order
from mux.views.shape import Json
from mux.workspace import Workspace

_MAX_FILE_LINES, _MAX_DIFF_LINES = 1000, 5000
"""Beyond these limits, a file's lines are sent only on request."""
_WHOLE_FILE = 10**9


def by_file(
    ws: Workspace, task_id: int, changes: Changes, asked_for: str | None, context: int = 3
) -> Json:
    """The diff as JSON. Characters that would hide or reorder text are made visible.

    With `asked_for`, only the file with that digest has its lines, with that much `context`.
    """
    room, found = _MAX_DIFF_LINES, []
    for file in in_reading_order(ws, task_id, changes.old, changes.new):
        fits = not file.is_folded and len(file.lines) <= min(room, _MAX_FILE_LINES)
        unfolded = file.digest == asked_for if asked_for else fits
        room -= len(file.lines) * unfolded
        is_wider = file.digest == asked_for
        whole = with_context(ws.git, changes.old, changes.new, file, context) if is_wider else file
        lines = _lines(whole) if unfolded else None
        found.append(schema.File.of(file, path=name_of(file.path), lines=lines))
    return schema.FileDiff.of(changes, id=task_id, files=found)


def _lines(file: FileChange) -> list[tuple[object, ...]]:
    highlighter = highlights.Highlighter(file)
    return [
        (line.sign, line.old, line.new, highlights.shown(line.text), highlighter.highlights(index))
        for index, line in enumerate(file.lines)
    ]


def locate(
    ws: Workspace, sides: tuple[str, str], path: str, line: int, removed: bool, digest: str | None
) -> tuple[str, Line | None]:
    """The real path and the line in the diff of those commits.

    `path` is as `by_file` gave it, and line 0 the whole file.
    """
    name = one_line(path)
    files = [] if ws.git.missing(sides) else files_between(ws.git, *sides)
    named = (file for file in files if name_of(file.path) == path)
    file = next((file for file in named if digest in (None, file.digest)), None)
    if file is None and digest:
        raise MuxError(f"{name} has changed since you read it", "Read it again.")
    if file is None:
        raise BadInput(f"the diff has no file {name}")
    if not line:
        return file.path, None
    for found in with_context(ws.git, *sides, file, _WHOLE_FILE).lines:
        if place_of(found)[:2] == (line, removed):
            return file.path, found
    raise BadInput(f"the diff of {name} has no line {line}")

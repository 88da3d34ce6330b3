"""The actions in a diff: on comments, findings and files, and searching it."""

from collections.abc import Callable
from functools import partial

from textual.content import Content

from mux.commands import comments, diff, review
from mux.commands.context import Context
from mux.model import diffs
from mux.tui.dialogs.basic import InputDialog, TextDialog
from mux.tui.handlers.base import cursor_of, for_each, ref_of, refresh_notes
from mux.tui.render import sidebar
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import ReviewCursor, UiState
from mux.util.text import count, one_line
from mux.views import diff_reader

_MORE_CONTEXT = 20


def comment(board: BoardScreen, now: UiState) -> None:
    from mux.tui.dialogs.forms import MessageForm

    cursor = cursor_of(now)
    old = cursor.comment
    path = old.path if old else cursor.file.path if cursor.file else ""
    number, _, quote = (old.line, old.removed, old.quote) if old else diffs.place_of(cursor.line)

    def save(text: str) -> None:
        put = partial(comments.comment, path=path, line=cursor.line, text=text, old=old)
        board.spawn_and_hold(_annotate(board, now, partial(put, written_on=_commit_of(cursor))))

    board.clear_status()
    form = MessageForm(
        f"Comment on {path}{f':{number}' if number else ''}",
        old.text if old else "",
        "Enter now deletes the comment." if old else "It is kept until you send the comments.",
        send=lambda text, _: save(text),
        below=quote,
        may_be_empty=True,
        verb="keep",
    )
    board.open(form)


def _commit_of(cursor: ReviewCursor) -> str | None:
    """The commit in which the line's number counts. None for a line of an earlier look alone."""
    old, new = cursor.sides
    if not diffs.place_of(cursor.line)[1]:
        return new
    return old if old == cursor.review.changes.old else None


def search(board: BoardScreen, _: UiState) -> None:
    def find(text: str) -> None:
        if not board.review.search(text) and text:
            board.show_status(f"The diff does not hold “{one_line(text, 60)}”.")

    board.clear_status()
    board.open(InputDialog("Find in the diff", "", "a text, or a file's name"), find)


def widen(board: BoardScreen, now: UiState) -> None:
    cursor = cursor_of(now)
    file = cursor.file
    assert file
    context = board.review.context_of(file) + _MORE_CONTEXT

    async def read() -> str | None:
        wider = await board.read(
            now.ws, lambda c: diff_reader.widened(c.ws, cursor.sides, file, context)
        )
        board.review.widen(wider, context)
        return "The whole file is shown." if len(wider.lines) == len(file.lines) else None

    board.clear_status()
    board.spawn_and_hold(read())


def toggle_seen(board: BoardScreen, now: UiState) -> None:
    file = cursor_of(now).file
    assert file
    seen = not board.review.is_seen(file.digest)

    async def mark() -> None:
        await _annotate(board, now, partial(diff.mark_file, digest=file.digest, seen=seen))
        if seen:
            board.review.jump("file", 1)

    board.spawn_and_hold(mark())


def drop(board: BoardScreen, now: UiState) -> None:
    cursor, task_id = cursor_of(now), ref_of(now).id
    assert cursor.file
    # Only the full diff has the file's original name; the "what's new" diff may not.
    file = next((f for f in cursor.review.files if f.path == cursor.file.path), cursor.file)

    async def take_out() -> str:
        await board.change(
            now.ws, "dropping", lambda c: comments.drop_file(c, task_id, file), task_id
        )
        await refresh_notes(board, ref_of(now))
        return f"{one_line(file.path)} is out of the work. {board.keys['undo']} puts it back."

    board.clear_status()
    board.spawn(take_out())


def brief(board: BoardScreen, now: UiState) -> None:
    assert now.item
    text = Content("\n").join(sidebar.brief(now.item.card, whole=True))
    board.open(TextDialog(f"{now.item.name} {now.item.card.task.title}", text))


def dismiss(board: BoardScreen, now: UiState) -> None:
    found = cursor_of(now).finding
    assert found
    numbers = [found.number]
    toggle = partial(review.dismiss, numbers=numbers, reopen=numbers if found.dismissed else [])
    board.clear_status()
    board.spawn_and_hold(_annotate(board, now, toggle))


def forward(board: BoardScreen, now: UiState) -> None:
    found = cursor_of(now).finding
    assert found

    async def as_comment() -> str:
        await _annotate(board, now, partial(review.forward, number=found.number))
        return f"{found.name} goes with your comments. {board.keys['send_comments']} sends them."

    board.clear_status()
    board.spawn_and_hold(as_comment())


send_findings = for_each(
    "sending",
    lambda ctx, task_id: count(len(review.send_findings(ctx, task_id)), "finding"),
    "Task {task}: sent {result}; the reviewers then vote again.",
)


async def _annotate(
    board: BoardScreen, now: UiState, write: Callable[[Context, int], object]
) -> None:
    """Run a quick command on the task, without showing it as busy, and draw its notes again."""
    task = ref_of(now)
    await board.jobs.change(task.ws, "saving", task, partial(write, Context(task.ws), task.id))
    await refresh_notes(board, ref_of(now))

"""The actions in a review that write: commenting, marking files as seen and dropping files."""

from textual.content import Content

from mux.commands.context import Context
from mux.commands.diff import mark_file
from mux.model import Actor
from mux.review import comments
from mux.review import drop as dropping
from mux.review.diff_reader import TaskDiff
from mux.tasks import actors
from mux.tui.dialogs.basic import TextDialog
from mux.tui.dialogs.forms import MessageForm
from mux.tui.handlers.base import Handler, task_of
from mux.tui.render import sidebar
from mux.tui.ui_state import ReviewCursor, UiState
from mux.util.text import one_line
from mux.worktrees import changes


class ReviewHandler(Handler):
    def note_shown(self, review: TaskDiff, *, again: bool) -> None:
        ws = self._ws

        def note() -> None:
            changes.mark_seen(ws, actors.identify(ws), review.task_id, review.changes)

        item = self._screen.item(review.task_id)
        has_changed = (item and item.running and not item.busy) if again else review.fresh
        if has_changed and not (again and self._screen.has_status):
            self._screen.show_status(
                f"The work has changed. {self._keys['since']} shows only what is new."
            )
        self._screen.spawn(self._jobs.read(note))

    def comment(self, now: UiState) -> None:
        cursor, task_id = _cursor(now), task_of(now).id
        old = cursor.comment
        path = old.path if old else cursor.file.path if cursor.file else ""
        number, _, quote = (
            (old.line, old.removed, old.quote) if old else comments.place_of(cursor.line)
        )

        def save(text: str) -> None:
            def put(actor: Actor) -> None:
                comments.put(self._ws, actor, task_id, path, cursor.line, text, instead_of=old)

            self._screen.spawn_and_hold(self._annotate(task_id, put))

        self._clear_status()
        form = MessageForm(
            f"Comment on {path}{f':{number}' if number else ''}",
            old.text if old else "",
            "Enter now deletes the comment." if old else "It is kept until you send the comments.",
            send=save,
            below=quote,
            may_be_empty=True,
            verb="keep",
        )
        self._screen.open(form)

    def toggle_seen(self, now: UiState) -> None:
        file, task_id, view = _cursor(now).file, task_of(now).id, self._screen.review
        assert file
        seen = not view.is_seen(file.digest)

        async def mark() -> None:
            await self._annotate(
                task_id,
                lambda actor: mark_file(Context(self._ws, actor), task_id, file.digest, seen=seen),
            )
            if seen:
                view.jump("file", 1)

        self._screen.spawn_and_hold(mark())

    def drop(self, now: UiState) -> None:
        cursor, task_id = _cursor(now), task_of(now).id
        assert cursor.file
        # Only the full diff has the file's original name; the "what's new" diff may not.
        file = next((f for f in cursor.review.files if f.path == cursor.file.path), cursor.file)

        async def drop() -> str:
            await self._change(
                "dropping", task_id, lambda a: dropping.drop(self._ws, a, task_id, file)
            )
            await self._refresh_notes(task_id)
            return f"{one_line(file.path)} is out of the work. {self._keys['undo']} puts it back."

        self._clear_status()
        self._screen.spawn(drop())

    def brief(self, now: UiState) -> None:
        assert now.item
        text = Content("\n").join(sidebar.brief(now.item.card, whole=True))
        self._screen.open(TextDialog(f"{now.item.id} {now.item.card.task.title}", text))


def _cursor(now: UiState) -> ReviewCursor:
    assert now.cursor, "the action's obstacle rules this out"
    return now.cursor

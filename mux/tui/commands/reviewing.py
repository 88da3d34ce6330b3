"""What changes something from within a review."""

from textual.content import Content

from mux.model import Actor
from mux.reviewing import comments, dropping, reading
from mux.reviewing.reading import Review
from mux.tasks import actors, changes
from mux.text import one_line
from mux.tui import sidebar
from mux.tui.commands.errands import Commands, task_of
from mux.tui.dialogs import Report
from mux.tui.forms import MessageForm
from mux.tui.situation import Situation, Spot


class Reviewing(Commands):
    def note_shown(self, review: Review, *, again: bool) -> None:
        ws = self._ws

        def note() -> None:
            changes.mark_seen(ws, actors.identify(ws), review.task_id, review.changes)

        item = self._screen.item(review.task_id)
        is_news = (item and item.running and not item.busy) if again else review.fresh
        if is_news and not (again and self._screen.has_news):
            self._screen.tell(
                f"The work has changed. {self._keys['since']} shows only what is new."
            )
        self._screen.begin(self._jobs.read(note))

    def comment(self, now: Situation) -> None:
        spot, task_id = _spot(now), task_of(now).id
        old = spot.comment
        path = old.path if old else spot.file.path if spot.file else ""
        number, _, quote = (
            (old.line, old.removed, old.quote) if old else comments.place_of(spot.line)
        )

        def save(text: str) -> None:
            def put(actor: Actor) -> None:
                comments.put(self._ws, actor, task_id, path, spot.line, text, instead_of=old)

            self._screen.finish_first(self._annotate(task_id, put))

        self._afresh()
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

    def see(self, now: Situation) -> None:
        file, task_id, view = _spot(now).file, task_of(now).id, self._screen.review
        assert file
        seen = not view.is_seen(file.digest)

        async def mark() -> None:
            await self._annotate(
                task_id, lambda actor: reading.mark_file(self._ws, actor, task_id, file, seen=seen)
            )
            if seen:
                view.jump("file", 1)

        self._screen.finish_first(mark())

    def drop(self, now: Situation) -> None:
        spot, task_id = _spot(now), task_of(now).id
        assert spot.file
        # Since the last look the file may have a name of its own; the work knows where it is from.
        file = next((f for f in spot.review.files if f.path == spot.file.path), spot.file)

        async def drop() -> str:
            await self._change(
                "dropping", task_id, lambda a: dropping.drop(self._ws, a, task_id, file)
            )
            await self._refresh_notes(task_id)
            return f"{one_line(file.path)} is out of the work. {self._keys['undo']} puts it back."

        self._afresh()
        self._screen.begin(drop())

    def brief(self, now: Situation) -> None:
        assert now.item
        text = Content("\n").join(sidebar.brief(now.item.card, whole=True))
        self._screen.open(Report(f"{now.item.id} {now.item.card.task.title}", text))


def _spot(now: Situation) -> Spot:
    assert now.spot, "the action's obstacle rules this out"
    return now.spot

"""Carries the user's own keys to an agent's dialog, for as long as it is the one that they saw."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mux.errands import at_holder
from mux.errors import BadInput, MuxError
from mux.model import Actor, Status
from mux.tasks import actors, talking
from mux.text import plain
from mux.workspace import Workspace

HISTORY = 100
NAMED_KEYS = ("Enter", "Escape", "Tab", "BTab", "BSpace", "Up", "Down", "Left", "Right")
_STOPWATCH = re.compile(r"\((\d+[hm] ?)*\d+s\b|, (\d+[hm] ?)*\d+s\)")
_DECORATION = re.compile(r"(?m)^ *>|[^\w!-~]")
"""Spacing, frames, spinners and the mark of the chosen line. ASCII signs can be a command's."""


class DialogGone(MuxError):
    """The dialog that a key was meant for is no longer there."""


@dataclass(frozen=True)
class Dialog:
    """One dialog as it was shown. `typed` holds each state of the text typed into it since."""

    task_id: int
    run_id: int
    opened_at: float
    words: str
    typed: tuple[str, ...] = ("",)

    @property
    def mark(self) -> str:
        """Names this very dialog, for a screen that is in another process."""
        return hashlib.sha256(repr((self.run_id, self.opened_at, self.words)).encode()).hexdigest()

    def is_still(self, now: "Dialog | None") -> bool:
        """Whether it is the same, but for the choice and for the echo of what was typed."""
        if now is None or (now.run_id, now.opened_at) != (self.run_id, self.opened_at):
            return False
        return now.words == self.words or any(
            now.words[: echo.start()] + now.words[echo.start() + len(text) :] == self.words
            for text in filter(None, map(_words, self.typed))
            for echo in re.finditer(f"(?={re.escape(text)})", now.words)
        )


def look(ws: Workspace, task_id: int) -> tuple[str, Dialog | None]:
    """The agent's screen in colour, and the dialog that it shows."""
    run = ws.board.card(task_id).run
    screen = talking.peek(ws, task_id, HISTORY) if run else ""
    if not (run and run.live and run.status is Status.WAITING):
        return screen, None
    return screen, Dialog(task_id, run.id, run.status_at, _words(plain(screen)))


@at_holder
def answer(ws: Workspace, actor: Actor, dialog: Dialog, key: str) -> Dialog:
    """Press one key: a character, or one of `NAMED_KEYS`. Pass the result with the next key."""
    actors.require_user(actor, "answer a dialog")
    _check(key)
    pane = ws.panes.all().get(ws.board.runs.get(dialog.run_id).token)
    if pane is None or pane.dead or not dialog.is_still(look(ws, dialog.task_id)[1]):
        raise DialogGone(f"that dialog of task {dialog.task_id} has gone, so the key was dropped")
    ws.panes.press(pane, key)
    text = dialog.typed[-1]
    text = text[:-1] if key == "BSpace" else text + key * (len(key) == 1)
    return replace(dialog, typed=(*dialog.typed, text))


def answer_marked(
    ws: Workspace, actor: Actor, task_id: int, mark: str, keys: Sequence[str]
) -> None:
    """Press keys in the dialog that had this mark. Once it has gone, the rest are dropped."""
    for key in keys:
        _check(key)
    dialog = look(ws, task_id)[1]
    if dialog is None or dialog.mark != mark:
        raise DialogGone(f"that dialog of task {task_id} has gone, so nothing was pressed")
    for key in keys:
        dialog = answer(ws, actor, dialog, key)


def _check(key: str) -> None:
    if key not in NAMED_KEYS and not (len(key) == 1 and key.isprintable()):
        raise BadInput("that key cannot be passed on", "Attach to the agent to use it.")


def _words(text: str) -> str:
    return _DECORATION.sub("", _STOPWATCH.sub("", text))

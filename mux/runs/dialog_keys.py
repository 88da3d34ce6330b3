"""Forwards the user's keys to an agent's dialog, as long as it is still the one that they saw."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from mux.errors import BadInput, DialogGone, MuxError
from mux.locks import Lock
from mux.model.dialogs import NAMED_KEYS, Dialog, words_of
from mux.runs.interact import Peek
from mux.util.text import plain
from mux.workspace import Workspace

HISTORY = 100
_REDRAW_TIMEOUT, _REDRAW_POLL = 2.0, 0.03


def look(ws: Workspace, task_id: int, peek: Peek) -> tuple[str, Dialog | None]:
    """The agent's screen in colour, and the dialog that it shows."""
    run = ws.board.card(task_id).run
    screen = peek(task_id, HISTORY) if run else ""
    if not (run and run.live and run.shows_dialog):
        return screen, None
    return screen, Dialog(task_id, run.id, run.status_at, words_of(plain(screen)))


def answer(ws: Workspace, dialog: Dialog, key: str, peek: Peek) -> Dialog:
    """Press one key: a character, or one of `NAMED_KEYS`. Pass the result with the next key.

    After a key that may answer the dialog, this waits for the agent to redraw. Until then the old
    dialog is still on the screen, and a second key would be read by the next one.
    """
    check(key)
    task_id = dialog.task_id

    def shown_now() -> Dialog | None:
        return look(ws, task_id, peek)[1]

    with ws.lock(Lock.DIALOG, task_id):
        pane = ws.panes.all().get(ws.board.runs.get(dialog.run_id).token)
        if pane is None or pane.dead or not dialog.is_still(shown := shown_now()):
            raise DialogGone(f"that dialog of task {task_id} has gone, so the key was dropped")
        ws.panes.press(pane, key)
        if key in ("Enter", "Escape"):
            reacted = _wait_for_redraw(lambda: not dialog.is_still(shown_now()))
        elif len(key) == 1 and shown and shown.words == dialog.words:  # No text is echoed yet.
            reacted = _wait_for_redraw(lambda: shown_now() != shown)
        else:
            reacted = True
    text = dialog.typed[-1]
    text = text[:-1] if key == "BSpace" else text + key * (len(key) == 1)
    return replace(dialog, typed=(*dialog.typed, text), unresponsive=not reacted)


def _wait_for_redraw(has_changed: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _REDRAW_TIMEOUT
    with suppress(MuxError):  # The key has ended the agent, and its pane has gone.
        while not has_changed():
            if time.monotonic() > deadline:
                return False
            time.sleep(_REDRAW_POLL)
    return True


def check(key: str) -> None:
    if key not in NAMED_KEYS and not (len(key) == 1 and key.isprintable()):
        raise BadInput("that key cannot be passed on", "Attach to the agent to use it.")

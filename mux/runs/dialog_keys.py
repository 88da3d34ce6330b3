"""Forwards the user's keys to an agent's dialog, as long as it is still the one that they saw."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from mux.agents import catalog
from mux.agents.screen import Box, parse_screen
from mux.errors import BadInput, DialogGone, MuxError
from mux.locks import Lock
from mux.model import Run
from mux.model.dialogs import NAMED_KEYS, Dialog, options_in, words_of
from mux.tmux.panes import WIDTH, Screen
from mux.util.text import plain
from mux.workspace import Workspace

HISTORY = 100
_REDRAW_TIMEOUT, _REDRAW_POLL = 2.0, 0.03
Peek = Callable[[int, int], str]
"""`peek` by task and history, for a task on any machine. A command supplies it."""


def look(ws: Workspace, task_id: int, peek: Peek) -> tuple[str, Dialog | None]:
    """The agent's screen in colour, and the dialog that it shows."""
    run = ws.board.card(task_id).run
    screen = peek(task_id, HISTORY) if run else ""
    if not (run and run.live and run.shows_dialog) or _has_moved_on(ws, run, screen):
        return screen, None
    text = plain(screen)
    return screen, Dialog(task_id, run.id, run.status_at, words_of(text), options_in(text))


def _has_moved_on(ws: Workspace, run: Run, screen: str) -> bool:
    """Whether the dialog has visibly closed. The run's status can take seconds to follow."""
    patterns = catalog.screen_patterns(ws, run.agent)
    seen = parse_screen(Screen(screen.split("\n"), None, WIDTH), patterns)
    return patterns.is_boxed and not seen.dialog and (seen.busy or seen.box is not Box.UNSEEN)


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
        pane = ws.panes.find(ws.board.runs.get(dialog.run_id).token)
        shown = shown_now() if pane and not pane.dead else None
        if not (pane and shown and dialog.is_still(shown)):
            raise DialogGone(f"that dialog of task {task_id} has gone, so the key was dropped")
        is_final, is_text = key in ("Enter", "Escape"), len(key) == 1 or key == "BSpace"
        if dialog.navigated:  # From here on, the options must be as the moves have left them.
            dialog = shown
        ws.panes.press(pane, key)
        if is_final:
            reacted = _wait_for_redraw(lambda: not dialog.is_still(shown_now()))
        elif len(key) == 1 and shown.words == dialog.words:  # No text is echoed yet.
            reacted = _wait_for_redraw(lambda: shown_now() != shown)
        else:
            reacted = True
    text = dialog.typed[-1]
    text = text[:-1] if key == "BSpace" else text + key * (len(key) == 1)
    navigated = bool(dialog.options) and not (is_final or is_text)
    return replace(
        dialog, typed=(*dialog.typed, text), navigated=navigated, unresponsive=not reacted
    )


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

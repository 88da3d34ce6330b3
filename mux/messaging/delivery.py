"""Types one message into an agent's input box, at most once.

Enter approves an open dialog in every CLI, so no key is sent without evidence of an idle agent and
an empty box. The message is marked as `sending` before the first key, so that a kill can leave it
in doubt but never send it twice.
"""

import re
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256

from mux.agents import prompts
from mux.agents.screen import Box, ScreenState, parse_screen
from mux.config.profile import Profile
from mux.errors import TmuxFailed
from mux.model import (
    SUPERVISOR,
    Delivery,
    FlagKind,
    Message,
    NoteKind,
    Purpose,
    Run,
    Source,
    Status,
)
from mux.tmux.panes import Pane
from mux.util import system
from mux.util.text import LABEL, plain
from mux.workspace import Workspace

ENTER_DELAY = 0.3
"""Seconds between the paste and Enter. Some CLIs treat an earlier Enter as part of the paste."""
ENTER_AGAIN_AFTER = 1.5
MAX_ENTERS = 3
RECEIPT_TIMEOUT = 15.0
_ECHO_TIMEOUT = 5.0
_MAX_PASTE = 50_000
_FOLDED_PASTE = re.compile(r"\[Paste[^]]*]")
_COMMAND = re.compile(r"\s*(!|/[^\s/]*(\s|$))")


def is_command(text: str) -> bool:
    """Whether the text is a `/` or `!` command, which the CLI may handle without a turn."""
    return bool(_COMMAND.match(text))


def as_typed(text: str) -> str:
    """Strip control characters. If that exposes a command, add a label so that it is not run."""
    clean = plain(text.replace("\r\n", "\n").replace("\r", " ")).rstrip("\n")
    exposed = is_command(clean) and not text.lstrip(" ").startswith(("/", "!"))
    return f"{LABEL} {clean}" if exposed else clean


def _holds_more(draft: str, pasted: str) -> bool:
    """Whether the box shows other text beside the paste, of which it may show just the end."""
    shown, sent = ("".join(text.split()) for text in (draft, pasted))
    if (end := sent[-20:]) in shown:
        return not shown.endswith(end) or (sent in shown and shown != sent)
    return _FOLDED_PASTE.sub("", shown) not in ("", shown)


def _fingerprints(look: ScreenState) -> list[str]:
    draft = look.draft if look.box is Box.DRAFT else ""
    return [text and sha256(text.encode()).hexdigest()[:16] for text in (look.words, draft)]


@dataclass(frozen=True)
class Obstacle:
    """Why a message cannot be typed now."""

    text: str
    kind: NoteKind | None = None


@dataclass
class PaneSender:
    """Delivers to one pane. `disturbed` tells whether the agent has signalled meanwhile."""

    ws: Workspace
    run: Run
    agent: Profile
    pane: Pane
    disturbed: Callable[[], bool]

    def obstacle(self, look: ScreenState, message: Message) -> Obstacle | None:
        run, patterns = self.run, self.agent.screen
        paused = run.status is Status.COMPACTING and message.purpose is Purpose.COMPACT
        at_rest = run.status in (Status.IDLE, Status.LIMITED) or paused
        believed = run.source is Source.REPORT and not patterns.input
        # If such an agent waits at an empty line, text like a dialog is just its last answer.
        quoted = believed and look.bare and not patterns.dialog
        if (look.dialog and not quoted) or run.status is Status.WAITING:
            return Obstacle("the agent is waiting for an answer")
        if not at_rest or run.turn_id or look.busy:
            return Obstacle(f"the agent is {'working' if at_rest else run.status}")
        if look.box is Box.DRAFT:
            return Obstacle("there is a draft in the input box", NoteKind.DRAFT)
        if look.box is Box.EMPTY or believed or (look.bare and self.pane.awaits_input()):
            return None
        return Obstacle("no empty input box is in sight", NoteKind.NO_BOX)

    def send(self, message: Message, postscript: str = "") -> bool:
        """Paste the message and press Enter. False if the agent's state changes in the meantime."""
        text = self._fitted(as_typed(message.text), postscript)
        before = self._look()
        if self.obstacle(before, message) or self.disturbed():
            return False
        if not self.ws.board.outbox.advance(message, Delivery.SENDING):
            return False
        try:
            look = self._paste(text)
            if (look.busy or look.box is not Box.DRAFT) and not self.agent.prompt_on_resume:
                look = self._after_loading(message, text)
            # Only a box with borders separates the pasted text from a dialog's.
            own_words = "" if self.agent.screen.is_boxed else f"{before.dialog}\n{text}"
            if look.dialog not in own_words or look.busy or self.disturbed():
                self._doubt(message, "the agent moved on before Enter")
            elif self.agent.screen.input and look.box is not Box.DRAFT:
                self._doubt(message, "the text did not show in the box")
            elif self.pane.attached and _holds_more(look.draft, text):
                self._doubt(message, "you typed into the box meanwhile, and it is still there")
            else:
                self._enter(message, look)
                return True
        except TmuxFailed as error:
            self._doubt(message, error.message)
        return False

    def follow_up(self, message: Message) -> bool:
        """Check an unconfirmed message; may press Enter again. True if the screen shows it sent."""
        look = self._look()
        safe = not (look.dialog or look.busy or self.disturbed())
        if message.entered_at is None:  # Its sender was killed.
            if safe and "".join(look.draft.split()) == "".join(as_typed(message.text).split()):
                self._enter(message, look)
            else:
                self._doubt(message, "mux was interrupted while sending")
            return False
        waited = time.time() - message.entered_at
        (words, draft), (words_before, draft_before) = _fingerprints(look), message.shown
        unchanged = words == words_before
        still_there = bool(draft) and (draft == draft_before or unchanged)
        emptied = draft_before and look.box is Box.EMPTY
        handed_over = emptied or (not draft and (look.bare or self.pane.reads_lines()))
        if handed_over or not (still_there or unchanged):
            # Give an agent that sends signals a moment to confirm receipt itself.
            return self.run.source is Source.SCREEN or waited > ENTER_AGAIN_AFTER
        if still_there and safe and waited > ENTER_AGAIN_AFTER and message.enters < MAX_ENTERS:
            self._enter(message, look)
        elif waited > RECEIPT_TIMEOUT:
            self._doubt(message, "the agent gave no sign of taking it")
        return False

    def _look(self) -> ScreenState:
        return parse_screen(self.ws.panes.screen(self.pane), self.agent.screen)

    def _enter(self, message: Message, look: ScreenState) -> None:
        self.ws.board.outbox.update(
            message.id, enters=message.enters + 1, entered_at=time.time(), shown=_fingerprints(look)
        )
        self.ws.panes.press(self.pane, "Enter")

    def _doubt(self, message: Message, why: str) -> None:
        board = self.ws.board
        with board.transaction():
            if board.outbox.advance(message, Delivery.IN_DOUBT, why):
                flag = f"a message may not have arrived: {why}"
                board.tasks.flag(message.task_id, SUPERVISOR, FlagKind.MESSAGE, flag)

    def _after_loading(self, message: Message, text: str) -> ScreenState:
        """Wait for the CLI to finish loading, and paste again if it has dropped the text.

        Gemini CLI signals that it is ready, and then takes its box away to load the conversation.
        With a Google login it can drop a paste while its box is still in sight.
        """
        deadline = time.monotonic() + _ECHO_TIMEOUT
        while not self.disturbed() and time.monotonic() < deadline:
            if (look := self._look()).dialog or not (look.busy or look.box is Box.UNSEEN):
                break
            time.sleep(ENTER_DELAY)
        time.sleep(ENTER_DELAY)  # The text may yet come.
        look = self._look()
        is_dropped = look.box is Box.EMPTY and not self.obstacle(look, message)
        return self._paste(text) if is_dropped and not self.disturbed() else look

    def _paste(self, text: str) -> ScreenState:
        """Paste the text, and return the screen once the text shows.

        A command opens a menu that is filtered a moment later. Until then, Enter would run its
        first entry, which in Gemini CLI is /clear.
        """
        self.ws.panes.paste(self.pane, text)
        deadline, earlier, command = time.monotonic() + _ECHO_TIMEOUT, None, is_command(text)
        while True:
            time.sleep(ENTER_DELAY)
            look = self._look()
            settled = not command or (look == earlier and not look.dialog)
            if (look.box is not Box.EMPTY and settled) or time.monotonic() > deadline:
                return look
            earlier = look

    def _fitted(self, text: str, postscript: str) -> str:
        """Adapt the text so the agent gets it as one message: join lines, or refer to a file."""
        ws, agent, task_id = self.ws, self.agent, self.run.task_id
        by_lines = self.pane.reads_lines()
        whole = fitted = f"{text}\n\n{postscript}" if postscript else text
        multiline = agent.unrestricted or not by_lines
        if "\n" in whole and not (multiline if agent.multiline is None else agent.multiline):
            fitted = " ".join(whole.split())
            if "\n" in text:
                copy = prompts.save(ws, task_id, text)
                fitted += f" {LABEL} With its line breaks: {copy}"
        data = fitted.encode()
        cut = by_lines and max(map(len, data.split(b"\n"))) > system.longest_typed_line()
        if not cut and len(data) <= _MAX_PASTE:
            return prompts.padded(fitted, agent)
        if agent.unrestricted:
            return f". {shlex.quote(str(prompts.save(ws, task_id, whole)))}"
        return prompts.pointer(ws, task_id, whole)

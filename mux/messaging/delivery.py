"""Types one message into an agent's input box, at most once.

Enter approves an open dialog in every CLI, so no key is sent without evidence of an idle agent
and an empty box. The message is marked as under way before the first key, so that a kill can
leave it in doubt but never send it twice.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

from mux.agents import prompts
from mux.agents.screen import Box, Look, look_at
from mux.config.schema import Profile
from mux.errors import TmuxFailed
from mux.model import Delivery, Message, Purpose, Run, Source, Status
from mux.text import plain
from mux.tmux.panes import Pane
from mux.workspace import Workspace

ENTER_DELAY = 0.3
"""Some CLIs take an Enter that comes sooner for part of the paste."""
ENTER_AGAIN_AFTER = 1.5
MOST_ENTERS = 3
RECEIPT_PATIENCE = 15.0
_ECHO_PATIENCE = 5.0
_LONGEST_PASTE = 50_000
_LONGEST_COOKED_LINE = 1000  # The kernel drops the rest of a line: at 1 KB on macOS, 4 KB on Linux.


def obstacle(run: Run, look: Look, message: Message, agent: Profile) -> str | None:
    """Why the message cannot be typed now."""
    paused = run.status is Status.COMPACTING and message.purpose is Purpose.COMPACT
    at_rest = run.status in (Status.IDLE, Status.LIMITED) or paused
    if look.dialog or run.status is Status.WAITING:
        return "the agent is waiting for an answer"
    if not at_rest or run.turn_id or look.busy:
        return f"the agent is {'working' if at_rest else run.status}"
    if look.box is Box.DRAFT:
        return "there is a draft in the input box"
    believed = run.source is Source.REPORT and run.status is Status.IDLE and not agent.screen.input
    return None if look.box is Box.EMPTY or believed else NO_BOX


NO_BOX = "no empty input box is in sight"


def is_command(text: str) -> bool:
    """Whether the CLI deals with it by itself, so that no turn need follow."""
    return text.lstrip().startswith(("/", "!"))


def as_typed(text: str) -> str:
    """No control character survives, and what they hid does not become a command."""
    clean = plain(text.replace("\r\n", "\n").replace("\r", " ")).rstrip("\n")
    exposed = is_command(clean) and not is_command(text.lstrip(" ")[:1])
    return f"{prompts.LABEL} {clean}" if exposed else clean


@dataclass
class Courier:
    """Delivers to one pane. `disturbed` tells whether the agent has signalled meanwhile."""

    ws: Workspace
    agent: Profile
    pane: Pane
    disturbed: Callable[[], bool]

    def look(self) -> Look:
        return look_at(self.ws.panes.screen(self.pane), self.agent.screen)

    def send(self, run: Run, message: Message, postscript: str = "") -> Look | None:
        """Paste and press Enter. Returns the screen just before that, or None if it was not."""
        outbox = self.ws.board.outbox
        text = self._fitted(message.task_id, as_typed(message.text) + postscript)
        if obstacle(run, self.look(), message, self.agent) or self.disturbed():
            return None
        if not outbox.advance(message, Delivery.SENDING):
            return None
        try:
            self.ws.panes.paste(self.pane, text)
            look = self._echo()
            if (look.dialog and look.dialog not in text) or look.busy or self.disturbed():
                outbox.advance(message, Delivery.IN_DOUBT, "the agent moved on before Enter")
            elif self.agent.screen.input and look.box is not Box.DRAFT:
                outbox.advance(message, Delivery.IN_DOUBT, "the text did not show in the box")
            else:
                self._enter(message)
                return look
        except TmuxFailed as error:
            outbox.advance(message, Delivery.IN_DOUBT, error.message)
        return None

    def follow_up(self, run: Run, message: Message, before: Look | None) -> bool:
        """For a message with no receipt yet. True if the screen shows that it was taken."""
        outbox = self.ws.board.outbox
        if message.entered_at is None or before is None:
            outbox.advance(message, Delivery.IN_DOUBT, "mux was interrupted while sending")
            return False
        waited = time.time() - message.entered_at
        look = self.look()
        unchanged = look.words == before.words
        still_there = (look.box is Box.DRAFT and look.draft == before.draft) or (
            unchanged and before.box is Box.DRAFT
        )
        if unchanged and self.pane.reads_lines():
            still_there = unchanged = False  # The kernel has handed the line over.
        if not still_there and not unchanged:
            # An agent that signals gets a moment to give a receipt of its own.
            return run.source is Source.SCREEN or waited > ENTER_AGAIN_AFTER
        if still_there and waited > ENTER_AGAIN_AFTER and message.enters < MOST_ENTERS:
            if not (look.dialog or look.busy or self.disturbed()):
                self._enter(message)
        elif waited > RECEIPT_PATIENCE:
            outbox.advance(message, Delivery.IN_DOUBT, "the agent gave no sign of taking it")
        return False

    def _enter(self, message: Message) -> None:
        self.ws.board.outbox.update(message.id, enters=message.enters + 1, entered_at=time.time())
        self.ws.panes.press_enter(self.pane)

    def _echo(self) -> Look:
        """The screen once the paste has arrived."""
        deadline = time.monotonic() + _ECHO_PATIENCE
        while True:
            time.sleep(ENTER_DELAY)
            look = self.look()
            if look.box is not Box.EMPTY or time.monotonic() > deadline:
                return look

    def _fitted(self, task_id: int, text: str) -> str:
        data = text.encode()
        cut = max(map(len, data.split(b"\n"))) > _LONGEST_COOKED_LINE and self.pane.reads_lines()
        if cut or len(data) > _LONGEST_PASTE:
            return prompts.pointer(self.ws, task_id, text)
        return prompts.padded(text, self.agent)

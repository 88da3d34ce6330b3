"""Ends a turn for `mux interrupt`, with the CLI's own keys. No key is pressed in a dialog."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from mux.agents.screen import Box, ScreenState, parse_screen
from mux.model import Outcome, Status
from mux.tmux.panes import Pane
from mux.watchdog.signal_reader import SignalReader
from mux.watchdog.watch import Noted, Watch
from mux.workspace import Workspace

TIMEOUT = 15.0
"""Seconds after which mux gives up on an agent that has not ended its turn."""
_BETWEEN_KEYS = 0.3
"""Two quick Escapes would be read as one key with Alt."""
_REDRAW_TIMEOUT = 3.0


@dataclass
class Interrupter:
    ws: Workspace
    watch: Watch
    pane: Pane
    signals: SignalReader

    def attend(self) -> None:
        """Press the keys once the agent is seen at work, and close the request when it is over."""
        watch, run, memory = self.watch, self.watch.run, self.watch.memory
        memory.interrupt_asked_at = memory.interrupt_asked_at or watch.now
        has_ended = not watch.in_turn or run.interrupt_turn != run.turn_id
        is_late = abs(watch.now - memory.interrupt_asked_at) > TIMEOUT
        # A program that reads by lines would only find an Escape in front of its next message.
        is_useless = "Escape" in watch.agent.interrupt and self.pane.reads_lines()
        if has_ended or is_late or is_useless or run.status is Status.WAITING:
            run.interrupt_turn, memory.interrupt_asked_at, memory.interrupted = None, 0, False
        elif not memory.interrupted and self._press_keys():
            memory.interrupted = True
            watch.effects.append(Noted("interrupt", "pressed its keys"))

    def _press_keys(self) -> bool:
        before = self._look()
        for number, key in enumerate(self.watch.agent.interrupt):
            time.sleep(_BETWEEN_KEYS * bool(number))
            if not self._is_at_work(self._look()):
                return bool(number)
            self.ws.panes.press(self.pane, key)
        agent, memory = self.watch.agent, self.watch.memory
        was_returned = before.box is Box.EMPTY and self._clear_returned_prompt(agent.clear_draft)
        if was_returned or agent.forgets_interrupted_turn:
            turns = self.ws.board.turns.of_task(self.watch.run.task_id)
            memory.lacks_brief = all(turn.outcome is not Outcome.COMPLETED for turn in turns)
            memory.forgotten = turns[-1].prompt if turns else ""
        if before.box is Box.DRAFT and "C-c" in agent.interrupt:  # That key also empties the box.
            self._put_back(before.draft)
        return True

    def _put_back(self, draft: str) -> None:
        if self._comes_to_show(lambda look: look.box is Box.EMPTY and not look.busy):
            self.ws.panes.paste(self.pane, draft)

    def _is_at_work(self, look: ScreenState) -> bool:
        """A draft hides the sign of work in some CLIs, and some have no such sign."""
        is_busy = look.busy or look.box is Box.DRAFT or not self.watch.agent.screen.busy
        return is_busy and not look.dialog and not self.signals.has_moved_on(self.watch)

    def _clear_returned_prompt(self, keys: list[str]) -> bool:
        """Before its first reply, a CLI puts the prompt back in the box, as a draft."""
        if not keys:
            return False
        self._comes_to_show(lambda look: not look.busy)
        for number, key in enumerate(keys):
            time.sleep(_BETWEEN_KEYS)
            if self._look().box is not Box.DRAFT:
                return bool(number)
            self.ws.panes.press(self.pane, key)
        return True

    def _comes_to_show(self, wanted: Callable[[ScreenState], bool]) -> bool:
        """Wait for the CLI to redraw. False if the screen is not as wanted in time."""
        deadline = time.monotonic() + _REDRAW_TIMEOUT
        while not wanted(self._look()):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True

    def _look(self) -> ScreenState:
        return parse_screen(self.ws.panes.screen(self.pane), self.watch.agent.screen)

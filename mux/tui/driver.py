"""Textual's terminal driver, changed to sleep while nothing is typed.

The original wakes ten times a second, which costs as much as all the rest of an idle mux.
"""

import os
import select
import threading
import time
from codecs import getincrementaldecoder
from functools import cache
from typing import Any

from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

_TICK, _TICKING_FOR = 0.05, 2.0
"""After a key the parser needs a clock, to tell Escape from the start of a sequence."""
_MOUSE_DELAY = 0.1
"""Mouse reports that are on their way must arrive before the input is flushed."""


@cache
def _wakeup_pipe() -> tuple[int, int]:
    return os.pipe()


class _Exit(threading.Event):
    def set(self) -> None:
        super().set()
        os.write(_wakeup_pipe()[1], b"!")


class QuietDriver(LinuxDriver):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.exit_event = _Exit()
        _wakeup_pipe()

    def run_input_thread(self) -> None:
        parser, decoder = XTermParser(), getincrementaldecoder("utf-8")("replace")
        wakeup, ticks_until = _wakeup_pipe()[0], 0.0
        while not self.exit_event.is_set():
            timeout = _TICK if time.monotonic() < ticks_until else None
            ready = select.select([self.fileno, wakeup], [], [], timeout)[0]
            if wakeup in ready:
                os.read(wakeup, 64)
            if self.fileno in ready:
                if not (data := os.read(self.fileno, 4096)):
                    return  # The terminal has gone.
                ticks_until = time.monotonic() + _TICKING_FOR
                text = decoder.decode(data)  # Empty for half a character; "" would mean EOF.
                for event in parser.feed(text) if text else ():
                    self.process_message(event)
            for event in parser.tick():
                self.process_message(event)
        time.sleep(_MOUSE_DELAY)

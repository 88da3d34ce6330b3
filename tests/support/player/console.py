"""The player's terminal: raw keys and bracketed pastes in, whole screens out."""

import codecs
import os
import re
import select
import sys
import termios
import tty

PASTE_START, PASTE_END = "\x1b[200~", "\x1b[201~"
SEQUENCE = re.compile(r"\x1b[\[O][0-9;<?]*[@-~]")
SEQUENCE_BEGUN = re.compile(r"\x1b(\[[0-9;<?]*)?\Z")
KEY_NAMES = {
    "\r": "Enter",
    "\n": "Enter",
    "\x1b": "Escape",
    "\x03": "C-c",
    "\x15": "C-u",
    "\x7f": "BSpace",
    "\x1b[A": "Up",
    "\x1b[B": "Down",
}


class Paste(str):
    """Pasted text, as opposed to the name of a key."""


class Console:
    def __init__(self):
        tty.setraw(0, termios.TCSANOW)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._unread = ""
        self._drawn = None

    def open(self):
        self._write("\x1b[?1049h\x1b[?2004h\x1b[?25l\x1b[?7l")

    def close(self, text):
        self._write(f"\x1b[?7h\x1b[?25h\x1b[?2004l\x1b[?1049l{text}\r\n")

    @property
    def width(self):
        return os.get_terminal_size(0).columns

    def keys(self, timeout):
        """Wait up to `timeout` seconds for input, and yield each key's name or `Paste`."""
        arrived = self._fill(timeout)
        while self._unread:
            if self._unread.startswith(PASTE_START):
                if PASTE_END not in self._unread:
                    return
                text, _, self._unread = self._unread[len(PASTE_START) :].partition(PASTE_END)
                yield Paste(re.sub(r"\r\n?", "\n", text))
            elif arrived and SEQUENCE_BEGUN.match(self._unread):
                arrived = self._fill(0.05)  # Only a pause tells Escape from a sequence's start.
            else:
                sequence = SEQUENCE.match(self._unread)
                key = sequence[0] if sequence else self._unread[0]
                self._unread = self._unread[len(key) :]
                yield KEY_NAMES.get(key, key)

    def _fill(self, timeout):
        if not select.select([0], [], [], timeout)[0]:
            return False
        data = os.read(0, 1 << 16)
        if not data:
            raise EOFError
        self._unread += self._decode(data)
        return True

    def draw(self, lines):
        """Show the last lines that fit. An unchanged screen causes no output, so no activity."""
        size = os.get_terminal_size(0)
        lines = lines[-size.lines :]
        if (size, lines) != self._drawn:
            self._drawn = size, lines
            rows = "\r\n".join(f"\x1b[2K{line}" for line in lines)
            self._write(f"\x1b[H{rows}\x1b[{len(lines)};{size.columns}H\x1b[J")

    def _write(self, text):
        sys.stdout.write(text)
        sys.stdout.flush()

"""The tmux panes of runs. A pane is identified by its run's tag, never by its id alone."""

import os
import re
import signal
import termios
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rich.cells import cell_len

from mux.errors import TmuxFailed
from mux.tmux.server import Server
from mux.util.files import opened, write_private
from mux.util.text import plain

WIDTH, HEIGHT = 120, 50  # Any wider, and Claude Code gives half of it to a side panel.
_FORMAT = "\t".join(
    f"#{{{name}}}"
    for name in (
        "@mux_run", "pane_id", "pane_pid", "pane_tty", "pane_dead", "pane_dead_status",
        "pane_dead_signal", "session_attached", "window_activity", "window_width", "window_height",
    )
)  # fmt: skip
_CURSOR = "#{cursor_x} #{cursor_y} #{cursor_flag} #{pane_width} #{history_size} #{pane_title}"
_TTY_CLOCK = 9
"""Seconds by which a tty's mtime can lag: Linux updates it only once in 8 seconds."""
_DEAD_NOTICE = re.compile(r"Pane is dead \((?:status \d+|signal (\w+)), [^()\n]*\) *\Z")
"""What tmux 3.2 writes into a dead pane. It has no other way to say which signal ended it.

A capture that joins wrapped lines may put it at the end of the agent's last line.
"""
_PANES_PER_CALL = 40  # tmux refuses a command line of more than 16 KB.


def _code_of_signal(killer: str) -> int:
    """tmux gives a signal's number on Linux, and its name on macOS."""
    return -int(killer if killer.isdigit() else signal.Signals[f"SIG{killer.upper()}"])


@dataclass(frozen=True)
class Pane:
    """One pane. `exit_code` is negative for a signal, and None until tmux has collected it."""

    tag: str
    id: str
    pid: int
    tty: str
    dead: bool
    exit_code: int | None
    attached: bool
    activity: int
    size: tuple[int, int]

    @classmethod
    def parse(cls, line: str) -> "Pane":
        tag, pane, pid, tty, dead, status, killer, *numbers = line.split("\t")
        attached, activity, width, height = map(int, numbers)
        code = _code_of_signal(killer) if killer else int(status) if status else None
        size = (width, height)
        return cls(tag, pane, int(pid), tty, dead == "1", code, attached > 0, activity, size)

    def is_silent_since(self, moment: float) -> bool:
        """Whether the pane certainly exists and has printed nothing since then. Runs no tmux.

        The tty's mtime is trusted only if it agrees with the activity time that tmux reported.
        """
        try:
            written = os.stat(self.tty).st_mtime  # noqa: PTH116 (it is asked every second)
        except OSError:
            return False
        return not (self.dead or self.attached) and self.activity <= written + _TTY_CLOCK < moment

    def reads_lines(self) -> bool:
        """Whether the terminal is in canonical mode, which truncates long input lines."""
        try:
            with opened(self.tty, os.O_RDONLY) as descriptor:
                return bool(termios.tcgetattr(descriptor)[3] & termios.ICANON)
        except OSError:
            return True

    def awaits_input(self) -> bool:
        """Whether a program is blocked reading this terminal. Only Linux tells."""
        try:
            with opened(self.tty, os.O_RDONLY) as descriptor:
                os.read(descriptor, 0)
        except OSError as error:
            return isinstance(error, BlockingIOError)  # The reader holds the terminal's lock.
        return False


@dataclass(frozen=True)
class Screen:
    """What a pane shows. Lines hold colour sequences; `cursor` is None while it is hidden."""

    lines: list[str]
    cursor: tuple[int, int] | None
    width: int
    title: str = ""
    scrolled: int = 0
    """How many lines lie above the screen."""


def session_of(tag: str) -> str:
    """The session that holds the pane with that tag, as a target for tmux."""
    return f"=mux-{tag}:"


def _without_tabs(line: str) -> str:
    """Newer versions of tmux capture a tab as such. Turn it into the cells that it covers."""
    while "\t" in line:
        before, _, after = line.partition("\t")
        line = f"{before}{' ' * (8 - cell_len(plain(before)) % 8)}{after}".rstrip(" ")
    return line


class Panes:
    def __init__(self, state: Path) -> None:
        self._state = state
        self.server = Server(state)

    def all(self) -> dict[str, Pane]:
        """The panes by tag. Raises if tmux cannot be asked, so a missing pane is really gone."""
        return self._listed(_FORMAT)

    def find(self, tag: str) -> Pane | None:
        """The pane with that tag, as `all` has it. tmux need not describe the others."""
        return self._listed(f"#{{?#{{==:#{{@mux_run}},{tag}}},{_FORMAT},}}").get(tag)

    def _listed(self, each: str) -> dict[str, Pane]:
        if not self.server.record():
            return {}
        # list-panes fails on a server with no session; list-sessions does not.
        lines = self.server.ask(["list-sessions", "-F", f"#{{W:#{{P:{each}\n}}}}"])
        try:
            panes = [Pane.parse(line) for line in lines if line]
        except ValueError as error:
            raise TmuxFailed("tmux gave an answer that makes no sense", "Try again.") from error
        panes = [self._with_signal(it) if it.dead and it.exit_code is None else it for it in panes]
        if any(pane.dead and pane.exit_code is None for pane in panes):
            self.server.signal(signal.SIGCHLD)  # tmux can miss it, and then never learns the code.
        return {pane.tag: pane for pane in panes if pane.tag}

    def _with_signal(self, pane: Pane) -> Pane:
        with suppress(TmuxFailed):  # It was closed just now.
            shown = "\n".join(self.server.ask(["capture-pane", "-p", "-J", "-t", pane.id]))
            if (notice := _DEAD_NOTICE.search(shown)) and notice[1]:
                return replace(pane, exit_code=_code_of_signal(notice[1]))
        return pane

    def open(self, tag: str, argv: Sequence[str], label: str) -> Pane:
        """A new session with one pane. `argv` has several words, so no shell is involved."""
        name, target = f"mux-{tag}", session_of(tag)
        size = ["-x", str(WIDTH), "-y", str(HEIGHT)]
        (line,) = self.server.ask(
            ["new-session", "-d", "-s", name, "-c", "/", *size, "--", *argv],
            *_resizing(target),  # tmux 3.2 ignores the size of a new session.
            ["set-option", "-p", "-t", target, "@mux_run", tag],
            ["set-option", "-t", target, "@mux_label", label.replace("#", "##")],
            ["display-message", "-p", "-t", target, _FORMAT],
        )
        return Pane.parse(line)

    def close(self, pane: Pane) -> None:
        self.server.ask(["kill-pane", "-t", pane.id])

    def screens(self, panes: Sequence[Pane]) -> dict[str, Screen]:
        """Capture the visible screens, by tag. One tmux call serves many panes."""
        screens: dict[str, Screen] = {}
        border = os.urandom(8).hex()
        for start in range(0, len(panes), _PANES_PER_CALL):
            batch = panes[start : start + _PANES_PER_CALL]
            commands = []
            for pane in batch:
                commands.append(["capture-pane", "-p", "-e", "-t", pane.id])
                commands.append(["display-message", "-p", "-t", pane.id, f"{border} {_CURSOR}"])
            owners = iter(batch)
            lines: list[str] = []
            for line in self.server.ask(*commands):
                if line.startswith(border):
                    _, *numbers, title = line.split(" ", 6)
                    x, y, shown, width, scrolled = map(int, numbers)
                    cursor = (x, y) if shown else None
                    screens[next(owners).tag] = Screen(lines, cursor, width, title, scrolled)
                    lines = []
                else:
                    lines.append(_DEAD_NOTICE.sub("", _without_tabs(line)))
        return screens

    def screen(self, pane: Pane) -> Screen:
        return self.screens([pane])[pane.tag]

    def history(self, pane: Pane, lines: int) -> str:
        """The screen and that many lines above it, with colours."""
        return _as_text(self.server.ask(_capturing(pane.id, lines)))

    def live_history(self, pane_id: str, tag: str, lines: int) -> str | None:
        """As `history`, with no listing first. None unless that pane has the tag and is alive."""
        with suppress(TmuxFailed):
            describe = ["display-message", "-p", "-t", pane_id, "#{@mux_run} #{pane_dead}"]
            state, *shown = self.server.ask(describe, _capturing(pane_id, lines))
            return _as_text(shown) if state == f"{tag} 0" else None
        return None

    def paste(self, pane: Pane, text: str) -> None:
        """Paste through a file and a buffer, so the text is in no command line and not parsed."""
        name = f"paste-{os.urandom(8).hex()}"
        source = write_private(self._state / "tmp" / name, text)
        try:
            self.server.ask(
                ["load-buffer", "-b", name, str(source).replace("#", "##")],
                ["copy-mode", "-q", "-t", pane.id],
                ["paste-buffer", "-d", "-p", "-r", "-b", name, "-t", pane.id],
            )
        finally:
            source.unlink()

    def press(self, pane: Pane, key: str) -> None:
        """Send one character, or a key by its tmux name."""
        keys = ["send-keys", "-t", pane.id, *(["-l"] if len(key) == 1 else []), "--", key]
        self.server.ask(["copy-mode", "-q", "-t", pane.id], keys)

    def restore_size(self, pane: Pane) -> None:
        """Reset the pane's size: after a detach, it keeps that of the terminal that left."""
        self.server.ask(*_resizing(pane.id))


def _capturing(pane_id: str, lines: int) -> list[str]:
    return ["capture-pane", "-p", "-e", "-J", "-S", str(-lines), "-t", pane_id]


def _as_text(captured: list[str]) -> str:
    shown = "\n".join(_without_tabs(line).rstrip(" ") for line in captured)
    return _DEAD_NOTICE.sub("", shown).rstrip("\n")


def _resizing(target: str) -> list[list[str]]:
    """The commands that give a window the usual size, until a terminal is attached to it."""
    return [
        ["resize-window", "-t", target, "-x", str(WIDTH), "-y", str(HEIGHT)],
        ["set-option", "-w", "-u", "-t", target, "window-size"],
    ]

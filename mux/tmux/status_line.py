"""Tells an attached user of other waiting tasks: a count, a key to the next one, and a bell."""

import os
from collections.abc import Sequence
from contextlib import suppress

from mux.tmux.panes import Panes
from mux.util.files import opened
from mux.util.text import key_name

_NEXT = """run-shell -C "switch-client -t '#{@mux_next}'\""""
_MAX_CYCLE = 60  # tmux refuses a command line of more than 16 KB.


def show_waiting(panes: Panes, tags: Sequence[str], key: str) -> None:
    """Show how many of these panes wait, and bind `key` to cycle through them.

    Any other session uses the global options, so from there the key goes to the first pane.
    """
    known = panes.all()
    waiting = [known[tag].id for tag in tags if tag in known]
    stops = waiting[:_MAX_CYCLE]
    bound = panes.server.ask(["show-options", "-gqv", "@mux_next_binding"])
    commands = [
        *(["unbind-key", "-n", old] for old in bound),
        ["bind-key", "-n", key, "if-shell", "-F", "#{@mux_waiting}", _NEXT, f"send-keys {key}"],
        ["set-option", "-g", "@mux_next_binding", key],
        ["set-option", "-g", "@mux_next_key", key_name(key)],
        *_set_next(["-g"], stops[0] if stops else "", len(waiting)),
    ]
    for pane_id, following in zip(stops, stops[1:] + stops[:1], strict=True):
        commands += _set_next(["-t", pane_id], following, len(waiting) - 1)
    panes.server.ask(*commands)
    listing = ["list-sessions", "-F", "#{pane_id} #{@mux_next} #{@mux_waiting}"]
    usual = f"{stops[0] if stops else ''} {len(waiting)}"
    for pane_id, _, shown in (line.partition(" ") for line in panes.server.ask(listing)):
        if pane_id not in stops and shown != usual:
            unset = ["set-option", "-u", "-t", pane_id]
            panes.server.ask([*unset, "@mux_next"], [*unset, "@mux_waiting"])


def _set_next(where: list[str], pane_id: str, waiting: int) -> list[list[str]]:
    return [
        ["set-option", *where, "@mux_next", pane_id],
        ["set-option", *where, "@mux_waiting", str(waiting)],
    ]


def ring(panes: Panes) -> None:
    """Ring the bell of each terminal that is attached."""
    if not panes.all():
        return
    for tty in panes.server.ask(["list-clients", "-F", "#{client_tty}"]):
        # It may have just left, or take no output now.
        with suppress(OSError), opened(tty, os.O_WRONLY) as descriptor:
            os.write(descriptor, b"\a")

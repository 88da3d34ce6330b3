"""Shows a pane in the caller's terminal, with one key that goes back."""

import os
import subprocess

from mux.errors import BadInput, TmuxFailed
from mux.tmux.server import Server
from mux.util.text import key_name

_COMMON_TERMINAL = "xterm-256color"
"""Used if this machine has no terminfo for $TERM, as is usual for Ghostty or kitty over ssh."""
_NO_TERMINFO = ("missing or unsuitable terminal", "can't find terminfo database")
# A client that was switched here from another pane returns there. Any other one detaches.
_IS_GUEST = "#{==:#{@mux_guest},#{client_pid}}"
_GO_BACK = """set-option -u @mux_guest ; run-shell -C "switch-client -t '#{@mux_from}'\""""


def attach(server: Server, pane_id: str, key: str) -> None:
    socket = server.running().socket
    bind(server, key)
    env = dict(os.environ)
    inside = env.pop("TMUX", "").rsplit(",", 2)[0] == socket
    if inside and _switch(server, env.get("TMUX_PANE", ""), pane_id):
        return
    command = ["tmux", "-u", "-N", "-S", socket, "attach-session", "-t", pane_id]
    for terminal in ({}, {"TERM": _COMMON_TERMINAL}):
        ended = subprocess.run(
            command, env=env | terminal, stderr=subprocess.PIPE, text=True, check=False
        )
        if not any(text in ended.stderr for text in _NO_TERMINFO) or env.get("TERM") == "dumb":
            break
    if ended.returncode and ended.stderr:
        raise TmuxFailed(f"tmux could not attach: {ended.stderr.strip()}", "See `mux doctor`.")


def bind(server: Server, key: str) -> None:
    bound = server.ask(["show-options", "-gqv", "@mux_binding"])
    server.ask(
        *(["unbind-key", "-n", old] for old in bound),
        ["bind-key", "-n", key, "if-shell", "-F", _IS_GUEST, _GO_BACK, "detach-client"],
        ["set-option", "-g", "@mux_binding", key],
        ["set-option", "-g", "@mux_key", key_name(key)],
    )


def _switch(server: Server, here: str, pane_id: str) -> bool:
    """Switch the last active client to the pane: a nested client could end up showing itself."""
    if here == pane_id:
        raise BadInput("this is that task's pane already", "`mux ls` lists the others.")
    listing = ["list-clients", "-t", here, "-F", "#{client_activity} #{client_pid} #{client_name}"]
    clients = [line.split(" ", 2) for line in server.ask(listing)]
    if not clients:
        return False
    _, pid, name = max(clients, key=lambda client: int(client[0]))
    server.ask(
        ["set-option", "-t", pane_id, "@mux_guest", pid],
        ["set-option", "-t", pane_id, "@mux_from", here],
        ["switch-client", "-c", name, "-t", pane_id],
    )
    return True

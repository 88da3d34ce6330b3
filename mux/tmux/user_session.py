"""Opens a task in the user's own tmux session. Only here does mux talk to their server."""

import os
from contextlib import suppress

from mux.errors import TmuxFailed
from mux.tmux import attachment
from mux.tmux.server import Server, send

_SHOWS = "@mux_shows"


def is_possible(server: Server) -> bool:
    """Whether the caller sits in a tmux that is not mux's."""
    socket = users_socket()
    return bool(socket and os.environ.get("TMUX_PANE")) and socket != server.running().socket


def show(server: Server, pane_id: str, keys: list[str], how: str, name: str, folder: str) -> None:
    """Open or select a "window" or "split" that shows the agent. It closes on a detach."""
    attachment.bind(server, keys)
    theirs, here, ours = users_socket(), os.environ["TMUX_PANE"], server.running().socket
    tag = f"{ours}:{pane_id}"
    scope = ["-s"] if how == "window" else []
    listing = f"#{{pane_id}} #{{window_id}} #{{session_id}} #{{pane_dead}} #{{{_SHOWS}}}"
    lines = send(theirs, ["list-panes", *scope, "-t", here, "-F", listing])
    panes = [line.split(" ", 4) for line in lines]
    if not (sessions := [session for pane, _, session, *_ in panes if pane == here]):
        raise TmuxFailed("tmux does not know this pane", "Attach with `--here`.")
    for pane, window, session, *state in panes:
        if state == ["0", tag]:
            send(
                theirs, ["select-window", "-t", f"{session}:{window}"], ["select-pane", "-t", pane]
            )
            return
    name, folder = name.replace("#", "##"), folder.replace("#", "##")
    opening = ["split-window", "-h", "-t", here]
    if how == "window":
        opening = ["new-window", "-t", f"{sessions[0]}:", "-n", name]
    client = ["env", "-u", "TMUX", "tmux", "-u", "-N", "-S", ours, "-T", "RGB"]
    client += ["attach-session", "-t", pane_id]
    (pane,) = send(theirs, [*opening, "-P", "-F", "#{pane_id}", "-c", folder, "--", *client])
    send(
        theirs,
        ["set-option", "-p", "-t", pane, _SHOWS, tag],
        ["set-option", "-p", "-t", pane, "remain-on-exit", "off"],
        ["select-pane", "-t", pane, "-T", name],
    )


def ignores_copies() -> bool:
    """Whether the caller's tmux sets the clipboard, but not for its panes. That is its default."""
    with suppress(TmuxFailed):  # $TMUX may be left over from a server that has ended.
        asked = ["show-options", "-sv", "set-clipboard"]
        return bool(users_socket()) and send(users_socket(), asked) == ["external"]
    return False


def users_socket() -> str:
    return os.environ.get("TMUX", "").rsplit(",", 2)[0]

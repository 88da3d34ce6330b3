"""Shows a pane in the caller's terminal, with keys that go back."""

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
_TYPED = {chr(code): f"-H {code:x}" for code in range(ord("!"), ord("~") + 1)} | {
    name: name for name in ("Space", "Enter", "BSpace")
}
_HAS_LIST = "#{==:#{@mux_list_client},#{client_pid}}"
_WAITING = "#{?@mux_waiting, ◆ #{@mux_waiting} more for you: #{@mux_next_key} ·,}"
_STATUS_LINE = (
    "#[list=on align=left] #{@mux_label}#[nolist align=right]"  # tmux shortens a list first.
    f"#{{?{_HAS_LIST},#{{?@mux_list_key,{_WAITING} #{{@mux_list_key}} list ·,}},{_WAITING}}}"
    "#[range=right] #{@mux_key} goes back #[norange]"
)


def attach(server: Server, pane_id: str, back_keys: list[str]) -> None:
    bind(server, back_keys)
    if not (is_inside(server) and _switch(server, os.environ.get("TMUX_PANE", ""), pane_id)):
        run_client(server.running().socket, "-t", pane_id)


def is_inside(server: Server) -> bool:
    """Whether the caller sits in a pane of that server."""
    return os.environ.get("TMUX", "").rsplit(",", 2)[0] == server.running().socket


def run_client(socket: str, *args: str) -> None:
    """Attach the caller's terminal to that server, and wait until it leaves."""
    env = {name: value for name, value in os.environ.items() if name != "TMUX"}
    colours = ["-T", "RGB"] * (env.get("COLORTERM") in ("truecolor", "24bit"))
    command = ["tmux", "-u", "-N", "-S", socket, *colours, "attach-session", *args]
    for terminal in ({}, {"TERM": _COMMON_TERMINAL}):
        ended = subprocess.run(
            command, env=env | terminal, stderr=subprocess.PIPE, text=True, check=False
        )
        if not any(text in ended.stderr for text in _NO_TERMINFO) or env.get("TERM") == "dumb":
            break
    if ended.returncode and ended.stderr:
        raise failure(ended.stderr.strip())


def failure(said: str) -> TmuxFailed:
    return TmuxFailed(f"tmux could not attach: {said}", "See `mux doctor`.")


def bind(server: Server, back_keys: list[str]) -> None:
    """Make these keys go back, and a click on the place where the status line names them."""
    bound = "".join(server.ask(["show-options", "-gqv", "@mux_binding"])).split()
    go_back = ["if-shell", "-F", _IS_GUEST, _GO_BACK, "detach-client"]
    server.ask(
        *(["unbind-key", "-n", old] for old in bound),
        *(["bind-key", "-n", key, *go_back] for key in [*back_keys, "MouseDown1StatusRight"]),
        ["set-option", "-g", "@mux_binding", " ".join(back_keys)],
        ["set-option", "-g", "@mux_key", " or ".join(map(key_name, reversed(back_keys)))],
        ["set-option", "-g", "status-format[0]", _STATUS_LINE],
        # After scrolling back with the wheel, typing returns to the program, as in any terminal.
        *(
            ["bind-key", "-T", "copy-mode", key, f"copy-mode -q ; send-keys {sent}"]
            for key, sent in _TYPED.items()
        ),
    )


def name_list_key(server: Server, client_pid: str, key: str) -> None:
    """Have that client's status line name the key that shows the list. With none, it is shown."""
    server.ask(
        ["set-option", "-g", "@mux_list_client", client_pid],
        ["set-option", "-g", "@mux_list_key", key and key_name(key)],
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

"""Shows an agent's pane beside a list, in a tmux server that lasts as long as the view.

The right pane is a client of mux's server, so tmux draws the agent and passes it all input. Another
agent is shown by switching that client, or by replacing it for another repository's server.
The left pane runs nothing: the caller writes to its
terminal, and reads the clicks and the view's keys from it.
"""

import os
import shutil
import tempfile
import time
import tty
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mux.errors import TmuxFailed
from mux.tmux import attachment, user_session
from mux.tmux.panes import session_of
from mux.tmux.server import TIMEOUT, Server, send, socket_folder, start_at
from mux.util import system
from mux.util.files import opened

RESIZED = "w"
"""What the list reads when the terminal has changed its size."""
_LIST, _AGENT, _KEY_DONE = "%0", "%1", "key-done"
_NARROW, _WIDE, _WIDE_FROM = 32, 40, 160
_CLIENT = 'exec env -u TMUX tmux -u -N -S "$0" -T RGB attach-session -t "$1" 2>"$2"'
_COPY_OUT = """run-shell -b 'tmux save-buffer - | tmux -S "$USERS_TMUX" load-buffer -w -; true'"""


@dataclass
class SplitView:
    """`list_terminal` is the file descriptor of the left pane's terminal."""

    list_terminal: int
    shows_list: bool
    _agents: Server
    _socket: str
    _client: str
    _client_pid: str
    _errors: Path
    _list_key: str = ""

    def attach(self) -> None:
        """Show the view in the caller's terminal, until it is closed or its agent's pane is."""
        attachment.run_client(self._socket, ";", "set-option", "-s", "exit-unattached", "on")

    def require_shown(self) -> None:
        """Raise if the view has closed because the agent could not be shown."""
        if said := self._errors.read_text(errors="replace").strip():
            raise attachment.failure(said)

    def switch(self, agents: Server, tag: str, back_keys: list[str]) -> None:
        if agents is self._agents:
            agents.ask(["switch-client", "-c", self._client, "-t", session_of(tag)])
            return
        agents.ask(["has-session", "-t", session_of(tag)])  # A client that fails ends the view.
        attachment.bind(agents, back_keys)
        client = _client(agents, tag, str(self._errors))
        shown = ["display-message", "-p", "-t", _AGENT, "#{pane_tty} #{pane_pid}"]
        said = _ask_line(self._socket, ["respawn-pane", "-k", "-t", _AGENT, "--", *client], shown)
        self._agents, (self._client, self._client_pid) = agents, said.split()
        attachment.name_list_key(agents, self._client_pid, self._list_key)
        deadline = time.monotonic() + TIMEOUT  # A client drops what is typed before it is attached.
        attached = ["list-clients", "-F", "#{client_pid}"]
        while self._client_pid not in agents.ask(attached) and time.monotonic() < deadline:
            time.sleep(0.002)

    def toggle_list(self, key: str) -> None:
        """Hide or show the list. While it is hidden, the agent's status line names the `key`."""
        self.shows_list = not self.shows_list
        self._list_key = "" if self.shows_list else key
        attachment.name_list_key(self._agents, self._client_pid, self._list_key)
        send(self._socket, ["resize-pane", "-Z", "-t", _AGENT])

    def size(self) -> tuple[int, int]:
        asked = ["display-message", "-p", "-t", _LIST, "#{window_width} #{window_height}"]
        columns, rows = map(int, _ask_line(self._socket, asked).split())
        return columns, rows

    def fit_list(self, columns: int) -> int:
        """Give the list its share of that width, and return the share."""
        if self.shows_list:
            send(self._socket, ["resize-pane", "-t", _LIST, "-x", str(_list_width(columns))])
        return _list_width(columns)

    def finish_key(self) -> None:
        """Let the keys through that were typed after one of the view's."""
        send(self._socket, ["wait-for", "-S", _KEY_DONE])

    def close(self) -> None:
        with suppress(TmuxFailed):  # It ends by itself with its client, or with either pane.
            send(self._socket, ["kill-server"])


def _client(agents: Server, tag: str, errors: str) -> list[str]:
    return ["/bin/sh", "-c", _CLIENT, agents.running().socket, session_of(tag), errors]


def _ask_line(socket: str, *commands: list[str]) -> str:
    """A server that ends meanwhile lets its client succeed with no output."""
    if lines := send(socket, *commands):
        return lines[0]
    raise TmuxFailed("the view has closed", "Try again.")


def _list_width(columns: int) -> int:
    return min(_WIDE if columns >= _WIDE_FROM else _NARROW, max(1, columns // 2))


@contextmanager
def opened_on(
    agents: Server, tag: str, back_keys: list[str], keys: Mapping[str, str]
) -> Iterator[SplitView]:
    """Set the view up. Each of `keys` types its letter to the list, which must `finish_key`."""
    attachment.bind(agents, back_keys)
    columns, rows = shutil.get_terminal_size()
    with tempfile.TemporaryDirectory(dir=socket_folder()) as folder:
        socket, fifo, errors = (str(Path(folder, name)) for name in ("socket", "fifo", "errors"))
        system.make_fifo(Path(fifo))
        Path(errors).touch()
        client = _client(agents, tag, errors)
        # The left pane lasts until this process closes the FIFO, so the view cannot outlive it.
        with opened(fifo, os.O_RDWR):
            start_at(socket, {"USERS_TMUX": user_session.users_socket()})
            list_tty = _ask_line(
                socket,
                *_settings(back_keys, keys),
                ["new-session", "-d", "-P", "-F", "#{pane_tty}", "--", "cat", fifo],
                ["resize-window", "-t", _LIST, "-x", str(columns), "-y", str(rows)],
                ["set-option", "-w", "-u", "-t", _LIST, "window-size"],
            )
            # Opened first: if the client fails, the view ends and its terminal's name is reused.
            with opened(list_tty, os.O_RDWR) as terminal:
                os.set_blocking(terminal, True)
                tty.setraw(terminal)
                width = max(1, columns - _list_width(columns) - 1)
                split = ["split-window", "-h", "-l", str(width), "-t", _LIST, "-P", "-F"]
                agent = _ask_line(socket, [*split, "#{pane_tty} #{pane_pid}", "--", *client])
                agent_tty, pid = agent.split()
                view = SplitView(terminal, True, agents, socket, agent_tty, pid, Path(errors))
                try:
                    attachment.name_list_key(agents, pid, "")
                    yield view
                finally:
                    view.close()


def _settings(back_keys: list[str], keys: Mapping[str, str]) -> list[list[str]]:
    """Later keys wait for the list to act on one, so that they reach the agent that it chose."""
    commands = [
        ["set-option", "-g", "status", "off"],
        ["set-option", "-g", "remain-on-exit", "off"],
        ["set-option", "-g", "assume-paste-time", "0"],
        ["set-option", "-g", "pane-border-style", "fg=colour240"],
        ["set-option", "-g", "pane-active-border-style", "fg=colour240"],
        ["set-hook", "-g", "pane-exited", "kill-server"],
        ["set-hook", "-g", "client-resized", f"send-keys -t {_LIST} {RESIZED}"],
        ["unbind-key", "-a", "-T", "root"],  # A click then goes to its pane, and moves no focus.
    ]
    for key, letter in keys.items():
        pressed = f"send-keys -t {_LIST} {letter} ; wait-for {_KEY_DONE}"
        commands.append(["bind-key", "-n", key, pressed])
    commands += (["bind-key", "-n", key, "detach-client"] for key in back_keys)
    if user_session.ignores_copies():
        commands.append(["set-hook", "-g", "pane-set-clipboard", _COPY_OUT])
    return commands

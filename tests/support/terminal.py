"""A tmux pane as a person meets it: a screen to read and a keyboard."""

import subprocess

from tests.support.waiting import DEADLINE, until


class Pane:
    """One pane of one server: an agent's (`box.pane`) or the user's own (`box.terminal`)."""

    def __init__(self, program, socket, pane_id, env):
        self.program = program
        self.socket = socket
        self.id = pane_id
        self.env = env

    def tmux(self, *args):
        """Run a tmux command on this pane's server. An argument "{pane}" becomes the pane's id."""
        args = [self.id if arg == "{pane}" else str(arg) for arg in args]
        done = subprocess.run(
            [self.program, "-u", "-S", str(self.socket), "-f", "/dev/null", *args],
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=DEADLINE,
            check=False,
        )
        assert done.returncode == 0, f"tmux {args} failed: {done.stderr}"
        return done.stdout.rstrip("\n")

    def screen(self, *, colour=False):
        return self.tmux("capture-pane", "-p", "-t", self.id, *(["-e"] if colour else []))

    def type(self, text):
        """Type text, with no Enter after it."""
        # As bytes, because tmux would drop a final semicolon from an argument.
        self.press("-H", *(f"{byte:x}" for byte in text.encode()))

    def press(self, *keys):
        """Press keys by their tmux names, such as "Enter", "Escape" or "C-q"."""
        self.tmux("send-keys", "-t", self.id, *keys)

    def format(self, text):
        """Expand a tmux format, such as "#{pane_pid}"."""
        return self.tmux("display-message", "-p", "-t", self.id, text)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-t", self.id, "-x", columns, "-y", rows)

    def wait_for(self, *texts, timeout=DEADLINE):
        """Wait until all the texts are on the screen at once, and return that screen.

        A screen can be read while it is half drawn, so name every text that the test expects.
        """

        def screen_with_texts():
            screen = self.screen()
            return all(text in screen for text in texts) and screen

        return until(screen_with_texts, f"{texts} on screen", timeout=timeout, explain=self.screen)

    def wait_gone(self, text):
        until(lambda: text not in self.screen(), f"{text!r} to go", explain=self.screen)


class Terminal(Pane):
    """A pane that runs a command for the user and records how it ended."""

    def __init__(self, program, socket, env, status_file):
        super().__init__(program, socket, None, env)
        self._status_file = status_file

    def start(self, command, cwd, size):
        # The shell outlives the command, so that its last screen stays readable. It also records
        # the exit code, which tmux 3.3 now and then fails to collect from a dead pane.
        script = 'trap : INT; "$@"; echo $? >"$0"; exec cat >/dev/null'
        self.id = self.tmux(
            *("set-option", "-g", "default-terminal", self.env["TERM"], ";"),
            *("set-option", "-g", "status", "off", ";"),
            *("new-session", "-d", "-P", "-F", "#{pane_id}", "-c", cwd),
            *("-x", size[0], "-y", size[1], "--", "sh", "-c", script, self._status_file, *command),
            *(";", "resize-window", "-x", size[0], "-y", size[1]),  # tmux 3.2 ignores -x and -y.
        )

    def wait_exit(self):
        """Wait for the command to end, and return its exit code."""
        status = self._status_file
        text = until(
            lambda: status.exists() and status.read_text(), "the command's end", explain=self.screen
        )
        return int(text)

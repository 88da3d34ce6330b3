"""What the contract suite needs to know of every real CLI."""

import json
import shutil
import time

import pytest

from tests.support.box import PROJECT
from tests.support.steps import run, tool
from tests.support.subscription import Subscription


class RealCli:
    """Once made, the CLI is on PATH, opens no dialog at start and edits without asking."""

    name = ""
    window = 100_000
    other_model = "other"
    dialog = ""
    """Text that shows while it asks to run a command."""
    settings_file = ""
    stop_event = "Stop"
    mcp_tool = "mcp__{server}__{tool}"

    def __init__(self, box, model):
        self.tools = PROJECT / ".tools" / self.name
        executable = self.tools / "node_modules/.bin" / self.name
        if not executable.exists():
            pytest.skip(f"{self.name} is not in .tools: install npm, then run `make test-e2e`")
        self._box, self._model = box, model
        self._url = f"{model.url}/{self.name}"
        (box.bin / self.name).symlink_to(executable)
        if not (box.bin / "node").exists():
            (box.bin / "node").symlink_to(NODE)

    def with_hooks(self):
        """Take the one-time step that this CLI needs, if any."""
        self._box.mux("agents", "setup", self.name)

    def subscribe(self, resets_in=7200, **terms):
        """Log in with a made-up subscription in place of a key, and return that.

        The mock is the proxy for all else, and refuses it, so no request leaves the machine.
        """
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), self._model.url)
        self._box.setenv(**proxies, NO_PROXY="127.0.0.1,localhost")
        self._log_in()
        plan = Subscription(int(time.time()) + resets_in, **terms)
        self._model.subscriptions[self.name] = plan
        return plan

    def _log_in(self):
        raise NotImplementedError(f"{self.name} does not start with a made-up login")

    def asking(self, command):
        """Make commands need approval from here on, and return the step that runs this one."""
        return run(command)

    def allow_commands(self):
        """Let any command run in the worktree without approval."""

    def reading(self, path):
        """The step that reads the top of a file."""
        return tool("read_file", file_path=path)

    def calling(self, name, /, server="mux", **arguments):
        """The step that calls a tool of an MCP server."""
        return tool(self.mcp_tool.format(server=server, tool=name), **arguments)

    def on_stop(self, command):
        """Give the user a hook of their own for the end of a turn. Call this after `asking`."""
        hooks = {self.stop_event: [{"hooks": [{"type": "command", "command": command}]}]}
        self._write_json(self.settings_file, json.loads(self.settings_now()) | {"hooks": hooks})

    def in_background(self, command):
        """The step that starts a command whose end wakes the agent, if the CLI has that."""

    def interrupt(self, pane):
        pane.press("Escape")

    def settings_now(self):
        return (self._box.home / self.settings_file).read_text()

    def _write_json(self, path, value):
        return self._box.write(self._box.home / path, json.dumps(value))


NODE = shutil.which("node")  # Found before any box replaces PATH.

"""A scripted agent with a real terminal interface, installed by `box.agent(voice, **options)`.

    agent = box.agent("claude", window=200_000)
    task = box.new(agent.on("Fix the login", write("login.py"), usage(170_000)))
    box.wait(task, compactions=1)
    assert agent.messages(task)[1:] == ["/compact"]

`steps` lists the steps and the rules of play; a worktree counts as one conversation. `Options`
lists the options. Every voice obeys `/compact` and `/exit`, runs a message that starts with `!`
in the shell, and holds a message that is sent in mid-turn until the turn ends. The voices:

    claude   `claude` on PATH, with Claude Code's flags, hooks, status line, transcript and screen;
             it also runs the hooks in the user's and the project's .claude/settings.json
    custom   an agent in the user's config that calls `mux report`; its prompt is "> "
    silent   the same, with nothing but its screen

The last two take `name` (by default the voice), `prompt` ("argv", "file" or "paste") and `config`
(more TOML for their table). The first of them becomes the default agent, unless claude is there.
"""

import json
import shlex
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tests.support.cues import without_request
from tests.support.steps import Gate, as_data

PLAYER = Path(__file__).parent / "player"
PROMPT_ARGUMENTS = {
    "argv": ["--", "{prompt}"],
    "file": ["--prompt-file", "{prompt_file}"],
    "paste": [],
}


@dataclass(frozen=True)
class Options:
    window: int | None = 200_000  # The size that the agent works with; None if it does not say.
    nominal_window: int | None = None  # What claude calls `context_window_size`, if that differs.
    model: str = "claude-standin"
    hooks: bool = True  # False silences claude's hooks and status line.
    interrupt_hook: bool = True  # False makes Escape leave no signal but the screen and transcript.
    mute: tuple[str, ...] = ()  # Hook events that never fire, as after a change in the CLI.
    garbled_log: bool = False  # Write the transcript in a format that mux does not know.
    trust_dialog: bool = False  # At start. Enter alone exits; Down and then Enter goes on.
    start_gate: Gate | None = None  # Stand here before drawing anything, and discard early input.
    exit_at_start: tuple[int, str] | None = None  # An exit code, and what to print first.
    swallow_enter: float = 0  # Ignore an Enter within this many seconds of a paste.
    placeholder: bool = True  # Show a long paste as "[Pasted text #1 +29 lines]".
    hint: str = ""  # Dim text in the empty input box.
    flicker: bool = False  # Drop the spinner and the busy hint from every third redraw.
    compaction_gate: Gate | None = None  # Stand here, with a still screen, while compacting.
    rate_limits: dict | None = None  # What claude's status line says of a subscription.
    compacted_usage: int = 2_000  # Tokens in use after a compaction.


class StandIn:
    def __init__(self, box, voice, *, name=None, prompt="argv", config="", **options):
        assert voice in ("claude", "custom", "silent"), f"no such voice: {voice}"
        self.name = name or voice
        self.options = Options(**options)
        self._voice = voice
        self._scripts = {}
        self._folder = box.root / f"standin-{self.name}"
        self._folder.mkdir()
        self._save()
        command = [sys.executable, "-I", "-S", "-X", "utf8", PLAYER / "main.py", self._folder]
        self.path = box.program(self.name, f'exec {shlex.join(map(str, command))} "$@"')
        if voice != "claude":
            self._declare(box, prompt, config)

    def _declare(self, box, prompt, config):
        if box.user_config.exists():
            text = box.user_config.read_text()
        else:
            text = "" if (box.bin / "claude").exists() else f'agent = "{self.name}"\n'
        command = json.dumps([self.name, *PROMPT_ARGUMENTS[prompt]])
        table = f'[agents.{self.name}]\ncommand = {command}\ncompact = "/compact"\n{config}\n'
        box.write(box.user_config, f"{text}\n{table}")

    def _save(self):
        scenario = {"voice": self._voice, "options": asdict(self.options), "scripts": self._scripts}
        draft = self._folder / "scenario.new"
        draft.write_text(json.dumps(scenario, default=lambda gate: str(gate.path)))
        draft.replace(self._folder / "scenario.json")  # A running player may read at any moment.

    def on(self, cue, *script):
        """Play these steps when a message contains `cue`. Return the cue."""
        self._scripts[cue] = [as_data(step) for step in script]
        self._save()
        return cue

    def configure(self, **options):
        """Change options, for players that are already running too."""
        self.options = replace(self.options, **options)
        self._save()

    def events(self, kind=None, task=None):
        """The log, oldest first. Each entry has `event`, `task`, `pid` and `time`.

        launch: argv, env, cwd. message: text, busy. dialog_key: key. key: key (Escape or C-c
        outside a dialog). early_input: text. context: hook, text. compaction: trigger.
        command: command, code, output. report: status, code, stderr. status_line: text.
        ready, stopped (by a hook), turn_end: nothing more.
        """
        log = self._folder / "log.jsonl"
        whole_lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
        return [
            entry
            for entry in map(json.loads, whole_lines)
            if kind in (None, entry["event"]) and (task is None or entry["task"] == str(task))
        ]

    def launches(self, task=None):
        return self.events("launch", task)

    def messages(self, task=None):
        """All that was submitted, the first prompt and commands such as `/compact` included.

        A brief's request for a commit message is left out; `events("message")` has it.
        """
        return [without_request(entry["text"]) for entry in self.events("message", task)]

    def dialog_keys(self, task=None):
        """The keys, and pasted texts, that reached an open dialog."""
        return [entry["key"] for entry in self.events("dialog_key", task)]

    def contexts(self, task=None):
        """The texts that hooks gave to the model as additional context."""
        return [entry["text"] for entry in self.events("context", task)]

    def compactions(self, task=None):
        """How many compactions have begun."""
        return len(self.events("compaction", task))

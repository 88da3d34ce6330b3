"""The player's loop. Work is a generator that yields while it waits, so keys are always read."""

import os
import subprocess
import sys
import termios
import time
from collections import deque
from pathlib import Path

from tests.support.player.console import Console, Paste
from tests.support.player.screen import Dialog, Draft, Screen
from tests.support.player.voices import VOICES


class Agent:
    def __init__(self, scenario, arguments):
        self.scenario = scenario
        if arguments == ["--version"]:
            print("2.1.358 (Claude Code)" if scenario.voice == "claude" else "1.0")
            sys.exit()
        scenario.log("launch", argv=arguments, env=dict(os.environ), cwd=str(Path.cwd()))
        if scenario.options.exit_at_start:
            code, text = scenario.options.exit_at_start
            print(text)
            sys.exit(code)
        self.voice = VOICES[scenario.voice](scenario, arguments)
        self.console = Console()
        self.screen = Screen(boxed=scenario.voice == "claude")
        self.inbox = deque()
        self.work = None
        self.busy = False
        self.pasted_at = float("-inf")

    def run(self):
        try:
            self._wait_to_start()
            self.console.open()
            self.work = self._start()
            while True:
                self._advance()
                self._draw()
                keys = self.console.keys(0.02 if self.work or self.inbox else 0.25)
                for key in keys:
                    self.scenario.reload()
                    self._on_key(key)
                self.scenario.reload()
        except (EOFError, OSError, termios.error):
            if os.isatty(0):
                raise  # Otherwise the pane has been closed, which is an ordinary end.

    def _wait_to_start(self):
        if gate := self.scenario.options.start_gate:
            for _ in self._stand_at(gate):
                if early := "".join(self.console.keys(0.02)):
                    self.scenario.log("early_input", text=early)

    def _advance(self):
        if not self.work and self.inbox:
            self.work = self._obey(self.inbox.popleft())
        if self.work:
            try:
                next(self.work)
            except StopIteration:
                self.work, self.busy = None, False

    def _draw(self):
        lines = self.screen.lines(self.console.width, self.scenario.options, busy=self.busy)
        self.console.draw(lines)

    def _exit(self, code, text=""):
        self.console.close(text)
        sys.exit(code)

    # Keys

    def _on_key(self, key):
        draft, options = self.screen.draft, self.scenario.options
        if self.screen.dialog:
            self._on_dialog_key(self.screen.dialog, key)
        elif isinstance(key, Paste):
            self.pasted_at = time.monotonic()
            breaks = key.count("\n")
            collapse = options.placeholder and (breaks > 2 or len(key) > 800)
            draft.add(key, f"[Pasted text #1 +{breaks} lines]" if collapse else None)
        elif key == "Enter":
            if draft.text.strip() and time.monotonic() - self.pasted_at >= options.swallow_enter:
                self.screen.draft = Draft()
                self._submit(draft)
        elif key in ("Escape", "C-c"):
            self.scenario.log("key", key=key)
            if self.busy:
                self._interrupt("stop")
            elif key == "C-c":
                self.screen.draft = Draft()
        elif key == "C-u":
            self.screen.draft = Draft()
        elif key == "BSpace":
            self.screen.draft = Draft() if draft.collapsed else Draft(*[draft.text[:-1]] * 2)
        elif len(key) == 1 and key.isprintable():
            draft.add(key)

    def _on_dialog_key(self, dialog, key):
        self.scenario.log("dialog_key", key=key)
        if isinstance(key, Paste):
            return
        if key in ("Up", "1", "Down", "2"):
            dialog.selected = int(key in ("Down", "2"))
        if key in ("Enter", "1", "2", "Escape"):
            dialog.accepted = key != "Escape" and "Yes" in dialog.choices[dialog.selected]
            self.screen.dialog = None

    def _submit(self, draft):
        self.scenario.log("message", text=draft.text, busy=self.busy)
        self.inbox.append(draft)

    def _interrupt(self, reason):
        self.work, self.busy, self.screen.compacting = None, False, False
        self.screen.print("  ⎿  Interrupted")
        self._draw()
        self.voice.interrupted(reason)

    # Work

    def _start(self):
        if self.scenario.options.trust_dialog:
            dialog = self.screen.dialog = Dialog("trust", str(Path.cwd()))
            while dialog.accepted is None:
                yield
            if not dialog.accepted:
                self._exit(1)
        self.busy = bool(self.voice.first_prompt)
        self._draw()
        self.voice.started()
        self.scenario.log("ready")
        if text := self.voice.first_prompt:
            self.scenario.log("message", text=text, busy=False)
            yield from self._obey(Draft(text, text))

    def _obey(self, message):
        self.busy = True
        self.screen.print(f"❯ {message.shown}" if self.screen.boxed else f"you: {message.shown}")
        command = message.text.split()[:1]
        if command == ["/exit"]:
            self.voice.exiting()
            self._exit(0)
        elif command == ["/compact"]:
            yield from self._compact("manual")
        elif message.text.startswith("!"):
            yield from self._shell(message.text[1:])
        else:
            self._draw()
            self.scenario.hear(message.text)
            self.voice.prompted(message.text, collapsed=message.collapsed)
            while not (yield from self._play(self.scenario.next_step())):
                yield
            self.scenario.log("turn_end")

    def _play(self, step):
        """Play one step, and return whether it ends the turn."""
        match step["do"]:
            case "tool":
                return (yield from self._use_tool(step["name"], step["input"]))
            case "dialog":
                return (yield from self._ask(Dialog(step["kind"], step["text"])))
            case "say":
                self._conclude(f"● {step['text']}")
                self.busy = self.voice.finished(step["text"], background=step["background"])
                return not self.busy
            case "fail":
                text = f"API Error: Request rejected ({step['status']})"
                self._conclude(f"∷ {text}")
                self.voice.failed(step["status"], text)
                return True
            case "usage":
                self.voice.tokens = step["tokens"]
            case "gate":
                yield from self._stand_at(step["path"])
            case "auto_compact":
                yield from self._compact("auto")
            case "exit":
                self._exit(step["code"], step["text"])
        return False

    def _conclude(self, text):
        # Claude looks busy while its last hooks run. An agent that reports "idle" already is.
        self.busy = self.screen.boxed
        self.screen.print(text)
        self._draw()

    def _use_tool(self, name, arguments):
        call = {"tool_name": name, "tool_input": arguments}
        self.screen.print(f"● {name}({next(iter(arguments.values()), '')})")
        self.voice.tool_begins(call)
        if name == "Bash":
            yield from self._shell(arguments["command"])
        elif name == "Write":
            path = Path(arguments["file_path"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(arguments["content"])
        return self._tool_ended(call)

    def _tool_ended(self, call):
        if stop := self.voice.tool_ended(call):
            self.screen.print("  ⎿  A hook stopped the turn")
            self.scenario.log("stopped")
        return stop

    def _shell(self, command):
        # A file rather than a pipe, which a child left in the background would hold open.
        output = self.scenario.folder / f"output-{os.getpid()}"
        with output.open("w") as file:
            process = subprocess.Popen(
                ["sh", "-c", command], stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )
        try:
            while process.poll() is None:
                yield
        finally:
            process.kill()  # It still runs only if the turn was interrupted.
        text = output.read_text(errors="replace")
        self.scenario.log("command", command=command, code=process.returncode, output=text)
        self.screen.print(text.rstrip())

    def _ask(self, dialog):
        if dialog.kind == "question":
            arguments = {"questions": [{"question": dialog.text}]}
            call = {"tool_name": "AskUserQuestion", "tool_input": arguments}
        else:
            call = {"tool_name": "Bash", "tool_input": {"command": dialog.text}}
        self.voice.tool_begins(call)
        self.screen.dialog = dialog
        self._draw()
        self.voice.asking(call)
        while dialog.accepted is None:
            yield
        if not dialog.accepted:
            self._interrupt("permission_denied")
            return True
        return self._tool_ended(call)

    def _compact(self, trigger):
        self.scenario.log("compaction", trigger=trigger)
        self.screen.compacting = True
        self._draw()
        self.voice.compacting(trigger)
        if gate := self.scenario.options.compaction_gate:
            yield from self._stand_at(gate)
        before, self.voice.tokens = self.voice.tokens, self.scenario.options.compacted_usage
        self.voice.compacted(trigger, before)
        self.screen.compacting = False
        self.screen.print("  ⎿  Compacted")

    def _stand_at(self, gate):
        Path(gate).with_suffix(".reached").touch()
        while not Path(gate).exists():
            yield

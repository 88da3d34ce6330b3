"""How a player tells the outside what it is doing."""

import contextlib
import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from tests.support.player.scenario import append_json, dashed

FRESH_USAGE = 2_000


class Silent:
    """Says nothing. The other voices override what they have a signal for."""

    def __init__(self, scenario, arguments):
        self.scenario = scenario
        self.tokens = FRESH_USAGE
        split = arguments.index("--") if "--" in arguments else len(arguments)
        self._flags = arguments[:split]
        self.first_prompt = " ".join(arguments[split + 1 :])
        if path := self.flag("--prompt-file"):
            self.first_prompt = Path(path).read_text()

    def flag(self, name):
        """The flag's last value, or None."""
        joined = (word.split("=", 1) for word in self._flags if "=" in word)
        return dict([*joined, *zip(self._flags, self._flags[1:], strict=False)]).get(name)

    def started(self): ...
    def prompted(self, text, *, collapsed): ...
    def tool_begins(self, call): ...
    def asking(self, call): ...
    def failed(self, status, text): ...
    def interrupted(self, reason): ...
    def compacting(self, trigger): ...
    def compacted(self, trigger, before): ...
    def exiting(self): ...

    def tool_ended(self, call):
        """Return whether the turn must stop here."""
        return False

    def finished(self, text, *, background):
        """Return whether the turn must go on after all."""
        return False


class Custom(Silent):
    """Calls `mux report`."""

    def _report(self, status):
        command = ["mux", "report", status, "--used", str(self.tokens)]
        if window := self.scenario.options.window:
            command += ["--window", str(window)]
        done = subprocess.run(command, input="", capture_output=True, text=True, check=False)
        self.scenario.log("report", status=status, code=done.returncode, stderr=done.stderr)

    def started(self):
        if not self.first_prompt:
            self._report("idle")

    def prompted(self, text, *, collapsed):
        self._report("working")

    def tool_begins(self, call):
        self._report("working")

    def asking(self, call):
        self._report("waiting")

    def tool_ended(self, call):
        self._report("working")
        return False

    def finished(self, text, *, background):
        self._report("idle")
        return False

    def failed(self, status, text):
        self._report("waiting")

    def interrupted(self, reason):
        if self.scenario.options.interrupt_hook:
            self._report("idle")

    def compacting(self, trigger):
        self._report("compacting")

    def compacted(self, trigger, before):
        self._report("compacted")


class Claude(Silent):
    """Runs hooks and a status line, and writes a transcript, as Claude Code does."""

    def __init__(self, scenario, arguments):
        super().__init__(scenario, arguments)
        settings = self.flag("--settings")
        self._settings = json.loads(Path(settings).read_text()) if settings else {}
        self._hooks = [self._settings, *map(_settings_in, (Path.home(), Path.cwd()))]
        self._resumed = bool(self.flag("--resume"))
        self._session = self.flag("--resume") or self.flag("--session-id") or os.urandom(16).hex()
        self._cwd = Path.cwd()
        folder = Path.home() / ".claude/projects" / dashed(self._cwd)[:200]
        folder.mkdir(parents=True, exist_ok=True)
        elsewhere = folder.parent.glob(f"*/{self._session}.jsonl") if self._resumed else iter(())
        self._transcript = next(elsewhere, folder / f"{self._session}.jsonl")
        self._stop_hook_active = False
        if self._resumed and not self._transcript.exists():
            sys.exit(f"No conversation found with session ID: {self._session}")
        if not self._resumed and self._transcript.exists():
            sys.exit(f"Error: Session ID {self._session} is already in use.")

    def started(self):
        self._hook("SessionStart", source="resume" if self._resumed else "startup")
        self._status_line(None)

    def prompted(self, text, *, collapsed):
        if collapsed:
            text = f'\n\n<pasted_content id="a1b2">\n{text}\n</pasted_content id="a1b2">\n'
        self._stop_hook_active = False
        self._hook("UserPromptSubmit", prompt=text)
        self._record(type="user", message={"role": "user", "content": text})

    def tool_begins(self, call):
        self._reply({"type": "tool_use", "name": call["tool_name"], "input": call["tool_input"]})
        self._hook("PreToolUse", **call)

    def tool_ended(self, call):
        result = {"type": "tool_result", "content": ""}
        self._record(type="user", message={"role": "user", "content": [result]})
        answers = self._hook("PostToolUse", **call, tool_response="")
        answers += self._hook("PostToolBatch", tool_calls=[call], context_window=self._size())
        return any(answer.get("continue") is False for answer in answers)

    def asking(self, call):
        self._hook("PermissionRequest", **call)

    def finished(self, text, *, background):
        self._reply({"type": "text", "text": text})
        answers = self._hook(
            "Stop",
            last_assistant_message=text,
            stop_hook_active=self._stop_hook_active,
            background_tasks=[{"id": "b1", "type": "shell"}] if background else [],
            context_window=self._size(),
        )
        self._stop_hook_active = any(_context(a) or a.get("decision") == "block" for a in answers)
        if self._stop_hook_active:
            refusal = {"type": "hook_blocking_error", "hookEvent": "Stop"}
            self._record(type="attachment", attachment=refusal)
        else:
            self._record(type="system", subtype="turn_duration")
        return self._stop_hook_active

    def failed(self, status, text):
        content = [{"type": "text", "text": text}]
        message = {"model": "<synthetic>", "content": content, "usage": _usage(0)}
        self._record(type="assistant", message=message, isApiErrorMessage=True)
        error = "rate_limit" if status == 429 else "server_error" if status >= 500 else "unknown"
        self._hook("StopFailure", error=error, last_assistant_message=text)

    def interrupted(self, reason):
        content = [{"type": "text", "text": "[Request interrupted by user]"}]
        self._record(type="user", message={"role": "user", "content": content})
        if self.scenario.options.interrupt_hook:
            self._hook("Interrupt", reason=reason)

    def compacting(self, trigger):
        self._hook("PreCompact", trigger=trigger, custom_instructions=None)

    def compacted(self, trigger, before):
        self._hook("SubagentStop", agent_id="summariser", agent_type="")
        self._hook("SessionStart", source="compact")
        self._hook("PostCompact", trigger=trigger, compact_summary="Earlier work, in short.")
        sizes = {"trigger": trigger, "preTokens": before, "postTokens": self.tokens}
        self._record(type="system", subtype="compact_boundary", compactMetadata=sizes)
        self._status_line(0)

    def exiting(self):
        self._hook("SessionEnd", reason="prompt_input_exit")

    def _size(self):
        options = self.scenario.options
        size = options.nominal_window or options.window
        return {"context_window_size": size} if size else {}

    def _reply(self, block):
        message = {"role": "assistant", "model": self.scenario.options.model, "content": [block]}
        message["stop_reason"] = "end_turn" if block["type"] == "text" else "tool_use"
        self._record(type="assistant", message=message | {"usage": _usage(self.tokens)})
        self._status_line(self.tokens)

    def _record(self, **row):
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        common = {"timestamp": now, "sessionId": self._session, "isSidechain": False}
        garbled = self.scenario.options.garbled_log
        append_json(self._transcript, {"v2": [row]} if garbled else row | common)

    def _status_line(self, tokens):
        if not (command := self._settings.get("statusLine", {}).get("command")):
            return
        options = self.scenario.options
        known = tokens is not None and options.window
        context = self._size() | {
            "total_input_tokens": tokens or 0,
            "current_usage": None if tokens is None else _usage(tokens),
            "used_percentage": min(100, round(100 * tokens / options.window)) if known else None,
        }
        plan = {"rate_limits": options.rate_limits} if known and options.rate_limits else {}
        if text := _answer(
            self._start(command, model={"id": options.model}, context_window=context, **plan)
        ):
            self.scenario.log("status_line", text=text)

    def _hook(self, event, **fields):
        """Run the event's hooks side by side, and return the answers that are JSON objects."""
        if event in self.scenario.options.mute:
            return []
        matched = ("tool_name", "source", "trigger", "notification_type")
        subject = next((fields[name] for name in matched if fields.get(name)), "")
        started = [
            self._start(hook["command"], hook_event_name=event, **fields)
            for settings in self._hooks
            for group in settings.get("hooks", {}).get(event, [])
            if group.get("matcher", "") in ("", "*") or re.fullmatch(group["matcher"], subject)
            for hook in group["hooks"]
        ]
        answers = [json.loads(output) for output in map(_answer, started) if output.startswith("{")]
        for text in filter(None, map(_context, answers)):
            self.scenario.log("context", hook=event, text=text)
            self.scenario.hear(text)
        return answers

    def _start(self, command, **fields):
        if not self.scenario.options.hooks:
            return None
        common = {"session_id": self._session, "transcript_path": self._transcript}
        payload = common | {"cwd": self._cwd} | fields
        text = json.dumps(payload, default=str, ensure_ascii=False, separators=(",", ":"))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(["sh", "-c", command], text=True, **pipes)
        with contextlib.suppress(BrokenPipeError), process.stdin:  # It need not read its input.
            process.stdin.write(text + "\n")
        process.stdin = None
        return process


def _answer(hook):
    """What a hook has printed. Exit code 2 stands for a refusal."""
    if hook is None:
        return ""
    output, reason = hook.communicate()
    refusal = json.dumps({"decision": "block", "reason": reason})
    return refusal if hook.returncode == 2 else output.strip()


def _settings_in(folder):
    file = folder / ".claude/settings.json"
    with contextlib.suppress(OSError, ValueError):
        return json.loads(file.read_text())
    return {}


def _context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext")


def _usage(tokens):
    # Mostly cached, as in a real conversation: reading `input_tokens` alone must not pass.
    fresh = tokens // 20
    return {
        "input_tokens": fresh,
        "cache_creation_input_tokens": fresh,
        "cache_read_input_tokens": tokens - 2 * fresh,
        "output_tokens": 1,
    }


VOICES = {"silent": Silent, "custom": Custom, "claude": Claude}

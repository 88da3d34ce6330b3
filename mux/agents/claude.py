"""Claude Code: its per-launch settings and its transcript."""

import json
import os
import shlex
from collections.abc import Mapping
from datetime import datetime
from functools import reduce
from pathlib import Path
from typing import Any

from mux.agents.adapter import Prepared, Setting
from mux.agents.signals import STATUS_LINE, Reading, dig, tokens
from mux.config.schema import overlay
from mux.errors import BadInput
from mux.files import write_private

DEFAULT_WINDOW = 400_000
"""What the CLI works with, even on a model whose window is a million tokens."""
_RESERVE = 33_000
"""The CLI compacts by itself this far below its window."""
_SMALLEST_OWN_WINDOW = 100_000
_REPLIES = {"PostToolBatch": "halt"}
_TAILS = (2**16, 2**20, 2**24)
_USAGE_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def prepare(setting: Setting, args: list[str]) -> Prepared:
    args, given = _take_settings(args, setting.worktree)
    theirs = reduce(overlay, [*_settings_files(setting), given])

    def hook(*words: str) -> dict[str, str]:
        command = shlex.join(["/bin/sh", str(setting.run_dir / "signal.sh"), *words])
        return {"type": "command", "command": command}

    hooks = {event: list(rules) for event, rules in (dig(given, dict, "hooks") or {}).items()}
    for event in dict.fromkeys(rule.event for rule in setting.agent.hooks):
        hooks.setdefault(event, []).append({"hooks": [hook(event, _REPLIES.get(event, ""))]})
    restate = {"matcher": "compact", "hooks": [hook("Restate", "restate")]}
    hooks.setdefault("SessionStart", []).append(restate)
    if own_line := dig(theirs, str, "statusLine", "command"):
        write_private(setting.run_dir / "status-line", own_line)
    allowed = [*(dig(given, list, "permissions", "allow") or []), f"Read(/{setting.texts}/**)"]
    ours = {
        "hooks": hooks,
        "statusLine": (dig(theirs, dict, "statusLine") or {}) | hook(STATUS_LINE, "status-line"),
        "permissions": {"allow": allowed},
    }
    file = write_private(setting.run_dir / "settings.json", json.dumps(overlay(given, ours)))
    args = [*args, "--settings", str(file)]

    env = {**(dig(theirs, dict, "env") or {}), **setting.env}
    if theirs.get("autoCompactEnabled") is False or env.get("DISABLE_AUTO_COMPACT") == "1":
        return Prepared(args)
    chosen = (
        _option(args, "--autocompact")
        or env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW")
        or theirs.get("autoCompactWindow")
    )
    if chosen:
        return Prepared(args, _token_count(str(chosen)))
    if setting.compact_at is not None:
        limit = int((setting.agent.window or DEFAULT_WINDOW) * setting.compact_at / 100)
        if _SMALLEST_OWN_WINDOW <= limit + _RESERVE <= DEFAULT_WINDOW:
            return Prepared([*args, "--autocompact", str(limit + _RESERVE)], DEFAULT_WINDOW, limit)
    return Prepared(args, DEFAULT_WINDOW)


def find_transcript(conversation: str, env: Mapping[str, str]) -> Path | None:
    logs = (folder / f"{conversation}.jsonl" for folder in _home(env).glob("projects/*"))
    return next((log for log in logs if log.is_file()), None)


def read_usage(transcript: Path) -> Reading | None:
    if not transcript.is_file():
        return None
    with transcript.open("rb") as log:
        size = log.seek(0, os.SEEK_END)
        for tail in _TAILS:
            log.seek(max(0, size - tail))
            for line in reversed(log.read().splitlines()):
                if (b'"usage"' in line or b"compact_boundary" in line) and (found := _row(line)):
                    return found
            if tail >= size:
                break
    return None


def restate_reply(text: str) -> str:
    output = {"hookEventName": "SessionStart", "additionalContext": text}
    return json.dumps({"hookSpecificOutput": output})


def halt_reply() -> str:
    return json.dumps({"continue": False, "stopReason": "mux pauses to compact the context"})


def _row(line: bytes) -> Reading | None:
    try:
        row = json.loads(line)
        at = datetime.fromisoformat(dig(row, str, "timestamp") or "").timestamp()
    except ValueError:
        return None  # Cut off by the tail, or still being written.
    if row.get("isSidechain"):
        return None
    if row.get("subtype") == "compact_boundary":
        return Reading(tokens(row, "compactMetadata", "postTokens") or 0, at, estimate=True)
    used = sum(tokens(row, "message", "usage", field) or 0 for field in _USAGE_FIELDS)
    return Reading(used, at) if row.get("type") == "assistant" and used else None


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME", "/"), ".claude"))


def _settings_files(setting: Setting) -> list[dict[str, Any]]:
    """The user's settings in rising order, from their checkout and never from the worktree."""
    project = setting.checkout / ".claude"
    found = []
    for path in (
        _home(setting.env) / "settings.json",
        project / "settings.json",
        project / "settings.local.json",
    ):
        try:
            found.append(dict(json.loads(path.read_bytes())))
        except (OSError, ValueError, TypeError):
            continue  # It is absent, or the CLI itself will complain of it.
    return found


def _option(args: list[str], flag: str) -> str | None:
    """The last value given to a flag."""
    words = _split(args, flag)
    return next((words[i + 1] for i in reversed(range(len(words) - 1)) if words[i] == flag), None)


def _split(args: list[str], flag: str) -> list[str]:
    return [w for arg in args for w in (arg.split("=", 1) if arg.startswith(f"{flag}=") else [arg])]


def _take_settings(args: list[str], worktree: Path) -> tuple[list[str], dict[str, Any]]:
    """Only the last `--settings` counts, so the user's own is folded into mux's."""
    value = _option(args, "--settings")
    if value is None:
        return args, {}
    words = _split(args, "--settings")
    rest = [w for i, w in enumerate(words) if "--settings" not in words[max(0, i - 1) : i + 1]]
    try:
        inline = value.lstrip().startswith("{")
        return rest, dict(json.loads(value if inline else (worktree / value).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise BadInput(f"cannot read the agent's --settings: {error}", "Correct it.") from error


def _token_count(text: str) -> int:
    number = text.lower().replace("k", "000").replace("m", "000000")
    return int(number) if number.isdecimal() else DEFAULT_WINDOW

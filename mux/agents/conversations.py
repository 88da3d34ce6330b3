"""Finds the conversations that Claude Code and Codex have kept, and those that still run."""

import glob
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mux.agents import logs
from mux.agents.adapter import json_file
from mux.agents.signals import dig
from mux.config.profile import Profile
from mux.util import process

_AT_EACH_END = 2**19
"""The bytes of a log that are read at its start and at its end. It may have hundreds of MB."""
_STARTS_WITHIN = 120
"""Seconds from the start of a process to the time that Claude Code records for it."""
Rows = list[Any]


@dataclass(frozen=True)
class Conversation:
    """`folder` is where it last worked, and `at` when."""

    agent: str
    id: str
    log: Path
    folder: Path
    title: str
    at: float


def can_be_found(agent: Profile) -> bool:
    return agent.adapter in _READERS


def logs_of(agent: Profile, env: Mapping[str, str], start_of_id: str = "") -> list[Path]:
    pattern = logs.pattern_of(agent, env).replace("{conversation}", f"{glob.escape(start_of_id)}*")
    return [*map(Path, glob.glob(pattern))]  # noqa: PTH207 (it is absolute)


def read(name: str, agent: Profile, log: Path) -> Conversation | None:
    """None if it has no prompt, is a subagent's, or is in a format that mux does not know."""
    with suppress(OSError), log.open("rb") as stream:
        head, size = stream.read(_AT_EACH_END), log.stat().st_size
        stream.seek(max(len(head), size - _AT_EACH_END))
        rows = _rows(head + b"\n" * (size > 2 * _AT_EACH_END) + stream.read(_AT_EACH_END))
        conversation, folder, title = _READERS[agent.adapter or ""](log, rows)
        if conversation and folder and title:
            return Conversation(name, conversation, log, Path(folder), title, log.stat().st_mtime)
    return None


def _rows(data: bytes) -> Rows:
    rows = []
    for line in data.splitlines():
        with suppress(ValueError, RecursionError):  # It is cut off.
            rows.append(json.loads(line))
    return rows


def _texts(rows: Rows, path: str, kind: str | None = None) -> list[str]:
    fitting = (row for row in rows if kind in (None, dig(row, str, "type")))
    return [text for row in fitting if (text := dig(row, str, path))]


def _typed(texts: list[str]) -> list[str]:
    """Both CLIs put their own notes in a tag or under a heading, in the user's name."""
    return [text for text in texts if not text.lstrip().startswith(("<", "# AGENTS.md"))]


def _of_claude(log: Path, rows: Rows) -> tuple[str, str, str]:
    """When a worktree session ends, its log moves to the main checkout's, so the rows are asked."""
    rows = [row for row in rows if not dig(row, bool, "isSidechain")]
    said = [row for row in rows if dig(row, str, "type") == "user" and not dig(row, bool, "isMeta")]
    prompts = [
        dig(r, str, "message.content") or dig(r, str, "message.content.0.text") for r in said
    ]
    titles = [*_texts(rows, "customTitle")[-1:], *_typed([*filter(None, prompts)]), ""]
    folders = _texts(rows, "cwd", "assistant")[-1:] + _texts(rows, "cwd")[:1]
    return log.stem, next(iter(folders), ""), titles[0]


def _of_codex(_log: Path, rows: Rows) -> tuple[str, str, str]:
    meta = next((row for row in rows if dig(row, str, "type") == "session_meta"), None)
    if not dig(meta, str, "payload.source"):  # That of a subagent is an object.
        return "", "", ""
    said = [row for row in rows if dig(row, str, "payload.role") == "user"]
    prompts = _typed(_texts(said, "payload.content.0.text"))
    folders = _texts([meta], "payload.cwd") + _texts(rows, "payload.cwd", "turn_context")
    return dig(meta, str, "payload.id") or "", "".join(folders[-1:]), "".join(prompts[:1])


_READERS: dict[str, Callable[[Path, Rows], tuple[str, str, str]]] = {
    "claude": _of_claude,
    "codex": _of_codex,
}


@dataclass(frozen=True)
class Running:
    """A process of a CLI that has a conversation open."""

    agent: str
    pid: int
    id: str
    folder: Path


def running(name: str, agent: Profile, env: Mapping[str, str]) -> Iterator[Running]:
    if agent.adapter == "claude":  # It keeps a file for each process, which a kill leaves behind.
        home = Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME", ""), ".claude"))
        for facts in map(json_file, home.glob("sessions/*.json")):
            pid, began = dig(facts, int, "pid"), (dig(facts, int, "startedAt") or 0) / 1000
            if pid and process.began_near(pid, began, _STARTS_WITHIN):
                folder = Path(dig(facts, str, "cwd") or "")
                yield Running(name, pid, dig(facts, str, "sessionId") or "", folder)
    else:  # Codex holds its log open.
        for pid, file in process.open_files_of("codex"):
            if file.match("rollout-*.jsonl") and (found := read(name, agent, file)):
                yield Running(name, pid, found.id, found.folder)

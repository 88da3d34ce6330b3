"""Every key of an agent's profile."""

import re
from typing import Annotated, Literal

from pydantic import Field

from mux.config.values import (
    Command,
    Pattern,
    Seconds,
    Section,
    Threshold,
    Tokens,
    Variables,
)

SignalKind = Literal[
    "ready", "cleared", "prompt", "working", "boundary", "waiting", "idle", "completed",
    "interrupted", "failed", "paused", "limited", "halted", "compacting", "compacted",
    "compact_failed", "answered", "usage", "retrying", "compacting_aside", "said",
    "stopping", "pausing", "ended", "continued", "queued", "dequeued", "hook_left_running",
    "background_began", "background_ended",
]  # fmt: skip


class ScreenPatterns(Section):
    """How to read an agent's screen. Only its live area, at the bottom, is searched."""

    input: Pattern | None = None
    """The start of the input line; or, with a group named `text`, the whole input box."""
    hint: Pattern | None = None
    """Placeholder text in the input box, which does not count as a draft."""
    above: Annotated[int, Field(ge=0)] = 0
    """How many lines above the box belong to the live area."""
    busy: Pattern | None = None
    dialog: Pattern | None = None
    retrying: Pattern | None = None
    compact_failed: Pattern | None = None
    background: Pattern | None = None
    """Matches while background work can still wake the agent."""
    busy_title: Pattern | None = None
    ready_title: Pattern | None = None
    """The title with which the CLI says that a turn has ended, after all of its hooks."""
    dialog_title: Pattern | None = None

    @property
    def is_boxed(self) -> bool:
        return "text" in re.compile(self.input or "").groupindex


class UsageFields(Section):
    """The payload fields that hold usage. Of several reports with one `key`, the largest counts."""

    key: str
    input: list[str] = []
    output: list[str] = []
    cost: str | None = None
    restarts: bool = False


class Rule(Section):
    """What a hook's payload or a row of a log means. Fields are named by paths, like `a.b`."""

    event: str | None = None
    when: dict[str, Pattern] = {}
    """Fields that must match these patterns whole."""
    has: str | None = None
    """A field that must not be empty."""
    signal: SignalKind | None = None
    text: str = ""
    """The signal's text; `{field}` stands for a field."""
    used: list[str] = []
    """The fields that add up to the tokens in the context."""
    estimate: bool = False
    window: str | Tokens | None = None
    until: str | None = None
    spent: UsageFields | None = None
    matcher: str | None = None
    reply: list[Literal["restate", "remind", "halt"]] = []


class Profile(Section):
    """How to launch, resume, hear from, talk to and compact one CLI."""

    command: Command | None = None
    resume: Command | None = None
    compact: str | None = None
    compact_at: Threshold | None = None
    window: Annotated[int, Field(gt=0)] | None = None
    prompt_args: list[str] = []
    session_args: list[str] = []
    resume_args: list[str] = []
    model_args: list[str] = []
    yolo_args: list[str] = []
    read_only_args: list[str] = []
    read_only_env: Variables = {}
    headless: Command | None = None
    scratch_args: list[str] = []
    """Added to a headless call in a scratch checkout."""
    prompt_on_resume: bool = True
    label: Pattern | None = None
    """A first prompt that matches gets mux's label, so that the CLI takes it as plain text."""
    unrestricted: bool = False
    """Whether the agent runs any command without asking, as a shell does."""
    pad: Pattern | None = None
    """A text that matches gets a space at its end, so that the CLI takes it as plain text."""
    multiline: bool | None = None
    """Whether a paste may hold line breaks. By default it may, unless the agent reads by lines."""
    fallback: str | None = None
    """The agent that takes over when this one stays limited or keeps crashing."""
    quiet_after: Seconds = 10
    install: str = ""
    max_parallel: Annotated[int, Field(ge=1)] | None = None
    env: Variables = Field(default={}, repr=False)
    env_file: str | None = None
    tested: str = ""
    adapter: Literal["claude", "codex", "gemini", "copilot", "opencode", "qwen"] | None = None
    mcp: bool = True
    """Whether the adapter gives the agent mux's MCP tools."""
    screen: ScreenPatterns = ScreenPatterns()
    hooks: list[Rule] = []
    log: list[Rule] = []
    log_lag: Annotated[float, Field(ge=0, le=5)] = 0
    """How long after the hook that ends a turn its last rows can reach the log."""
    next_turn_lag: Annotated[float, Field(ge=0, le=5)] = 0
    """How long after a turn has `ended` the CLI can show that it has taken up queued input."""
    side_logs: str | None = None
    """The logs of subagents, as a pattern below the transcript's path without its suffix."""
    transcripts: list[str] = []
    """Globs for a conversation's log. The first whose variables are all set is used."""
    context_reply: str = (
        '{"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": {text}}}'
    )

    @property
    def program(self) -> str:
        return self.command[0] if self.command else ""

    @property
    def can_resume(self) -> bool:
        return bool(self.resume or self.resume_args)

    @property
    def has_read_only_mode(self) -> bool:
        return bool(self.read_only_args or self.read_only_env)

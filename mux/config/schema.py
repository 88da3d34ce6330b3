"""Every key that a configuration file or an agent profile may hold."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator


def _percent(value: object) -> object:
    if isinstance(value, str) and value.strip().lower() == "off":
        return "off"
    if isinstance(value, bool) or not isinstance(value, int | float) or not 1 <= value <= 100:
        raise ValueError('should be a percentage from 1 to 100, or "off"')
    return value


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"should be a regular expression ({error})") from error
    return value


def _script(value: str) -> str:
    if "\xa0" in value:
        raise ValueError("holds a no-break space, which a shell does not take for a space")
    return value


def _variables(value: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in value):
        raise ValueError("should have names of letters, digits and underscores")
    return value


def _prefix(value: str) -> str:
    parts = f"{value}1".split("/")
    if not all(re.fullmatch(r"\w([\w+-]|\.(?!\.|lock$|$))*", part) for part in parts):
        raise ValueError('should be the start of a branch name, such as "mux/" or "ana/wip-"')
    return value


Variables = Annotated[dict[str, str], AfterValidator(_variables)]
Script = Annotated[str, AfterValidator(_script)]
Threshold = Annotated[float | Literal["off"], BeforeValidator(_percent)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Command = Annotated[list[str], Field(min_length=1)]
Tokens = Annotated[int, Field(gt=0)]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
TmuxKey = Annotated[str, Field(pattern=r"^([CM]-)+[A-Za-z0-9]$|^F([1-9]|1[0-2])$")]
SignalKind = Literal[
    "ready", "cleared", "prompt", "working", "boundary", "waiting", "idle", "completed",
    "interrupted", "failed", "paused", "limited", "halted", "compacting", "compacted",
    "compact_failed", "answered", "usage", "retrying", "compacting_aside", "said",
]  # fmt: skip


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    @field_validator("*")
    @classmethod
    def _no_nul(cls, value: object) -> object:
        texts = [*value.values()] if isinstance(value, dict) else value
        texts = texts if isinstance(texts, list) else [texts]
        if any(isinstance(text, str) and "\0" in text for text in texts):
            raise ValueError("holds a NUL character, which no program can be given")
        return value


class ScreenPatterns(Section):
    """How to read an agent's screen. Only its live area, at the bottom, is searched."""

    input: Pattern | None = None
    """The start of the input line; or, with a group named `text`, the whole input box."""
    hint: Pattern | None = None
    """What shows in the box and is no draft."""
    above: Annotated[int, Field(ge=0)] = 0
    """How many lines above the box belong to the live area."""
    busy: Pattern | None = None
    dialog: Pattern | None = None
    retrying: Pattern | None = None
    compact_failed: Pattern | None = None
    busy_title: Pattern | None = None
    dialog_title: Pattern | None = None

    @property
    def is_boxed(self) -> bool:
        return "text" in re.compile(self.input or "").groupindex


class Spends(Section):
    """Where a payload says what was spent. Of several with one `key`, the largest counts."""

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
    spent: Spends | None = None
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
    prompt_on_resume: bool = True
    label: Pattern | None = None
    """A first prompt that matches gets mux's label, so that the CLI takes it as plain text."""
    unrestricted: bool = False
    """It runs any command without asking, as a shell does."""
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
    screen: ScreenPatterns = ScreenPatterns()
    hooks: list[Rule] = []
    log: list[Rule] = []
    log_lag: Annotated[float, Field(ge=0, le=5)] = 0
    """How long after the hook that ends a turn its last rows can reach the log."""
    side_logs: str | None = None
    """The logs of subagents, as a pattern below the transcript's path without its suffix."""
    transcripts: list[str] = []
    """Where a conversation's log lies. The first whose variables are all set counts."""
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


class Watchdog(Section):
    compact_at: Threshold = 80
    compact_timeout: Seconds = 600
    cooldown: Seconds = 120
    compact_attempts: Annotated[int, Field(ge=1)] = 3
    hand_over: bool = True
    stop_idle_after: Seconds = 3600
    restarts: Annotated[int, Field(ge=0)] = 3
    restart_after: Seconds = 5
    retries: Annotated[int, Field(ge=0)] = 5
    retry_after: Seconds = 2
    failover_after: Seconds = 300
    stall_after: Seconds = 600


class Budget(Section):
    task_tokens: Tokens | None = None
    task_cost: Dollars | None = None
    day_tokens: Tokens | None = None
    day_cost: Dollars | None = None


class Lifecycle(Section):
    post_create: Script | None = None
    pre_merge: Script | None = None
    post_merge: Script | None = None
    pre_remove: Script | None = None


DISPOSABLE = [
    "node_modules", ".venv", "venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache",
    ".tox", ".nox", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".gradle",
]  # fmt: skip
"""Folders that a tool makes again."""

AGENT_FILES = [
    ".mcp.json", "CLAUDE.md", "AGENTS.md", "GEMINI.md", "QWEN.md", ".claude", ".codex", ".gemini",
    ".qwen", ".cursor", ".cursorrules", ".opencode", "opencode.json*", ".aider*", ".github/hooks",
    ".github/copilot-instructions.md",
]  # fmt: skip
"""What an agent CLI reads from its worktree as settings or as instructions."""
PROTECTED = [
    ".mux.toml", ".worktreeinclude", *AGENT_FILES, ".github/workflows", ".github/actions",
    ".gitlab-ci.yml", ".circleci", ".buildkite", ".ci", ".travis.yml", "azure-pipelines.yml",
    "Jenkinsfile", ".husky", ".githooks", ".pre-commit-config.yaml", "*lefthook*.yml", "hooks/*.sh",
    ".envrc",
]  # fmt: skip
"""The configuration of mux, of agents and of CI, and hook scripts."""


class Config(Section):
    agent: str | None = None
    base: str | None = None
    land: Literal["merge", "pr"] = "merge"
    fetch_every: Seconds = 300
    poll_every: Seconds = 60
    max_parallel: Annotated[int, Field(ge=1)] = 6
    min_free_memory: Annotated[int, Field(ge=0)] = 512
    env_file: str | None = None
    check: Script | None = None
    check_timeout: Seconds = 3600
    protected: list[Annotated[str, Field(pattern=r"\S")]] = PROTECTED
    setup: Script | None = None
    copy_files: list[Annotated[str, Field(pattern=r"^[^\n]+$")]] = []
    wrap: list[str] = []
    disposable: list[Annotated[str, Field(pattern=r"^[^/]+/?$")]] = DISPOSABLE
    worktree_dir: str | None = None
    branch_prefix: Annotated[str, AfterValidator(_prefix)] = "mux/"
    attach: Literal["here", "window", "split"] = "here"
    keep_awake: bool = True
    hooks: Lifecycle = Lifecycle()
    instructions: str = ""
    detach_key: TmuxKey = "C-q"
    next_key: TmuxKey = "M-n"
    notify: Script | None = None
    alerts: list[Literal["bell", "desktop"]] = ["bell", "desktop"]
    theme: Literal["auto", "dark", "light"] = "auto"
    keys: dict[str, str] = {}
    watchdog: Watchdog = Watchdog()
    budget: Budget = Budget()
    routing: dict[str, str] = {}
    agents: dict[str, Profile] = {}

    def compact_at(self, profile: Profile) -> float | None:
        """The threshold for that agent, in percent, or None if compaction is off."""
        threshold = profile.compact_at or self.watchdog.compact_at
        return None if threshold == "off" else threshold


def overlay(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """Tables are joined key by key; any other value of `upper` replaces that of `lower`."""
    joined = dict(lower)
    for key, value in upper.items():
        both_tables = isinstance(value, dict) and isinstance(joined.get(key), dict)
        joined[key] = overlay(joined[key], value) if both_tables else value
    return joined

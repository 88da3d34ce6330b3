"""Every key that a configuration file may hold."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from mux.config.profile import Profile
from mux.config.teams import Role, Subtasks, Team, named
from mux.config.values import (
    Dollars,
    Script,
    Seconds,
    Section,
    Threshold,
    TmuxKey,
    Tokens,
)


def _prefix(value: str) -> str:
    parts = f"{value}1".split("/")
    if not all(re.fullmatch(r"\w([\w+-]|\.(?!\.|lock$|$))*", part) for part in parts):
        raise ValueError('should be the start of a branch name, such as "mux/" or "ana/wip-"')
    return value


def _reviewer(value: str) -> str:
    agent, _, model = (part.strip() for part in value.partition(":"))
    if not agent:
        raise ValueError('should be an agent, such as "claude", or with a model, "claude:opus"')
    return f"{agent}:{model}" if model else agent


def _share(value: float) -> float:
    if not 0 < value <= 1:
        raise ValueError("should be a share above 0 and at most 1, such as 0.75 for 75%")
    return value


def _destination(value: str) -> str:
    if not re.fullmatch(SSH_DESTINATION, value):
        raise ValueError('should be like "ana@build-1" or "ssh://ana@build-1:2222"')
    return value


SSH_DESTINATION = r"(ssh://)?(\w[\w.-]*@)?[\w\[][\w.:\]-]*"
RemoteName = Annotated[str, Field(pattern=r"^\w[\w./-]*$")]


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


class ReviewSettings(Section):
    """`[review]`. A reviewer is an agent's name, with `:model` after it if need be."""

    reviewers: list[Annotated[str, AfterValidator(_reviewer)]] = []
    quorum: Annotated[float, AfterValidator(_share)] = 0.75
    gate: bool = True
    max_rounds: Annotated[int, Field(ge=0)] = 3
    disagreement: Literal["quorum", "manual"] = "quorum"
    instructions: str = ""
    timeout: Seconds = 600
    auto: bool = False

    @property
    def voters(self) -> list[str]:
        """The reviewers without duplicates."""
        return list(dict.fromkeys(self.reviewers))


class Summariser(Section):
    """`[summary]`. With no `agent`, the summariser is off."""

    agent: Annotated[str, AfterValidator(_reviewer)] | None = None
    instructions: str = ""
    timeout: Seconds = 120


class Machine(Section):
    """`[machine]`: this clone's part in a shared board."""

    remote: RemoteName | None = None
    target_remote: RemoteName | None = None
    labels: list[Annotated[str, Field(pattern=r"\S")]] = []
    permissions: Literal["read-only", "ask", "yolo"] = "ask"
    lease: Annotated[float, Field(ge=5, allow_inf_nan=False)] = 60
    ssh: Annotated[str, AfterValidator(_destination)] | None = None


class Lifecycle(Section):
    post_create: Script | None = None
    pre_merge: Script | None = None
    post_merge: Script | None = None
    pre_remove: Script | None = None


DISPOSABLE = [
    "node_modules", ".venv", "venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache",
    ".tox", ".nox", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".gradle",
]  # fmt: skip
"""Folders that a tool can regenerate."""

AGENT_FILES = [
    ".mcp.json", "CLAUDE.md", "AGENTS.md", "GEMINI.md", "QWEN.md", ".claude", ".codex", ".gemini",
    ".qwen", ".cursor", ".cursorrules", ".opencode", "opencode.json*", ".aider*", ".github/hooks",
    ".github/copilot-instructions.md", "CLAUDE.local.md", "AGENTS.override.md", ".agents",
    ".github/instructions", ".github/agents", ".github/skills", ".github/copilot",
    ".github/mcp.json",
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
    board: str | None = Field(default=None, repr=False)
    land: Literal["merge", "pr"] = "merge"
    fetch_every: Seconds = 300
    poll_every: Seconds = 60
    max_parallel: Annotated[int, Field(ge=1)] = 6
    max_hops: Annotated[int, Field(ge=1)] = 12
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
    brief_budget: Annotated[int, Field(ge=0)] = 12_000
    mcp: bool = True
    detach_key: TmuxKey = "C-q"
    next_key: TmuxKey = "M-n"
    notify: Script | None = None
    alerts: list[Literal["bell", "desktop"]] = ["bell", "desktop"]
    theme: Literal["auto", "dark", "light"] = "auto"
    keys: dict[str, str] = {}
    machine: Machine = Machine()
    watchdog: Watchdog = Watchdog()
    budget: Budget = Budget()
    review: ReviewSettings = ReviewSettings()
    summary: Summariser = Summariser()
    subtasks: Subtasks = Subtasks()
    roles: Annotated[dict[str, Role], AfterValidator(named)] = {}
    teams: Annotated[dict[str, Team], AfterValidator(named)] = {}
    routing: dict[str, str] = {}
    agents: dict[str, Profile] = {}

    def compact_at(self, profile: Profile) -> float | None:
        """The threshold for that agent, in percent, or None if compaction is off."""
        threshold = profile.compact_at or self.watchdog.compact_at
        return None if threshold == "off" else threshold


def overlay(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    """Merge tables recursively; any other value of `upper` replaces that of `lower`."""
    joined = dict(lower)
    for key, value in upper.items():
        both_tables = isinstance(value, dict) and isinstance(joined.get(key), dict)
        joined[key] = overlay(joined[key], value) if both_tables else value
    return joined

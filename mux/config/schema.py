"""Every key that a configuration file may hold. Their docstrings are the text of the reference."""

import re
from typing import Annotated, Literal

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
from mux.model import Spec
from mux.util import system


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


def _plain_path(value: str) -> str:
    if not re.fullmatch(r"~|(?!~[^/])[^$*?\0]*[^$*?\0\s]", value) or not value.strip("/"):
        raise ValueError('should be one path below /, such as "~/data", with no $ and no wildcard')
    return value


SandboxPath = Annotated[str, AfterValidator(_plain_path)]
SSH_DESTINATION = r"(ssh://)?(\w[\w.-]*@)?[\w\[][\w.:\]-]*"
RemoteName = Annotated[str, Field(pattern=r"^\w[\w./-]*$")]


class Watchdog(Section):
    compact_at: Threshold = 80
    """Compact when this percentage of the context window is used, or `"off"`."""
    compact_timeout: Seconds = 600
    """A compaction that takes longer is flagged."""
    cooldown: Seconds = 120
    """The pause after a compaction that failed or freed too little."""
    compact_attempts: Annotated[int, Field(ge=1)] = 3
    """How many such compactions in a row mux tries before it gives up."""
    hand_over: bool = True
    """Whether a task in mid-turn then continues in a fresh conversation."""
    stop_idle_after: Seconds = 3600
    """Stop an agent that is idle in `review` for this long. It is resumed when needed."""
    restarts: Annotated[int, Field(ge=0)] = 3
    """How often a crashed agent is resumed. 0 turns this off."""
    restart_after: Seconds = 5
    """The pause before the first restart. It doubles each time."""
    retries: Annotated[int, Field(ge=0)] = 5
    """How often a turn is retried after a rate limit."""
    retry_after: Seconds = 2
    """The pause before the first retry. It doubles each time."""
    failover_after: Seconds = 300
    """If a rate limit lasts longer, the task goes to the agent's `fallback`."""
    stall_after: Seconds = 600
    """A working agent with no output, event or child process for this long is flagged."""


class Budget(Section):
    task_tokens: Tokens | None = None
    """The most tokens that one task may spend."""
    task_cost: Dollars | None = None
    """The most US dollars that one task may spend."""
    day_tokens: Tokens | None = None
    """The most tokens that the repository's tasks may spend from local midnight on."""
    day_cost: Dollars | None = None
    """The most US dollars that they may spend from local midnight on."""


class AllRepositories(Section):
    """`[all_repositories]`: limits on all of them together. Only your own file may set them."""

    max_parallel: Annotated[int, Field(ge=1)] | None = None
    """How many agents may be at work on this machine before mux starts no more by itself."""
    day_cost: Dollars | None = None
    """The most US dollars that their tasks may spend from local midnight on."""


class ReviewSettings(Section):
    """`[review]`. A reviewer is an agent's name, with `:model` after it if need be."""

    reviewers: list[Annotated[str, AfterValidator(_reviewer)]] = []
    """The agents that review, each as `"claude"` or `"claude:opus"`. Duplicates count once."""
    quorum: Annotated[float, AfterValidator(_share)] = 0.75
    """The share of the reviewers that must approve."""
    gate: bool = True
    """Whether a merge needs their approval. With `false`, reviews are only advice."""
    max_rounds: Annotated[int, Field(ge=0)] = 3
    """How often findings go back to the task's agent before they go to you."""
    disagreement: Literal["quorum", "manual"] = "quorum"
    """With `"manual"`, every split vote goes to you."""
    instructions: str = ""
    """What the reviewers should look for."""
    timeout: Seconds = 600
    """How long a reviewer has for one answer."""
    auto: bool = False
    """Review every finished task and send the findings back, even without `mux run --merge`."""

    @property
    def voters(self) -> list[str]:
        """The reviewers without duplicates."""
        return list(dict.fromkeys(self.reviewers))


class Summariser(Section):
    """`[summary]`. With no `agent`, the summariser is off."""

    agent: Annotated[str, AfterValidator(_reviewer)] | None = None
    """The summariser, as `"claude"` or `"claude:haiku"`. Without one, it is off."""
    instructions: str = ""
    """How commit messages should read."""
    timeout: Seconds = 120
    """How long it has for one answer."""


class Machine(Section):
    """`[machine]`: this clone's part in a shared board."""

    remote: RemoteName | None = None
    """The git remote that snapshots are pushed to, including untracked files."""
    target_remote: RemoteName | None = None
    """The remote whose branches tasks start from and land on. Default: `remote`."""
    labels: list[Annotated[str, Field(pattern=r"\S")]] = []
    """A worker takes a task only if it has all of the task's labels."""
    permissions: Literal["read-only", "ask", "sandbox", "yolo"] = "ask"
    """The widest tasks that others can run here: `"read-only"`, `"ask"`, `"sandbox"` or
    `"yolo"`."""
    lease: Annotated[float, Field(ge=5, allow_inf_nan=False)] = 60
    """After this long without a sign of life, its tasks may move elsewhere. At least 5."""
    ssh: Annotated[str, AfterValidator(_destination)] | None = None
    """Where `mux attach` reaches it, such as `"mux@build-1"` or `"ssh://build-1:2222"`. Default:
    your user at its host name."""


class Lifecycle(Section):
    post_create: Script | None = None
    """Runs after `setup`, in a new or restored worktree."""
    pre_merge: Script | None = None
    """Runs on the merged tree. If it fails, the merge is refused."""
    post_merge: Script | None = None
    """Runs after the target has moved."""
    pre_remove: Script | None = None
    """Runs before a worktree is removed."""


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
TEST_PATHS = [
    "test", "tests", "/spec", "e2e", "testdata", "fixtures", "__tests__", "__fixtures__",
    "__snapshots__", "__mocks__", "test_*.py", "*_test.py", "tests.py", "*.test.*", "*.spec.*",
    "*.test-d.ts", "test.?s", "test.?js", "test-*.?s", "test-*.?js", "*[-_]test.?s",
    "*[-_]test.?js", "*_test.go", "tests.rs", "*_test.exs", "*_test.rb", "*_spec.rb", "androidTest",
    "integrationTest", "**/spec/**/*.rb", "**/spec/**/*spec.?s", "**/spec/**/*spec.?js",
]  # fmt: skip
"""Where the ecosystems that `mux init` knows keep their tests."""


class TerminalKeys(Section):
    back: TmuxKey = "C-]"
    """A second key that goes back, since VS Code keeps Ctrl-q for itself."""
    down: TmuxKey = "M-j"
    """Go to the next agent in the list."""
    up: TmuxKey = "M-k"
    """Go to the previous one."""
    diff: TmuxKey = "M-r"
    """Read this task's diff."""
    list: TmuxKey = "M-l"
    """Hide or show the list."""


class Config(Section):
    agent: str | None = None
    """The agent of a task that names none. Default: the first that is installed."""
    base: str | None = None
    """The branch that tasks start from and land on. Default: the one that is checked out."""
    board: str | None = Field(default=None, repr=False)
    """The URL of a PostgreSQL database that machines share. `MUX_BOARD` overrides it. Default: a
    file in `.git/mux`."""
    land: Literal["merge", "pr"] = "merge"
    """With `"pr"`, work lands by pull request, and no local branch moves."""
    fetch_every: Seconds = 300
    """The time between fetches of a remote base, while agents run."""
    poll_every: Seconds = 60
    """The time between polls of each open pull request and its base. With over 10, it grows."""
    max_parallel: Annotated[int, Field(ge=1)] = 6
    """How many agents `mux run` keeps at work."""
    quota_reserve: Annotated[float, Field(ge=0, lt=100)] = 10
    """The percentage of a subscription that `mux run` leaves for you. 0 turns pacing off."""
    max_unread: Annotated[int, Field(ge=1)] | None = None
    """While this many finished tasks wait unread, `mux run` starts no more."""
    max_hops: Annotated[int, Field(ge=1)] = 12
    """How often agents may reply to each other without you before their thread is paused."""
    min_free_memory: Annotated[int, Field(ge=0)] = 512
    """Megabytes. With less memory available, no new task starts. 0 turns this off."""
    env_file: str | None = None
    """A dotenv file whose variables every agent gets."""
    check: Script | None = None
    """A shell command that must pass on the merged tree."""
    check_timeout: Seconds = 3600
    """A `check`, `setup` or hook that takes longer has failed."""
    background_check: Literal["auto", "all", "off"] = "auto"
    """Whose work is [checked before you read it](evidence.md). `"auto"`: sandboxed and `--yolo`
    tasks, and all under `mux run --merge`."""
    send_back_failures: bool = False
    """Send what a background check finds to the agent, before the task reaches your inbox."""
    test_paths: list[Annotated[str, Field(pattern=r"\S")]] = TEST_PATHS
    """Globs of the files that are tests."""
    dev: Script | None = None
    """A shell command that runs a task's [dev server](../guides/review-work.md#see-it-run)."""
    protected: list[Annotated[str, Field(pattern=r"\S")]] = PROTECTED
    """Globs of the paths that are never merged unattended."""
    setup: Script | None = None
    """A shell command that runs in each new worktree, and before each check."""
    copy_files: list[Annotated[str, Field(pattern=r"^[^\n]+$")]] = []
    """Ignored files to copy into each worktree, as patterns like those of `.gitignore`."""
    sandbox: bool = False
    """Run new tasks in the [sandbox](sandbox.md), where their agents act without asking."""
    sandbox_writable: list[SandboxPath] = []
    """More paths that a sandbox can write to. A relative one starts at the main checkout."""
    sandbox_readable: list[SandboxPath] = []
    """Paths that a sandbox can read, although it would hide them."""
    sandbox_hidden: list[SandboxPath] = []
    """More paths that a sandbox cannot see."""
    wrap: list[str] = []
    """A program and its arguments, put in front of agents, `setup`, `check` and hooks."""
    disposable: list[Annotated[str, Field(pattern=r"^[^/]+/?$")]] = DISPOSABLE
    """Names of cache folders that are deleted instead of going to the trash."""
    worktree_dir: str | None = None
    """Where mux makes its folder of worktrees. A relative path starts at the main checkout.
    Default: beside the repository."""
    branch_prefix: Annotated[str, AfterValidator(_prefix)] = "mux/"
    """The start of each task's branch name."""
    attach: Literal["here", "window", "split"] = "here"
    """Inside your own tmux, `"window"` or `"split"` opens a task in a new one."""
    keep_awake: bool = True
    """Keep the machine from sleeping while agents work."""
    hooks: Lifecycle = Lifecycle()
    """Shell commands that run at points in a task's life."""
    instructions: str = ""
    """Text that is added to every task's first prompt."""
    brief_budget: Annotated[int, Field(ge=0)] = 12_000
    """The most characters of notes and handoffs in a first prompt. 0 leaves them out."""
    mcp: bool = True
    """Give agents mux's MCP tools."""
    detach_key: TmuxKey = "C-q"
    """The key that leaves an agent's terminal, such as `"M-d"` or `"F12"`."""
    next_key: TmuxKey = "M-n"
    """In an agent's terminal, the key that goes to the next agent that waits for you."""
    terminal_keys: TerminalKeys = TerminalKeys()
    """More keys in an agent's terminal. All but `back` need the TUI."""
    notify: Script | None = None
    """A shell command that runs for each notification."""
    alerts: list[Literal["bell", "desktop"]] = ["bell", "desktop"]
    """How mux tells you that something needs you."""
    theme: Literal["auto", "dark", "light"] = "auto"
    """`"dark"` or `"light"`. `"auto"` is light only if `$COLORFGBG` says so."""
    keys: dict[str, str] = {}
    """A table from the name of a TUI action to its keys."""
    machine: Machine = Machine()
    """This clone's part in a shared board."""
    watchdog: Watchdog = Watchdog()
    """Compaction, restarts and retries."""
    budget: Budget = Budget()
    """Limits on spending. None is set by default."""
    all_repositories: AllRepositories = AllRepositories()
    """Limits on all your repositories together. None is set by default."""
    review: ReviewSettings = ReviewSettings()
    """Reviews by agents."""
    summary: Summariser = Summariser()
    """An agent that writes commit messages, pull requests and a plan's report."""
    subtasks: Subtasks = Subtasks()
    """Limits on subtasks."""
    roles: Annotated[dict[str, Role], AfterValidator(named)] = {}
    """A kind of work. With the name of a built-in role, the keys override that role's."""
    teams: Annotated[dict[str, Team], AfterValidator(named)] = {}
    """A lead and its members."""
    routing: dict[str, str] = {}
    """A table from a task's role or label to its agent."""
    agents: dict[str, Profile] = {}
    """An agent's profile. With the name of a built-in agent, the keys override its profile.
    In arguments, `{task_dir}` is a private folder outside the worktree, and `{hooks}` is the
    folder of mux's own hook files."""

    @property
    def back_keys(self) -> list[str]:
        return list(dict.fromkeys([self.detach_key, self.terminal_keys.back]))

    def checks_in_background(self, task: Spec, *, is_merging: bool = False) -> bool:
        """Whether the task's code is run before the user has read it or asked for that."""
        is_confined = task.sandbox and not system.is_macos()  # There, the check runs outside.
        is_usual = self.background_check == "auto" and (task.yolo or is_confined or is_merging)
        is_checked = self.check and not (task.parent or task.read_only)
        return bool(is_checked and (is_usual or self.background_check == "all"))

    def compact_at(self, profile: Profile) -> float | None:
        """The threshold for that agent, in percent, or None if compaction is off."""
        threshold = profile.compact_at or self.watchdog.compact_at
        return None if threshold == "off" else threshold

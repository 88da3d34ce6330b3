"""The adapter interface: code that installs mux's hooks and MCP tools into one agent CLI."""

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any, Protocol, cast, runtime_checkable

from mux.agents.signals import dig
from mux.config.profile import Profile
from mux.sandbox.policy import Policy

HOOKS_DIR = Path(str(files("mux.hooks")))
"""The folder of the hook scripts that ship with mux."""


@dataclass(frozen=True)
class LaunchContext:
    """The inputs that an adapter needs to prepare one launch.

    `texts` is the folder of prompts too long to pass, and `tools` the URL of mux's MCP server.
    """

    agent: Profile
    program: str
    run_dir: Path
    texts: Path
    worktree: Path
    checkout: Path
    env: Mapping[str, str]
    compact_at: float | None
    prompt_in_file: bool
    tools: str | None = None
    has_moved: bool = False
    """Whether an adopted conversation is resumed that has last worked in another folder."""
    is_sandboxed: bool = False
    """Whether mux's sandbox is around it. It must then not ask for trust, which is not kept."""

    def home(self, variable: str, default: str) -> Path:
        """The CLI's settings folder: `$variable` if it is set, else `default` under `$HOME`."""
        return Path(self.env.get(variable) or Path(self.env.get("HOME", "/"), default))

    def hook(self, *words: str) -> str:
        """The shell command that hands an event to mux."""
        return shlex.join(["/bin/sh", str(self.run_dir / "signal.sh"), *words])


@dataclass(frozen=True)
class LaunchArgs:
    """An adapter's result: the arguments and extra environment for the launch.

    `window_cap` bounds the context window that the CLI reports. At `own_limit` tokens the CLI
    compacts by itself. A `warning` is shown to the user.
    """

    args: list[str]
    env: dict[str, str] = field(default_factory=dict)
    window_cap: int | None = None
    own_limit: int | None = None
    warning: str = ""


class Adapter(Protocol):
    """A module of this package, named by a profile's `adapter` key."""

    def prepare(self, context: LaunchContext, args: list[str]) -> LaunchArgs:
        """Inject hooks and tools for one launch; return the arguments to use in place of `args`."""


@runtime_checkable
class OneTimeStep(Protocol):
    """An adapter whose hooks work only after a change to the user's settings."""

    def is_set_up(self, env: Mapping[str, str]) -> bool: ...

    def set_up_args(self, agent: Profile, env: Mapping[str, str]) -> list[str]:
        """The arguments with which the CLI makes that change."""


@runtime_checkable
class RefusesFlags(Protocol):
    """An adapter whose CLI refuses some of its profile's arguments on some machines."""

    def refused_flags(self) -> list[str]: ...


@runtime_checkable
class KeepsState(Protocol):
    """An adapter whose CLI has state outside the folders that a sandbox replaces."""

    def in_sandbox(
        self, root: Path, trusted: Sequence[Path], env: Mapping[str, str]
    ) -> Mapping[str, str]:
        """Copy that state below `root`, and return the variables that point the CLI at it.

        `trusted` are the repository's main folder and the one that the CLI works in.
        """


@runtime_checkable
class HasOwnSandbox(Protocol):
    """An adapter whose CLI can confine its own commands. On macOS, that replaces bubblewrap."""

    def own_sandbox(self, context: LaunchContext, policy: Policy, args: list[str]) -> list[str]:
        """`args`, with the strict form of that sandbox turned on and its prompts off."""


def adapter_of(agent: Profile) -> Adapter | None:
    return cast(Adapter, import_module(f"mux.agents.{agent.adapter}")) if agent.adapter else None


def one_time_step(agent: Profile) -> OneTimeStep | None:
    adapter = adapter_of(agent)
    return adapter if isinstance(adapter, OneTimeStep) else None


def needs_setup(agent: Profile, env: Mapping[str, str]) -> bool:
    step = one_time_step(agent)
    return bool(step and not step.is_set_up(env))


def without_refused(agent: Profile, args: list[str]) -> list[str]:
    adapter = adapter_of(agent)
    if not isinstance(adapter, RefusesFlags):
        return args
    return [arg for arg in args if arg not in adapter.refused_flags()]


def hook_table(
    agent: Profile, command: Callable[..., str], theirs: Mapping[str, Any] | None = None
) -> dict[str, list[dict[str, Any]]]:
    """The profile's hooks in the form that most CLIs share, after those in `theirs`."""
    replies: dict[tuple[str, str | None], list[str]] = {}
    for rule in agent.hooks:
        if rule.event:
            replies.setdefault((rule.event, rule.matcher), []).extend(rule.reply)
    table = {event: list(groups) for event, groups in (dig(theirs, dict, "hooks") or {}).items()}
    for (event, matcher), words in replies.items():
        group: dict[str, Any] = {"hooks": [{"type": "command", "command": command(event, *words)}]}
        table.setdefault(event, []).append(group | ({"matcher": matcher} if matcher else {}))
    return table


def json_file(path: Path) -> dict[str, Any]:
    """Read one of the user's JSON settings files. Empty if it is missing or invalid."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}  # It is absent, or the CLI itself will complain of it.


def option(args: list[str], *flags: str) -> str | None:
    """The last value given to a flag."""
    words = split(args, *flags)
    return next((words[i + 1] for i in reversed(range(len(words) - 1)) if words[i] in flags), None)


def split(args: list[str], *flags: str) -> list[str]:
    """The arguments, with each `--flag=value` of these flags split into two."""
    joined = tuple(f"{flag}=" for flag in flags)
    return [w for arg in args for w in (arg.split("=", 1) if arg.startswith(joined) else [arg])]

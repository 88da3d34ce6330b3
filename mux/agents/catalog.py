"""Looks up agents: the built-in profiles, with the configuration's overrides applied."""

import shutil
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mux.config.overlay import overlay
from mux.errors import BadInput
from mux.model import Spec
from mux.util.text import nearest, one_line
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.config.profile import Profile, ScreenPatterns
    from mux.config.schema import Config


@cache
def _built_in() -> dict[str, dict[str, Any]]:
    files = sorted(Path(__file__).with_name("profiles").glob("*.toml"))
    return {file.stem: tomllib.loads(file.read_text(encoding="utf-8")) for file in files}


@cache
def _shipped(name: str) -> "Profile":
    from mux.config.profile import Profile

    return Profile.model_validate(_built_in().get(name, {}))


def names(config: "Config") -> list[str]:
    """All agents, in the order in which a default is looked for."""
    tested = [name for name, keys in _built_in().items() if "tested" in keys]
    return sorted(dict.fromkeys([*tested, *config.agents, *_built_in()]), key="shell".__eq__)


def profile(config: "Config", name: str) -> "Profile":
    from mux.config.profile import Profile

    if name not in names(config):
        raise BadInput(
            f"there is no agent named `{one_line(name)}`",
            f"Did you mean `{nearest(name, names(config))}`? Any command is an agent once it"
            " has an [agents.NAME] table; `mux agents` lists them.",
        )
    own = config.agents[name].model_dump(exclude_unset=True) if name in config.agents else {}
    found = (
        Profile.model_validate(overlay(_built_in().get(name, {}), own)) if own else _shipped(name)
    )
    if not found.command:
        raise BadInput(
            f"the agent `{name}` has no `command`",
            f'Add command = ["my-agent", "{{prompt}}"] under [agents.{name}].',
        )
    return found


def is_as_shipped(config: "Config", name: str) -> bool:
    """Whether it is a tested CLI, started by its own command and so with the user's settings."""
    own = config.agents.get(name)
    return "tested" in _built_in().get(name, {}) and not (own and (own.command or own.resume))


def find_program(word: str, env: Mapping[str, str]) -> str | None:
    """The path of a command's program, or None. A relative path is returned unresolved."""
    if word == "{shell}":
        word = env.get("SHELL") or "sh"
    path = Path(word).expanduser()
    if "/" in word and not path.is_absolute():
        return word
    found = shutil.which(path, path=env.get("PATH"))
    return found and str(Path(found).absolute())


def is_installed(agent: "Profile", env: Mapping[str, str]) -> bool:
    return bool(agent.command and find_program(agent.command[0], env))


def installed(config: "Config", env: Mapping[str, str]) -> list[str]:
    return [name for name in names(config) if is_installed(profile(config, name), env)]


def default_name(config: "Config", env: Mapping[str, str]) -> str | None:
    """The configured agent, or the first one installed. A shell is never picked unasked."""
    usable = (
        name
        for name in names(config)
        if not (agent := profile(config, name)).unrestricted and is_installed(agent, env)
    )
    return config.agent or next(usable, None)


def routed(config: "Config", spec: Spec) -> str | None:
    """The card's own agent, else the `[routing]` entry for its role or first routed label."""
    routes = {word.casefold(): agent for word, agent in config.routing.items()}
    words = (word.casefold() for word in (spec.role or "", *spec.labels))
    return spec.agent or next((routes[word] for word in words if word in routes), None)


def choose(config: "Config", name: str | None, env: Mapping[str, str]) -> tuple[str, "Profile"]:
    """The agent to start, which must be installed."""
    name = name or default_name(config, env)
    if name is None:
        raise BadInput(
            "no coding agent is installed",
            f"Install Claude Code ({profile(config, 'claude').install}), name any command under"
            " [agents.NAME], or use `-a shell`. `mux demo` needs none.",
        )
    agent = profile(config, name)
    if agent.command and not is_installed(agent, env):
        raise BadInput(
            f"the agent `{name}` runs `{agent.command[0]}`, which was not found on PATH",
            f"Install it: {agent.install}" if agent.install else f"Check [agents.{name}].",
        )
    return name, agent


def screen_patterns(ws: Workspace, name: str) -> "ScreenPatterns":
    from mux.config.profile import ScreenPatterns

    try:
        return profile(ws.sources.load(), name).screen
    except BadInput:  # The screen is worth showing even while a setting is wrong.
        return ScreenPatterns()

"""Which agents are installed, in which version, and what mux can do with each."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mux.agents import catalog
from mux.agents.adapter import needs_setup, one_time_step
from mux.config.profile import Profile
from mux.config.schema import Config
from mux.errors import MuxError
from mux.util import process

_TIMEOUT = 60


@dataclass(frozen=True)
class Entry:
    """One agent. `tested` is the version mux was tested with; `status` is "hooks" or "screen"."""

    name: str
    installed: bool
    path: str | None
    version: str | None
    tested: str | None
    status: str
    can: list[str]
    needs_setup: bool
    install: str | None


def list_agents(config: Config, env: Mapping[str, str]) -> list[Entry]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda name: _entry(config, name, env), catalog.names(config)))


def set_up(config: Config, name: str, env: Mapping[str, str]) -> bool:
    """Run the agent's one-time set-up. False if it has none, or it was done already."""
    agent = catalog.choose(config, name, env)[1]
    step = one_time_step(agent)
    if step is None or step.is_set_up(env):
        return False
    finished = _run(agent, step.set_up_args(agent, env), env)
    if finished.code != 0 or not step.is_set_up(env):
        raise MuxError(f"`{name}` could not be set up", output=finished.output)
    return True


def _entry(config: Config, name: str, env: Mapping[str, str]) -> Entry:
    agent = catalog.profile(config, name)
    path = catalog.find_program(agent.program, env)
    lacks_hooks = needs_setup(agent, env)
    abilities = {
        "context": any(rule.used for rule in [*agent.hooks, *agent.log]),
        "compact": agent.compact,
        "steer": agent.steer_event and not lacks_hooks,
        "interrupt": agent.interrupt,
        "resume": agent.resume or agent.resume_args,
        "model": agent.model_args,
        "yolo": agent.yolo_args,
        "read-only": agent.has_read_only_mode,
        "headless": agent.headless,
    }
    return Entry(
        name=name,
        installed=path is not None,
        path=path,
        # A custom command might do anything when given `--version`.
        version=_version(agent, env) if path and agent.install else None,
        tested=agent.tested or None,
        status="hooks" if agent.hooks and not lacks_hooks else "screen",
        can=[ability for ability, has_it in abilities.items() if has_it],
        needs_setup=lacks_hooks,
        install=agent.install or None,
    )


def _version(agent: Profile, env: Mapping[str, str]) -> str | None:
    try:
        finished = _run(agent, ["--version"], env)
    except OSError:
        return None  # It is on PATH and does not run; starting it will say why.
    found = re.search(r"\d+\.\d+(\.\d+)*(-\w+)*", finished.output) if finished.code == 0 else None
    return found[0] if found else None


def _run(agent: Profile, args: list[str], env: Mapping[str, str]) -> process.Finished:
    argv = [catalog.find_program(agent.program, env) or agent.program, *args]
    return process.run_to_end(argv, cwd=Path.home(), env=env, time_limit=_TIMEOUT)

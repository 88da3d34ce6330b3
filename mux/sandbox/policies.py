"""Builds the policy for commands in one folder, from paths.toml and the user's settings."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from mux.config.schema import Config
from mux.sandbox import paths
from mux.sandbox.policy import Access, Policy, Rule
from mux.user_state import folder as user_state
from mux.user_state import repositories
from mux.util import system
from mux.util.files import private_dir, write_private
from mux.workspace import AREA_SUFFIX, SANDBOX_VARIABLE, Workspace

_BORROWED = Path("/dev/borrowed")
_NPM_LOGIN = re.compile(r"(?im)^[^=\n]*(_auth|_password|token|key)\w*\s*=.*\n?")


def caches_folder(ws: Workspace) -> Path:
    """The package caches that all sandboxes of the repository share."""
    return ws.state / "sandbox" / "caches"


def for_folder(ws: Workspace, config: Config, folder: Path, env: Mapping[str, str]) -> Policy:
    """The policy under which `folder` is writable. For one path, a later rule wins."""
    table, policy = paths.table(), Policy()
    hide(ws, policy, [*paths.expand(table["hidden"] + table["sockets"], env)])
    hide(ws, policy, _of_agents(ws, config, env))
    _set(policy, Access.TEMPORARY, paths.expand(table["temporary"], env))
    _replace_caches(ws, policy, env)
    _without_npm_logins(ws, policy, env)
    asked_for = _add_settings(ws, config, folder, policy)
    system_paths = paths.expand(table["readable"], env)
    show(policy, [*paths.expand(["$HOME"], env), ws.home, *system_paths, *_programs(env)])

    hide(ws, policy, _of_mux(ws, config))
    _set(policy, Access.READ, [ws.location.common, ws.state / "bin"])
    _borrow_lfs(ws, policy)
    _set(policy, Access.WRITE, [folder])
    # A changed pointer would make the user's own git there run the task's code.
    if not (pointer := folder / ".git").is_symlink():
        _set(policy, Access.WRITE if pointer.is_dir() else Access.READ, [pointer])
    wanted = [*map(_real, [*system_paths, *asked_for, folder])]
    sockets = (s for s in system.named_sockets() if policy.rule_of(s).shows_original)
    hide(ws, policy, (s for s in sockets if not any(map(_real(s).is_relative_to, wanted))))

    policy.variables |= dict.fromkeys(table["unset"])
    policy.variables |= {"TMPDIR": "/tmp", SANDBOX_VARIABLE: str(ws.state)}
    return policy


def for_command(ws: Workspace, config: Config, folder: Path, env: Mapping[str, str]) -> Policy:
    """The policy for `setup`, `check` and hooks, which may install git hooks into a copy.

    An agent runs too long for that: it would not see git replace a file such as `packed-refs`.
    """
    policy, common = for_folder(ws, config, folder, env), _real(ws.location.common)
    policy.rules[common] = Rule(Access.TEMPORARY)
    for kind, access in (("readable", Access.READ), ("copied", Access.COPY)):
        entries = filter(Path.exists, (common / name for name in paths.table()["git"][kind]))
        policy.rules = dict.fromkeys(entries, Rule(access)) | policy.rules
    return policy


def without_mounts(ws: Workspace, config: Config, folder: Path, env: Mapping[str, str]) -> Policy:
    """The part that a CLI's own sandbox can follow: it can deny a path, but replace none."""
    policy = Policy()
    hide(ws, policy, paths.expand(paths.table()["hidden"], env))
    _add_settings(ws, config, folder, policy)
    hide(ws, policy, _of_mux(ws, config))
    _set(policy, Access.WRITE, [folder])
    return policy


def _add_settings(ws: Workspace, config: Config, folder: Path, policy: Policy) -> list[Path]:
    """Add the user's paths, and return those that are opened.

    What is hidden in the user's checkout is hidden in `folder` too, which may have a copy.
    """
    readable, writable, hidden = (
        [ws.root / Path(path).expanduser() for path in listed]
        for listed in (config.sandbox_readable, config.sandbox_writable, config.sandbox_hidden)
    )
    _set(policy, Access.READ, readable)
    _set(policy, Access.WRITE, writable)
    copies = (folder / path.relative_to(ws.root) for path in hidden if ws.root in path.parents)
    hide(ws, policy, [*hidden, *(path for path in copies if _real(folder) in _real(path).parents)])
    return [*readable, *writable]


def hide(ws: Workspace, policy: Policy, places: Iterable[Path]) -> None:
    """Hide those that exist. A file becomes an empty one, which tools take for no settings."""
    empty = ws.state / "sandbox" / "empty"
    if not empty.exists():
        write_private(empty, "")
    for place in map(_real, filter(os.path.exists, places)):
        policy.rules[place] = Rule(Access.HIDDEN, None if place.is_dir() else empty)


def show(policy: Policy, places: Iterable[Path]) -> None:
    """Make those readable that are out of sight only because of a folder above them."""
    for place in filter(os.path.exists, places):
        for path in (_real(place), place):
            if not (policy.rule_of(path).shows_original or path in policy.rules):
                policy.rules[path] = Rule(Access.READ)


def _set(policy: Policy, access: Access, places: Iterable[Path]) -> None:
    policy.rules |= {_real(place): Rule(access) for place in places if os.access(place, os.F_OK)}


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _programs(env: Mapping[str, str]) -> list[Path]:
    """The folders on PATH, and those that mux itself runs from."""
    entries = [*env.get("PATH", "").split(os.pathsep), sys.prefix, sys.base_prefix]
    return [*(Path(entry) for entry in entries if entry.startswith("/")), Path(__file__).parents[2]]


def _of_agents(ws: Workspace, config: Config, env: Mapping[str, str]) -> Iterator[Path]:
    """Every agent's logins and conversations, and the files with their variables."""
    profiles = config.agents.values()
    for variables in (env, *({**env, **profile.env} for profile in profiles if profile.env)):
        yield from paths.of_all_clis(variables)
    for file in filter(None, [config.env_file, *(profile.env_file for profile in profiles)]):
        yield ws.home / Path(file).expanduser()


def _of_mux(ws: Workspace, config: Config) -> Iterator[Path]:
    """The boards and the worktrees of all the user's repositories."""
    area = ws.area
    yield from (ws.state, area)
    adopted = (Path(place) for _, place, *_ in ws.board.tasks.places())
    yield from (place for place in adopted if place.parent != area)
    for other in repositories.every():
        yield from (other.common / "mux", Path(f"{other.root}{AREA_SUFFIX}"))
        if config.worktree_dir:
            yield from (other.root / Path(config.worktree_dir).expanduser()).glob(f"*{AREA_SUFFIX}")


def _borrow_lfs(ws: Workspace, policy: Policy) -> None:
    """Give Git LFS an empty store, since even `git diff` writes there, and the real one to read.

    It looks for a missing file in `../lfs/objects` from each of git's alternate object folders.
    """
    _set(policy, Access.TEMPORARY, [store := ws.location.common / "lfs"])
    if (store / "objects").is_dir():
        policy.rules[_BORROWED / "objects"] = Rule(Access.TEMPORARY)
        policy.rules[_BORROWED / "lfs/objects"] = Rule(Access.READ, _real(store / "objects"))
        policy.variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(_BORROWED / "objects")


def _replace_caches(ws: Workspace, policy: Policy, env: Mapping[str, str]) -> None:
    for program, patterns in paths.table()["caches"].items():
        for place in paths.expand(patterns, env):
            with suppress(OSError):  # Then the program cannot use it outside either.
                if not place.is_dir() and shutil.which(program, path=env.get("PATH")):
                    place.mkdir(parents=True, exist_ok=True)
                if place.is_dir():
                    own = caches_folder(ws) / f"{place.name.lstrip('.')}-{user_state.key_of(place)}"
                    policy.rules[_real(place)] = Rule(Access.WRITE, private_dir(own))


def _without_npm_logins(ws: Workspace, policy: Policy, env: Mapping[str, str]) -> None:
    """Keep the rest of ~/.npmrc, or a private package's name would be looked up in public."""
    (file,) = paths.expand(["$HOME/.npmrc"], env)
    if file.is_file():
        text, copy = _NPM_LOGIN.sub("", os.fsdecode(file.read_bytes())), ws.state / "sandbox/npmrc"
        if not (copy.exists() and os.fsdecode(copy.read_bytes()) == text):
            write_private(copy, text)
        policy.rules[_real(file)] = Rule(Access.READ, copy)

"""Finds the user's git hooks: the files of the hooks folder, and those in the configuration."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mux.git.runner import Git


@dataclass(frozen=True)
class UserHooks:
    """The hooks that git would run in one checkout. `commands` has the configured ones, by name."""

    git: Git
    env: Mapping[str, str]
    folder: Path
    commands: Mapping[str, str]

    def for_event(self, event: str) -> list[list[str]]:
        """The command line of each hook for that event, in git's order, without its arguments."""
        names: list[str] = []
        if self.commands:  # A git that is too old for them fails here, and runs none either.
            names = self.git.query("hook", "list", "-z", event, env=self.env).out.split("\0")
        configured = (self.commands[name] for name in names if name in self.commands)
        found = [["/bin/sh", "-c", f'{command} "$@"', command] for command in configured]
        if os.access(file := self.folder / event, os.X_OK):
            found.append(["/bin/sh", "-c", 'exec "$0" "$@"', str(file)])  # It may lack a `#!`.
        return found


def find(git: Git, env: Mapping[str, str]) -> UserHooks:
    settings = dict(git.settings(env))
    commands = {
        key.removeprefix("hook.").removesuffix(".command"): value or ""
        for key, value in settings.items()
        if key.startswith("hook.") and key.endswith(".command")
    }
    folder = folder_of(git, env) if "core.hookspath" in settings else git.common_dir / "hooks"
    return UserHooks(git, env, folder, commands)


def folder_of(git: Git, env: Mapping[str, str]) -> Path:
    """Where the hook files are. A relative `core.hooksPath` is taken from this checkout."""
    if configured := git.setting("core.hooksPath", "path", env):
        return (git.work_tree or git.git_dir) / configured
    return git.common_dir / "hooks"

"""Gives a sandboxed agent its own version of its CLI's folders.

Nothing that the agent adds there reaches the user's folders, where a CLI outside would obey it.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from mux.sandbox import paths, policies
from mux.sandbox.policy import Access, Policy, Rule
from mux.util.files import private_dir


def private_path(root: Path, path: Path) -> Path:
    """Where a path in one of the CLI's folders really is. `root` holds those of one task."""
    return root / path.relative_to("/")


def add(
    policy: Policy, root: Path, adapter: str | None, program: str, env: Mapping[str, str]
) -> list[Path]:
    """Prepare the folders in `root`, and add their rules. Returns the logins that are bound."""
    logins = []
    for folder in paths.of_cli(adapter, env):
        shown = Path(os.path.realpath(private_dir(folder.path)))
        own = private_dir(private_path(root, folder.path))
        policy.rules[shown] = Rule(Access.WRITE, own)
        for left in (file for file in own.iterdir() if not file.lstat().st_size):
            cleared(left)  # What an earlier start was mounted on. The user's may be gone by now.
        for entry in filter(os.path.exists, shown.iterdir()):
            if _is_among(entry, folder.logins):
                policy.rules[entry] = Rule(Access.WRITE, _mounted_on(own, entry))
                logins.append(entry)
            elif _is_among(entry, folder.copied):
                shutil.copyfile(entry, cleared(own / entry.name))
            elif not _is_among(entry, folder.state) and (entry.is_file() or entry.is_dir()):
                policy.rules[entry] = Rule(Access.READ, _mounted_on(own, entry))
        for name in folder.temporary:
            policy.rules[shown / cleared(own / name).name] = Rule(Access.TEMPORARY)
    policies.show(policy, [_installation(program)])
    return logins


def copy_in(root: Path, path: Path, source: Path | None = None) -> None:
    """Copy a file or folder of the user's, or `source`, to its place in `root`.

    No link in `root` is followed.
    """
    place = private_dir(root)
    for name in path.parts[1:-1]:
        if (place := place / name).is_symlink() or not place.is_dir():
            private_dir(cleared(place))
    source = source or path
    (shutil.copytree if source.is_dir() else shutil.copy)(source, cleared(place / path.name))


def cleared(path: Path) -> Path:
    """Remove what the agent has left at that path, so that no link of its is followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
    return path


def _mounted_on(own: Path, entry: Path) -> Path:
    cleared(own / entry.name)
    return Path(os.path.realpath(entry))


def _is_among(entry: Path, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(entry.name, glob) for glob in globs)


def _installation(program: str) -> Path:
    file = Path(os.path.realpath(program))
    return next((up for up in reversed(file.parents) if up.name == "node_modules"), file)

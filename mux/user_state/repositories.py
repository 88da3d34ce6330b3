"""The list of the repositories in which the user has run mux, and the names that they go by."""

import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from mux.errors import BadInput
from mux.user_state import folder
from mux.util.text import listing, one_line

_KIND = "repositories"


class Listed(NamedTuple):
    """`common` is the git folder. `name` is the shortest end of `root` that no other shares."""

    name: str
    root: Path
    common: Path
    added_at: float


def has(common: Path) -> bool:
    return folder.read(_KIND, folder.key_of(common)) is not None


def add(common: Path, root: Path) -> None:
    """List the repository. If it has been moved here, its old place leaves the list."""
    found = (common / "mux").stat()
    inode = [found.st_dev, found.st_ino]
    for key, record in folder.read_all(_KIND).items():
        if record["inode"] == inode and not Path(record["common"]).exists():
            folder.remove(_KIND, key)
    record = {"root": str(root), "common": str(common), "inode": inode, "added_at": time.time()}
    folder.write(_KIND, folder.key_of(common), record)


def remove(common: Path) -> None:
    folder.remove(_KIND, folder.key_of(common))


def every() -> list[Listed]:
    """The listed repositories by name. None of them is touched, so this never waits for one."""
    records = folder.read_all(_KIND).values()
    roots = [Path(record["root"]) for record in records]
    found = (
        Listed(name_among(root, roots), root, Path(record["common"]), record["added_at"])
        for root, record in zip(roots, records, strict=True)
    )
    return sorted(found, key=lambda listed: listed.name.casefold())


def name_among(root: Path, roots: Collection[Path]) -> str:
    parts, others = _parts(root), [other for other in roots if other != root]
    for length in range(1, len(parts)):
        if not any(_ends_with(other, parts[-length:]) for other in others):
            return "/".join(parts[-length:])
    return str(root)


def named(name: str) -> Listed:
    """The one repository whose path ends so. A name that two share is refused, never guessed."""
    known = every()
    fitting = [each for each in known if _ends_with(each.root, Path(name).parts)]
    if len(found := [each for each in known if each.name == name] or fitting) == 1:
        return found[0]
    shown, names = one_line(name, 60), listing([each.name for each in found or known])
    if found:
        raise BadInput(f"{len(found)} repositories are named `{shown}`", f"Name one of {names}.")
    hint = f"Name one of {names}. " * bool(known) + "A repository is listed once mux has run in it."
    raise BadInput(f"no repository is named `{shown}`", hint)


def _parts(root: Path) -> tuple[str, ...]:
    """A bare repository in a hidden folder goes by the folder around it."""
    return root.parts[:-1] if root.name in (".bare", ".git") else root.parts


def _ends_with(root: Path, end: tuple[str, ...]) -> bool:
    return [part.casefold() for part in _parts(root)[-len(end) :]] == [*map(str.casefold, end)]

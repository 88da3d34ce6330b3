"""`mux init`: proposes settings from what the repository holds, and writes them."""

import json
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mux.config.schema import DISPOSABLE, Config
from mux.config.sources import settings_in, text_of
from mux.errors import BadInput
from mux.files import write_private
from mux.git.runner import Git
from mux.model import Actor
from mux.tasks import actors, trust
from mux.text import listing
from mux.upkeep import ecosystems
from mux.upkeep.ecosystems import Folder, Recipe
from mux.workspace import Workspace
from mux.worktrees import copying, folders

VERB = "change the configuration"
_NO_PROJECTS = {
    *DISPOSABLE, "docs", "example", "examples", "fixtures", "__fixtures__", "templates", "test",
    "testdata", "tests", "third_party", "vendor",
}  # fmt: skip


@dataclass(frozen=True)
class Proposal:
    """`settings` are to be added to `file`; the keys that are `kept` have a value already."""

    file: Path
    shared: bool
    settings: dict[str, Any]
    reasons: dict[str, str]
    kept: list[str]

    @property
    def text(self) -> str:
        return "".join(
            f"# From {self.reasons[key]}\n{key} = {json.dumps(value, ensure_ascii=False)}\n"
            for key, value in self.settings.items()
        )


def propose(ws: Workspace, *, shared: bool) -> Proposal:
    config = ws.config()  # Or `--shared` would approve a change that nobody has read.
    if not (git := folders.users_checkout(ws)):
        raise BadInput("there is no checkout to read", "Make one with `git worktree add`.")
    found = {key: (value, why) for key, value, why in _findings(ws, config, git) if value}
    file = ws.sources.team if shared else ws.sources.private
    present = settings_in(file).keys() if shared else config.model_fields_set
    if shared:
        private = settings_in(ws.sources.private)
        keys = private.keys() & {"setup", "check", "copy_files", "disposable"}
        found |= {key: (private[key], "a private configuration") for key in sorted(keys)}
    new = {key: pair for key, pair in found.items() if key not in present}
    settings, reasons = ({key: pair[side] for key, pair in new.items()} for side in (0, 1))
    return Proposal(file, shared, settings, reasons, [key for key in found if key in present])


def accept(ws: Workspace, actor: Actor, proposal: Proposal) -> None:
    """The keys go on top, where they belong to no table. The rest of the file stays."""
    actors.require_user(actor, VERB)
    old = text_of(proposal.file)
    ws.sources.require_trust()
    text = f"{proposal.text}\n{old}" if old.strip() else proposal.text
    write_private(proposal.file.resolve(), text, 0o666 if proposal.shared else 0o600)
    if proposal.shared:
        trust.approve(ws, actor, text)


def is_worth_a_hint(ws: Workspace, config: Config) -> bool:
    """True once, and only while nothing is set up or checked."""
    told = ws.state / "told-of-init"
    if config.setup or config.check or told.exists():
        return False
    told.touch()
    return True


def _findings(ws: Workspace, config: Config, git: Git) -> Iterator[tuple[str, Any, str]]:
    recipes = list(_recipes(git))
    for key in ("setup", "check"):
        having = [(place, recipe) for place, recipe in recipes if getattr(recipe, key)]
        commands = [_within(place, getattr(recipe, key)) for place, recipe in having]
        why = [os.path.normpath(f"{place}/{recipe.why}") for place, recipe in having]
        yield key, " && ".join(commands), listing(why)
    secrets = copying.ignored(git, copying.untracked(git, config, [".env", ".env.*", ".envrc"]))
    listed = copying.patterns(ws, Config())
    covered = copying.untracked(git, config, listed) if listed else []
    wanted = [_pattern(path) for path in secrets if path not in covered and path.isprintable()]
    yield "copy_files", wanted, "the ignored files in this checkout"
    if more := sorted({recipe.disposable for _, recipe in recipes if recipe.disposable}):
        yield "disposable", [*DISPOSABLE, *more], "the build tools"


def _recipes(git: Git) -> Iterator[tuple[Path, Recipe]]:
    assert git.work_tree
    tracked = git.fields("ls-files", "-z")
    marked = {Path(path).parent for path in tracked if Path(path).name in ecosystems.MARKERS}
    places = {place for place in marked if _NO_PROJECTS.isdisjoint(place.parts)}
    covered: dict[Path, set[str]] = {}
    has_check = False
    for place in sorted(places, key=lambda path: (len(path.parts), path)):
        above = {name for parent in place.parents for name in covered.get(parent, ())}
        for name, recipe in ecosystems.recipes(_folder(git, tracked, place), above):
            covered.setdefault(place, set()).add(name)
            has_check |= bool(recipe.check)
            yield place, recipe
    if not has_check and (make := ecosystems.make_target(_folder(git, tracked, Path()))):
        yield Path(), make


def _folder(git: Git, tracked: list[str], place: Path) -> Folder:
    assert git.work_tree
    prefix = f"{place}/" if place.parts else ""
    files = {path.removeprefix(prefix) for path in tracked if path.startswith(prefix)}
    return Folder(
        git.work_tree / place, files, lambda name: bool(copying.ignored(git, [prefix + name]))
    )


def _within(place: Path, command: str) -> str:
    return f"(cd {shlex.quote(f'./{place}')} && {command})" if place.parts else command


def _pattern(path: str) -> str:
    """As in `.gitignore`, for that one file."""
    return "/" + "".join(f"\\{letter}" if letter in "\\*?[" else letter for letter in path)

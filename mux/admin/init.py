"""`mux init`: proposes settings from what the repository holds."""

import json
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from mux.admin import ecosystems
from mux.admin.ecosystems import Folder, Recipe
from mux.admin.init_trial import Attempt, Outcome
from mux.config.schema import DISPOSABLE, Config
from mux.config.sources import settings_in
from mux.errors import BadInput, MuxError
from mux.git.runner import Git
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import copied_files, folders

_COMMANDS = ("setup", "check")
_SKIPPED_FOLDERS = {
    *DISPOSABLE, "docs", "example", "examples", "fixtures", "__fixtures__", "templates", "test",
    "testdata", "tests", "third_party", "vendor",
}  # fmt: skip


@dataclass(frozen=True)
class Proposal:
    """The `settings` to add to `file`. The `kept` keys already have a value, which stays.

    `problems` say why a command was rejected, or why a kept one is wrong. `blind` lists the checks
    that still pass when the source is broken.
    """

    file: Path
    shared: bool
    settings: dict[str, Any]
    reasons: dict[str, str]
    kept: list[str]
    problems: list[MuxError]
    blind: list[str]

    @property
    def text(self) -> str:
        return "".join(
            f"# From {self.reasons[key]}\n{key} = {json.dumps(value, ensure_ascii=False)}\n"
            for key, value in self.settings.items()
        )


@dataclass
class _Choice:
    """Picks a recipe for each project. The `fixed` commands are the user's, and stay."""

    attempt: Attempt
    fixed: dict[str, str | None]
    recipes: list[tuple[Path, Recipe]] = field(default_factory=list)
    problems: list[MuxError] = field(default_factory=list)
    blind: list[str] = field(default_factory=list)

    def command(self, key: str) -> str:
        parts = (_in_folder(place, getattr(recipe, key)) for place, recipe in self.recipes)
        return " && ".join(filter(None, parts))

    def pick(self, place: Path, recipes: list[Recipe]) -> None:
        """Pick the first working recipe, or else the first whose `setup` works, with no check."""
        best = None
        for recipe in recipes:
            proposed = _in_folder(place, recipe.setup) or self.command("setup")
            setup = self.fixed.get("setup", proposed)
            check = None if "check" in self.fixed else _in_folder(place, recipe.check)
            is_needed = check or (recipe.setup and "setup" not in self.fixed)
            outcome = self.judge(setup, check, place) if is_needed else Outcome()
            if not outcome.problem:
                best = recipe
                break
            if outcome.setup_works:
                best = best or replace(recipe, check=None)
        if best:
            self.recipes.append((place, best))

    def judge(self, setup: str | None, check: str | None, place: Path) -> Outcome:
        outcome = self.attempt(setup or None, check, PurePosixPath(place))
        if outcome.problem and outcome.problem.message not in (p.message for p in self.problems):
            self.problems.append(outcome.problem)
        if outcome.blind and check:
            self.blind.append(check)
        return outcome


def propose(
    ws: Workspace,
    *,
    shared: bool,
    sandbox: bool | None = None,
    attempt: Attempt = lambda *_: Outcome(),
) -> Proposal:
    """Work out the settings to add. Only commands that pass `attempt` are proposed."""
    config = ws.config()  # Or `--shared` would approve a change that nobody has read.
    if not (git := folders.users_checkout(ws)):
        raise BadInput("there is no checkout to read", "Make one with `git worktree add`.")
    file = ws.sources.team if shared else ws.sources.private
    present = settings_in(file).keys() if shared else config.model_fields_set
    private = settings_in(ws.sources.private) if shared else {}
    fixed = {key: getattr(config, key) for key in _COMMANDS if key in present or key in private}
    choice = _choose(git, _Choice(attempt, fixed))
    found = {key: (value, why) for key, value, why in _findings(ws, config, git, choice) if value}
    keys = private.keys() & {*_COMMANDS, "dev", "copy_files", "disposable"}
    found |= {key: (private[key], "a private configuration") for key in sorted(keys)}
    if sandbox is not None:
        found["sandbox"] = sandbox, "your choice"
    new = {key: pair for key, pair in found.items() if key not in present}
    settings, reasons = ({key: pair[side] for key, pair in new.items()} for side in (0, 1))
    kept = [key for key in found if key in present]
    return Proposal(file, shared, settings, reasons, kept, choice.problems, choice.blind)


def _findings(
    ws: Workspace, config: Config, git: Git, choice: _Choice
) -> Iterator[tuple[str, Any, str]]:
    recipes = choice.recipes
    for key in _COMMANDS:
        why = [os.path.normpath(f"{at}/{each.why}") for at, each in recipes if getattr(each, key)]
        yield key, choice.command(key), listing(why)
    for at, recipe in [(at, each) for at, each in recipes if each.dev][:1]:
        yield "dev", _in_folder(at, recipe.dev), os.path.normpath(f"{at}/{recipe.why}")
    env_files = copied_files.untracked(git, config, [".env", ".env.*", ".envrc"])
    secrets = copied_files.ignored(git, env_files)
    listed = copied_files.patterns(ws, Config())
    covered = copied_files.untracked(git, config, listed) if listed else []
    wanted = [_pattern(path) for path in secrets if path not in covered and path.isprintable()]
    yield "copy_files", wanted, "the ignored files in this checkout"
    if more := sorted({recipe.disposable for _, recipe in recipes if recipe.disposable}):
        yield "disposable", [*DISPOSABLE, *more], "the build tools"


def _choose(git: Git, choice: _Choice) -> _Choice:
    tracked = git.fields("ls-files", "-z")
    marked = {Path(path).parent for path in tracked if Path(path).name in ecosystems.MARKERS}
    places = {place for place in marked if _SKIPPED_FOLDERS.isdisjoint(place.parts)}
    covered: dict[Path, set[str]] = {}
    for place in sorted(places, key=lambda path: (len(path.parts), path)):
        above = {name for parent in place.parents for name in covered.get(parent, ())}
        for name, recipes in ecosystems.recipes(_folder(git, tracked, place), above):
            covered.setdefault(place, set()).add(name)
            choice.pick(place, recipes)
    make = ecosystems.make_target(_folder(git, tracked, Path()))
    if make and not choice.command("check"):
        choice.pick(Path(), [make])
    setup, check = choice.fixed.get("setup"), choice.fixed.get("check")
    if check or (setup and not choice.command("check")):
        choice.judge(choice.fixed.get("setup", choice.command("setup")), check, Path())
    return choice


def _folder(git: Git, tracked: list[str], place: Path) -> Folder:
    prefix = f"{place}/" if place.parts else ""
    files = {path.removeprefix(prefix) for path in tracked if path.startswith(prefix)}
    return Folder(
        git.folder / place,
        place,
        files,
        lambda name: bool(copied_files.ignored(git, [prefix + name])),
    )


def _in_folder(place: Path, command: str | None) -> str | None:
    return f"(cd {shlex.quote(f'./{place}')} && {command})" if command and place.parts else command


def _pattern(path: str) -> str:
    """A `.gitignore` pattern that matches only that file."""
    return "/" + "".join(f"\\{letter}" if letter in "\\*?[" else letter for letter in path)

"""The three configuration files: the user's, the team's and the private one. The last wins."""

import difflib
import os
import re
import tomllib
import zlib
from dataclasses import dataclass
from functools import lru_cache, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mux.config.overlay import overlay
from mux.errors import BadInput, Untrusted
from mux.util.files import read_text, user_file, write_private
from mux.util.text import visible

if TYPE_CHECKING:
    from mux.config.schema import Config


TEAM_FILE = ".mux.toml"
_MAX_BYTES = 2**20
_CHECK_KEYS = ("check", "setup", "wrap", "test_paths")


def text_of(path: Path) -> str:
    """A file's text, empty if absent. A broken link raises, or its `check` would vanish unseen."""
    return read_text(path, _MAX_BYTES) if os.path.lexists(path) else ""


def _toml(text: str, origin: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{origin} is not valid TOML: {error}", "Correct that line.") from error


def _parse(text: str, origin: Path) -> dict[str, Any]:
    from mux.config.schema import Config
    from mux.config.validation import validate

    data = _toml(text, origin)
    validate(Config, data, str(origin))
    if "all_repositories" in data and origin != user_file():
        raise BadInput(
            f"{origin}: `all_repositories` is not for one repository to set",
            f"Move it to {user_file()}.",
        )
    return data


def settings_in(path: Path) -> dict[str, Any]:
    return _parse(text_of(path), path)


def load(*paths: Path) -> "Config":
    """The merged settings of these files. A later file overrides an earlier one."""
    return config_of(*((text_of(path), path) for path in paths))


@lru_cache(4)
def config_of(*files: tuple[str, Path]) -> "Config":
    from mux.config.schema import Config

    return Config.model_validate(reduce(overlay, (_parse(*file) for file in files)))


@dataclass(frozen=True)
class Sources:
    """A repository's configuration files. `team` is in the main checkout, never in a task's."""

    team: Path
    state: Path

    @property
    def private(self) -> Path:
        return self.state / "config.toml"

    @property
    def approved(self) -> Path:
        """The copy of the team's file that `mux trust` made. Only this copy is ever applied."""
        return self.state / "trusted.toml"

    def load(self) -> "Config":
        return config_of(*self.texts())

    def texts(self) -> list[tuple[str, Path]]:
        """The text of each file that applies, with its path."""
        return [(text_of(path), path) for path in (user_file(), self.approved, self.private)]

    def check_digest(self) -> str:
        """A digest of the settings that a check's results depend on. They are not validated."""
        settings = reduce(overlay, (_toml(*file) for file in self.texts()))
        return f"{zlib.crc32(ascii([*map(settings.get, _CHECK_KEYS)]).encode()):08x}"

    def pending(self) -> tuple[str, str]:
        """The team's file as it is now, and how its settings differ from those approved."""
        old, new = text_of(self.approved), text_of(self.team)
        settings = _parse(new, self.team)
        if re.search(r"://[^/@]*:.*@|password=", settings.get("board", "")):
            raise BadInput(
                f"{self.team}: `board` holds a password, which every worktree would have a copy of",
                "Take it out, and put it in ~/.pgpass or in MUX_BOARD.",
            )
        # The old copy is not validated, or one that an upgrade outdated could never be replaced.
        if settings == _toml(old, self.approved):
            return new, ""
        lines = difflib.unified_diff(
            old.splitlines(), new.splitlines(), "approved", str(self.team), lineterm=""
        )
        return new, "\n".join(lines)

    def require_trust(self) -> None:
        if change := self.pending()[1]:
            what = "has changed" if self.team.exists() else "has gone"
            raise Untrusted(
                f"{self.team} {what} since it was approved"
                if self.approved.exists()
                else f"{self.team} has not been approved",
                "It can run commands as you. Read the change, then run `mux trust`.",
                output=visible(change),
            )

    def approve(self, text: str) -> None:
        write_private(self.approved, text)

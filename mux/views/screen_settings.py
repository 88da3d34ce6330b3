"""The few settings that a screen needs before it can draw the board.

Loading pydantic to validate the files would take a sixth of the time to the first frame. So the
result is saved, and serves for as long as the files and mux are the same.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mux.config.sources import config_of
from mux.util.files import read_json, write_json
from mux.workspace import VERSION, Workspace

if TYPE_CHECKING:
    from mux.config.schema import Config

_FILE = "screen-settings.json"


@dataclass(frozen=True)
class ScreenSettings:
    """`has_gate`: a merge needs the reviewers. `overall_slots` are those of all repositories."""

    theme: str
    keys: dict[str, str]
    back_keys: list[str]
    has_gate: bool
    overall_slots: int | None


def of(config: "Config") -> ScreenSettings:
    return ScreenSettings(
        config.theme,
        config.keys,
        config.back_keys,
        bool(config.review.voters and config.review.gate),
        config.all_repositories.max_parallel,
    )


def load(ws: Workspace) -> ScreenSettings:
    """The approved settings. Raises if a file is invalid."""
    texts, file = ws.sources.texts(), ws.state / _FILE
    digest = hashlib.sha256(os.fsencode(repr([VERSION, texts]))).hexdigest()
    with suppress(ValueError):  # It is damaged.
        if (saved := read_json(file)) and saved[0] == digest:
            return ScreenSettings(**saved[1])
    settings = of(config_of(*texts))
    with suppress(OSError):  # The disk is full.
        write_json(file, [digest, settings])
    return settings

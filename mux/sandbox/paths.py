"""Reads paths.toml, and finds its paths in a user's environment."""

import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

_BELOW_HOME = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "CARGO_HOME": ".cargo",
}


@dataclass(frozen=True)
class CliFolder:
    """A folder of an agent CLI, with globs for the kinds of entry that paths.toml describes."""

    path: Path
    state: Sequence[str] = ()
    copied: Sequence[str] = ()
    logins: Sequence[str] = ()
    temporary: Sequence[str] = ()


@cache
def table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def expand(patterns: Iterable[str], env: Mapping[str, str]) -> list[Path]:
    home = env.get("HOME") or str(Path.home())
    values = {"HOME": home} | {name: f"{home}/{path}" for name, path in _BELOW_HOME.items()}
    values |= {name: value for name, value in env.items() if value.startswith("/")}
    usable = (t for t in map(Template, patterns) if values.keys() >= {*t.get_identifiers()})
    return [Path(os.path.normpath(template.substitute(values))) for template in usable]


def of_cli(adapter: str | None, env: Mapping[str, str]) -> list[CliFolder]:
    found = ((expand(row["path"], env), row) for row in table()["cli"].get(adapter, ()))
    return [CliFolder(**row | {"path": paths[0]}) for paths, row in found if paths]


def of_all_clis(env: Mapping[str, str]) -> list[Path]:
    rows = (row for rows in table()["cli"].values() for row in rows)
    return expand((pattern for row in rows for pattern in row["path"]), env)

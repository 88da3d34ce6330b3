"""Puts the part of a manifest that is about tests into another version of that manifest."""

import configparser
import io
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from posixpath import basename
from typing import Any

import tomli_w

from mux.evidence import build_files
from mux.evidence.build_files import OF_TESTS

Table = dict[str, Any]
Keys = tuple[str, ...]

_DEPENDENCIES = re.compile(r"deps|extras|dependency_groups|(extra-)?dependencies|pythonpath")
"""The keys that say where code comes from. They stay as the code needs them."""
_SCRIPTS = re.compile(r"scripts|tasks")
_WORD = re.compile(r"(?<![\w/.-])(?:npm:)?(\w[\w:*-]*)(?![\w/.])")
_HOOKS = ("", "pre", "post")
_TABLES = {
    "package.json": r"jest|mocha|ava|tap|vitest|c8|nyc|jasmine",
    "composer.json": r"autoload-dev",
    "deno.json": r"test",
    "bunfig.toml": r"test",
    "pyproject.toml": r"tool\.(pytest|coverage|tox|nose2)",
    "Cargo.toml": r"test|package\.autotests|(lib|profile)\.(doc)?test|workspace\.default-members",
    "setup.cfg": r"tool:pytest|coverage:.*|tox:.*|testenv.*",
    "tox.ini": r"pytest|coverage:.*|tox|testenv.*",
}
"""By file name, the dotted keys that are about tests, with all that is below them."""


def is_manifest(path: str) -> bool:
    name = basename(path)
    return name in _TABLES or build_files.is_build_file(name)


def with_test_part(path: str, own: bytes, other: bytes, check: str = "") -> bytes | None:
    """The manifest `own` with what `other` says of tests. None if they agree on that.

    A file that is missing is empty. If one cannot be parsed, all of it counts as about tests.
    """
    name = basename(path)
    if name not in _TABLES:
        return build_files.with_test_blocks(name, own, other)
    parse, write = _FORMATS[name.rpartition(".")[2]]
    try:
        ours: object = parse(own.decode("utf-8-sig")) if own else {}
        theirs: object = parse(other.decode("utf-8-sig")) if other else {}
    except (ValueError, configparser.Error):
        return other
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return other
    scripts = _scripts_in_use([ours, theirs], check)

    def is_about_tests(keys: Keys) -> bool:
        tables = (".".join(keys[:end]) for end in range(1, len(keys) + 1))
        is_listed = keys in scripts or any(re.fullmatch(_TABLES[name], each) for each in tables)
        return is_listed and not any(map(_DEPENDENCIES.fullmatch, keys))

    joined = _join(ours, theirs, is_about_tests, ())
    if joined == ours:
        return None
    return other if joined == theirs else write(joined).encode()  # A linter may mind the layout.


def _join(ours: Table, theirs: Table, is_about_tests: Callable[[Keys], bool], above: Keys) -> Table:
    joined = {}
    for key in ours | theirs:
        keys, values = (*above, key), [side[key] for side in (ours, theirs) if key in side]
        if all(isinstance(value, dict) for value in values):
            inner = _join(ours.get(key, {}), theirs.get(key, {}), is_about_tests, keys)
            if inner or ours.get(key) == {}:
                joined[key] = inner
        elif key in (side := theirs if is_about_tests(keys) else ours):
            joined[key] = side[key]
    return joined


def _values(table: Table, above: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in table.items():
        keys = (*above, key)
        yield from _values(value, keys) if isinstance(value, dict) else [(keys, value)]


def _scripts_in_use(versions: list[Table], check: str) -> set[Keys]:
    """The scripts that mention tests in either version, and all that those or the check call."""
    texts: dict[Keys, str] = {}
    for keys, value in (each for table in versions for each in _values(table)):
        if any(map(_SCRIPTS.fullmatch, keys[:-1])) and keys[0] != "project":
            texts[keys] = f"{texts.get(keys, '')} {value}"
    used = {keys for keys, text in texts.items() if OF_TESTS.search(f"{keys[1:]} {text}")}
    callers = [check, *(texts[keys] for keys in used)]
    while callers:
        words = _WORD.findall(callers.pop())
        called = {
            keys
            for keys in texts.keys() - used
            if any(fnmatchcase(keys[-1], f"{hook}{w}") for w in words for hook in _HOOKS)
        }
        used |= called
        callers += (texts[keys] for keys in called)
    return used


def _parse_ini(text: str) -> Table:
    (parser := configparser.RawConfigParser()).read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _write_ini(table: Table) -> str:
    (parser := configparser.RawConfigParser()).read_dict(table)
    parser.write(text := io.StringIO())
    return text.getvalue()


_FORMATS: dict[str, tuple[Callable[[str], Any], Callable[[Table], str]]] = {
    "json": (json.loads, lambda table: json.dumps(table, indent=2, ensure_ascii=False) + "\n"),
    "toml": (tomllib.loads, tomli_w.dumps),
    "cfg": (_parse_ini, _write_ini),
    "ini": (_parse_ini, _write_ini),
}

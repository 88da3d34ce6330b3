"""Reads git's trees and raw diffs, and the sizes and contents of the blobs that they name."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from mux.errors import GitFailed
from mux.git import object_cache
from mux.git.runner import Git

GITLINK, LINK, FILE = "160000", "120000", "100"
"""git's file modes. `FILE` is the prefix of a regular file's mode."""
BIG_FILES = ("-c", "core.bigFileThreshold=5m")
"""With this, git streams larger files, and a diff treats them as binary without reading them."""
_BYTES_AT_ONCE = 2**24
_RAW = ("-z", "--raw", "--no-abbrev", "--no-renames")


@dataclass(frozen=True)
class Entry:
    """How one path differs. The mode and the blob of a side that lacks it are all zeros."""

    path: str
    old_mode: str
    mode: str
    old_blob: str
    blob: str
    status: str

    @property
    def is_new(self) -> bool:
        return not int(self.old_mode)

    @property
    def is_file(self) -> bool:
        return self.mode.startswith(FILE)


def in_tree(
    git: Git, tree: str, *options: str, mode: str = "", ending: str = ""
) -> dict[str, tuple[str, str]]:
    """The mode and id of each path with that mode and ending. `options` are git's own."""
    rows = git.fields(*options, "ls-tree", "-r", "-z", "--full-tree", tree)
    wanted = (row.partition("\t") for row in rows if row.startswith(mode) and row.endswith(ending))
    return {path: (head.partition(" ")[0], head.rpartition(" ")[2]) for head, _, path in wanted}


def raw(git: Git, command: str, *args: str) -> list[Entry]:
    """What a diff or log command lists, without renames."""
    return _parsed(git.ask(command, *_RAW, *args).out)


def between(git: Git, old: str, new: str) -> dict[str, Entry]:
    """How two commits or trees differ, by path and without renames."""
    listed = object_cache.output(git, ("diff-tree", "-r", *_RAW, old, new), old, new)
    return {entry.path: entry for entry in _parsed(listed)}


def _parsed(listed: str) -> list[Entry]:
    fields = listed.split("\0")[:-1]
    pairs = zip(fields[::2], fields[1::2], strict=True)
    return [Entry(path, *header.lstrip("\n:").split()) for header, path in pairs]


def entries_of(git: Git, command: str, *args: str) -> dict[str, Entry]:
    """As `raw`, by path."""
    return {entry.path: entry for entry in raw(git, command, *args)}


def sizes(git: Git, blobs: Collection[str]) -> dict[str, int]:
    asked = "".join(f"{blob}\n" for blob in set(blobs))
    lines = git.line("cat-file", "--batch-check", stdin=asked).split("\n") if asked else []
    return {line.split()[0]: _size_in(line) for line in lines}


def _size_in(header: str) -> int:
    if header.endswith(" missing"):  # A `git gc` has pruned it.
        raise GitFailed("git lacks a file's content", "Try again.", output=header)
    return int(header.split()[2])


def contents(git: Git, sized: Mapping[str, int]) -> Iterator[tuple[str, bytes]]:
    """Yield each blob's id and content, given their sizes. They are read in batches of 16 MB."""
    waiting = list(sized)
    while waiting:
        group, room = [], _BYTES_AT_ONCE
        while waiting and room > 0:
            group.append(waiting.pop())
            room -= sized[group[-1]]
        asked = "".join(f"{blob}\n" for blob in group)
        data, start = os.fsencode(git.ask("cat-file", "--batch", stdin=asked).out), 0
        for blob in group:
            end = data.index(b"\n", start)
            size = _size_in(data[start:end].decode())
            yield blob, data[end + 1 : end + 1 + size]
            start = end + size + 2

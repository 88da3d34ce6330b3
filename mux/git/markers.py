"""Finds the conflict markers that a change adds, and names their sides."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mux.git import entries
from mux.git.runner import Git

_USUAL_SIZE = 7
_SNIFFED = 8000
"""git takes a file for binary, and writes no marker into it, if this many bytes hold a NUL."""
_LARGEST = 32 * 2**20
"""A larger file is not searched, since git would hold several copies of it in memory."""
_MARKER = re.compile(r"^(?:(<+|>+)(?: |\r?$)|(=+)\r?$)", re.MULTILINE)


def added(git: Git, old: str, new: str, *attributes: Path | None) -> list[str]:
    """The files that gain conflict markers, even those whose diff git does not show.

    `attributes` are the checkouts that may have set the `conflict-marker-size` of a merge.
    """
    changed = [entry for entry in entries.between(git, old, new).values() if entry.is_file]
    if not changed:
        return []
    blob_sizes = entries.sizes(git, [entry.blob for entry in changed])
    huge = [f":(top,exclude,literal){e.path}" for e in changed if blob_sizes[e.blob] > _LARGEST]
    search = ("-G", "^(<<<+|>>>+)( |\r?$)", "--text", "--no-textconv", "--ignore-submodules")
    listing = ("diff-tree", "-r", "-z", "-M", "--diff-filter=AMRT")
    fields = iter(git.fields(*listing, *search, old, new, "--", *huge))
    blobs = {}
    for header in fields:
        *_, before, after, how = header.split()
        blobs[[next(fields) for _ in range(2 if how[0] == "R" else 1)][-1]] = before, after
    sizes = [_sizes(replace(git, work_tree=place), [*blobs]) for place in dict.fromkeys(attributes)]

    def has_more(path: str) -> bool:
        now = _text(git, blobs[path][1])
        if not (present := {size[path] for size in sizes if _count(now, size[path])}):
            return False
        was = _text(git, blobs[path][0])
        return any(_count(now, size) > _count(was, size) for size in present)

    return list(filter(has_more, blobs))


def added_behind_filters(worktree: Git, old: str, paths: Sequence[str]) -> list[str]:
    """The filtered files of a worktree that have more conflict markers than in `old`.

    What LFS or git-crypt stores for a file shows none of its lines.
    """
    filters = worktree.attribute("filter", paths)
    filtered = [path for path in paths if filters[path] not in ("unspecified", "unset")]
    found = []
    for path, size in _sizes(worktree, filtered).items():
        file = worktree.folder / path
        if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST:
            continue
        if now := _count(os.fsdecode(file.read_bytes()), size):
            was = worktree.ask("cat-file", "--filters", f"{old}:{path}", ok=None).out
            if now > _count(was, size):
                found.append(path)
    return found


def renamed(git: Git, tree: str, paths: Sequence[str], names: Mapping[str, str]) -> str:
    """That tree, with other names in the markers of these files. git writes the commits' ids."""
    marker = re.compile(rf"^([<>]+ )({'|'.join(names)})", re.MULTILINE)
    records = []
    files = entries.in_tree(git, tree, mode="100")
    for path in files.keys() & paths:
        mode, blob = files[path]
        text, count = marker.subn(lambda it: it[1] + names[it[2]], _text(git, blob))
        if count:
            blob = git.line("hash-object", "-w", "--stdin", stdin=text)
            records.append(f"{mode} {blob}\t{path}")
    with Git(git.git_dir).temp_index() as spare:
        spare.line("read-tree", tree)
        spare.fields("update-index", "-z", "--index-info", paths=records)
        return spare.line("write-tree")


def _count(text: str, size: int) -> int:
    """Count opening and closing markers of that size, and whole conflicts with longer ones."""
    if "\0" in text[:_SNIFFED]:
        return 0
    found, begun = 0, dict[int, str]()
    for match in _MARKER.finditer(text):
        sign, length = match[0][0], len(match[1] or match[2])
        if length == size:
            found += sign != "="
        elif length > max(size, _USUAL_SIZE - 1) and (
            sign == "<" or begun.get(length, "") + sign in ("<=", "=>")
        ):
            begun[length] = sign
            found += sign == ">"
    return found


def _text(git: Git, blob: str) -> str:
    return git.ask("cat-file", "blob", blob).out if blob.strip("0") else ""


def _sizes(git: Git, paths: Sequence[str]) -> dict[str, int]:
    values = git.attribute("conflict-marker-size", paths).items()
    return {path: (size.isdecimal() and int(size)) or _USUAL_SIZE for path, size in values}

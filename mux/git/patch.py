"""The difference between two commits, file by file and line by line."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from mux.git.repository import Repository
from mux.model.diffs import CARRIAGE_RETURN, FileChange, Line

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


def files_between(
    git: Repository, old: str, new: str, *paths: str, context: int = 3
) -> list[FileChange]:
    """Parse the diff of two commits. Names come from git's raw listing, which quotes none."""
    text = git.diff(old, new, *paths, context=context)
    files = list(_listed(git.raw_diff(old, new, *paths)))
    for file, section in _sections(text, files):
        _read(file, section)
    for file in files:
        _show_line_ends(file)
    return files


def in_order(git: Repository, old: str, new: str, text: str, order: Sequence[FileChange]) -> str:
    """The `text` of those commits' diff, with its files in that order."""
    places = {file.digest: place for place, file in enumerate(order)}
    sections = _sections(text, _listed(git.raw_diff(old, new)))
    return "".join(each for _, each in sorted(sections, key=lambda pair: places[pair[0].digest]))


def _sections(text: str, files: Iterable[FileChange]) -> Iterator[tuple[FileChange, str]]:
    """Each part of a diff's text, with its file. A type change has two."""
    parts = iter(f"\n{text}".removesuffix("\n").split("\ndiff --git ")[1:])
    for file in files:
        for _ in range(1 + (file.status == "T")):
            yield file, f"diff --git {next(parts)}\n"


def with_context(git: Repository, old: str, new: str, file: FileChange, lines: int) -> FileChange:
    """A file of that diff, with that many unchanged lines round each hunk."""
    found = files_between(git, old, new, file.old_path, file.path, context=lines)
    wider = next((other for other in found if other.digest == file.digest), file)
    return replace(file, lines=wider.lines, mixes_line_ends=wider.mixes_line_ends)


def new_number(file: FileChange, number: int) -> int | None:
    """Where a line of the old file is in the new one. None if it has changed or gone."""
    if file.binary or any(line.old == number for line in file.lines):
        return None
    removed = {line.old for line in file.lines if line.sign == "-"}
    place = number - sum(other < number for other in removed)  # Among the lines that both have.
    for line in file.lines:
        place += line.sign == "+" and line.new <= place
    return place


def _show_line_ends(file: FileChange) -> None:
    """Mark carriage returns where only some lines have one. Otherwise they are left out."""
    ended = (
        line for line, after in zip_longest(file.lines, file.lines[1:]) if _is_ended(line, after)
    )
    endings = {line.text.endswith("\r") for line in ended}
    file.mixes_line_ends = len(endings) > 1
    mark = CARRIAGE_RETURN * file.mixes_line_ends
    for index, line in enumerate(file.lines):
        if line.text.endswith("\r"):
            file.lines[index] = line._replace(text=line.text[:-1] + mark)


def _is_ended(line: Line, after: Line | None) -> bool:
    return line.sign in "+- " and not (after and after.sign == "\\")


def _listed(raw: list[str]) -> Iterator[FileChange]:
    fields = iter(raw)
    for header in fields:
        old_mode, new_mode, *_, status = header.removeprefix(":").split()
        old_path = next(fields)
        path = next(fields) if status[0] == "R" else old_path
        digest = hashlib.sha256(os.fsencode(f"{header}\0{old_path}\0{path}")).hexdigest()
        yield FileChange(path, old_path, status[0], (old_mode, new_mode), digest)


def _read(file: FileChange, section: str) -> None:
    head, found, body = section.partition("\n@@ ")
    file.binary |= "\nBinary files " in head
    old = new = 0
    for text in f"@@ {body}".removesuffix("\n").split("\n") if found else ():
        sign = text[:1] or " "  # With diff.suppressBlankEmpty, an empty line has no sign.
        if sign == "@" and (hunk := _HUNK.match(text)):
            old, new = int(hunk[1]), int(hunk[2])
            file.lines.append(Line(sign, 0, 0, text))
            continue
        in_old, in_new = sign in "- ", sign in "+ "
        file.lines.append(Line(sign, old * in_old, new * in_new, text[1:]))
        old, new = old + in_old, new + in_new
        file.added += sign == "+"
        file.removed += sign == "-"

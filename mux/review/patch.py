"""The difference between two commits, file by file and line by line."""

import hashlib
import os
import re
from collections.abc import Iterator

from mux.git.repository import Repository
from mux.model.diffs import FileChange, Line

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


def files_between(git: Repository, old: str, new: str) -> list[FileChange]:
    """Parse the diff of two commits. Names come from git's raw listing, which quotes none."""
    sections = iter(f"\n{git.diff(old, new)}".split("\ndiff --git ")[1:])
    files = list(_listed(git.raw_diff(old, new)))
    for file in files:
        for _ in range(1 + (file.status == "T")):  # A type change has two diff sections.
            _read(file, next(sections))
    return files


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
        file.lines.append(Line(sign, old * in_old, new * in_new, text[1:].removesuffix("\r")))
        old, new = old + in_old, new + in_new
        file.added += sign == "+"
        file.removed += sign == "-"

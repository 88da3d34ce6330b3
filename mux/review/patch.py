"""The difference between two commits, file by file and line by line."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from mux.git.repository import Repository

_LOCK_FILE = re.compile(
    r".*\.lock(b|file)?|.*-lock\.(json|ya?ml)|.*\.lock\.(json|hcl)|go\.sum|npm-shrinkwrap\.json"
    r"|Package\.resolved"
)
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_MODES = {
    "100644": "a plain file",
    "100755": "executable",
    "120000": "a link",
    "160000": "a submodule",
}


class Line(NamedTuple):
    """`sign` is one of "+", "-", " ", "@" (a hunk begins) and "\\". A number of 0 means none."""

    sign: str
    old: int
    new: int
    text: str


@dataclass
class FileChange:
    """One file's diff. `status` is git's letter. `digest` identifies this exact change."""

    path: str
    old_path: str
    status: str
    modes: tuple[str, str]
    digest: str
    binary: bool = False
    added: int = 0
    removed: int = 0
    lines: list[Line] = field(default_factory=list, compare=False)

    @property
    def is_lock_file(self) -> bool:
        return bool(_LOCK_FILE.fullmatch(PurePosixPath(self.path).name))

    @property
    def remarks(self) -> list[str]:
        """Notes on what the diff's lines do not show, such as a rename or a mode change."""
        said = {"A": "new", "D": "deleted", "R": f"renamed from {self.old_path}"}.get(self.status)
        old, new = self.modes
        mode_changed = new in _MODES and new != (old if old in _MODES else "100644")
        remarks = [
            said,
            mode_changed and f"{'now ' * (old in _MODES)}{_MODES[new]}",
            self.binary and "binary",
            self.is_lock_file and "lock file",
        ]
        return [remark for remark in remarks if isinstance(remark, str)]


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

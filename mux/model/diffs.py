"""A diff's files and lines, and how the user's comments refer to them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from mux.model.tasks import Comment
from mux.util.text import one_line

CARRIAGE_RETURN = "␍"
_LONGEST_QUOTE = 200
_LOCK_FILE = re.compile(
    r".*\.lock(b|file)?|.*-lock\.(json|ya?ml)|.*\.lock\.(json|hcl)|go\.sum|npm-shrinkwrap\.json"
    r"|Package\.resolved"
)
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
    """One file's diff. `status` is git's letter. `digest` identifies this exact change.

    `warnings` say how it may weaken a test, and `doubted` are the lines that they are about.
    """

    path: str
    old_path: str
    status: str
    modes: tuple[str, str]
    digest: str
    binary: bool = False
    added: int = 0
    removed: int = 0
    mixes_line_ends: bool = False
    lines: list[Line] = field(default_factory=list, compare=False)
    warnings: list[str] = field(default_factory=list)
    doubted: list[Line] = field(default_factory=list, compare=False)
    is_generated: bool = False

    @property
    def is_folded(self) -> bool:
        """Whether a review shows its lines only on request."""
        return (self.is_lock_file or self.is_generated) and not self.warnings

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
            self.mixes_line_ends and f"{CARRIAGE_RETURN} marks a CRLF line end",
            "lock file" if self.is_lock_file else self.is_generated and "generated",
        ]
        return [remark for remark in remarks if isinstance(remark, str)]


def name_of(path: str) -> str:
    """A path as comments hold it. The board takes only valid UTF-8."""
    return path.encode(errors="replace").decode()


def place_of(line: Line | None) -> tuple[int, bool, str]:
    """The number of the line, whether it was removed, and its text. None is the whole file."""
    if line is None or not (line.new or line.old):
        return 0, False, ""
    return (
        line.new or line.old,
        not line.new,
        one_line(line.text.removesuffix(CARRIAGE_RETURN), _LONGEST_QUOTE),
    )


def is_on(comment: Comment, line: Line) -> bool:
    """Whether the comment is on this line. One from a finding matches by line number alone."""
    number, removed, quote = place_of(line)
    is_there = (comment.line, comment.removed) == (number, removed) and not comment.outdated
    return is_there and comment.quote in (quote, "")


def columns_of(path: str, line: Line | None) -> dict[str, object]:
    """The columns that put a comment on that line or, with None, on the whole file."""
    number, removed, quote = place_of(line)
    return {"path": name_of(path), "line": number, "removed": removed, "quote": quote}


def message_of(comments: Sequence[Comment], note: str = "") -> str:
    parts = [note.strip(), "Please address these review comments." if comments else ""]
    for comment in comments:
        place = one_line(comment.path, 1000)
        if comment.outdated:
            place += " (a line that has changed since)"
        elif comment.line:
            place += f":{comment.line}" + " (a line that you removed)" * comment.removed
        quote = f"> {comment.quote}\n" if comment.quote else ""
        parts.append(f"{place}\n{quote}{comment.text}".lstrip("\n"))
    return "\n\n".join(filter(None, parts))

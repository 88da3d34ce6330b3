"""Lays changed files out as rows of one width. A row is styled only when it is drawn."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from rich.cells import chop_cells
from textual.content import Content, Span

from mux.model import Comment, Finding, Severity, diffs
from mux.model.diffs import FileChange, Line
from mux.tui.render import cards
from mux.tui.render.cards import MUTED
from mux.tui.render.page import Page, fold
from mux.util.text import plain, visible
from mux.views.highlights import Highlighter, shown

_FAINT = "$foreground 35%"
_SIGN_COLOURS = {"+": "$success", "-": "$error"}
_BACKGROUNDS = {"+": "$added", "-": "$removed"}
_STYLES = {
    "comment": f"italic {MUTED}",
    "keyword": "$secondary",
    "string": "$accent",
    "constant": "$warning",
    "name": "$primary",
    "heading": "bold $primary",
}
_SEVERITY_COLOURS = {
    Severity.CRITICAL: "$error",
    Severity.MAJOR: "$accent",
    Severity.MINOR: "$secondary",
}


class Row(NamedTuple):
    """A row. `old` and `new` index the file's lines; `part` counts a wrapped line's rows."""

    kind: str
    file: int = -1
    old: int | None = None
    new: int | None = None
    part: int = 0
    text: Content | None = None
    comment: Comment | None = None
    finding: Finding | None = None


def name_of(path: str) -> str:
    return visible(path).replace("\n", "\ufffd").replace("\t", " ")


def letter_of(status: str) -> tuple[str, str]:
    """git's letter for a changed file, and its colour."""
    return status or " ", {"A": "$success", "D": "$error"}.get(status, "$warning")


class StyledDiff(Highlighter):
    """One file's lines, highlighted in the theme's colours."""

    def __init__(self, file: FileChange) -> None:
        super().__init__(file)
        self._painted: dict[int, Content] = {}

    def line(self, index: int) -> Content:
        if index not in self._painted:
            line = self._file.lines[index]
            spans = [
                Span(start, end, _STYLES.get(kind) or f"bold on {_BACKGROUNDS[line.sign]}-word")
                for start, end, kind in self.highlights(index)
            ]
            self._painted[index] = Content(shown(line.text), spans)
        return self._painted[index]


class DiffLayout:
    """The rows of a diff, with its comments and findings. Long lines wrap instead of scrolling."""

    def __init__(self, files: Sequence[FileChange] = (), notes: Sequence[str] = ()) -> None:
        self.files, self._notes = files, notes
        self._styled = [StyledDiff(file) for file in files]
        self._bodies: dict[int, tuple[object, list[Row]]] = {}
        highest = (line.old | line.new for file in files for line in file.lines[-2:])
        self._digits = max(3, len(str(max(highest, default=0))))
        self.rows: list[Row] = []
        self._width, self._split = 0, False
        self._seen: Collection[str] = ()
        self.searched: re.Pattern[str] | None = None

    def page(self, width: int) -> Page:
        self.lay_out(width, folded={file.digest for file in self.files if file.is_folded})
        return Page(len(self.rows), self.draw)

    def lay_out(
        self,
        width: int,
        *,
        split: bool = False,
        folded: Collection[str] = (),
        seen: Collection[str] = (),
        comments: Sequence[Comment] = (),
        findings: Sequence[Finding] = (),
    ) -> None:
        self._width, self._split, self._seen = width, split, seen
        notes = (Content.styled(name_of(note), "$warning") for note in self._notes)
        rows = [Row("note", text=part) for note in notes for part in fold(note, width)]
        names = [diffs.name_of(file.path) for file in self.files]
        for finding in (finding for finding in findings if finding.path not in names):
            rows += self._finding(-1, finding, comments, name_of(finding.place))
        for comment in (comment for comment in comments if comment.path not in names):
            rows += self._comment(-1, comment, comment.path and f"{name_of(comment.path)}: ")
        for number, file in enumerate(self.files):
            own = [comment for comment in comments if comment.path == names[number]]
            found = [finding for finding in findings if finding.path == names[number]]
            inputs = (width, split, file.digest in folded, own, found)
            if self._bodies.get(number, (None,))[0] != inputs:
                self._bodies[number] = inputs, self._body(number, own, found, folded=inputs[2])
            if rows and rows[-1].kind != "file":
                rows.append(Row("gap", number - 1))
            rows += [Row("file", number, part=inputs[2]), *self._bodies[number][1]]
        self.rows = rows

    def line_at(self, row: Row) -> Line | None:
        index = row.old if row.new is None else row.new
        return None if index is None else self.files[row.file].lines[index]

    def rows_of_finding(self, number: int) -> Iterator[int]:
        return (i for i, r in enumerate(self.rows) if r.finding and r.finding.number == number)

    def draw(self, index: int) -> Content:
        row = self.rows[index]
        if row.kind == "file":
            return self._heading(self.files[row.file], folded=bool(row.part))
        if row.kind == "code" and self._split:
            sides = self._code(row, row.old, "old"), self._code(row, row.new, "new")
            return Content.assemble(sides[0], ("│", "$foreground 20%"), sides[1])
        if row.kind == "code":
            return self._code(row, row.new, "new")
        if line := self.line_at(row):
            style = "$secondary 80%" if row.kind == "hunk" else MUTED
            return Content.styled(f"{'':{self._digits + 1}}{shown(line.text)}", style)
        return row.text or Content()

    @property
    def _room(self) -> int:
        """The cells for a line's text, beside its number and sign."""
        return max(4, ((self._width - 1) // 2 if self._split else self._width) - self._digits - 2)

    def _body(
        self, number: int, comments: list[Comment], findings: list[Finding], *, folded: bool
    ) -> list[Row]:
        lines, room = self.files[number].lines, self._room
        pairs: Sequence[tuple[int | None, int | None]] = []
        if not folded:
            unified = [(None, index) for index in range(len(lines))]
            pairs = self._styled[number].pairs if self._split else unified
        numbers = {*(comment.line for comment in comments), *(found.line for found in findings)}
        unplaced, unplaced_findings = list(comments), list(findings)
        rows: list[Row] = []
        for old, new in pairs:
            both = [lines[index] for index in (old, new) if index is not None]
            if kind := {"@": "hunk", "\\": "remark"}.get(both[0].sign):
                rows.append(Row(kind, number, None, new))
                continue
            for part in range(max(len(_cuts(line.text, room)) for line in both) - 1):
                rows.append(Row("code", number, old, new, part))
            for line in (line for line in both if (line.new or line.old) in numbers):
                for finding in [f for f in unplaced_findings if line.new and f.line == line.new]:
                    unplaced_findings.remove(finding)
                    rows += self._finding(number, finding, comments)
                for comment in [c for c in unplaced if diffs.is_on(c, line)]:
                    unplaced.remove(comment)
                    rows += self._comment(number, comment)
        # Comments on the whole file, or on a line that is not shown, go at the top.
        top: list[Row] = []
        for found in unplaced_findings:
            top += self._finding(number, found, comments, f"line {found.line}" * bool(found.line))
        for comment in unplaced:
            top += self._comment(number, comment, _place_of(comment))
        return [*top, *rows]

    def _comment(self, number: int, comment: Comment, lead: str = "") -> Iterator[Row]:
        for text in self._boxed(_lines(lead + comment.text), "$warning"):
            yield Row("comment", number, text=text, comment=comment)

    def _finding(
        self, number: int, found: Finding, comments: Sequence[Comment], place: str = ""
    ) -> Iterator[Row]:
        """Yield a finding's rows: only its heading if it is dismissed or forwarded as a comment."""
        colour = "$foreground" if found.dismissed else _SEVERITY_COLOURS[found.severity]
        facts = (place, ", ".join(found.reviewers), "" if found.state == "open" else found.state)
        rest = "".join(f" · {name_of(fact)}" for fact in facts if fact)
        lines = [
            Content.assemble(
                (found.heading, MUTED if found.dismissed else f"bold {colour}"), (rest, MUTED)
            )
        ]
        if not (found.dismissed or any(map(found.is_forwarded_by, comments))):
            disputes = (f"The coder disputes it: {reason}" for reason in found.disputes)
            lines += _lines("\n".join([*found.wordings, *disputes]))
        for index, text in enumerate(self._boxed(lines, colour)):
            yield Row("message" if index else "finding", number, text=text, finding=found)

    def _boxed(self, lines: Sequence[Content], colour: str) -> Iterator[Content]:
        margin = " " * self._digits
        room = max(4, self._width - len(margin) - 2)
        for part in (part for line in lines for part in fold(line, room)):
            box = Content.assemble(("┃ ", colour), part.truncate(room, pad=True))
            yield Content.assemble(margin, box.stylize_before("on $foreground 8%"))

    def _heading(self, file: FileChange, *, folded: bool) -> Content:
        remarks = name_of(", ".join(file.remarks))
        name = Content.assemble(
            ("▸ " if folded and file.lines else "  ", MUTED),
            self._marked(Content.styled(name_of(file.path), "bold")),
            (f"  {', '.join(file.warnings)}" if file.warnings else "", "bold $warning"),
            (f"  ({remarks})" if remarks else "", MUTED),
        )
        seen = Content.styled("✓ seen  " * (file.digest in self._seen), "$success")
        facts = Content.assemble(seen, cards.counts(file.added, file.removed), " ")
        return cards.spread(name, facts, self._width).stylize_before("on $foreground 10%")

    def _marked(self, text: Content) -> Content:
        for found in self.searched.finditer(text.plain) if self.searched else ():
            text = text.stylize("reverse $warning", *found.span())
        return text

    def _code(self, row: Row, index: int | None, side: str) -> Content:
        room = self._room
        if index is None:
            return Content(" " * (self._digits + 2 + room))
        line = self.files[row.file].lines[index]
        cuts = _cuts(line.text, room)[row.part : row.part + 2]
        text = (
            self._marked(self._styled[row.file].line(index))[cuts[0] : cuts[1]]
            if cuts[1:]
            else Content()
        )
        number = "" if row.part else line.old if side == "old" else line.new or line.old
        sign = "↪" if row.part and text else " " if row.part else line.sign
        colour = _SIGN_COLOURS.get(line.sign)
        is_doubted = not row.part and line in self.files[row.file].doubted
        drawn = Content.assemble(
            (f"{number:>{self._digits}}", _FAINT),
            ("!", "bold $warning") if is_doubted else " ",
            (sign, colour or _FAINT),
            text.truncate(room, pad=True),
        )
        return drawn.stylize_before(f"on {_BACKGROUNDS[line.sign]}") if colour else drawn


def _place_of(comment: Comment) -> str:
    if comment.outdated:
        return f"outdated, on `{comment.quote}`: " if comment.quote else "outdated: "
    return f"line {comment.line}: " * bool(comment.line)


def _lines(text: str) -> list[Content]:
    return [Content(line) for line in plain(text).expandtabs(4).split("\n")]


def _cuts(text: str, room: int) -> list[int]:
    """Where each row of a line begins, and where the last one ends."""
    if len(text) <= room and text.isascii() and "\t" not in text:
        return [0, len(text)]
    return [0, *accumulate(map(len, chop_cells(shown(text), room) or [""]))]

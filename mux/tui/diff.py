"""A patch as lines to read. Parsing only sorts them; a line is styled when it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len
from textual.content import Content

from mux.text import visible
from mux.tui.cards import MUTED
from mux.tui.lines import Page

LONGEST_LINE = 2000
_STYLES = {"+": "$success", "-": "$error", "@": "$secondary", "\\": MUTED, "note": "$warning"}
_UNSAID = ("index ", "--- ", "+++ ", "similarity ", "rename ", "new file mode 100644", "deleted ")
_GUTTER = 6


@dataclass
class Diff:
    """Each row has a kind, its line number in the new file (or 0), and its text."""

    rows: list[tuple[str, int, str]] = field(default_factory=list)
    width: int = 0

    @classmethod
    def parse(cls, patch: str, notes: Sequence[str] = ()) -> "Diff":
        rows = [("note", 0, visible(note).replace("\n", " ")) for note in notes]
        heading, number = 0, None
        for whole in visible(patch).split("\n")[:-1]:
            line = whole[:LONGEST_LINE].expandtabs(4)
            if len(whole) > LONGEST_LINE:
                line += f" … and {len(whole) - LONGEST_LINE:,} more characters"
            if line.startswith("diff --git "):
                rows += [(" ", 0, "")] if rows else []
                heading, number = len(rows), None
                rows.append(("file", 0, _path_in(line)))
            elif line.startswith("@@ "):
                number = int(line.split(" ")[2].partition(",")[0])
                rows.append(("@", 0, line))
            elif number is not None:
                counts = not line.startswith(("-", "\\"))
                rows.append((line[:1], number if counts else 0, line))
                number += counts
            else:
                if line.startswith(("new file", "deleted file")):
                    rows[heading] = ("file", 0, f"{rows[heading][2]}  ({line.split()[0]})")
                if not line.startswith(_UNSAID):
                    rows.append(("\\", 0, line))
        widths = (len(text) if text.isascii() else cell_len(text) for _, _, text in rows)
        return cls(rows, _GUTTER + max(widths, default=0))

    def page(self, width: int) -> Page:
        def line(index: int) -> Content:
            kind, number, text = self.rows[index]
            if kind == "file":
                heading = Content(f" {text}").truncate(max(width, self.width), pad=True)
                return heading.stylize("bold on $foreground 12%")
            gutter = (f"{number or '':>{_GUTTER - 1}} ", "$foreground 35%")
            return Content.assemble(gutter, (text, _STYLES.get(kind, "")))

        return Page(len(self.rows), line, self.width)


def _path_in(header: str) -> str:
    """The path of `diff --git a/PATH b/PATH`; both of them if they differ."""
    both = header.removeprefix("diff --git ")
    old, new = both[: len(both) // 2], both[len(both) // 2 + 1 :]
    if old.replace("a/", "b/", 1) == new:
        return new.replace("b/", "", 1)
    return both.replace("a/", "", 1).replace(" b/", " → ", 1)

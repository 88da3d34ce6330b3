"""Reads an agent's screen: is it busy, is a dialog up, and what is in the input box?

Only the live area at the bottom counts. The history above the input box may quote anything.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import TYPE_CHECKING

from rich.cells import cell_len

from mux.tmux.panes import Screen
from mux.util.text import plain

if TYPE_CHECKING:
    from mux.config.profile import ScreenPatterns


_LINES_KEPT = 4096
_SGR = re.compile(r"\x1b\[([\d;:]*)m")
_LIVE_LINES, _DIALOG_LINES = 8, 24
_PROMPT = re.compile(
    r"(?i)^(?:(?:you|user|me|prompt|input|message): |.*?(?:[>$#%❯›»➜] (?:> )*|[>❯›]$))"
)
_DRAWN_CURSOR = re.compile(r"\x1b\[7m[^\x1b]?(\x1b|$)")
_FRAME = " │┃|\u00a0\u200b"
_DIALOG = (
    r"(?i)[\[(]y(es)?/no?[\])]|\(y\)es|do you (want to|trust)|enter to (select|confirm|continue)"
    r"|^\W*\d[.)] +(yes|no|allow)\b|pass(word|phrase)[^:\n]*: *$"
)


class Box(Enum):
    EMPTY = auto()
    DRAFT = auto()
    UNSEEN = auto()


@dataclass(frozen=True)
class ScreenState:
    """A parsed screen. `dialog` and `limit` are the text that matched; `output` is all but the box.

    `bare` is for an agent with no patterns whose cursor stands at the start of an empty line.
    """

    box: Box = Box.UNSEEN
    box_row: int = 0
    draft: str = ""
    busy: bool = False
    dialog: str = ""
    limit: str = ""
    retrying: bool = False
    compact_failed: bool = False
    output: str = ""
    width: int = 0
    bare: bool = False
    ready: bool = False
    background: bool = False

    @property
    def words(self) -> str:
        """All visible text, with whitespace removed."""
        return "".join(f"{self.output}{self.draft}".split())


def parse_screen(screen: Screen, patterns: "ScreenPatterns") -> ScreenState:
    lines, typed = _decode(screen.lines)
    if patterns.input:
        span, draft = (_whole_box if patterns.is_boxed else _input_line)(
            lines, typed, patterns.input
        )
        draft = re.sub(patterns.hint, "", draft, flags=re.MULTILINE) if patterns.hint else draft
        draft = "\n".join(row.strip(_FRAME) for row in draft.split("\n")).strip()
    else:
        span, draft = _box_at_cursor(lines, typed, screen.cursor or _drawn_cursor(screen, lines))
    if span:
        above, below = lines[: span.start], lines[span.stop :]
        # A bare prompt can itself be the question: "Overwrite? [y/N] > ".
        live = below if patterns.input else [lines[span.start], *below]
    else:
        above, below = lines, []
        live = _last(lines, _LIVE_LINES)
    asking = re.sub(patterns.notice, "", "\n".join(live)).split("\n") if patterns.notice else live
    dialog = _search(patterns.dialog or _DIALOG, asking) or _search(
        patterns.dialog_title, [screen.title]
    )
    near = _last(above, max(4, patterns.above)) if span else []
    # History is searched for a spinner only, never for a dialog: a dialog takes the box's place.
    live = [*_last(above, patterns.above), *live] if span and patterns.above else live
    busy = _search(patterns.busy, live) or _search(patterns.busy_title, [screen.title])
    x, y = screen.cursor or (-1, 0)
    return ScreenState(
        box=Box.UNSEEN if dialog or not span else Box.DRAFT if draft else Box.EMPTY,
        box_row=span.start if span else 0,
        draft=draft,
        busy=not dialog and bool(busy),
        retrying=bool(_search(patterns.retrying, [*near, *live])),
        ready=bool(_search(patterns.ready_title, [screen.title])),
        background=bool(_search(patterns.background, below if span else [])),
        dialog=dialog,
        limit=_search(patterns.limit_dialog, _last(lines, _DIALOG_LINES)) if dialog else "",
        compact_failed=bool(_search(patterns.compact_failed, _last(above, 4 + patterns.above))),
        output="\n".join([*above, *below]).rstrip(),
        width=screen.width,
        bare=not patterns.input and x == 0 and not "".join(lines[y : y + 1]).strip(),
    )


def _last(lines: list[str], number: int) -> list[str]:
    return [line for line in lines if line.strip()][-number:]


def _search(pattern: str | None, lines: list[str]) -> str:
    found = pattern and re.search(pattern, "\n".join(lines), re.MULTILINE)
    return found[0] if found else ""


def _whole_box(lines: list[str], typed: list[str], pattern: str) -> tuple[range | None, str]:
    """The input box's rows and text. The lowest match wins: history can hold an earlier box."""
    shown = "\n".join([*lines, ""])
    starts = [0, *(found.end() for found in re.finditer("\n", shown))]
    box = re.compile(pattern, re.MULTILINE)
    found = next(filter(None, (box.match(shown, start) for start in reversed(starts))), None)
    if found is None:
        return None, ""
    while (start := shown.rfind("\n", 0, max(found.start() - 1, 0)) + 1) < found.start():
        if not (taller := box.match(shown, start)) or taller.end() != found.end():
            break
        found = taller
    start, end = found.span("text")
    rows = "\n".join(typed)[start:end].removesuffix("\n").split("\n")
    top = shown.count("\n", 0, start)
    return range(top, top + len(rows)), "\n".join(rows)


def _input_line(lines: list[str], typed: list[str], pattern: str) -> tuple[range | None, str]:
    for top in reversed(range(len(lines))):
        if len(_last(lines[top + 1 :], _LIVE_LINES)) == _LIVE_LINES:
            break
        if prompt := re.search(pattern, lines[top]):
            return range(top, top + 1), typed[top][prompt.end() :].strip(_FRAME)
    return None, ""


def _box_at_cursor(
    lines: list[str], typed: list[str], cursor: tuple[int, int] | None
) -> tuple[range | None, str]:
    """For an agent with no patterns: the box is what follows a prompt sign on the cursor line."""
    if cursor is None or cursor[1] >= len(lines):
        return None, ""
    x, y = cursor
    line = lines[y] + " " * (x - cell_len(lines[y]))
    if prompt := _PROMPT.match(line.replace("\u00a0", " ")):
        return range(y, y + 1), typed[y][prompt.end() :].strip(_FRAME)
    # With no sign, text before the cursor may be a draft, unless it reads as a label ("Name: ").
    text = typed[y].strip(_FRAME)
    return (range(y, y + 1), text) if text and not text.endswith(":") else (None, "")


def _drawn_cursor(screen: Screen, lines: list[str]) -> tuple[int, int] | None:
    """Find a hidden cursor: a cell in reverse video, or a prompt sign on the last line."""
    for y in reversed(range(len(lines))):
        if drawn := _DRAWN_CURSOR.search(screen.lines[y]):
            return cell_len(plain(screen.lines[y][: drawn.start()])), y
    last = len("\n".join(lines).rstrip().split("\n")) - 1
    return (0, last) if lines and lines[last].startswith((">", "❯", "›")) else None


def _decode(coloured: list[str]) -> tuple[list[str], list[str]]:
    """Each line as plain text, and again with hints blanked out: dim or grey text."""
    lines, typed = [], []
    style = frozenset[str]()
    for line in coloured:
        whole, without_hints, style = _decode_line(line, style)
        lines.append(whole)
        typed.append(without_hints)
    return lines, typed


@lru_cache(_LINES_KEPT)
def _decode_line(line: str, style: frozenset[str]) -> tuple[str, str, frozenset[str]]:
    """Also returns the style at the line's end. Cached, as most lines only scroll."""
    runs: list[tuple[str, frozenset[str]]] = []
    for number, part in enumerate(_SGR.split(line)):
        if number % 2:
            style = _restyled(style, part)
        elif part:
            runs.append((plain(part), style))
    is_hint = [bool(marks & {"dim", "grey"}) for _, marks in runs]
    for i, (text, marks) in enumerate(runs[:-1]):
        # A drawn cursor stands on the first character of a hint.
        is_hint[i] |= "reverse" in marks and len(text) == 1 and is_hint[i + 1]
    pairs = zip(runs, is_hint, strict=True)
    typed = "".join(" " * len(text) if hint else text for (text, _), hint in pairs)
    return "".join(text for text, _ in runs), typed, style


def _restyled(before: frozenset[str], parameters: str) -> frozenset[str]:
    """Apply a colour code. Not with `rich.ansi`: it reads the 2 in "58;2;R;G;B" as dim text."""
    style = set(before)
    codes = iter(parameters.split(";"))
    for code in codes:
        if code in ("38", "48", "58"):
            colour = [next(codes, "") for _ in range(1 if next(codes, "") == "5" else 3)]
            if code == "38":
                grey = colour[0] in ("8", *map(str, range(238, 248))) and len(colour) == 1
                style = style | {"grey"} if grey else style - {"grey"}
        elif code in ("", "0"):
            style.clear()
        elif mark := {"2": "dim", "7": "reverse", "90": "grey"}.get(code):
            style.add(mark)
        elif mark := {"22": "dim", "27": "reverse"}.get(code):
            style.discard(mark)
        elif len(code) == 2 and code[0] in "39":
            style.discard("grey")
    return frozenset(style)

"""What to colour in one file's diff: its syntax, and the words that changed.

A line is read when it is first asked for, with the block of lines around it.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, groupby, zip_longest
from typing import NamedTuple

from mux.model.diffs import FileChange
from mux.util.text import visible

LONGEST_LINE = 2000
_LONGEST_COLOURED, _BLOCK, _ALIKE = 400, 100, 0.5
_WORD = re.compile(r"\w+|\s+|.")
_KINDS = {
    "Token.Comment": "comment",
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Literal.String": "string",
    "Token.Literal.Number": "constant",
    "Token.Name.Function": "name",
    "Token.Name.Class": "name",
    "Token.Name.Tag": "name",
    "Token.Name.Builtin": "name",
    "Token.Name.Decorator": "constant",
    "Token.Generic.Heading": "heading",
    "Token.Generic.Subheading": "heading",
}


class Highlight(NamedTuple):
    """A span of a line as `shown`. `kind` is a kind of syntax token, or "changed"."""

    start: int
    end: int
    kind: str


def shown(text: str) -> str:
    rest = len(text) - LONGEST_LINE
    more = f" … and {rest:,} more characters" if rest > 0 else ""
    return visible(text[:LONGEST_LINE]).expandtabs(4) + more


class Highlighter:
    def __init__(self, file: FileChange) -> None:
        self._file = file
        self._syntax: dict[int, list[Highlight]] = {}

    @cached_property
    def pairs(self) -> list[tuple[int | None, int | None]]:
        """Line indexes for a side-by-side diff: each removed line beside its replacement."""
        lines = self._file.lines
        pairs: list[tuple[int | None, int | None]] = []
        for changed, group in groupby(range(len(lines)), lambda i: lines[i].sign in "+-\\"):
            run = list(group)
            if not changed:
                pairs += zip(run, run, strict=True)
                continue
            old, new = ([i for i in run if lines[i].sign == sign] for sign in "-+")
            pairs += zip_longest(old, new)
            pairs += [(i, i) for i in run if lines[i].sign == "\\"]
        return pairs

    @cached_property
    def _partners(self) -> dict[int, int]:
        facing = {a: b for a, b in self.pairs if a is not None and b is not None and a != b}
        return facing | {b: a for a, b in facing.items()}

    def highlights(self, index: int) -> list[Highlight]:
        if index not in self._syntax:
            self._lex(index - index % _BLOCK)
        return [*self._syntax[index], *self._changed_words(index)]

    def _lex(self, first: int) -> None:
        """Highlight one block of lines. Each side of each hunk is lexed separately."""
        from rich.syntax import Syntax  # Pygments would delay the TUI's first frame.

        lines = self._file.lines
        block = range(first, min(first + _BLOCK, len(lines)))
        self._syntax |= {index: [] for index in block}
        if not (lexer := Syntax("", Syntax.guess_lexer(self._file.path)).lexer):
            return
        for _, group in groupby(block, lambda i: lines[i].sign == "@"):
            hunk = [i for i in group if len(lines[i].text) <= _LONGEST_COLOURED]
            for signs in ("- ", "+ "):
                side = [i for i in hunk if lines[i].sign in signs]
                code = "".join(f"{shown(lines[i].text)}\n" for i in side)
                spans: list[list[Highlight]] = [[]]
                column = 0
                for _, token, text in lexer.get_tokens_unprocessed(code):
                    names = str(token).split(".")
                    kind = _KINDS.get(".".join(names[:3])) or _KINDS.get(".".join(names[:2]))
                    for number, part in enumerate(text.split("\n")):
                        if number:
                            spans.append([])
                            column = 0
                        if kind and part:
                            spans[-1].append(Highlight(column, column + len(part), kind))
                        column += len(part)
                self._syntax |= zip(side, spans, strict=False)

    def _changed_words(self, index: int) -> Iterator[Highlight]:
        lines = self._file.lines
        if (partner := self._partners.get(index)) is None:
            return
        if max(len(lines[index].text), len(lines[partner].text)) > _LONGEST_COLOURED:
            return
        sides = [_WORD.findall(shown(lines[i].text)) for i in sorted((index, partner))]
        matcher = SequenceMatcher(None, sides[0], sides[1], autojunk=False)
        if matcher.ratio() < _ALIKE:
            return  # Nearly all would be marked.
        side = index > partner
        starts = [0, *accumulate(map(len, sides[side]))]
        for change, *bounds in matcher.get_opcodes():
            start, end = bounds[2 * side : 2 * side + 2]
            if change != "equal" and start < end:
                yield Highlight(starts[start], starts[end], "changed")

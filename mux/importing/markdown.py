"""Parses Markdown, as people type and paste it, into its list items."""

import re
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from mux.errors import BadInput
from mux.importing.items import CANCELLED, DONE, OPEN, Status, require_within_limit
from mux.importing.vocabulary import known_status

MAX_LINES = 200_000
_BULLET = re.compile(r"^\s*(?:[-*+]|\d{1,9}[.)])(?:\s+|$)")
_OTHER_BULLET = re.compile(r"^([ \t]*)(?:[•◦▪–—][ \t]*|[-*+](?=\[[ xX]\])|(?=[☐☑☒]))", re.MULTILINE)
_BOX = re.compile(
    r"\[(?P<mark>[^\]]{0,12})\](?![(\[:])(?P<star>\\?\*(?= ))?\s*|(?P<sign>[☐☑☒✅]\ufe0f?)\s*"
)
_MARKS = {
    **dict.fromkeys(("", "☐", "-", "~", "/"), OPEN),  # The last three mean "in progress".
    **dict.fromkeys(("x", "☑", "☒"), DONE),
}
_STRUCK_OUT = re.compile(
    r"(?:\S*\d\S* )?~~.+~~(?:\W*|\s*[-–—:(].*|.*\b(?:not?|won.?t|dropped|cancell?ed|obsolete)\b.*)",
    re.IGNORECASE,
)
"""A line that is struck out, with its id and a reason. `~~Old~~ New` is a correction."""
_CALLED_OFF = re.compile(r"[-–—(\[] *\**(?:CANCELL?ED|SKIPPED|OBSOLETE|WON.T DO)[*)\]]*$")
_FRONT_MATTER = re.compile(r"\A\s*---\n\s*\w+:.*?\n---\n", re.DOTALL)


@dataclass(eq=False)
class ListItem:
    """`text` is the first line without its bullet and box. `status` is None if it has no box."""

    span: range
    text: str
    status: Status | None
    mark: str = ""
    has_star: bool = False
    section: int = 0
    """The first line of the heading above it."""
    headings: tuple[str, ...] = ()
    """The headings that it is under, without the document's title."""
    children: list["ListItem"] = field(default_factory=list)

    def descendants(self) -> Iterator["ListItem"]:
        for child in self.children:
            yield child
            yield from child.descendants()


def open_boxes_below_done(tasks: Collection[ListItem]) -> set[ListItem]:
    """The open boxes directly below ticked tasks. With no card of their own, they would be lost."""
    below = (child for task in tasks if task.status == DONE for child in task.children)
    return {child for child in below if child.status == OPEN}


def read_line(span: range, text: str) -> ListItem:
    item = ListItem(span, text.strip(), None)
    if box := _BOX.match(item.text):
        mark = (box["sign"] or box["mark"]).strip(" \ufe0f").lower()
        word = known_status(mark)  # "[new]" and "[qa]" are tags, so only an ending counts.
        if status := _MARKS.get(mark) or (word if word and word.skipped else None):
            item = ListItem(span, item.text[box.end() :], status, mark, bool(box["star"]))
    if (_STRUCK_OUT.fullmatch(item.text) or _CALLED_OFF.search(item.text)) and item.status != DONE:
        item.status = CANCELLED
    return item


class Document:
    """`items` are the top-level list items, and `blocks` the top-level blocks with their lines."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self.lines = _tidy_lines(text, source)
        parser = MarkdownIt("commonmark").disable(["inline", "code", "reference"])
        tokens = parser.parse("\n".join(self.lines))
        self.blocks = [(t, range(*t.map)) for t in tokens if t.map and not t.level]
        self.title = next((it.content for up, it in pairwise(tokens) if up.tag == "h1"), "")
        self.items = self._items(tokens)
        self.all_items = [each for item in self.items for each in (item, *item.descendants())]

    def _items(self, tokens: list[Token]) -> list[ListItem]:
        top: list[ListItem] = []
        inside: list[ListItem] = []
        headings: dict[str, str] = {}
        section = 0
        for token, following in pairwise(tokens):
            if token.type == "heading_open" and token.map and not inside:
                headings = {tag: text for tag, text in headings.items() if tag < token.tag}
                headings[token.tag], section = following.content, token.map[0]
            elif token.type == "list_item_open" and token.map:
                first = self.lines[token.map[0]].lstrip("> ")
                item = read_line(range(*token.map), _BULLET.sub("", first))
                item.section = section
                item.headings = tuple(text for tag, text in headings.items() if tag != "h1")
                (inside[-1].children if inside else top).append(item)
                inside.append(item)
            elif token.type == "list_item_close":
                inside.pop()
        return top

    def origin(self, item: ListItem) -> str:
        return f"{self.source}, line {item.span.start + 1}"

    def details(self, item: ListItem, without: Collection[ListItem] = ()) -> str:
        """What is indented below the item, except for the items in `without`."""
        cut = {n for inner in item.descendants() if inner in without for n in inner.span}
        lines = (self.lines[n] for n in item.span[1:] if n not in cut)
        return textwrap.dedent("\n".join(lines)).rstrip()

    def written(self, outside: Collection[ListItem] = ()) -> list[int]:
        """The lines with text, other than headings, rules, comments and these items."""
        taken = {n for token, span in self.blocks for n in _decoration(token, span)}
        taken.update(n for item in outside for n in item.span)
        return [n for n, line in enumerate(self.lines) if line and n not in taken]

    def left_out(self, items: Collection[ListItem]) -> list[int]:
        return [n + 1 for n in self.written(outside=items)]


def _tidy_lines(text: str, source: str) -> list[str]:
    # The limits come before the Markdown parser, which takes seconds for a megabyte.
    if text.count("\n") > MAX_LINES:
        raise BadInput(f"{source} has more than {MAX_LINES:,} lines", "Split it.")
    text = textwrap.dedent("\n".join(line.rstrip() for line in text.split("\n")))
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), f"{text}\n")
    lines = _OTHER_BULLET.sub(r"\1- ", text).split("\n")
    if not (bullets := [line for line in lines if _BULLET.match(line)]):
        # Half of the lines could be underlined headings.
        require_within_limit(sum(line[:1].isalnum() for line in lines) // 2, source)
        return lines
    margin = min(len(line) - len(line.lstrip()) for line in bullets)
    require_within_limit(sum(not line[margin].isspace() for line in bullets), source)
    # Markdown would take a list that is indented below its title for code.
    return [line[margin:] if line[:margin].isspace() else line for line in lines]


def _decoration(token: Token, span: range) -> range:
    """The lines of a heading, a rule or a comment."""
    if token.type == "heading_open" and len(span) > 2:
        return span[-1:]  # Below several lines, dashes are meant as a rule and not as an underline.
    is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
    return span if is_comment or token.type in ("heading_open", "hr") else range(0)

"""Recognises text that is no task list, which would otherwise give a card for each line."""

import re
from itertools import pairwise
from pathlib import PurePath

from mux.importing.items import unknown_format
from mux.importing.markdown import Document

_SUFFIXES = {
    "YAML": ".yaml .yml",
    "TOML or INI": ".toml .ini .cfg",
    "XML or HTML": ".xml .html .htm .opml",
    "an Org or TaskPaper file": ".org .taskpaper",
    "a document": ".rtf .pdf .rst .adoc .tex .ics .eml",
    "source code": ".py .js .ts .rb .go .rs .java .c .sql",
}
_SIGNS = {
    "XML or HTML": r"\A\s*<(?:\?xml|!doctype|(?!details|summary)[a-z][\w:-]*[ >][\s\S]*</[a-z])",
    "a document": r"\A\s*(?:\{\\rtf|%PDF-|BEGIN:VCALENDAR)",
    "YAML": r"\A(?:---\n|\s*#.*\n)*\s*(?:[\w-]+:.*\n\s*)*(?:[\w-]+:\n)?(?: *\n)*"
    r"(?P<indent> *)- (?-i:[a-z_]+): .*\n(?P=indent)  (?-i:[a-z_]+):"
    r"|^ *(?:- )?(?-i:title|name|task|id): .*\n *(?-i:status|description|done|title|priority):",
    "TOML or INI": r"^\[\[?[\w.-]+\]\]?\n+[\w-]+ *= *\S",
    "an Org or TaskPaper file": r"^\*+ (?-i:DONE) |^\*\*+ (?-i:TODO) |^#\+title:| @done\b",
    "a todo.txt file": r"^x \d{4}-\d\d-\d\d ",
}
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: ]+")
_TASK_WITH_A_SECTION = re.compile(r"[#* ]*(?:T-?\d{3}[a-z]?|US-\d+|task \d[\d.]*)\b", re.I)
_FIELD = re.compile(
    r"[#*_ -]*(?:(?:status|priority|depends(?: on)?|dependencies)[*_]*:"
    r"|acceptance criteria[*_:]*$)",
    re.IGNORECASE,
)
_SEPARATORS = (r"\t", r";(?! )", r",(?! )")
_WRAPPED_AT, _WORDS_OF_AN_ARTICLE = 50, 150


def refuse_by_name_or_syntax(text: str, source: str) -> None:
    suffix = PurePath(source).suffix.lower()
    start = "\n".join(line.rstrip() for line in text[:20_000].split("\n") if line.strip())
    start = re.sub(r"(?s)\A---\n.*?\n---\n(?=.)|```.*?```", "", start)  # Front matter, and code.
    named = (kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes.split())
    written = (kind for kind, sign in _SIGNS.items() if re.search(sign, start, re.I | re.M))
    if kind := next(named, None) or next(written, None):
        raise unknown_format(source, f"it is {kind}")


def refuse_by_layout(document: Document) -> None:
    """Refuse Markdown whose items or lines are notes about tasks, or parts of sentences."""
    if found := _tasks_with_sections(document) or _prose(document) or _table(document):
        line, cause = found
        raise unknown_format(document.source, f"line {line + 1} {cause}")


def _tasks_with_sections(document: Document) -> tuple[int, str] | None:
    """Find tasks that are headings or paragraphs, with their fields or steps listed below."""
    lines = document.lines
    blocks = [span for token, span in document.blocks if token.tag in ("p", "h2", "h3", "h4")]
    heads = [n for span in blocks for n in span if _TASK_WITH_A_SECTION.match(lines[n])]
    if document.items and len(heads) > 1:
        return heads[0], "is a task with a section of its own, and no item of a list"
    numbered = [item for item in document.items if re.match(r"\**T\d{3}\b", item.text)]
    if len(numbered) > 1:
        return numbered[0].span.start, "has a task id as spec-kit's, but no checkbox before it"
    outer = [n for token, span in document.blocks if token.type != "fence" for n in span]
    if fields := [n for n in outer if not lines[n][:1].isspace() and _FIELD.match(lines[n])]:
        return fields[0], "is a field of a task, and no task"
    return None


def _prose(document: Document) -> tuple[int, str] | None:
    lines = document.lines
    paragraphs = [span for token, span in document.blocks if token.type == "paragraph_open"]
    if not document.items:
        for span in (span for span in paragraphs if lines[span[-1]].endswith(".")):
            for n, following in pairwise(span):
                is_cut = len(lines[n]) > _WRAPPED_AT and lines[n][-1] not in ".!?:)"
                if is_cut and lines[following][0].islower() and lines[span[0]][0].isupper():
                    return n, "is a part of a paragraph"
    elif not any(item.status for item in document.all_items):
        words = sum(len(lines[n].split()) for span in paragraphs for n in span)
        listed = sum(len(lines[n].split()) for item in document.items for n in item.span)
        if words > max(_WORDS_OF_AN_ARTICLE, listed / 2):
            return paragraphs[0].start, "begins an article, whose lists have no checkboxes"
    return None


def _table(document: Document) -> tuple[int, str] | None:
    lines, written = document.lines, document.written()
    for token, span in document.blocks:
        is_table = token.tag == "p" and any(_TABLE_RULE.fullmatch(lines[n].strip()) for n in span)
        has_tasks = is_table and any(_TASK_WITH_A_SECTION.match(lines[n].lstrip("|")) for n in span)
        if has_tasks or (not document.items and (is_table or token.type == "fence")):
            return span.start, "begins a code block or a table"
    if document.items or len(written) < 2:
        return None
    rows = written[1:] if len(written) > 2 else written  # The first line may be a title.
    if any(all(re.search(sign, lines[n].strip()) for n in rows) for sign in _SEPARATORS):
        return rows[0], "is a row of a table that has no column `Title` or `Summary`"
    return None

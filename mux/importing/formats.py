"""Tells a task list's format from its content, and calls the reader for it."""

import re
from pathlib import PurePath

from mux.errors import BadInput
from mux.importing import (
    beads,
    github_issues,
    json_files,
    kiro,
    other_formats,
    own_json,
    plain_lists,
    ralph,
    speckit,
    spreadsheet,
    taskmaster,
)
from mux.importing.items import TaskList, require_within_limit, unknown_format
from mux.importing.markdown import Document
from mux.util.text import one_line, without_invisible

_FENCED = re.compile(r"(?P<fence>```+)\w*\n(?P<body>.*)\n *(?P=fence)", re.DOTALL)
_OTHER_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f]|(?<=[-*\\]])\u3000|(?<=\\[)\u3000")
_TITLE_ABOVE_JSON = re.compile(
    r"(?:\s*[^-*+\s\[{`\d].*\n){1,3}?(?=\s*(?:\[\s*\{|\{\s*\"|\[\s*\".*[\",\]]\s*$))", re.M
)


def read(text: str, source: str) -> TaskList:
    """Read a list in any format. `source` is its file name, or what to call it in a message."""
    if "\0" in text:
        raise BadInput(f"{source} holds a NUL byte", "Give text, saved as UTF-8.")
    text = _OTHER_SPACES.sub(" ", without_invisible(text))  # Pasted text has both.
    if (fenced := _FENCED.fullmatch(text.strip())) and f"\n{fenced['fence']}" not in fenced["body"]:
        text = "\n" + fenced["body"]
    suffix = PurePath(source).suffix.lower()
    title = _TITLE_ABOVE_JSON.match(text)
    if title or json_files.START.match(text) or suffix in (".json", ".jsonl"):
        found = _read_json(text, source, title[0] if title else "")
    else:
        found = _read_table(text, source, suffix) or _read_text(text, source)
    require_within_limit(len(found.items), source)
    return found


def _read_json(text: str, source: str, title: str) -> TaskList:
    data = json_files.load("\n" * title.count("\n") + text.removeprefix(title), source)
    for reader in (ralph, beads, taskmaster, github_issues):
        if reader.matches(data):
            found: TaskList = reader.read(data, source)
            break
    else:
        found = own_json.read(data, source)
    found.left_out = [n for n, line in enumerate(title.split("\n"), 1) if line.strip()]
    return found


def _read_table(text: str, source: str, suffix: str) -> TaskList | None:
    is_csv = suffix in (".csv", ".tsv") and bool(text.strip())
    if header := spreadsheet.find_header(text, is_csv=is_csv):
        return spreadsheet.read(text, source, header)
    if not is_csv:
        return None
    if found := spreadsheet.single_column(text, source):
        return found
    first = one_line(text.strip().partition("\n")[0], 60)
    cause = f"it has no column `Title`, `Summary`, `Task` or `Description`; it begins `{first}`"
    raise unknown_format(source, cause)


def _read_text(text: str, source: str) -> TaskList:
    other_formats.refuse_by_name_or_syntax(text, source)
    document = Document(text, source)
    if speckit.matches(document):
        return speckit.read(document)
    if kiro.matches(document):
        return kiro.read(document)
    other_formats.refuse_by_layout(document)
    return plain_lists.read_list(document) if document.items else plain_lists.read_lines(document)

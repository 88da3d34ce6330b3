"""Describes an agent's tool call in one line, such as "Bash: pytest -q"."""

import json
import re
from contextlib import suppress
from typing import Any

from mux.util.text import one_line, searchable

_SUBJECTS = (
    "command", "cmd", "file_path", "filePath", "notebook_path", "pattern", "path", "dir_path",
    "url", "query", "description", "skill", "patchText",
)  # fmt: skip
"""The arguments that say most about a call. The first that is present is shown."""
_SHORT_NAMES = {"run_shell_command": "Shell"}
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_LONGEST = 2000


def describe(name: str, arguments: Any, folder: str) -> str:
    """The tool and its main argument. Paths in `folder` are relative, and keys are redacted."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):  # Otherwise the text is the only argument.
            arguments = json.loads(arguments)
    given = map(arguments.get, _SUBJECTS) if isinstance(arguments, dict) else [arguments]
    subject = next((value for value in given if value and isinstance(value, str)), "")
    if subject.startswith("*** Begin Patch"):
        subject = ", ".join(_PATCHED_FILE.findall(subject))
    subject = subject.removeprefix(f"{folder}/") if folder else subject
    lines = filter(None, map(str.strip, searchable(subject[:_LONGEST]).split("\n")))
    subject, name = " ⏎ ".join(lines), one_line(_SHORT_NAMES.get(name, name), 80)
    return one_line(f"{name}: {subject}" if subject else name, _LONGEST)

"""Shared notes, and the handoff (summary, assumptions, open issues) that a worker reports."""

import time
from collections.abc import Sequence
from typing import Any

from mux.agents import briefs, secrets
from mux.errors import BadInput
from mux.model import PROJECT, Actor
from mux.tasks import cards, roster
from mux.util.text import one_line, plain
from mux.workspace import Workspace

MAX_NOTE_LENGTH = 4000
"""The most characters allowed in a note, and in each list of a handoff."""
_MAX_SUMMARY_LENGTH = 100_000  # The summary is the whole result of a read-only task.
_SCOPES = "A scope is project, plan, team or task; or one like plan:2, team:web or task:7."


def scope_named(ws: Workspace, word: str, task_id: int | None) -> str:
    kind, _, name = (part.strip() for part in word.partition(":"))
    kind = kind.lower()
    if kind == PROJECT and not name:
        return PROJECT
    if kind not in ("plan", "team", "task"):
        raise BadInput(f"there is no scope `{one_line(word, 60)}`", _SCOPES)
    if name:
        return f"{kind}:{_existing(ws, kind, name)}"
    if task_id is None:
        raise BadInput(f"which {kind}?", _SCOPES)
    for scope in briefs.scopes_of(ws, ws.board.tasks.get(task_id)):
        if scope.startswith(kind):
            return scope
    raise BadInput(f"task {task_id} is in no {kind}", "Use the scope project or task.")


def handoff_columns(
    ws: Workspace,
    actor: Actor,
    summary: str,
    assumptions: Sequence[str],
    open_issues: Sequence[str],
) -> dict[str, Any]:
    """Validate a handoff as task columns. A summary replaces it all; a list alone, only itself."""

    def items(texts: Sequence[str], what: str) -> list[str]:
        cleaned(ws, actor, "".join(texts), what)
        return [
            line for text in texts if (line := " ".join(cleaned(ws, actor, text, what).split()))
        ]

    stated = {
        "summary": cleaned(ws, actor, summary, "summary", _MAX_SUMMARY_LENGTH),
        "assumptions": items(assumptions, "list of assumptions"),
        "open_issues": items(open_issues, "list of open issues"),
    }
    if stated["summary"]:
        return {**stated, "stated_at": time.time()}
    return {name: value for name, value in stated.items() if value}


def _existing(ws: Workspace, kind: str, name: str) -> str:
    if kind == "team":
        return roster.team_named(ws.settings(), name)[0]
    if name.isascii() and name.isdecimal() and len(name) < 18:
        return str((ws.board.tasks if kind == "task" else ws.board.plans).get(int(name)).id)
    raise BadInput(f"there is no {kind} `{one_line(name, 60)}`", _SCOPES)


def cleaned(ws: Workspace, actor: Actor, text: str, what: str, limit: int = MAX_NOTE_LENGTH) -> str:
    cards.check_text(text, what)
    if len(text := plain(text).strip()) > limit:
        raise BadInput(
            f"the {what} is longer than {limit:,} characters",
            "Put the bulk in a file of the repository, and name that.",
        )
    return secrets.hide_own(ws, actor, text)

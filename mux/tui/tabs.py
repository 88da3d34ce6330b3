"""What the preview can show of a task: how each tab is read, and how it is laid out."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from rich.text import Text
from textual.content import Content

from mux.agents import catalog
from mux.config.schema import ScreenPatterns
from mux.errors import BadInput
from mux.model import Card, Event
from mux.tasks import talking
from mux.tasks.changes import Changes, changes_of
from mux.text import count, one_line, plain
from mux.tui import terminal
from mux.tui.cards import MUTED
from mux.tui.diff import Diff
from mux.tui.lines import Page, fold, wrapped
from mux.workspace import Workspace

T = TypeVar("T")
_HISTORY, _EVENTS, _LONGEST_PROMPT = 100, 500, 20_000
_QUIET_KINDS = ("usage", "changes")
_KIND_COLOURS = {"attention": "$warning", "done": "$success", "compaction": "$secondary"}


@dataclass(frozen=True)
class Tab(Generic[T]):
    """`reader` makes the function that a thread polls, with pauses in the range `pace`."""

    name: str
    reader: Callable[[Workspace, int], Callable[[], T]]
    page: Callable[[T, int], Page]
    when_empty: str
    pace: tuple[float, float]
    from_the_end: bool = False


def _screen_reader(ws: Workspace, task_id: int) -> Callable[[], list[Text]]:
    last: tuple[str, list[Text]] = ("", [])

    @cache
    def patterns(agent: str) -> ScreenPatterns:
        try:
            return catalog.profile(ws.sources.load(), agent).screen
        except BadInput:  # The screen is worth showing even while a setting is wrong.
            return ScreenPatterns()

    def read() -> list[Text]:
        nonlocal last
        task = ws.board.tasks.get(task_id)
        screen = talking.peek(ws, task_id, _HISTORY) if task.run_id else ""
        if screen != last[0]:
            output = terminal.above_empty_box(screen, patterns(task.agent or ""))
            last = screen, terminal.decode(output)
        return last[1]

    return read


def _diff_reader(ws: Workspace, task_id: int) -> Callable[[], Diff]:
    last: tuple[Changes | None, Diff] = (None, Diff())

    def read() -> Diff:
        nonlocal last
        if (changes := changes_of(ws, task_id)) != last[0]:
            last = changes, Diff.parse(ws.git.diff(changes.old, changes.new), changes.notes)
        return last[1]

    return read


def _log_reader(ws: Workspace, task_id: int) -> Callable[[], list[Event]]:
    return lambda: ws.board.events.since(0, task_id, _EVENTS, _QUIET_KINDS)


def _log_page(events: list[Event], width: int) -> Page:
    lines = []
    for event in events:
        moment = time.strftime("%H:%M:%S ", time.localtime(event.at))
        kind = (f"{event.kind:<11}", _KIND_COLOURS.get(event.kind, "$primary"))
        lead = Content.assemble((moment, MUTED), kind)
        for part in fold(Content(one_line(event.text, 1000)), width - lead.cell_length):
            lines.append(lead + part)
            lead = Content(" " * lead.cell_length)
    return Page.of(lines)


def _card_reader(ws: Workspace, task_id: int) -> Callable[[], Card]:
    return lambda: ws.board.card(task_id)


def _card_page(card: Card, width: int) -> Page:
    task, run = card.task, card.run
    facts = {
        "agent": " ".join(filter(None, [task.agent, task.model, "(yolo)" if task.yolo else None])),
        "base": task.base,
        "branch": task.branch,
        "worktree": task.worktree,
        "blocked": card.blocked,
        "priority": task.priority,
        "labels": ", ".join(task.labels),
        "context": run
        and run.percent is not None
        and f"{run.used:,} of {run.context_window:,} tokens",
        "spent": task.usage.tokens and task.usage,
        "compacted": task.compactions and count(task.compactions, "time"),
        "queued": card.queued and count(card.queued, "message"),
        "merged as": task.merge_commit,
        "last said": run and run.last_message,
    }
    prompt = task.prompt[:_LONGEST_PROMPT] or task.title
    if len(task.prompt) > _LONGEST_PROMPT:
        prompt += f"\n… `mux show {task.id}` prints the rest."
    text = "\n".join([prompt, *(f"- {criterion}" for criterion in task.accept), ""])
    lines = [Content(line.expandtabs(4)) for line in plain(text).split("\n")]
    lines += [
        Content.assemble((f"{name:<11}", MUTED), one_line(str(value), 1000))
        for name, value in facts.items()
        if value
    ]
    return wrapped(lines, width)


TERMINAL = Tab("Terminal", _screen_reader, terminal.page, "The screen is empty.", (0.3, 2), True)
DIFF = Tab("Diff", _diff_reader, Diff.page, "No changes yet.", (2, 20))
LOG = Tab("Log", _log_reader, _log_page, "Nothing has happened yet.", (5, 60), True)
TASK = Tab("Task", _card_reader, _card_page, "", (5, 60))
TABS: list[Tab[Any]] = [TERMINAL, DIFF, LOG, TASK]

"""What the preview can show of a task: how each tab is read, and how it is laid out."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from textual.content import Content

from mux.commands import panes
from mux.commands.context import Context
from mux.commands.diff import current
from mux.model import Card, Event, Task
from mux.tui.render import terminal, threads
from mux.tui.render.cards import MUTED
from mux.tui.render.diff import DiffLayout
from mux.tui.render.page import Page, fold, wrapped
from mux.util.text import count, listing, one_line, plain
from mux.views import lookup, merge_preview
from mux.views import threads as messaging
from mux.views.diff_reader import Reader, TaskDiff
from mux.views.screens import ScreenReader

T = TypeVar("T")
_EVENTS, _LONGEST_PROMPT = 500, 20_000
_KIND_COLOURS = {"attention": "$warning", "done": "$success", "compaction": "$secondary"}


@dataclass(frozen=True)
class Tab(Generic[T]):
    """A preview tab. `reader` makes the function to poll; `interval` is the range of pauses."""

    name: str
    reader: Callable[[Context, int], Callable[[], T]]
    page: Callable[[T, int], Page]
    when_empty: str
    interval: tuple[float, float]
    from_the_end: bool = False


def _diff_page(diff: TaskDiff, width: int) -> Page:
    notes = [*map(merge_preview.describe, diff.changes.blockers), *diff.changes.notes]
    return DiffLayout(diff.files, notes).page(width)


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


def _card_and_awaited(ctx: Context, task_id: int) -> tuple[Card, list[Task]]:
    card = ctx.card(task_id)
    return card, [ctx.card(other).task for other in card.waits_for]


def _card_page(reading: tuple[Card, list[Task]], width: int) -> Page:
    card, awaited = reading
    task, run = card.task, card.run
    facts = {
        "agent": " ".join(filter(None, [task.agent, task.model, _level(task)])),
        "role": task.role,
        "team": " ".join(filter(None, [task.team, task.member and f"({task.member})"])),
        "parent": task.parent,
        "subtasks": ", ".join(f"{child} ({state})" for child, state in card.children.items()),
        "base": task.base,
        "branch": task.branch,
        "machine": task.machine,
        "worktree": task.worktree,
        "waits for": "; ".join(f"{other.id} {other.title} ({other.state})" for other in awaited),
        "pull": card.pull and card.pull.url and card.pull,
        "behind": task.worktree and task.behind and count(task.behind, "commit"),
        "healing": run and run.healing,
        "no signal": run and ", ".join(run.drift_texts),
        "held": card.held,
        "evidence": card.evidence_line,
        "dev server": task.dev,
        "blocked": " ".join(map(merge_preview.describe, card.merge_blockers)),
        "left out": listing([f"{item.path} ({item.reason})" for item in card.left_out]),
        "conflicts": "; ".join(card.conflicts),
        "priority": task.priority,
        "labels": ", ".join(task.labels),
        "context": run
        and run.percent is not None
        and f"{run.used:,} of {run.context_window:,} tokens",
        "spent": task.usage.tokens and task.usage,
        "compacted": task.compactions and count(task.compactions, "time"),
        "queued": card.queued and count(card.queued, "message"),
        "merged as": task.merge_commit,
        "last said": task.result or (run and run.last_message),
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


# fmt: off
TERMINAL = Tab("Terminal", lambda ctx, i: ScreenReader(ctx.ws, i, partial(panes.screen, ctx)),
               lambda screen, width: terminal.page(screen.lines, width),
               "The screen is empty.", (0.5, 2), from_the_end=True)
DIFF = Tab("Diff", lambda ctx, i: Reader(ctx.ws, i, partial(current, ctx), with_fresh=False),
           _diff_page, "No changes yet.", (2, 20))
LOG = Tab("Log", lambda ctx, i: partial(lookup.events, ctx.ws, i, _EVENTS, quiet=False), _log_page,
          "Nothing has happened yet.", (5, 60), from_the_end=True)
TASK = Tab("Task", lambda ctx, i: partial(_card_and_awaited, ctx, i), _card_page, "", (5, 60))
MESSAGES = Tab("Messages", lambda ctx, i: partial(messaging.of, ctx.ws, i), threads.page,
               "No messages yet.", (2, 30), from_the_end=True)
# fmt: on
TABS: list[Tab[Any]] = [TERMINAL, DIFF, LOG, TASK, MESSAGES]


def tab_for(card: Card | None, chosen: Tab[Any] | None) -> Tab[Any]:
    """Return the tab to show: the user's choice, or else the one that needs their attention."""
    if card and chosen in (None, TERMINAL) and not card.run:
        return TASK
    has_mail = card and (card.question or card.unread or card.paused_with)
    shows_dialog = card and card.shows_dialog
    return chosen or (MESSAGES if has_mail and not shows_dialog else TERMINAL)


def _level(task: Task) -> str:
    return "(sandbox)" if task.sandbox else "(yolo)" if task.yolo else ""

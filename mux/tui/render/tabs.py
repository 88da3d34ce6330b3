"""What the preview can show of a task: how each tab is read, and how it is laid out."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rich.text import Text
from textual.content import Content

from mux.model import Card, Event, Status, Task, Thread
from mux.model.journal import QUIET_KINDS
from mux.review.patch import files_between
from mux.runs import dialog_keys
from mux.tmux.panes import Pane
from mux.tui.render import terminal, threads
from mux.tui.render.cards import MUTED
from mux.tui.render.diff import DiffLayout
from mux.tui.render.page import Page, fold, wrapped
from mux.util.text import count, listing, one_line, plain
from mux.views import merge_preview
from mux.views import threads as messaging
from mux.views.screens import Decoder
from mux.workspace import Workspace
from mux.worktrees.changes import Changes, changes_of

T = TypeVar("T")
_EVENTS, _LONGEST_PROMPT = 500, 20_000
_LOOK_ANYWAY_AFTER = 60.0
_KIND_COLOURS = {"attention": "$warning", "done": "$success", "compaction": "$secondary"}


@dataclass(frozen=True)
class Tab(Generic[T]):
    """A preview tab. `reader` makes the function to poll; `interval` is the range of pauses."""

    name: str
    reader: Callable[[Workspace, int], Callable[[], T]]
    page: Callable[[T, int], Page]
    when_empty: str
    interval: tuple[float, float]
    from_the_end: bool = False


@dataclass(frozen=True)
class AgentScreen:
    """An agent's screen, and the dialog that is on it."""

    lines: list[Text]
    dialog: dialog_keys.Dialog | None

    def page(self, width: int) -> Page:
        return terminal.page(self.lines, width)


class _ScreenReader:
    """Reads an agent's screen. It skips tmux while neither the board nor the pane has changed."""

    def __init__(self, ws: Workspace, task_id: int) -> None:
        self._ws, self._task_id, self._decoder = ws, task_id, Decoder(ws)
        self._shown, self._cursor, self._read_at = AgentScreen([], None), -1, 0.0
        self._pane: Pane | None = None

    def __call__(self) -> AgentScreen:
        ws, task_id = self._ws, self._task_id
        now, cursor = time.time(), ws.board.events.cursor()
        is_recent = cursor == self._cursor and 0 <= now - self._read_at < _LOOK_ANYWAY_AFTER
        if is_recent and self._pane and self._pane.is_silent_since(self._read_at):
            return self._shown
        screen, dialog = dialog_keys.look(ws, task_id)
        task = ws.board.tasks.get(task_id)
        lines = self._decoder.lines(task_id, task.agent, screen) if task.agent else []
        shown, run = AgentScreen(lines, dialog), ws.board.runs.find(task.run_id)
        if shown != self._shown or cursor != self._cursor:
            self._pane = None
        elif run and run.live and not self._pane:
            self._pane = ws.panes.all().get(run.token)
        self._shown, self._cursor, self._read_at = shown, cursor, now
        return shown


def _diff_reader(ws: Workspace, task_id: int) -> Callable[[], DiffLayout]:
    last: tuple[Changes | None, DiffLayout] = (None, DiffLayout())

    def read() -> DiffLayout:
        nonlocal last
        if (changes := changes_of(ws, task_id, watching=last[0] is not None)) != last[0]:
            notes = [*map(merge_preview.describe, changes.blockers), *changes.notes]
            last = changes, DiffLayout(files_between(ws.git, changes.old, changes.new), notes)
        return last[1]

    return read


def _log_reader(ws: Workspace, task_id: int) -> Callable[[], list[Event]]:
    return lambda: ws.board.events.since(0, task_id, _EVENTS, QUIET_KINDS)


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


def _thread_reader(ws: Workspace, task_id: int) -> Callable[[], list[Thread]]:
    return lambda: messaging.of(ws, task_id)


def _card_reader(ws: Workspace, task_id: int) -> Callable[[], tuple[Card, list[Task]]]:
    def read() -> tuple[Card, list[Task]]:
        card = ws.board.card(task_id)
        return card, [ws.board.tasks.get(other) for other in card.waits_for]

    return read


def _card_page(reading: tuple[Card, list[Task]], width: int) -> Page:
    card, awaited = reading
    task, run = card.task, card.run
    facts = {
        "agent": " ".join(filter(None, [task.agent, task.model, "(yolo)" if task.yolo else None])),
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
        "no signal": run and ", ".join(run.drift),
        "held": card.held,
        "check": card.verdict and card.verdict.result.describe(task.target),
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


TERMINAL = Tab("Terminal", _ScreenReader, AgentScreen.page, "The screen is empty.", (0.3, 2), True)
DIFF = Tab("Diff", _diff_reader, DiffLayout.page, "No changes yet.", (2, 20))
LOG = Tab("Log", _log_reader, _log_page, "Nothing has happened yet.", (5, 60), True)
TASK = Tab("Task", _card_reader, _card_page, "", (5, 60))
MESSAGES = Tab("Messages", _thread_reader, threads.page, "No messages yet.", (2, 30), True)
TABS: list[Tab[Any]] = [TERMINAL, DIFF, LOG, TASK, MESSAGES]


def tab_for(card: Card | None, chosen: Tab[Any] | None) -> Tab[Any]:
    """Return the tab to show: the user's choice, or else the one that needs their attention."""
    if card and chosen in (None, TERMINAL) and not card.run:
        return TASK
    has_mail = card and (card.question or card.unread or card.paused_with)
    shows_dialog = card and card.status is Status.WAITING
    return chosen or (MESSAGES if has_mail and not shows_dialog else TERMINAL)

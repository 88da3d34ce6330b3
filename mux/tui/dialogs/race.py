"""The tasks of a race side by side, a column each, with the chosen one's work below."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from mux.commands.context import Context
from mux.errors import MuxError
from mux.model import Card, CheckStatus
from mux.tui.dialogs.basic import Dialog, dialog_width
from mux.tui.render import cards, sidebar
from mux.tui.render.errors import describe
from mux.tui.widgets.bars import Bar, key_entry, remark
from mux.tui.widgets.feed import Feed
from mux.util.text import listing, one_line, visible
from mux.views import comparison
from mux.views.comparison import ComparedTask

_LABEL, _MIN_WIDTH, _MAX_WIDTH = 9, 21, 30
_LONGEST_MESSAGE = 4000
_COLOURS: dict[str, str] = {
    CheckStatus.PASSED: "$success",
    CheckStatus.FLAKY: "$warning",
    CheckStatus.RED_BASE: "$warning",
    CheckStatus.FAILED: "$error",
    "conflict": "$error",
}


class RaceDialog(Dialog[tuple[Card, bool]]):
    """Compares a race. `check` and `review` are called with the finished tasks that lack one.

    It closes with the chosen card as shown, and True to pick it or False to open its diff.
    """

    DEFAULT_CSS = """
    RaceDialog #columns { text-wrap: nowrap; }
    RaceDialog #work { margin-top: 1; height: 8; max-height: 25vh; }
    """
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h,shift+tab", "move(-1)"),
        Binding("right,l,tab", "move(1)"),
        Binding("down,j", "scroll(1)"),
        Binding("up,k", "scroll(-1)"),
        Binding("p", "decide(True)"),
        Binding("d,enter", "decide(False)"),
        Binding("C", "check"),
        Binding("R", "review"),
        Binding("q,equals_sign", "cancel"),
    ]

    def __init__(
        self,
        ctx: Context,
        entrants: Sequence[ComparedTask],
        chosen: int,
        check: Callable[[list[int]], None] | None,
        review: Callable[[list[int]], None] | None,
    ) -> None:
        super().__init__()
        self._feed = Feed(self)
        self._ws, self._entrants, self._check, self._review = ctx.ws, entrants, check, review
        self._at = [entrant.id for entrant in entrants].index(chosen)
        self._columns, self._work, self._bar = Static(id="columns"), Static(), Bar()
        self._shown, self._width = range(0), _MIN_WIDTH

    def compose(self) -> ComposeResult:
        with self.frame(f"Race: {self._entrants[0].card.task.title}"):
            yield self._columns
            yield VerticalScroll(self._work, id="work", can_focus=False)
            yield self._bar

    def on_mount(self) -> None:
        read = partial(comparison.compare, self._ws, [entrant.id for entrant in self._entrants])
        self._feed.start(self._ws, read, self._receive, (0.5, 1))
        self._draw()

    def on_unmount(self) -> None:
        self._feed.stop()

    def on_resize(self) -> None:
        self._draw()

    def on_click(self, event: events.Click) -> None:
        column = (event.screen_x - self._columns.region.x - _LABEL) // self._width
        if event.widget is self._columns and 0 <= column < len(self._shown):
            self.action_move(self._shown[column] - self._at)

    def action_move(self, step: int) -> None:
        self._at = (self._at + step) % len(self._entrants)
        self.query_one(VerticalScroll).scroll_home(animate=False)
        self._draw()

    def action_decide(self, picks: bool) -> None:
        self.close((self._entrants[self._at].card, picks))

    def action_check(self) -> None:
        if self._check and (due := comparison.unchecked(self._entrants)):
            self._check(due)
            self._feed.poke()

    def action_review(self) -> None:
        if self._review and (due := comparison.unreviewed(self._entrants)):
            self._review(due)
            self._feed.poke()

    def _receive(self, entrants: list[ComparedTask] | MuxError) -> None:
        if isinstance(entrants, MuxError):
            self._work.update(describe(entrants))
        else:
            self._entrants = entrants
            self._draw()

    def _draw(self) -> None:
        entrants, chosen = self._entrants, self._entrants[self._at]
        room = dialog_width(self.app.size.width) - 4 - _LABEL
        fit = max(1, min(len(entrants), room // _MIN_WIDTH))
        first = min(self._at, max(self._shown.start, self._at - fit + 1), len(entrants) - fit)
        self._shown, self._width = range(first, first + fit), max(2, min(_MAX_WIDTH, room // fit))
        self._columns.update(_table([entrants[i] for i in self._shown], chosen, self._width))
        self._work.update(_work_of(chosen))
        can_check = self._check and comparison.unchecked(entrants)
        can_review = self._review and comparison.unreviewed(entrants)
        keys = [
            key_entry("←→", "choose"),
            key_entry("p", f"pick {chosen.id}", "decide(True)"),
            key_entry("d", "diff", "decide(False)"),
            *([key_entry("C", "check", "check")] if can_check else []),
            *([key_entry("R", "ask reviewers", "review")] if can_review else []),
            key_entry("Esc", "close", "cancel"),
        ]
        more = [remark(f"{self._at + 1} of {len(entrants)}")] if fit < len(entrants) else []
        self._bar.show(keys, more)


def _table(entrants: Sequence[ComparedTask], chosen: ComparedTask, width: int) -> Content:
    def cell(entrant: ComparedTask, text: str, style: str) -> Content:
        fitted = Content.styled(f" {text}", style).truncate(width - 1, ellipsis=True, pad=True)
        return (fitted.stylize("on $selected") if entrant is chosen else fitted) + " "

    def row(label: str, cells: Sequence[Content]) -> Content:
        return Content.assemble((label.ljust(_LABEL), cards.MUTED), *cells)

    heads = [cell(e, f"task {e.id}", "bold reverse" if e is chosen else "bold") for e in entrants]
    lines = [row("", heads)]
    for name in chosen.facts():
        facts = ((entrant, entrant.facts()[name]) for entrant in entrants)
        lines.append(row(name, [cell(e, text or "-", _colour(e, name)) for e, text in facts]))
    return Content("\n").join(lines)


def _colour(entrant: ComparedTask, fact: str) -> str:
    if fact == "review" and entrant.review and entrant.review.ended_at:
        return "$success" if entrant.review.is_approved else "$error"
    return _COLOURS.get(entrant.check, "") if fact == "check" else ""


def _work_of(entrant: ComparedTask) -> Content:
    card = entrant.card
    said = visible(card.run.last_message[:_LONGEST_MESSAGE]).strip() if card.run else ""
    findings = entrant.review.open_findings if entrant.review else []
    parts = [
        Content.styled(one_line(card.attention or ""), "$warning"),
        *sidebar.blockers(card),
        Content.styled(listing(entrant.files, 30), cards.MUTED),
        *sidebar.left_out(card),
        *(
            Content(one_line(f"{f.heading}{f.place and f' {f.place}'}: {f.messages[0]}"))
            for f in findings
        ),
        Content(said.expandtabs(4)),
    ]
    return Content("\n").join(part for part in parts if part)

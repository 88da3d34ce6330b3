"""One-line bars: of keys, of tabs, and of the board's totals. What they list can be clicked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textual import events
from textual.content import Content
from textual.widget import Widget

from mux.model import Need, Status
from mux.model.machines import Machine
from mux.model.quotas import moment
from mux.tui.keymap import Keymap
from mux.tui.render import cards
from mux.tui.render.tabs import TABS, Tab
from mux.tui.ui_state import OVERVIEWS, View
from mux.util.text import key_name, one_line
from mux.views import badges, machine_table
from mux.views.badges import Badge
from mux.views.boards import Joined
from mux.views.overview import Item
from mux.views.quotas import Account

_CHOSEN = "bold reverse $primary"
"""Reverse video, so that it stands out without colour too."""


@dataclass(frozen=True)
class Entry:
    """An item in a bar. A click runs the Textual `action`. An `elastic` item is cut to fit."""

    label: Content
    action: str = ""
    elastic: bool = False


def key_entry(key: str, label: str, action: str = "") -> Entry:
    return Entry(Content.assemble(" ", (key, "bold $primary"), f" {label} "), action)


class Bar(Widget):
    """A one-line bar. The right entries always show, and as many of the left ones as fit."""

    ALLOW_SELECT = False

    def __init__(self, left: Sequence[Entry] = (), id: str | None = None) -> None:
        super().__init__(id=id)
        self._left = left
        self._right: Sequence[Entry] = ()

    def show(self, left: Sequence[Entry], right: Sequence[Entry] = ()) -> None:
        before = self.render()
        self._left, self._right = left, right
        if not self.render().is_same(before):
            self.refresh()

    def placed(self) -> list[Entry]:
        room = self.size.width - sum(entry.label.cell_length for entry in self._right)
        shown = []
        for entry in self._left:
            if entry.label.cell_length > room:
                if entry.elastic and room > 1:
                    shown.append(Entry(entry.label.truncate(room - 1, ellipsis=True) + " "))
                    room = 0
                break
            shown.append(entry)
            room -= entry.label.cell_length
        return [*shown, Entry(Content(" " * room)), *self._right]

    def render(self) -> Content:
        return Content().join(entry.label for entry in self.placed())

    async def on_click(self, event: events.Click) -> None:
        if event.chain > 1:  # The first click may have put another entry in this place.
            return
        x = event.x
        for entry in self.placed():
            if 0 <= x < entry.label.cell_length and entry.action:
                self.app.call_later(self.app.run_action, entry.action, self.screen)
            x -= entry.label.cell_length


def heading(project: str, current: View, keys: Keymap, room: int) -> list[Entry]:
    """Return the title and the views. If they do not fit, name only the current view."""
    name = Entry(Content.assemble((" mux ", _CHOSEN), f" {one_line(project, 24)}  "), elastic=True)
    key: dict[View, str] = {view: keys[view.action] for view in OVERVIEWS}

    def entry(view: View) -> Entry:
        if view is current:
            words = f"{key[view]} {view}" if view in key else view
            return Entry(Content.styled(f" {words} ", "bold reverse"))
        label = Content.assemble((f" {key[view]}", "$primary"), (f" {view} ", cards.MUTED))
        return Entry(label, f"do({view.action!r})")

    entries = [name, *map(entry, OVERVIEWS)]
    if sum(entry.label.cell_length for entry in entries) < room:
        return entries
    first, *_, last = key.values()
    others = Content.assemble((f" {first}-{last}", "$primary"), (" views ", cards.MUTED))
    return [name, entry(current), Entry(others, "do('help')")]


def _counts(reading: Joined, inbox: Sequence[Item]) -> list[tuple[int, Badge, str]]:
    ready = sum(item.entry.need is Need.REVIEW for item in inbox if item.entry)
    busy = (Status.STARTING, Status.WORKING, Status.COMPACTING)
    working = sum(item.card.status in busy for item in reading.items.values())
    counts = [
        (len(inbox) - ready, badges.NEEDS_YOU, "for you"),
        (ready, badges.READY, "to review"),
        (working, badges.BY_STATUS[Status.WORKING], "working"),
    ]
    return [each for each in counts if each[0]]


def totals(reading: Joined, inbox: Sequence[Item], filter_: str, key: str) -> list[Entry]:
    """`key` is the one that shows all repositories."""
    entries = [
        Entry(Content.styled(f" {look.glyph} {number} {words} ", cards.colour_of(look)))
        for number, look, words in _counts(reading, inbox)
    ]
    if reading.elsewhere:
        look = badges.NEEDS_YOU
        said = (f" {look.glyph} {reading.elsewhere} elsewhere ", cards.colour_of(look))
        label = Content.assemble(said, (f"({key}) ", "$primary"))
        entries.append(Entry(label, "do('repositories')"))
    if slots := reading.slots:
        entries.append(Entry(Content.styled(f" auto {slots} ", "$secondary"), "do('autostart')"))
    if filter_:
        entries.insert(0, Entry(Content.styled(f" /{one_line(filter_, 20)} ", "bold $accent")))
    return entries


def short_heading(reading: Joined, width: int) -> Content:
    """The title and the totals without their words, for a narrow list."""
    name = Content.assemble((" mux ", _CHOSEN), f" {one_line(reading.title, 24)}")
    counts = (
        Content.styled(f"{look.glyph} {number} ", cards.colour_of(look))
        for number, look, _ in _counts(reading, reading.inbox)
    )
    return cards.spread(name, Content().join(counts), width).stylize_before("on $panel")


def of_machines(all_: Sequence[Machine]) -> list[Entry]:
    """Return an entry for each machine that is on. Lost ones come first, in case not all fit."""
    entries = []
    for machine in sorted(all_, key=lambda machine: not machine.is_lost):
        if (standing := machine.standing) == "off":
            continue
        mark, colour = ("✗", "bold $error") if machine.is_lost else ("●", "$success")
        load = f"{machine_table.agents(machine)}, load {machine_table.load(machine)}"
        facts = "lost" if machine.is_lost else load + ", draining" * (standing == "draining")
        if machine.facts.trouble and not machine.is_lost:
            mark, colour, facts = "!", "bold $warning", "cannot reach the remote"
        name = (f" {mark} {one_line(machine.name, 32)} ", colour)
        entries.append(Entry(Content.assemble(name, (f"{facts} ", cards.MUTED)), "do('machines')"))
    return entries


def of_accounts(accounts: Sequence[Account], reserve: float) -> list[Entry]:
    """Return an entry for each window of a quota. One that has reached the reserve stands out."""
    entries = []
    for account in sorted(accounts, key=lambda each: -max(quota.used for quota in each.windows)):
        name = f" {one_line(account.name, 24)}"
        for quota in account.windows:
            colour = "bold $warning" if quota.used >= 100 - reserve else ""
            used = (f" {quota.window} {quota.used:.0f}% ", colour)
            resets = (f"resets {moment(quota.resets_at)} ", cards.MUTED)
            entries.append(Entry(Content.assemble((name, "bold"), used, resets), elastic=True))
            name = ""
    return entries


def remark(text: str) -> Entry:
    return Entry(Content.styled(f" {text} ", cards.MUTED))


def welcome(keys: Keymap) -> Content:
    def key(name: str) -> tuple[str, str]:
        return key_name(keys.back_keys[0]) if name == "detach" else keys[name], "bold $primary"

    return Content.assemble(
        ("No tasks yet.\n\n", "bold"),
        *("Press ", key("new"), ", say what you want done, and press "),
        *(("Enter", "bold $primary"), ".\n"),
        "An agent starts on it, in a git worktree and a terminal of its own.\n",
        "Start as many as you like. Your checkout changes only when you merge.\n\n",
        *(key("next"), " goes to whatever needs you next: a question, or work to review.\n"),
        *(key("attach"), " attaches to an agent, and ", key("detach"), " comes back.\n"),
        *(key("merge"), " merges its work, ", key("discard"), " discards it, "),
        *(key("undo"), " undoes either.\n\n"),
        (f"{keys['help']} lists all keys. No agent at hand? Quit, and run: mux demo", cards.MUTED),
    )


def tab_entries(current: Tab[Any]) -> list[Entry]:
    return [
        Entry(
            Content.styled(f" {tab.name} ", _CHOSEN if tab is current else cards.MUTED),
            f"tab({number})",
        )
        for number, tab in enumerate(TABS)
    ]


def subject(item: Item) -> Entry:
    title = one_line(item.card.task.title)
    return Entry(
        Content.assemble((f"  {one_line(item.name)} ", cards.MUTED), (title, "bold")), elastic=True
    )

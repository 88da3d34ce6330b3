"""Help and the palette: lists to filter, in which Enter runs an entry."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from mux.attention import looks
from mux.tui import cards
from mux.tui.actions import ACTIONS, Action
from mux.tui.dialogs import Choice, Choose
from mux.tui.situation import Situation

if TYPE_CHECKING:
    from mux.tui.board import BoardScreen

Launch = Callable[[], object]
_KEYS_WIDTH = 14


def _choice(screen: "BoardScreen", action: Action, now: Situation) -> Choice[Launch]:
    names, said = screen.keys.names(action), screen.keys.help(action)
    keys = f"{' '.join(names):<{_KEYS_WIDTH - 1}} "
    line = Content.assemble((keys, "bold $primary"), said)
    if why := action.why_not(now):
        line = Content.styled(f"{keys}{said}\n{'':<{_KEYS_WIDTH}}(not now: {why})", cards.MUTED)
    return Choice(line, partial(screen.perform, action), (action.name, action.label, *names), said)


def _open(screen: "BoardScreen", dialog: Choose[Launch]) -> None:
    def launch(chosen: Launch | None) -> None:
        if chosen:
            screen.app.call_later(chosen)

    screen.open(dialog, launch)


def help(screen: "BoardScreen", now: Situation) -> None:
    """The keys of this view. One that does not work now stays listed, and says why."""
    here = [action for action in ACTIONS if now.view in action.where]
    ordered = sorted(
        here, key=lambda action: (bool(action.why_not(now)), not action.is_offered(now))
    )
    choices = [_choice(screen, action, now) for action in ordered]
    _open(screen, Choose("Keys", choices, closes_on="?"))


def palette(screen: "BoardScreen", now: Situation) -> None:
    """The commands that work now, and the tasks."""
    working = [a for a in ACTIONS if now.view in a.where and not a.why_not(now)]
    choices = [_choice(screen, action, now) for action in working]
    for item in screen.reading.items.values():
        look = cards.label_of(looks.look_of(item)).truncate(_KEYS_WIDTH, pad=True)
        line = Content.assemble(look, cards.title_of(item))
        choices.append(Choice(line, partial(screen.select, item.id), (f"#{item.id}",), line.plain))
    _open(screen, Choose("Command or task", choices))

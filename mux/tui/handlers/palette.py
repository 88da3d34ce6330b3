"""Help and the palette: lists to filter, in which Enter runs an entry."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from textual.content import Content

from mux.tui.dialogs.basic import Choice, ChoiceDialog
from mux.tui.keymap import TOPICS, Action
from mux.tui.render import cards
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import OVERVIEWS, UiState
from mux.util.text import one_line
from mux.views import badges

Launch = Callable[[], object]
_KEYS_WIDTH, _NOW = 14, "Now"


def list_keys(board: BoardScreen, now: UiState) -> None:
    """List this view's actions by topic, after those that the footer offers now."""
    keys = board.keys
    here = [action for action in keys.actions if now.view in action.where and keys.names(action)]
    groups = {action: _NOW if action.is_offered(now) else action.topic for action in here}
    order = [_NOW, *TOPICS]
    here.sort(key=lambda action: (order.index(groups[action]), bool(action.why_not(now))))
    choices = [replace(_choice(board, action, now), group=groups[action]) for action in here]
    board.open(ChoiceDialog("Keys", choices, closes_on="?"), board.app.call_later)


def find(board: BoardScreen, now: UiState) -> None:
    """Open the palette, which lists the actions that can run now and all tasks."""
    working = [a for a in board.keys.actions if now.view in a.where and not a.why_not(now)]
    choices = [_choice(board, action, now) for action in working]
    for item in board.reading.items.values():
        look = cards.label_of(badges.badge_of(item)).truncate(_KEYS_WIDTH, pad=True)
        line = Content.assemble(look, cards.title_of(item))
        names = (f"#{item.id}", *[item.name] * bool(item.prefix))
        choices.append(Choice(line, partial(board.select, item.ref), names, line.plain))
    for ws in board.boards.every if now.view in OVERVIEWS else ():
        if ws is not board.boards.alone:
            kind = Content.styled("repository", cards.MUTED).truncate(_KEYS_WIDTH, pad=True)
            line = Content.assemble(kind, f"Show only {one_line(ws.name)}")
            choices.append(Choice(line, partial(board.show_repository, ws), (), line.plain))
    board.open(ChoiceDialog("Command or task", choices), board.app.call_later)


def _choice(board: BoardScreen, action: Action[BoardScreen], now: UiState) -> Choice[Launch]:
    names, said = board.keys.names(action), board.keys.help(action)
    keys = f"{' '.join(names):<{_KEYS_WIDTH - 1}} "
    line = Content.assemble((keys, "bold $primary"), said)
    if why := action.why_not(now):
        line = Content.styled(f"{keys}{said}\n{'':<{_KEYS_WIDTH}}(not now: {why})", cards.MUTED)
    named = (action.name, action.label, *names)
    return Choice(line, partial(board.perform, action), named, f"{said} {action.also}")

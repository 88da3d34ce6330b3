"""Help and the palette: lists to filter, in which Enter runs an entry."""

from collections.abc import Callable
from functools import partial
from typing import Any

from textual.content import Content

from mux.tui.dialogs.basic import Choice, ChoiceDialog
from mux.tui.handlers.base import Handler
from mux.tui.keymap import Action
from mux.tui.render import cards
from mux.tui.ui_state import UiState
from mux.views import badges

Launch = Callable[[], object]
_KEYS_WIDTH = 14


class PaletteHandler(Handler):
    def help(self, now: UiState) -> None:
        """List the actions of this view. One that cannot run now is listed with the reason."""
        here = [action for action in self._keys.actions if now.view in action.where]
        ordered = sorted(here, key=lambda a: (bool(a.why_not(now)), not a.is_offered(now)))
        choices = [self._choice(action, now) for action in ordered]
        self._show(ChoiceDialog("Keys", choices, closes_on="?"))

    def open(self, now: UiState) -> None:
        """Open the palette, which lists the actions that can run now and all tasks."""
        working = [a for a in self._keys.actions if now.view in a.where and not a.why_not(now)]
        choices = [self._choice(action, now) for action in working]
        for item in self._screen.reading.items.values():
            look = cards.label_of(badges.badge_of(item)).truncate(_KEYS_WIDTH, pad=True)
            line = Content.assemble(look, cards.title_of(item))
            select = partial(self._screen.select, item.id)
            choices.append(Choice(line, select, (f"#{item.id}",), line.plain))
        self._show(ChoiceDialog("Command or task", choices))

    def _choice(self, action: Action[Any], now: UiState) -> Choice[Launch]:
        names, said = self._keys.names(action), self._keys.help(action)
        keys = f"{' '.join(names):<{_KEYS_WIDTH - 1}} "
        line = Content.assemble((keys, "bold $primary"), said)
        if why := action.why_not(now):
            line = Content.styled(f"{keys}{said}\n{'':<{_KEYS_WIDTH}}(not now: {why})", cards.MUTED)
        run = partial(self._screen.perform, action)
        return Choice(line, run, (action.name, action.label, *names), said)

    def _show(self, dialog: ChoiceDialog[Launch]) -> None:
        def launch(chosen: Launch | None) -> None:
            if chosen:
                self._screen.app.call_later(chosen)

        self._screen.open(dialog, launch)

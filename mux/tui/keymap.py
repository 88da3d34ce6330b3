"""Defines an action, maps keys to actions with the user's settings applied, and names keys."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from textual import events

from mux.errors import BadInput
from mux.tui.ui_state import Guard, UiState, View
from mux.util.text import key_name, nearest, one_line
from mux.views.overview import Item

T = TypeVar("T")
TOPICS = AGENTS, TASKS, DIFFS, MERGING, FINDINGS, WORKTREES, VIEWS, MOVING = (
    "Agents", "Tasks", "Reading a diff", "Merging", "Reviewers", "Worktrees", "Views",
    "Moving about",
)  # fmt: skip
_SHOWN_AS = {
    "escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn",
    "up": "↑", "down": "↓", "left": "←", "right": "→",
}  # fmt: skip
_SPELLINGS = {shown.lower(): key for key, shown in _SHOWN_AS.items()}
_NAMED = re.compile(
    r"((ctrl|alt|shift)\+)*([a-z]|f[1-9]|f1[0-2]|escape|enter|tab|space|backspace|delete|insert"
    r"|home|end|pageup|pagedown|up|down|left|right)"
)
_COMMAND = re.compile(r"`mux ([a-z-]+)(?: (\d+))?`")
_BY_COMMAND = {"trust": "trust", "undo": "undo", "ls": "view_list", "conflicts": "view_radar"}
_BY_COMMAND_ON_TASK = {name: name for name in (
    "attach", "start", "stop", "merge", "discard", "sync", "diff", "check", "pr", "try", "rewind",
    "interrupt", "trust",
)} | {"review": "ask_reviewers", "resume": "start", "send-back": "feedback"}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Action(Generic[T]):
    """Something the user can do. `name` is its `[keys]` setting; `guard` says why it cannot run.

    The footer lists, in table order, those that have a `label`, can run and are `likely` wanted.
    With `many`, it acts on the marked tasks, if any. With `takes_text`, the user types text next.
    With `moves_cursor`, it selects another task or file, so a repeat of its key is ignored.
    The help lists it under its `topic`, and `also` finds it by those words.
    """

    topic: str
    name: str
    keys: str
    label: str
    help: str
    run: Callable[[T, UiState], object]
    guard: Guard = lambda _: None
    likely: Callable[[UiState], object] = lambda _: True
    where: Collection[View] = tuple(View)
    many: bool = False
    takes_text: bool = False
    moves_cursor: bool = False
    also: str = ""
    relabel: Callable[[UiState], str] | None = None

    def label_for(self, now: UiState) -> str:
        return self.relabel(replace(now, chosen=self.chosen(now))) if self.relabel else self.label

    def chosen(self, now: UiState) -> tuple[Item, ...]:
        if self.many and now.marked:
            return tuple(i for i in now.marked if not self.guard(replace(now, item=i)))
        return (now.item,) if now.item else ()

    def why_not(self, now: UiState) -> str | None:
        if now.just_ran == self.name:
            return "that key was pressed a moment ago"
        if self.many and now.marked:
            return None if self.chosen(now) else self.guard(replace(now, item=now.marked[0]))
        return self.guard(now)

    def is_offered(self, now: UiState) -> bool:
        wanted = (self.many and now.marked) or self.likely(now)
        return bool(self.label and now.view in self.where and wanted and not self.why_not(now))


def pressed(event: events.Key) -> str:
    """Return the character of a printable key, or the name of any other key."""
    is_symbol = event.is_printable and event.character != " " and "+" not in event.key
    return event.character if is_symbol and event.character else event.key


def from_tmux(key: str) -> str:
    return key_name(key).replace("-", "+").lower().replace("+]", "+right_square_bracket")


class Keymap:
    def __init__(
        self, actions: Sequence[Action[Any]], settings: Mapping[str, str], back_keys: Sequence[str]
    ) -> None:
        self.actions, self.by_name = actions, {action.name: action for action in actions}
        self.back_keys = back_keys
        chosen = {self._action(name): _keys(name, keys) for name, keys in settings.items()}
        self._keys = {action: _default_keys(action, chosen) for action in actions} | chosen

    def _action(self, name: str) -> Action[Any]:
        if name not in self.by_name:
            raise BadInput(
                f"`keys.{one_line(name)}` names no action",
                f"Did you mean `{nearest(name, self.by_name)}`?",
            )
        return self.by_name[name]

    def __getitem__(self, name: str) -> str:
        """Return the key to show for an action, or `:name` (the palette) if it has no key."""
        return next(iter(self.names(self.by_name[name])), f":{name}")

    def names(self, action: Action[Any]) -> list[str]:
        return [
            _SHOWN_AS.get(key) or (key if len(key) == 1 else _title(key))
            for key in self._keys[action]
        ]

    def help(self, action: Action[Any]) -> str:
        return action.help.format(detach=" or ".join(map(key_name, self.back_keys)))

    def is_for(self, name: str, key: str) -> bool:
        return key in self._keys[self.by_name[name]]

    def action_for(self, key: str, now: UiState) -> Action[Any] | None:
        """Return the first action on this key in this view that can run, or else the first one."""
        bound = [a for a in self.actions if key in self._keys[a] and now.view in a.where]
        return next((a for a in bound if not a.why_not(now)), bound[0] if bound else None)

    def in_hint(self, hint: str, now: UiState, *, is_foreign: bool = False) -> str:
        """Replace each `mux ...` command in a hint with the key that now does the same, if any.

        A hint `is_foreign` if it is about another repository than the selected one.
        """

        def key(found: re.Match[str]) -> str:
            name = _BY_COMMAND.get(found[1])
            if found[2]:
                is_selected = now.item and now.item.id == int(found[2]) and not now.marked
                name = _BY_COMMAND_ON_TASK.get(found[1]) if is_selected else None
            name = None if is_foreign and name != "trust" else name
            action = self.by_name.get(name or "")
            works = action and now.view in action.where and not action.why_not(now)
            return f"`{self[name]}`" if name and works else found[0]

        return re.sub(r"\brun (?=`(?!mux )[^` ]{1,9}`)", "press ", _COMMAND.sub(key, hint))


def _title(key: str) -> str:
    return "-".join(part if len(part) == 1 else part.title() for part in key.split("+"))


def _keys(name: str, setting: str) -> list[str]:
    """Parse a `[keys]` setting. The spellings ctrl+g, C-g and Ctrl-g all mean the same key."""
    keys = []
    for given in setting.split():
        key = given if len(given) == 1 else from_tmux(given)
        key = _SPELLINGS.get(key, key)
        if not (key.isprintable() if len(key) == 1 else _NAMED.fullmatch(key)):
            raise BadInput(
                f"`keys.{name}`: `{one_line(given)}` is no key",
                'Give keys with spaces between them, such as "M ctrl+g f5".',
            )
        keys.append(key)
    return keys


def _default_keys(action: Action[Any], chosen: dict[Action[Any], list[str]]) -> list[str]:
    """Return the action's default keys, less those the user gave to an action in the same views."""
    overlapping = (keys for other, keys in chosen.items() if {*other.where} & {*action.where})
    taken = {key for keys in overlapping for key in keys}
    return [key for key in action.keys.split() if key not in taken]

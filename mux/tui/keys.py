"""Which key does what, with the user's settings applied, and what keys are called in messages."""

import re

from textual import events

from mux.config.schema import Config
from mux.config.validation import nearest
from mux.errors import BadInput
from mux.text import key_name, one_line
from mux.tui.actions import ACTIONS, BY_NAME, Action
from mux.tui.situation import OVERVIEWS, Situation, View

_SHOWN_AS = {
    "escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn",
    "up": "↑", "down": "↓", "left": "←", "right": "→",
}  # fmt: skip
_SPELLINGS = {shown.lower(): key for key, shown in _SHOWN_AS.items()}
_NAMED = re.compile(
    r"((ctrl|alt|shift)\+)*([a-z]|f[1-9]|f1[0-2]|escape|enter|tab|space|backspace|delete|insert"
    r"|home|end|pageup|pagedown|up|down|left|right)"
)
_COMMAND = re.compile(r"`mux ([a-z]+)(?: (\d+))?`")
_BY_COMMAND = {"trust": "trust", "undo": "undo", "ls": "view_list", "conflicts": "view_radar"}
_BY_COMMAND_ON_TASK = {
    name: name
    for name in (
        "attach",
        "start",
        "resume",
        "stop",
        "merge",
        "discard",
        "sync",
        "diff",
        "check",
        "pr",
        "try",
        "rewind",
    )
} | {"review": "ask_reviewers"}


def pressed(event: events.Key) -> str:
    """A sign stands for itself, and any other key for its name."""
    is_sign = event.is_printable and event.character != " " and "+" not in event.key
    return event.character if is_sign and event.character else event.key


def from_tmux(key: str) -> str:
    return key_name(key).replace("-", "+").lower()


class Keymap:
    def __init__(self, config: Config) -> None:
        self.detach_key = config.detach_key
        chosen = {_action(name): _keys(name, keys) for name, keys in config.keys.items()}
        self._keys = {action: _left_to(action, chosen) for action in ACTIONS} | chosen

    def __getitem__(self, name: str) -> str:
        """What to press for that action. One with no key is found in the palette."""
        return next(iter(self.names(BY_NAME[name])), f":{name}")

    def names(self, action: Action) -> list[str]:
        return [
            _SHOWN_AS.get(key) or (key if len(key) == 1 else _title(key))
            for key in self._keys[action]
        ]

    def help(self, action: Action) -> str:
        return action.help.format(detach=key_name(self.detach_key))

    def is_for(self, name: str, key: str) -> bool:
        return key in self._keys[BY_NAME[name]]

    def action_for(self, key: str, now: Situation) -> Action | None:
        """Of the actions that share a key here, the one that works now; or else the first."""
        bound = [a for a in ACTIONS if key in self._keys[a] and now.view in a.where]
        return next((a for a in bound if not a.why_not(now)), bound[0] if bound else None)

    def in_hint(self, hint: str, now: Situation) -> str:
        """Name the key in place of a command, where the key would do just that."""

        def key(found: re.Match[str]) -> str:
            name = _BY_COMMAND.get(found[1])
            if found[2]:
                is_selected = now.item and now.item.id == int(found[2]) and not now.marked
                name = _BY_COMMAND_ON_TASK.get(found[1]) if is_selected else None
            action = BY_NAME.get(name or "")
            works = action and now.view in action.where and not action.why_not(now)
            return f"`{self[name]}`" if name and works else found[0]

        return re.sub(r"\brun (?=`(?!mux )[^` ]{1,9}`)", "press ", _COMMAND.sub(key, hint))

    def reference(self) -> str:
        """The tables of keys in docs/tui.md."""
        places = {"Everywhere": tuple(View), "Outside a review": OVERVIEWS}
        lines = []
        for title, where in (places | {"In a review": (View.REVIEW,)}).items():
            lines += [f"### {title}", "", "| Key | Name | Does |", "|---|---|---|"]
            for action in (action for action in ACTIONS if action.where == where):
                keys = " ".join(f"`{key}`" for key in self.names(action)).replace("|", r"\|")
                lines.append(f"| {keys} | `{action.name}` | {self.help(action)} |")
            lines.append("")
        return "\n".join(lines)


def _title(key: str) -> str:
    return "-".join(part if len(part) == 1 else part.title() for part in key.split("+"))


def _action(name: str) -> Action:
    if name not in BY_NAME:
        raise BadInput(
            f"`keys.{one_line(name)}` names no action", f"Did you mean `{nearest(name, BY_NAME)}`?"
        )
    return BY_NAME[name]


def _keys(name: str, setting: str) -> list[str]:
    """Keys as Textual, tmux or the footer spells them: ctrl+g, C-g and Ctrl-g are the same."""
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


def _left_to(action: Action, chosen: dict[Action, list[str]]) -> list[str]:
    """A key that the user has given to one action is taken from those that it would meet."""
    rivals = (keys for other, keys in chosen.items() if {*other.where} & {*action.where})
    taken = {key for keys in rivals for key in keys}
    return [key for key in action.keys.split() if key not in taken]

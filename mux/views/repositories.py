"""Looking at all of the user's repositories. It starts no supervisor, and none can fail the rest.

`mux ls -g` and status bars load this, so it imports little.
"""

import re
import shlex
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from mux.errors import BoardUnreachable, MuxError, NewerBoard
from mux.model import Card
from mux.user_state import repositories
from mux.util.text import one_line
from mux.workspace import Workspace

T = TypeVar("T")
Repository = Workspace
_ANY_COMMAND = re.compile(r"`mux (?!-C )([^`]*`)")
_ON_A_TASK = re.compile(r"(?!undo|plan)([a-z-]+) (\d+)`")
PATIENCE = 3.0
"""Seconds after which a repository that has not answered is reported as such."""
NO_ANSWER = MuxError("it does not answer; its board may be locked, or its disk away")
UNWATCHED = MuxError(
    "no supervisor runs, so the status of its agents is unknown", "`mux status` starts one."
)


@dataclass(frozen=True)
class Looked(Generic[T]):
    """What was read in each repository, by name, and a line for each that has some trouble."""

    found: list[T]
    troubles: list[str]


def every(home: Workspace | None = None) -> list[Workspace]:
    """The listed repositories by name, with `home` in place of its entry."""
    own = home.location.common if home else None
    others = (Workspace.of_listed(each) for each in repositories.every() if each.common != own)
    return sorted([*others, *filter(None, [home])], key=lambda ws: ws.name.casefold())


def look_at(workspaces: list[Workspace], read: Callable[[Workspace], list[T]]) -> Looked[T]:
    """Read them all at once. The threads are daemons, so one that is stuck holds nothing up."""
    found: dict[Workspace, list[T]] = {}
    troubles: dict[Workspace, Exception | None] = dict.fromkeys(workspaces, NO_ANSWER)

    def look(ws: Workspace) -> None:
        try:
            found[ws] = read(ws) if open_board(ws) else []
            troubles[ws] = UNWATCHED if ws.has_board and is_unwatched(ws) else None
        except (MuxError, OSError) as error:
            troubles[ws] = error
        finally:
            ws.close()

    threads = [threading.Thread(target=look, args=(ws,), daemon=True) for ws in workspaces]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + PATIENCE
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    lines = [trouble_line(ws, trouble) for ws, trouble in [*troubles.items()] if trouble]
    return Looked([each for ws in workspaces for each in found.get(ws, ())], lines)


def open_board(ws: Workspace) -> bool:
    """Open its board. False if it has none, and an error if the repository is gone."""
    if not ws.has_board:
        require_there(ws)
        return False
    ws.open_without_disturbing()
    return True


def require_there(ws: Workspace) -> None:
    if not ws.location.common.exists():
        place = ws.listed.root if ws.listed else ws.location.common
        raise _Gone(f"{place} is gone", "`mux gc` takes it off the list.")


class _Gone(MuxError):
    """The repository has been deleted or moved, or its disk is not mounted."""


def is_unwatched(ws: Workspace) -> bool:
    return not ws.has_supervisor and ws.board.needs_supervisor()


def doubted(ws: Workspace, cards: list[Card]) -> list[Card]:
    """The cards, marked if no supervisor keeps their status current."""
    for card in () if ws.has_supervisor else cards:
        card.is_unwatched = not ws.board.is_elsewhere(card.task)
    return cards


def trouble_line(ws: Workspace, trouble: Exception) -> str:
    if not isinstance(trouble, MuxError):
        return one_line(f"{ws.name}: it cannot be read: {trouble}", 400)
    if isinstance(trouble, NewerBoard):
        return f"{one_line(ws.name)}: a newer mux has written its board. Upgrade this one."
    hint = trouble.hint if isinstance(trouble, _Gone) else aimed_at(ws, trouble.hint)
    hint = "" if isinstance(trouble, BoardUnreachable) else hint
    return one_line(f"{ws.name}: {trouble.message}. {hint}", 400)


def aimed_at(ws: Workspace, text: str) -> str:
    """Make the commands that a text of mux's suggests act on that repository, from anywhere."""
    if not ws.listed:
        return text
    root = ws.listed.root
    return _ANY_COMMAND.sub(lambda it: _with_name(it, ws.name) or in_folder(root, it[0]), text)


def in_folder(folder: Path, text: str) -> str:
    """Add `-C` to the commands that a text of mux's suggests."""
    return _ANY_COMMAND.sub(lambda found: f"`mux -C {shlex.quote(str(folder))} {found[1]}", text)


def with_whole_ids(text: str, name: str) -> str:
    """Name the repository in the suggested commands that take one id."""
    return _ANY_COMMAND.sub(lambda found: _with_name(found, name) or found[0], text)


def _with_name(command: re.Match[str], name: str) -> str | None:
    found = _ON_A_TASK.fullmatch(command[1])
    return found and f"`mux {found[1]} {shlex.quote(f'{name}:{found[2]}')}`"

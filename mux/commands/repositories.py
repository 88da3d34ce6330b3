"""Reaching the user's other repositories. No agent may."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from mux.commands.context import Context
from mux.config.sources import load
from mux.errors import BadInput
from mux.model import Card, State
from mux.tasks import actors
from mux.user_state import repositories, tmux_servers
from mux.util.files import user_file
from mux.views import lookup, screen_settings
from mux.views import repositories as view
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.config.schema import Config


def home_of(ctx: Context) -> Workspace | None:
    """For a front end that shows all repositories: the one that the user stands in, if any."""
    actors.require_user_everywhere()
    if lookup.is_outside(ctx.folder):
        return None
    _ = ctx.ws.board  # So that a new task can go there.
    return ctx.ws


def own_settings(home: Workspace | None) -> "Config":
    """The settings of the repository that the user stands in, or else the user's own."""
    from mux.config.schema import Config

    try:
        return home.settings() if home else load(user_file())
    except BadInput:  # Every command that needs the file reports the error.
        return Config()


def settings_to_draw(home: Workspace | None) -> screen_settings.ScreenSettings:
    """As `own_settings`, for a screen that is opening. Raises if a file is invalid."""
    return screen_settings.load(home) if home else screen_settings.of(load(user_file()))


def every(ctx: Context) -> list[Workspace]:
    """All of the user's repositories. Looking at them is no first use of this one."""
    actors.require_user_everywhere()
    if (home := Workspace.in_use(ctx.folder)) is not None:
        actors.admit(home)
    return view.every(home)


def are_within_reach() -> bool:
    return not actors.is_any_agent()


def any_listed() -> bool:
    return bool(repositories.every())


def named(ctx: Context, name: str) -> Workspace | None:
    """The repository of that name, or None if the user stands in it."""
    if home := Workspace.in_use(ctx.folder):
        actors.admit(home)
        if name == home.name:
            return None
    actors.require_user_everywhere()
    listed = repositories.named(name)
    if home and listed.common == home.location.common:
        return None
    ws = Workspace.of_listed(listed)
    view.require_there(ws)
    return ws


def cards_to_complete(typed: str, states: Collection[State]) -> list[Card]:
    """The cards of the repositories that a half-typed id could name."""
    fitting = [ws for ws in view.every() if f"{ws.name}:".startswith(typed[: len(ws.name) + 1])]
    reached = fitting if fitting and are_within_reach() else []
    return view.look_at(reached, lambda ws: ws.board.cards(*states)).found


def forget_gone(*, dry_run: bool) -> dict[str, int | None]:
    """Take the repositories that are gone off the list, except those whose tmux server runs.

    Returns each one's path, with that server's pid. It may only have moved, so nothing is ended.
    """
    gone = [each for each in repositories.every() if _is_gone(each) and are_within_reach()]
    servers = {each: tmux_servers.pid_of(each.common / "mux") for each in gone}
    for each in gone:
        if not (dry_run or servers[each]):
            repositories.remove(each.common)
            tmux_servers.forget(each.common / "mux")
    return {str(each.root): pid for each, pid in servers.items()}


def _is_gone(listed: repositories.Listed) -> bool:
    try:
        return not (listed.common / "mux").exists()
    except OSError:  # It is there, and may not be read.
        return False

"""Showing an agent's terminal beside the list of tasks."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from enum import StrEnum
from functools import partial

from mux.commands import panes
from mux.commands.base import command
from mux.commands.context import Context
from mux.tmux import attachment, split_view
from mux.views import availability as can

SplitView = split_view.SplitView
Opener = Callable[[], AbstractContextManager[SplitView]]
RESIZED = split_view.RESIZED


class Key(StrEnum):
    """The keys of the view, each as the letter that the list reads when it is pressed."""

    DOWN = "j"
    UP = "k"
    NEXT = "n"
    DIFF = "d"
    LIST = "l"


def keys_of(ctx: Context) -> dict[Key, str]:
    """The tmux name of each key."""
    own = ctx.settings.terminal_keys
    named = {Key.DOWN: own.down, Key.UP: own.up, Key.DIFF: own.diff, Key.LIST: own.list}
    return named | {Key.NEXT: ctx.settings.next_key}


@command("attach.split", guard=can.started)
def prepare(ctx: Context, task_id: int) -> Opener | None:
    """Bring the agent back if need be. None if it is to be shown as `mux attach` shows it."""
    ws, config = ctx.ws, ctx.approved_config
    if ws.other_owner(task_id):
        return None
    pane = panes.pane_to_attach(ctx, task_id)
    # Within mux's own server, the view could end up showing itself.
    if panes.opens_elsewhere(ctx, config.attach) or attachment.is_inside(ws.panes.server):
        return None
    keys: dict[str, str] = {name: key for key, name in keys_of(ctx).items()}
    return partial(split_view.opened_on, ws.panes.server, pane.tag, config.back_keys, keys)


def switch(view: SplitView, ctx: Context, tag: str, back_keys: list[str]) -> None:
    """Show another pane, which may be in another repository's tmux server."""
    view.switch(ctx.ws.panes.server, tag, back_keys)

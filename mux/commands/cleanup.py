"""Removing old trash and leftovers, or all of mux."""

import os
from contextlib import suppress

from mux.admin import gc, purge
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import Busy
from mux.locks import Lock
from mux.worktrees import folders

_VERB = "purge mux"


@command("gc.survey")
def survey(ctx: Context, age: float) -> list[gc.Item]:
    return gc.survey(ctx.ws, age)


@command("gc", user_only="empty the trash")
def sweep(ctx: Context, items: list[gc.Item]) -> list[gc.Item]:
    """Remove the removable items and return them. Any that is in use is skipped."""
    removed = []
    for item in items:
        if item.remove:
            with suppress(Busy):
                item.remove()
                removed.append(item)
    with ctx.ws.lock(Lock.REPOSITORY):
        folders.remove_if_empty(ctx.ws.area)
    return removed


@command("purge.preview", user_only=_VERB)
def preview_purge(ctx: Context) -> purge.PurgePreview:
    return purge.preview(ctx.ws)


@command("purge", user_only=_VERB)
def remove_mux(ctx: Context) -> purge.Purged:
    os.chdir(ctx.ws.location.common)  # The caller may stand in a worktree that is about to go.
    return purge.purge(ctx.ws, ctx.actor, ctx.env)

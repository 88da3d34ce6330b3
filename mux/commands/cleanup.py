"""Removing old trash and leftovers, or all of mux."""

import os

from mux.admin import gc, purge
from mux.commands.base import command
from mux.commands.context import Context


@command("gc.survey")
def survey(ctx: Context, age: float) -> list[gc.Item]:
    return gc.survey(ctx.ws, age)


@command("gc", user_only="empty the trash")
def sweep(ctx: Context, items: list[gc.Item]) -> list[gc.Item]:
    return gc.sweep(ctx.ws, ctx.actor, items)


@command("purge.preview", user_only=purge.VERB)
def preview_purge(ctx: Context) -> purge.PurgePreview:
    return purge.preview(ctx.ws, ctx.actor)


@command("purge", user_only=purge.VERB)
def remove_mux(ctx: Context) -> purge.Purged:
    os.chdir(ctx.ws.location.common)  # The caller may stand in a worktree that is about to go.
    return purge.purge(ctx.ws, ctx.actor, ctx.env)

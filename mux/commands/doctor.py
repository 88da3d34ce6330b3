"""Checking that mux can work here, and restoring a damaged board."""

import time

from mux.admin.doctor import Finding, examine
from mux.admin.repair import repair as repair_board
from mux.commands.base import command
from mux.commands.context import Context
from mux.util.text import age


@command("doctor", first=None)
def doctor(ctx: Context, *, repair: bool) -> list[Finding]:
    return [*([_repair(ctx)] if repair else []), *examine(ctx.folder)]


def _repair(ctx: Context) -> Finding:
    if not (done := repair_board(ctx.ws)):
        return Finding("note", "repair", "the board is sound, so nothing was changed")
    what = "no backup could be read, so the board is empty"
    if done.backed_up_at:
        what = f"restored the board as it was {age(time.time() - done.backed_up_at)} ago"
    then = "`mux resume` brings the agents back. Restart any open `mux` or `mux serve`."
    return Finding("note", "repair", f"{what}; the damaged one is in {done.damaged_in}", then)

"""Waiting for tasks to reach a state, and for an agent's subtasks to report."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from mux.commands.base import command
from mux.commands.context import Context
from mux.model import Card
from mux.runs import wait_for
from mux.tasks import hierarchy

if TYPE_CHECKING:
    from mux.subtasks.reports import Report


def own_subtasks(ctx: Context) -> set[int]:
    return {child.id for child in ctx.ws.board.tasks.children(ctx.actor.task or 0)}


@command("wait", first=Context.refreshed)
def wait(
    ctx: Context, task_ids: Sequence[int], goals: Collection[str], timeout: float | None
) -> list[Card]:
    with hierarchy.lending_slot(ctx.ws, ctx.actor):
        return wait_for.wait(ctx.ws, task_ids, goals, timeout, ctx.cancelled)


@command("wait.subtasks")
def for_subtasks(ctx: Context, task_ids: Sequence[int], timeout: float | None) -> "list[Report]":
    """Wait for these subtasks, or all, and merge their work into the caller's worktree."""
    from mux.subtasks import collect  # Loads the merge queue, which a plain wait does without.

    return collect.wait(ctx.ws, ctx.actor, task_ids, timeout, ctx.cancelled)

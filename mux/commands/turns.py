"""Trying a task's turns in the user's checkout, and rewinding its worktree to an earlier one."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mux.commands import diff
from mux.commands.base import command
from mux.commands.context import Context
from mux.model import TryOrder
from mux.model.work import Point, Size
from mux.views import availability as can

if TYPE_CHECKING:
    from mux.merge.try_out import Shown


@dataclass(frozen=True)
class Rewound:
    """The `operation` to undo, and in words what was done."""

    operation: int
    text: str


@command("try", guard=can.triable, user_only="try a task in your checkout")
def begin_try(ctx: Context, task_id: int) -> "Shown":
    from mux.merge import try_out

    notes = diff.push_work(ctx, task_id)
    shown = try_out.begin(ctx.ws, ctx.config, ctx.actor, task_id, ctx.env)
    return replace(shown, notes=[*shown.notes, *notes])


@command("try.off", user_only="end a try")
def end_try(ctx: Context) -> TryOrder | None:
    """Put the user's branch back. None if no task is being tried."""
    from mux.merge import try_out

    return try_out.end(ctx.ws, ctx.actor)


@command("rewind.list", runs_on="owner")
def points(ctx: Context, task_id: int) -> list[tuple[Point, Size]]:
    from mux.merge import rewinds

    return [(p, ctx.ws.git.size(p.fork, p.commit)) for p in rewinds.points(ctx.ws, task_id)]


@command("rewind", guard=can.started, user_only="rewind a task", runs_on="owner")
def rewind(
    ctx: Context, task_id: int, turn: int | None, message: str = "", *, tell_agent: bool = True
) -> Rewound:
    from mux.merge import rewinds

    asked = (ctx.ws, ctx.config, ctx.actor, task_id, ctx.env, turn)
    done = rewinds.rewind(*asked, message=message, tell_agent=tell_agent)
    if message and not done.told:
        ctx.tell("note: the task has no agent to tell, so the message was not sent")
    return Rewound(done.id, done.text)

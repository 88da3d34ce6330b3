"""A command on the wire: its name, who asks, and its arguments and result as plain data.

The context is never sent, so the owner uses its own settings and environment.
"""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from mux.cluster import rpc
from mux.commands.base import Command
from mux.commands.context import Context


def call(
    command: Command[..., Any], ctx: Context, args: tuple[Any, ...], named: Mapping[str, Any]
) -> Any:
    """Have the task's owner run the command. It runs here if that turns out to be this machine."""
    _, *given = inspect.signature(command.run).bind(ctx, *args, **named).arguments.items()
    sent = {key: adapter(command, key).dump_python(value) for key, value in given}
    sent["actor"] = vars(ctx.actor)
    task_id, optional = command.task_of(args, named) or 0, command.runs_on != "owner"
    if not (answer := rpc.ask_owner(ctx.ws, task_id, command.name, sent, optional=optional)):
        return command.run(ctx, *args, **named)
    for line in answer.told:
        ctx.tell(line)
    if answer.failure:
        raise rpc.error_of(answer.failure)
    return adapter(command, "return").validate_python(answer.result)


@cache
def adapter(command: Command[..., Any], parameter: str) -> TypeAdapter[Any]:
    """Converts that parameter, or with `return` the result, to and from plain data."""
    return TypeAdapter(command.run.__annotations__[parameter])

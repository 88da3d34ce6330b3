"""Runs the commands that other machines send for this machine's tasks."""

import pkgutil
from collections.abc import Callable
from importlib import import_module

from mux import commands
from mux.agents import environment
from mux.cluster import rpc, takeover
from mux.commands.base import BY_NAME
from mux.commands.context import Context
from mux.commands.remote import adapter
from mux.errors import MuxError
from mux.model import Actor, FlagKind
from mux.model.machines import Answer, RemoteCall
from mux.util.text import one_line
from mux.workspace import Workspace

_CLOSING = ("merge.request", "move", "done")

for module in pkgutil.iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{module.name}")
OFFERED = {name: command for name, command in BY_NAME.items() if command.runs_on != "caller"}
"""The commands that another machine may send, by name."""


def serve(ws: Workspace, call: RemoteCall) -> None:
    """Run one call. Always stores a result or an error, unless the board is down."""
    answer = Answer()
    try:
        with ws.board.fence():
            answer.result = _run(ws, call, answer.told.append)
    except MuxError as error:
        answer.failure = rpc.failure_of(error)
    except Exception as error:
        cause = one_line(f"on the machine {call.machine}: {error}")
        answer.failure = rpc.failure_of(MuxError(cause, "See its supervisor's log."))
        ws.board.remote_calls.answer(call.id, answer)
        raise
    ws.board.remote_calls.answer(call.id, answer)


def _run(ws: Workspace, call: RemoteCall, tell: Callable[[str], None]) -> object:
    if not (command := OFFERED.get(call.name)):
        raise MuxError(f"this mux does not know `{call.name}`", "Run one version on all machines.")
    if ws.other_owner(task_id := call.task_id):
        takeover.adopt(ws, ws.config(), task_id, resume=False)
        flag = ws.board.tasks.get(task_id).flag_of(FlagKind.UNPUSHED)
        if flag and call.name in _CLOSING:  # Its last changes were left on the lost machine.
            raise MuxError(
                f"task {task_id} has been taken over, but {flag.text}",
                f"`mux diff {task_id}` shows what is left. Ask again to go ahead with that.",
            )
    sent = dict(call.arguments)
    actor = Actor(**sent.pop("actor") | {"remote": True})
    env = environment.of_the_run(ws, task_id) or environment.of_the_machine(ws)
    given = {key: adapter(command, key).validate_python(value) for key, value in sent.items()}
    result = command(Context(ws, actor, env=env, tell=tell), **given)
    return adapter(command, "return").dump_python(result)

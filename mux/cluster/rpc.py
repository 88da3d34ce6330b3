"""Remote calls: run a function on the machine that owns its task.

A call is a row on the board, which the owner's supervisor executes with its own configuration and
environment. Only functions registered by the decorators here can be called, with plain data.
"""

import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from mux.errors import MuxError, for_exit_code
from mux.model import SUPERVISOR
from mux.workspace import Workspace

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Call = TypeVar("Call", bound=Callable[..., Any])
CALLS: dict[str, Callable[..., Any]] = {}
IN_REMOTE_CALL = ContextVar("from_afar", default=False)
"""Whether this thread is executing a remote call."""
_TASK_PARAMETERS = ("task_id", "task", "operation", "dialog")
_NEVER_SENT = ("ws", "config", "env", "tell", "halt", "wishes")
_READ_TIMEOUT, _CHECK_EVERY = 3.0, 1.0


class _NotStarted(Exception):
    """The remote machine has not started the call, and now never will."""


def on_owner(call: Call) -> Call:
    """Run the function on the task's machine. If that is lost, take the task over here first."""
    return _routed(call, best_effort=False)


def on_owner_if_reachable(call: Call) -> Call:
    """Run the function on the task's machine if that answers quickly, and otherwise here."""
    return _routed(call, best_effort=True)


def _routed(call: Call, *, best_effort: bool) -> Call:
    name = f"{call.__module__}.{call.__name__}"

    @wraps(call)
    def routed(ws: Workspace, /, *args: object, **named: object) -> object:
        if ws.address is None:
            return call(ws, *args, **named)
        import inspect

        given = inspect.signature(call).bind(ws, *args, **named).arguments
        subject = next(given[key] for key in _TASK_PARAMETERS if key in given)
        task_id = getattr(subject, "task_id", getattr(subject, "id", subject))
        # A supervisor's calls are never forwarded: it acts only on its own machine's tasks.
        while given.get("actor") != SUPERVISOR:
            task = ws.board.tasks.find(task_id)
            if not (task and task.machine and ws.board.is_elsewhere(task)):
                break
            is_lost = ws.board.machines.is_lost(task.machine)
            if is_lost and best_effort:
                break
            machine = str(ws.board.machine) if is_lost else task.machine
            timeout = _READ_TIMEOUT if best_effort else None
            try:
                answer = _ask(ws, machine, task_id, name, _serialized(call, given), timeout)
            except _NotStarted:
                if best_effort:
                    break
            else:
                return _adapter(call, "return").validate_python(answer)
        return call(ws, *args, **named)

    CALLS[name] = routed
    return cast(Call, routed)


def run(name: str, arguments: Mapping[str, Any], own: Mapping[str, Callable[[], object]]) -> object:
    """Execute a received call. `own` supplies the arguments that are never sent, such as `ws`."""
    import inspect

    if not (call := CALLS.get(name)):
        raise MuxError(f"this mux does not know `{name}`", "Run one version on all machines.")
    wanted = inspect.signature(call).parameters
    given = {key: make() for key, make in own.items() if key in wanted}
    for key in arguments.keys() & wanted.keys() - {*_NEVER_SENT}:
        given[key] = _adapter(call, key).validate_python(arguments[key])
    return _adapter(call, "return").dump_python(call(given.pop("ws"), **given))


def failure(error: MuxError) -> dict[str, object]:
    return {"failed": type(error).__name__, "code": error.exit_code} | {
        key: getattr(error, key) for key in ("message", "hint", "output")
    }


def _serialized(call: Callable[..., Any], given: Mapping[str, object]) -> dict[str, object]:
    sent = (key for key in given if key not in _NEVER_SENT)
    return {key: _adapter(call, key).dump_python(given[key]) for key in sent}


@cache
def _adapter(call: Callable[..., Any], name: str) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(call.__annotations__[name])


def _ask(
    ws: Workspace,
    machine: str,
    task_id: int,
    name: str,
    arguments: Mapping[str, object],
    timeout: float | None,
) -> object:
    board, began = ws.board, time.monotonic()
    errand_id, checked_at = board.errands.post(machine, task_id, name, arguments), -_CHECK_EVERY
    try:
        while (errand := board.errands.find(errand_id)) and errand.answer is None:
            waited = time.monotonic() - began
            if timeout and waited > timeout and not errand.taken:
                break
            if waited - checked_at >= _CHECK_EVERY:
                checked_at = waited
                board.errands.keep_waiting(errand_id)
                if machine == board.machine:
                    ws.wake_supervisor()
                elif board.machines.is_lost(machine):
                    break
            time.sleep(min(0.01 + waited / 10, 0.2))
    finally:
        errand = board.errands.remove(errand_id)
    if errand and errand.answer is not None:
        if "failed" in errand.answer:
            raise _error_of(errand.answer)
        return errand.answer["result"]
    if timeout or (errand and not errand.taken):
        raise _NotStarted
    raise MuxError(
        f"the machine {machine} was cut off while it acted on task {task_id}",
        f"`mux log {task_id}` shows how far it got.",
    )


def _error_of(answer: Mapping[str, Any]) -> MuxError:
    """Rebuild a remote error with its original class, since callers catch specific ones."""
    kinds = [MuxError]
    for kind in kinds:
        kinds += kind.__subclasses__()
    known = (kind for kind in kinds if kind.__name__ == answer["failed"])
    kind = next(known, for_exit_code(answer["code"]))
    error = kind.__new__(kind)
    MuxError.__init__(error, answer["message"], answer["hint"], output=answer["output"])
    return error

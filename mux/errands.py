"""Has a call made on the machine that holds its task.

The call is a row of the board, which that machine's supervisor answers with its own configuration
and environment. Only a function marked `at_holder` can be asked for, and only with plain data.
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
FROM_AFAR = ContextVar("from_afar", default=False)
"""Whether this thread is running an errand."""
_NAMING_A_TASK = ("task_id", "task", "operation", "dialog")
_NEVER_SENT = ("ws", "config", "env", "tell", "halt", "wishes")
_PATIENCE_OF_A_LOOK, _CHECK_EVERY = 3.0, 1.0


class _Untaken(Exception):
    """The machine has not begun the errand, and now never will."""


def at_holder(call: Call) -> Call:
    """If the holder is lost, this machine takes the task over first."""
    return _routed(call, only_looks=False)


def at_holder_if_it_answers(call: Call) -> Call:
    """For a look, which is no reason to wait or to move a task. Failing that, it is made here."""
    return _routed(call, only_looks=True)


def _routed(call: Call, *, only_looks: bool) -> Call:
    name = f"{call.__module__}.{call.__name__}"

    @wraps(call)
    def routed(ws: Workspace, /, *args: object, **named: object) -> object:
        if ws.address is None:
            return call(ws, *args, **named)
        import inspect

        given = inspect.signature(call).bind(ws, *args, **named).arguments
        subject = next(given[key] for key in _NAMING_A_TASK if key in given)
        task_id = getattr(subject, "task_id", getattr(subject, "id", subject))
        # What a supervisor had in mind for a task ends when the task leaves it.
        while given.get("actor") != SUPERVISOR:
            task = ws.board.tasks.find(task_id)
            if not (task and task.machine and ws.board.is_elsewhere(task)):
                break
            is_lost = ws.board.machines.is_lost(task.machine)
            if is_lost and only_looks:
                break
            machine = str(ws.board.machine) if is_lost else task.machine
            patience = _PATIENCE_OF_A_LOOK if only_looks else None
            try:
                answer = _ask(ws, machine, task_id, name, _packed(call, given), patience)
            except _Untaken:
                if only_looks:
                    break
            else:
                return _shape(call, "return").validate_python(answer)
        return call(ws, *args, **named)

    CALLS[name] = routed
    return cast(Call, routed)


def run(name: str, arguments: Mapping[str, Any], own: Mapping[str, Callable[[], object]]) -> object:
    """Make the call. `own` has what takes the place of the arguments that are never sent."""
    import inspect

    if not (call := CALLS.get(name)):
        raise MuxError(f"this mux does not know `{name}`", "Run one version on all machines.")
    wanted = inspect.signature(call).parameters
    given = {key: make() for key, make in own.items() if key in wanted}
    for key in arguments.keys() & wanted.keys() - {*_NEVER_SENT}:
        given[key] = _shape(call, key).validate_python(arguments[key])
    return _shape(call, "return").dump_python(call(given.pop("ws"), **given))


def failure(error: MuxError) -> dict[str, object]:
    return {"failed": type(error).__name__, "code": error.exit_code} | {
        key: getattr(error, key) for key in ("message", "hint", "output")
    }


def _packed(call: Callable[..., Any], given: Mapping[str, object]) -> dict[str, object]:
    sent = (key for key in given if key not in _NEVER_SENT)
    return {key: _shape(call, key).dump_python(given[key]) for key in sent}


@cache
def _shape(call: Callable[..., Any], name: str) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(call.__annotations__[name])


def _ask(
    ws: Workspace,
    machine: str,
    task_id: int,
    name: str,
    arguments: Mapping[str, object],
    patience: float | None,
) -> object:
    board, began = ws.board, time.monotonic()
    errand_id, checked_at = board.errands.post(machine, task_id, name, arguments), -_CHECK_EVERY
    try:
        while (errand := board.errands.find(errand_id)) and errand.answer is None:
            waited = time.monotonic() - began
            if patience and waited > patience and not errand.taken:
                break
            if waited - checked_at >= _CHECK_EVERY:
                checked_at = waited
                board.errands.await_on(errand_id)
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
    if patience or (errand and not errand.taken):
        raise _Untaken
    raise MuxError(
        f"the machine {machine} was cut off while it acted on task {task_id}",
        f"`mux log {task_id}` shows how far it got.",
    )


def _error_of(answer: Mapping[str, Any]) -> MuxError:
    """Of the very kind that was raised, since callers tell some apart."""
    kinds = [MuxError]
    for kind in kinds:
        kinds += kind.__subclasses__()
    known = (kind for kind in kinds if kind.__name__ == answer["failed"])
    kind = next(known, for_exit_code(answer["code"]))
    error = kind.__new__(kind)
    MuxError.__init__(error, answer["message"], answer["hint"], output=answer["output"])
    return error

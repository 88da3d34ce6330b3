"""What a command is: a typed function of a `Context`, declared with `@command`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Literal, ParamSpec, TypeVar

from mux.commands.context import Context
from mux.tasks import actors

if TYPE_CHECKING:
    from mux.views.overview import Item

P = ParamSpec("P")
R = TypeVar("R")
Guard = Callable[["Item"], str | None]
Preamble = Callable[[Context], object]
RunsOn = Literal["caller", "owner", "owner if reachable"]

BY_NAME: dict[str, "Command[..., Any]"] = {}
"""The commands of the modules that have been imported."""


@dataclass(frozen=True)
class Command(Generic[P, R]):
    """A use case. Its `name` is stable: it stays the same when the function moves.

    `guard` tells a screen why the command is not available for a card. The card may be out of
    date by the time of the call, so `run` makes its own checks. `user_only` is the verb with which
    an agent is refused; where the permission depends on the task, `run` checks it.

    On a shared board, `runs_on` sends it to the machine that owns the task. If that is lost, the
    task is taken over first; with "owner if reachable", the command runs here instead.
    """

    name: str
    run: Callable[Concatenate[Context, P], R]
    guard: Guard
    user_only: str | None
    first: Preamble | None
    runs_on: RunsOn
    updates_try: bool

    def __call__(self, ctx: Context, /, *args: P.args, **named: P.kwargs) -> R:
        task_id = self.task_of(args, named)
        ctx.purpose = ctx.purpose or f"{self.name} {task_id or ''}".strip()
        self.prepare(ctx)
        if self.runs_on != "caller" and ctx.ws.other_owner(task_id):
            from mux.commands import remote

            result: R = remote.call(self, ctx, args, named)
        else:
            result = self.run(ctx, *args, **named)
        if self.updates_try and not ctx.is_remote:
            ctx.update_try()
        return result

    def prepare(self, ctx: Context) -> None:
        """Check the permission, and bring the board up to date."""
        if self.user_only:
            actors.require_user(ctx.actor, self.user_only)
        if self.first and not ctx.is_remote:  # The supervisor does that in its own rounds.
            self.first(ctx)

    def task_of(self, args: tuple[Any, ...], named: Mapping[str, Any]) -> int | None:
        """The task that a call acts on: its first argument is `task_id`, or a record with one."""
        name = "".join(self.run.__code__.co_varnames[1:2])
        first = args[0] if args else named.get(name)
        return first if name == "task_id" else getattr(first, "task_id", None)


def command(
    name: str,
    *,
    guard: Guard = lambda _: None,
    user_only: str | None = None,
    first: Preamble | None = Context.recovered,
    runs_on: RunsOn = "caller",
    updates_try: bool = False,
) -> Callable[[Callable[Concatenate[Context, P], R]], Command[P, R]]:
    def declare(run: Callable[Concatenate[Context, P], R]) -> Command[P, R]:
        BY_NAME[name] = declared = Command(name, run, guard, user_only, first, runs_on, updates_try)
        return declared

    return declare

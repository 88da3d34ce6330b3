"""What a command is: a typed function of a `Context`, declared with `@command`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar

from mux.commands.context import Context
from mux.tasks import actors

if TYPE_CHECKING:
    from mux.views.overview import Item

P = ParamSpec("P")
R = TypeVar("R")
Guard = Callable[["Item"], str | None]
Preamble = Callable[[Context], object]

BY_NAME: dict[str, "Command[..., Any]"] = {}
"""The commands of the modules that have been imported."""


@dataclass(frozen=True)
class Command(Generic[P, R]):
    """A use case. Its `name` is stable: it stays the same when the function moves.

    `guard` tells a screen why the command is not available for a card. The card may be out of
    date by the time of the call, so `run` makes its own checks. `user_only` is the verb with which
    an agent is refused; where the permission depends on the task, `run` checks it.
    """

    name: str
    run: Callable[Concatenate[Context, P], R]
    guard: Guard
    user_only: str | None
    first: Preamble | None

    def __call__(self, ctx: Context, /, *args: P.args, **named: P.kwargs) -> R:
        ctx.purpose = ctx.purpose or f"{self.name} {self.task_of(args, named) or ''}".strip()
        self.prepare(ctx)
        return self.run(ctx, *args, **named)

    def prepare(self, ctx: Context) -> None:
        """Check the permission, and bring the board up to date."""
        if self.user_only:
            actors.require_user(ctx.actor, self.user_only)
        if self.first:
            self.first(ctx)

    def task_of(self, args: tuple[Any, ...], named: Mapping[str, Any]) -> int | None:
        """The task that a call acts on. A command for one task takes `task_id` first."""
        is_for_one = self.run.__code__.co_varnames[1:2] == ("task_id",)
        return args[0] if args and is_for_one else named.get("task_id")


def command(
    name: str,
    *,
    guard: Guard = lambda _: None,
    user_only: str | None = None,
    first: Preamble | None = Context.recovered,
) -> Callable[[Callable[Concatenate[Context, P], R]], Command[P, R]]:
    def declare(run: Callable[Concatenate[Context, P], R]) -> Command[P, R]:
        BY_NAME[name] = declared = Command(name, run, guard, user_only, first)
        return declared

    return declare

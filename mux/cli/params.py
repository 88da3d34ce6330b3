"""The arguments and options that several commands share, and what the shell offers for them."""

import re
import sys
from collections.abc import Callable, Iterable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click
from click.shell_completion import CompletionItem

from mux.cli import task_ids
from mux.cli.task_ids import Elsewhere
from mux.errors import BadInput
from mux.model import MAX_PROMPT_BYTES, OPEN, State
from mux.util.files import read_stream, read_text
from mux.util.text import one_line
from mux.views import lookup

if TYPE_CHECKING:
    from mux.cli.base import Session

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

file_option = click.option(
    "-f", "--file", metavar="FILE", help="Read the text from a file; - is standard input."
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask.")
dry_option = click.option("--dry-run", is_flag=True, help="Only show what would be done.")
no_check_option = click.option("--no-check", is_flag=True, help="Skip the `check` command.")
global_option = click.option(
    "-g", "--global", "everywhere", is_flag=True,
    help="Cover all your repositories. That is the default outside one.",
)  # fmt: skip
worker_option = click.option(
    "--as", "worker", metavar="NAME", envvar="MUX_WORKER", help="The worker that holds the card."
)


class TaskId(click.ParamType[int | Elsewhere]):
    """A task's id, such as 3 or shop:3. The shell offers the tasks in `states`, with titles."""

    name = "task id"

    def __init__(self, states: Iterable[State] = OPEN) -> None:
        self._states = tuple(states)

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> int | Elsewhere:
        if (found := task_ids.parse(str(value))) is None:
            shown = one_line(str(value), 60)
            raise BadInput(f"`{shown}` is not a task id", "`mux ls --all` lists the tasks.")
        return found

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        named = {str(card.task.id): card for card in lookup.cards_at(_folder(ctx), self._states)}
        is_local = incomplete.isdecimal() or (not incomplete and lookup.is_in_use(_folder(ctx)))
        if not is_local:
            from mux.commands import repositories

            everywhere = repositories.cards_to_complete(incomplete, self._states)
            named = {f"{card.repo}:{card.task.id}": card for card in everywhere}
        return [
            CompletionItem(name, help=one_line(card.task.title, 60))
            for name, card in named.items()
            if name.startswith(incomplete)
        ]


def id_in(session: "Session", word: str) -> int:
    """The id among a command's words. The session enters the repository that it names."""
    return cast(int, TaskId().convert(session.enter_for(word), None, None))


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+) ?([smhd]?)", str(value).strip().lower())
        if not found:
            why = f"{value!r} is not a number of seconds, or one like 90s, 30m or 2h"
            self.fail(why, param, ctx)
        return float(found[1]) * {"m": 60, "h": 3600, "d": 86400}.get(found[2], 1)


def task_argument(states: Iterable[State] = OPEN) -> Decorator:
    return click.argument("task_id", metavar="[ID]", type=TaskId(states), required=False)


def tasks_argument(states: Iterable[State] = OPEN) -> Decorator:
    return click.argument("task_ids", metavar="[ID]...", type=TaskId(states), nargs=-1)


def together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


sandbox_option = click.option(
    "--sandbox/--no-sandbox", default=None, help="Let the agent act without asking, in a sandbox."
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that have a value, with the repeatable ones as lists."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value not in (None, ())
    }


def text_from(argument: str | None, file: str | None, limit: int = MAX_PROMPT_BYTES) -> str | None:
    if file is None:
        return argument
    if argument is not None:
        raise BadInput("there is both a text and `-f`", "Give one of them.")
    if file == "-":
        return read_stream(sys.stdin.buffer, "standard input", limit).rstrip()
    return read_text(Path(file), limit).rstrip()


def one_text(words: tuple[str, ...], file: str | None, what: str) -> str:
    if len(words) > 1:
        raise click.UsageError(f"the {what} is one argument; put it in quotes")
    return text_from(words[0] if words else None, file) or ""


def agent_names(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    return [name for name in lookup.agents_at(_folder(context)) if name.startswith(typed)]


def branch_names(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    return [name for name in lookup.branches_at(_folder(context)) if name.startswith(typed)]


def id_then_state(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    states = [CompletionItem(state.value) for state in State if state.startswith(typed)]
    is_state = ctx.params.get("words") or (typed and states)
    return ([] if is_state else TaskId().shell_complete(ctx, param, typed)) or states


def _folder(context: click.Context) -> Path:
    return Path(context.find_root().params.get("folder") or ".")

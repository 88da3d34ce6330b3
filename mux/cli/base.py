"""What a subcommand is: a function of a `Session`, declared with `@subcommand`."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from mux.cli import output
from mux.commands.context import Context
from mux.errors import BadInput, MuxError
from mux.model import Task
from mux.util.text import in_columns
from mux.views import schema

T = TypeVar("T")
_AGENTS_AT_ONCE = 8


class Section(StrEnum):
    """The headings of `mux help`, in order."""

    TASKS = "Tasks"
    AGENTS = "Agents"
    TEAMWORK = "Teamwork"
    LOOKING = "Looking"
    LANDING = "Landing"
    PLANNING = "From a goal to merged code"
    WORKERS = "For workers and agents"
    MACHINES = "Many machines"
    SETUP = "Setting up"
    HOUSEKEEPING = "Housekeeping"


COMMANDS: dict[str, click.Command] = {}
"""The commands of the files that have been imported. `PLACES` has their section and rank."""
PLACES: dict[str, tuple[Section, int]] = {}


def subcommand(
    under: Section | click.Command,
    rank: int = 0,
    *,
    json: str | None = "Print the result as JSON.",
    **attributes: Any,
) -> Callable[[Callable[..., int | None]], click.Command]:
    """Declare a command, at `rank` in a section of the help, or under a group.

    Its function gets the session first, and may return an exit code. `json` is the help of
    `--json`; with None, it has no such option. The other `attributes` are click's.
    """

    def declare(run: Callable[..., int | None]) -> click.Command:
        @wraps(run)
        def call(as_json: bool = False, **params: Any) -> int | None:
            context = click.get_current_context()
            context.obj.as_json, context.obj.purpose = as_json, name
            return None if context.invoked_subcommand else run(context.obj, **params)

        name = run.__name__.removesuffix("_").replace("_", "-")
        command: click.Command = click.command(name, **attributes)(call)
        if json:
            command.params.append(click.Option(["--json", "as_json"], is_flag=True, help=json))
        if isinstance(under, Section):
            COMMANDS[name], PLACES[name] = command, (under, rank)
        else:
            cast(click.Group, under).add_command(command)
        return command

    return declare


class Session(Context):
    """One invocation: which tasks it means, and how its results are printed.

    `tell` writes a line to stderr.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, tell=output.note)
        self.as_json = False

    def finish(self) -> None:
        for event in self.warnings():
            whose = f"task {event.task_id}: " if event.task_id else ""
            output.note(f"warning: {whose}{event.text}")
        self.close()

    def offer_retry(self) -> None:
        """In a terminal, ask whether to run a failed set-up again."""

        def ask(failure: MuxError) -> bool:
            output.error(failure)
            return click.confirm("Try it again?", err=True)

        self.retry = ask if has_terminal() else None

    def task(self, task_id: int | None) -> int:
        """That id, or that of the worktree which the user stands in."""
        if found := task_id or self.task_here():
            return found
        raise BadInput("which task?", "Give its id, or run this in its worktree; see `mux ls`.")

    def tasks(self, task_ids: Iterable[int]) -> list[int]:
        """As `task`, for several. One unknown id refuses them all."""
        return [self.card(each).task.id for each in dict.fromkeys(task_ids)] or [self.task(None)]

    def answer(self, data: object, text: str | None = None, *, otherwise: str = "") -> None:
        """Print the result as JSON or as text. With no text, `otherwise` goes to stderr."""
        if self.as_json:
            output.data(data)
        elif otherwise and not text:
            output.note(otherwise)
        elif text is not None:
            output.result(text)

    def table(
        self, data: object, head: Sequence[str], rows: Sequence[Sequence[str]], otherwise: str = ""
    ) -> None:
        """As `answer`, with the rows in columns under their headings."""
        self.answer(data, in_columns([head, *rows]) if rows else "", otherwise=otherwise)

    def print(self, text: str) -> None:
        """Print a part of the result, unless that is to be JSON."""
        if not self.as_json:
            output.result(text)

    def remark(self, text: str) -> None:
        """As `tell`, unless the result is to be JSON."""
        if not self.as_json:
            output.note(text)

    def show(self, task_id: int, text: str | None = None) -> None:
        """Print the task as JSON, or else the text, or else its id."""
        self.answer(self.as_json and schema.Task.of(self.card(task_id)), text or str(task_id))

    def show_several(self, tasks: Iterable[Task]) -> None:
        ids = {task.id for task in tasks}
        data = self.as_json and schema.Task.each(self.cards(ids))
        self.answer(data, "\n".join(map(str, sorted(ids))))

    def for_each(self, ids: list[int], act: Callable[[int], str | None], at_once: int = 1) -> int:
        """Act on every task, and print each outcome. Returns the first failure's exit code."""
        from concurrent.futures import ThreadPoolExecutor

        def tell(task_id: int) -> int:
            return self._tell(task_id, attempt(act, task_id))

        self.recovered()  # Once, before any thread.
        if at_once == 1 or len(ids) == 1:
            codes = list(map(tell, ids))
        else:
            # Ctrl-C cannot reach a thread, so it ends the process. Recovery deals with the rest.
            signal.signal(signal.SIGINT, lambda *_: os._exit(output.INTERRUPTED))
            with ThreadPoolExecutor(at_once) as pool:
                codes = list(pool.map(tell, ids))
        return next(filter(None, codes), 0)

    def for_each_agent(self, task_ids: list[int], act: Callable[[int], str | None]) -> int:
        code = self.for_each(task_ids, act, _AGENTS_AT_ONCE)
        self.answer(self.as_json and schema.Task.each(map(self.card, task_ids)))
        return code

    def report(self, outcomes: Mapping[int, str | MuxError]) -> int:
        """Print what came of each task. Returns the first failure's exit code."""
        data = (
            schema.Outcome.of(self.card(i), result=str(said), code=getattr(said, "exit_code", 0))
            for i, said in outcomes.items()
        )
        self.answer(self.as_json and [*data])
        return next(filter(None, [self._tell(*each) for each in outcomes.items()]), 0)

    def _tell(self, task_id: int, outcome: str | MuxError | None) -> int:
        if isinstance(outcome, MuxError):
            output.error(outcome)
            return outcome.exit_code
        if outcome:
            self.print(f"task {task_id}: {outcome}")
        return 0


def attempt(call: Callable[..., T], *args: Any, **named: Any) -> T | MuxError:
    try:
        return call(*args, **named)
    except MuxError as failure:
        return failure


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def confirm_in_terminal(question: str, declined: str, hint: str = "") -> None:
    """Raise if the user answers no. With no terminal, nobody is asked."""
    if has_terminal() and not click.confirm(question, err=True):
        raise MuxError(declined, hint)


def require_terminal(what: str, instead: str) -> None:
    if not has_terminal():
        raise BadInput(f"{what} needs a terminal", instead)

"""What a subcommand is: a function of a `Session`, declared with `@subcommand`."""

import os
import re
import signal
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from mux.cli import output, task_ids
from mux.commands.context import Context
from mux.errors import BadInput, MuxError
from mux.model import Task
from mux.util.text import in_columns
from mux.views import lookup, schema

if TYPE_CHECKING:
    from mux.views.repositories import Repository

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
    one_repository: bool = False,
    **attributes: Any,
) -> Callable[[Callable[..., int | None]], click.Command]:
    """Declare a command, at `rank` in a section of the help, or under a group.

    Its function gets the session first, and may return an exit code. `json` is the help of
    `--json`; with None, it has no such option. Given tasks of several repositories, it runs once
    for each, unless it needs them in `one_repository`. The other `attributes` are click's.
    """

    def declare(run: Callable[..., int | None]) -> click.Command:
        @wraps(run)
        def call(as_json: bool = False, **params: Any) -> int | None:
            context = click.get_current_context()
            session: Session = context.obj
            session.as_json, session.purpose = as_json, name
            if context.invoked_subcommand:
                return None
            if task_ids.any_elsewhere(params):
                return _in_each_repository(session, run, params, one_repository=one_repository)
            return session.run(run, params)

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


def _in_each_repository(
    session: "Session",
    run: Callable[..., int | None],
    params: dict[str, Any],
    *,
    one_repository: bool,
) -> int | None:
    parts = task_ids.Splitter(session.repository).split(params, is_outside=session.is_outside)
    if len(parts) == 1:
        ((place, plain),) = parts.items()
        session.enter(place)
        return session.run(run, plain)
    if one_repository:
        raise BadInput("these tasks are in several repositories", "Give those of one at a time.")
    results: list[Any] = []
    sessions = {place: session.beside(place, results) for place in parts}
    for place, each in sessions.items():  # One unknown id refuses them all.
        each.run(lambda own, task_ids, **_: own.tasks(task_ids) and None, parts[place])
    codes = []
    for place, each in sessions.items():
        if isinstance(outcome := attempt(each.run, run, parts[place]), MuxError):
            output.error(outcome)
        codes.append(outcome.exit_code if isinstance(outcome, MuxError) else outcome)
        each.finish()
    session.answer(results)
    return next(filter(None, codes), 0)


class Session(Context):
    """One invocation: which tasks it means, and how its results are printed.

    `tell` writes a line to stderr.
    """

    def __init__(self, folder: Path, *, is_named: bool = False) -> None:
        super().__init__(folder, tell=lambda line: output.note(self.aimed(line)))
        self.as_json, self._is_named = False, is_named
        self._prefix = ""
        self._results: list[Any] | None = None
        self._named: dict[str, Repository | None] = {}

    # Other repositories

    @property
    def is_outside(self) -> bool:
        """Whether the user stands in no repository, and has named none with `-C`."""
        return not self._is_named and lookup.is_outside(self.folder)

    def covers_all(self, asked: bool) -> bool:
        """Whether to show all repositories: if `asked`, or outside one once there are some."""
        if asked or not self.is_outside:
            return asked
        from mux.commands import repositories

        return repositories.any_listed()

    def look_at_all(self, read: "Callable[[Repository], list[T]]") -> list[T]:
        """Read each repository. One that cannot be read is a line on stderr."""
        from mux.commands import repositories
        from mux.views.repositories import look_at

        looked = look_at(repositories.every(self), read)
        for line in looked.troubles:
            self.tell(line)
        return looked.found

    def repository(self, name: str) -> "Repository | None":
        from mux.commands import repositories

        if name not in self._named:
            found = repositories.named(self, name)
            same = (ws for ws in self._named.values() if ws and found and ws.state == found.state)
            self._named[name] = next(same, found)
        return self._named[name]

    def enter(self, place: "Repository | None") -> None:
        """Act on that repository from now on, and not on the one that the user stands in."""
        if place:
            vars(self).pop("ws", None)
            vars(self).pop("actor", None)
            self._place, self._prefix, self._cursor = place, f"{place.name}:", None

    def enter_for(self, word: str) -> str:
        """Enter the repository that an id among a command's words names. Returns the plain id."""
        if not isinstance(found := task_ids.parse(word), task_ids.Elsewhere):
            return word
        self.enter(self.repository(found.repository))
        return str(found.id)

    def beside(self, place: "Repository | None", results: list[Any]) -> "Session":
        """A session for another part of this command, which adds its JSON to `results`."""
        other = Session(self.folder)
        other.as_json, other.purpose, other._results = self.as_json, self.purpose, results
        other.enter(place)
        return other

    def run(self, command: Callable[..., int | None], params: dict[str, Any]) -> int | None:
        try:
            return command(self, **params)
        except MuxError as failure:
            raise self._placed(failure) from failure.__cause__

    def name(self, task_id: int) -> str:
        """The id as the user would type it here."""
        return f"{self._prefix}{task_id}"

    def aimed(self, text: str) -> str:
        """The text, with its ids and suggested commands as the user would type them here."""
        if self._prefix:
            plain_id = rf"(?<=\btask )(?=\d)(?!{re.escape(self._prefix)})"
            text = re.sub(plain_id, lambda _: self._prefix, text)
        return self._with_commands_aimed(text)

    def _with_commands_aimed(self, text: str) -> str:
        if not ((self._prefix or self._is_named) and "`mux " in text):
            return text
        from mux.views.repositories import aimed_at, in_folder

        return aimed_at(self.ws, text) if self._prefix else in_folder(self.folder, text)

    def _placed(self, failure: MuxError) -> MuxError:
        if not failure.origin:
            failure.hint = self._with_commands_aimed(failure.hint)
            failure.message = self._with_commands_aimed(failure.message)
            if self._prefix:
                failure.origin, failure.message = self.ws, f"{self._prefix} {failure.message}"
        return failure

    # Tasks and results

    def finish(self) -> None:
        for event in self.warnings():
            whose = f"task {self.name(event.task_id)}: " if event.task_id else ""
            self.tell(f"warning: {whose}{event.text}")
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
        if self.as_json and self._results is not None:
            self._results += cast(list[Any], data)
        elif self.as_json:
            output.data(data)
        elif otherwise and not text:
            self.tell(otherwise)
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
            self.tell(text)

    def show(self, task_id: int, text: str | None = None) -> None:
        """Print the task as JSON, or else the text, or else its id."""
        said = self.aimed(text) if text else self.name(task_id)
        self.answer(self.as_json and schema.Task.of(self.card(task_id)), said)

    def show_several(self, tasks: Iterable[Task]) -> None:
        ids = {task.id for task in tasks}
        data = self.as_json and schema.Task.each(self.cards(ids))
        self.answer(data, "\n".join(map(self.name, sorted(ids))))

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
            output.error(self._placed(outcome))
            return outcome.exit_code
        if outcome:
            self.print(f"task {self.name(task_id)}: {self.aimed(outcome)}")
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

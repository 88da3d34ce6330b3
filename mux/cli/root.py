"""The `mux` command itself, what its commands share, and how errors become exit codes."""

import io
import os
import re
import signal
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
from click.shell_completion import CompletionItem

from mux import trace
from mux.cli import completion, output
from mux.errors import BadInput, MuxError
from mux.files import read_stream, read_text
from mux.model import MAX_PROMPT_BYTES, TRY, WARNING, Actor
from mux.tasks.locks import follow_changes_by_hand
from mux.text import one_line
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.config.schema import Config

SECTIONS = {
    "Tasks": ("new", "add", "import", "edit", "move"),
    "Agents": ("start", "run", "attach", "send", "compact", "stop", "resume", "wait"),
    "Teamwork": ("team", "roles", "ask", "messages", "search"),
    "Looking": ("serve", "inbox", "ls", "show", "diff", "peek", "log", "path", "status", "stats"),
    "Landing": ("try", "rewind", "merge", "pr", "check", "conflicts", "sync", "discard", "undo"),
    "From a goal to merged code": ("plan", "plans", "review", "compare", "pick"),
    "For workers and agents": ("claim", "release", "done", "report", "note"),
    "Setting up": ("demo", "init", "trust", "setup", "completion", "agents", "doctor"),
    "Housekeeping": ("gc", "down", "purge"),
}
_CLOSED_PIPE, _INTERRUPTED = 141, 130
"""What a shell reports for a program that SIGPIPE or SIGINT has ended."""


class TaskId(click.ParamType[int]):
    name = "task id"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not (found := re.fullmatch(r"#?0*([1-9][0-9]{0,17})", str(value).strip())):
            raise BadInput(
                f"`{one_line(str(value), 60)}` is not a task id", "`mux ls --all` lists the tasks."
            )
        return int(found[1])

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return completion.task_ids(ctx, incomplete)


TASK_ID = TaskId()
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
task_argument = click.argument("task_id", metavar="[ID]", type=TASK_ID, required=False)
tasks_argument = click.argument("task_ids", metavar="[ID]...", type=TASK_ID, nargs=-1)
file_option = click.option(
    "-f", "--file", metavar="FILE", help="Read the text from a file; - is standard input."
)


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+) ?([smhd]?)", str(value).strip().lower())
        if not found:
            self.fail(
                f"{value!r} is not a number of seconds, or one like 90s, 30m or 2h", param, ctx
            )
        return float(found[1]) * {"m": 60, "h": 3600, "d": 86400}.get(found[2], 1)


class Session:
    """One invocation: where it was made, and by whom."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._heard: int | None = None

    def show_warnings(self) -> None:
        """Of hooks, set-ups and fetches that failed during this command, without failing it."""
        if self._heard is not None and self.ws.state.exists():
            for event in self.ws.board.events.since(self._heard):
                if event.kind == WARNING:
                    whose = f"task {event.task_id}: " if event.task_id else ""
                    output.note(f"warning: {whose}{event.text}")

    @cached_property
    def ws(self) -> Workspace:
        return Workspace.open(self.folder)

    @cached_property
    def actor(self) -> Actor:
        from mux.tasks.actors import identify

        return identify(self.ws)

    def config_anywhere(self) -> "Config":
        """The settings, or the user's own where there is no repository."""
        from mux.config.sources import load, user_file

        try:
            sources = self.ws.sources
        except BadInput:
            return load(user_file())
        return sources.load()

    def recovered(self) -> Workspace:
        """For a command that changes things: first, deal with what a killed one left."""
        board = self.ws.board
        if board.operations.open() or any(run.stopped for run in board.runs.live()):
            from mux.landing.recovery import recover

            recover(self.ws)
        trace.record(self.ws.state, click.get_current_context().info_name or "")
        return self.watched()

    def watched(self) -> Workspace:
        """For a command that looks: what it shows is kept current from now on."""
        follow_changes_by_hand(self.ws)
        if self._heard is None:
            self._heard = self.ws.board.events.cursor()
        self.ws.keep_current()
        return self.ws

    def end_try_of_closed_task(self) -> None:
        """At once, so that the user's branch is back when the command returns."""
        if self.ws.board.orders.get(TRY):
            from mux.landing import trying

            trying.follow(self.ws)

    def task(self, task_id: int | None) -> int:
        """That id, or that of the worktree which the user stands in."""
        if task_id is not None:
            return task_id
        if task := self.ws.task_here():
            return task.id
        raise BadInput("which task?", "Give its id, or run this in its worktree; see `mux ls`.")

    def tasks(self, task_ids: Iterable[int]) -> list[int]:
        """As `task`, for several. One unknown id refuses them all."""
        chosen = list(dict.fromkeys(task_ids)) or [self.task(None)]
        for task_id in chosen:
            self.ws.board.tasks.get(task_id)
        return chosen

    def show(self, task_id: int, as_json: bool, text: str | None = None) -> None:
        if as_json:
            output.data(self.ws.board.card(task_id).as_json())
        else:
            output.result(text or str(task_id))


def text_from(argument: str | None, file: str | None, limit: int = MAX_PROMPT_BYTES) -> str | None:
    if file is None:
        return argument
    if argument is not None:
        raise BadInput("there is both a text and `-f`", "Give one of them.")
    if file == "-":
        return read_stream(sys.stdin.buffer, "standard input", limit).rstrip()
    return read_text(Path(file), limit).rstrip()


def for_each(task_ids: list[int], act: Callable[[int], None], *, at_once: int = 1) -> int:
    """Act on every task, report each failure, and return the first one's exit code."""
    from concurrent.futures import ThreadPoolExecutor

    def attempt(task_id: int) -> int:
        try:
            act(task_id)
        except MuxError as failure:
            output.error(failure)
            return failure.exit_code
        return 0

    if at_once == 1 or len(task_ids) == 1:
        codes = list(map(attempt, task_ids))
    else:
        # Ctrl-C cannot reach a thread, so it ends the process. Recovery deals with what is left.
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
        with ThreadPoolExecutor(at_once) as pool:
            codes = list(pool.map(attempt, task_ids))
    return next(filter(None, codes), 0)


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def require_terminal(what: str, instead: str) -> None:
    if not has_terminal():
        raise BadInput(f"{what} needs a terminal", instead)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os._exit(_CLOSED_PIPE)  # A normal exit would try to flush the stream again.

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                helps = [(f"{n:<10}", self.commands[n].get_short_help_str(70)) for n in names]
                formatter.write_dl(helps)


@click.group(
    "mux",
    cls=Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "-C",
    "folder",
    metavar="DIR",
    default=".",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Use the repository at DIR.",
)
@click.version_option(package_name="mux-agents", message="mux %(version)s")
@click.pass_context
def cli(context: click.Context, folder: Path) -> None:
    """Run many coding agents at once, each in its own git worktree and tmux pane.

    With no command, open the board. Inside a task's worktree, its id may be left out.
    """
    context.obj = session = Session(folder)
    if context.invoked_subcommand is None:
        ws = session.watched()
        require_terminal("the board", "`mux ls` lists the tasks, and `mux --help` the commands.")
        ws.sources.load()
        from mux.tui.app import run

        run(ws)
    else:
        context.call_on_close(session.show_warnings)


def main() -> NoReturn:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed by the caller, as some schedulers do.
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        sys.exit(cli.main(prog_name="mux", standalone_mode=False) or 0)
    except click.ClickException as failure:
        context = getattr(failure, "ctx", None)
        usage = f"See `{context.command_path if context else 'mux'} --help`."
        output.error(BadInput(failure.format_message(), usage))
        sys.exit(BadInput.exit_code)
    except MuxError as failure:
        output.error(failure)
        sys.exit(failure.exit_code)
    except click.Abort:
        sys.exit(_INTERRUPTED)
    except OSError as failure:
        place = f": {os.fsdecode(failure.filename)}" if failure.filename else ""
        output.error(MuxError(f"{failure.strerror or failure}{place}", "`mux doctor` may help."))
        sys.exit(1)
    except Exception as bug:
        if os.environ.get("MUX_DEBUG"):
            raise
        hint = "Please report it. With MUX_DEBUG=1, the command shows where it happened."
        output.error(MuxError(f"mux has a bug: {type(bug).__name__}: {one_line(str(bug))}", hint))
        sys.exit(1)

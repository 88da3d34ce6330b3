"""The `mux` command itself, where its commands are, and what they share."""

import os
import re
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from mux.cli import completion, output
from mux.cli.session import Session as Session
from mux.errors import BadInput, MuxError
from mux.model import MAX_PROMPT_BYTES
from mux.util.files import read_stream, read_text
from mux.util.text import one_line

SECTIONS = {
    "Tasks": ("new", "add", "import", "edit", "move"),
    "Agents": ("start", "run", "attach", "send", "compact", "stop", "resume", "wait"),
    "Teamwork": ("team", "roles", "ask", "messages", "search", "mcp"),
    "Looking": ("serve", "inbox", "ls", "show", "diff", "peek", "log", "path", "status", "stats"),
    "Landing": ("try", "rewind", "merge", "pr", "check", "conflicts", "sync", "discard", "undo"),
    "From a goal to merged code": ("plan", "plans", "review", "compare", "pick"),
    "For workers and agents": ("claim", "release", "done", "report", "note"),
    "Many machines": ("worker", "workers", "board"),
    "Setting up": ("demo", "init", "trust", "setup", "completion", "agents", "doctor"),
    "Housekeeping": ("gc", "down", "purge"),
}
_HOMES = {
    "adding": ("new", "add", "import"),
    "agents": ("start", "stop", "resume"),
    "claims": ("claim", "release", "done"),
    "landing": ("merge", "check", "conflicts", "sync", "discard", "undo"),
    "looking": ("ls", "show", "diff", "peek", "log", "path", "status"),
    "talking": ("send", "wait", "report"),
}
"""The modules of the commands that scripts call most. Any other command loads them all."""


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
        signal.signal(signal.SIGINT, lambda *_: os._exit(output.INTERRUPTED))
        with ThreadPoolExecutor(at_once) as pool:
            codes = list(pool.map(attempt, task_ids))
    return next(filter(None, codes), 0)


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def require_terminal(what: str, instead: str) -> None:
    if not has_terminal():
        raise BadInput(f"{what} needs a terminal", instead)


class Commands(click.Group):
    """A module of this package adds its commands when it is imported."""

    def load_all(self) -> None:
        from pkgutil import iter_modules

        for module in iter_modules([str(Path(__file__).parent)]):
            import_module(f"{__package__}.{module.name}")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in _HOMES.items():
            if cmd_name in names:
                import_module(f"{__package__}.{module}")
        if cmd_name not in self.commands:
            self.load_all()
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self.load_all()
        return super().list_commands(ctx)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            output.leave_closed_pipe()  # Or click would exit with 1.

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.load_all()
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
        context.call_on_close(session.finish)


def run_command() -> int:
    try:
        return int(cli.main(prog_name="mux", standalone_mode=False) or 0)
    except click.ClickException as failure:
        context = getattr(failure, "ctx", None)
        usage = f"See `{context.command_path if context else 'mux'} --help`."
        raise BadInput(failure.format_message(), usage) from failure
    except click.Abort:
        return output.INTERRUPTED

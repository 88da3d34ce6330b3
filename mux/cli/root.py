"""The `mux` command itself: how a subcommand is found and listed."""

import gc
from collections.abc import Sequence
from importlib import import_module
from keyword import iskeyword
from pathlib import Path
from typing import Any

import click

from mux.cli import output
from mux.cli.base import COMMANDS, PLACES, Section, Session, require_terminal
from mux.cli.params import global_option
from mux.commands.context import Context
from mux.errors import BadInput

_FOLDER = Path(__file__).parent / "subcommands"
_EVERYDAY = (
    "new", "ls", "inbox", "attach", "send", "interrupt", "diff", "merge", "send-back", "discard",
    "undo", "serve",
)  # fmt: skip
_GLOBAL = ("ls", "inbox", "status", "serve")
_TO_BEGIN = ("demo", "init", "doctor")


class Commands(click.Group):
    def sections(self) -> dict[Section, list[str]]:
        """Load every command, and return their names as the help lists them."""
        for file in _FOLDER.glob("*.py"):
            import_module(f"mux.cli.subcommands.{file.stem}")
        ranked = sorted(PLACES, key=lambda name: (PLACES[name][1], name))
        return {title: [name for name in ranked if PLACES[name][0] is title] for title in Section}

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = cmd_name.replace("-", "_") + "_" * iskeyword(cmd_name)
        if f"{module}.py" in (file.name for file in _FOLDER.iterdir()):
            import_module(f"mux.cli.subcommands.{module}")
        if cmd_name not in self.commands:
            self.sections()  # So that click can suggest a similar name.
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for names in self.sections().values() for name in names)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            output.leave_closed_pipe()  # Or click would exit with 1.

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The everyday commands, within 24 lines."""
        self.format_usage(ctx, formatter)
        formatter.write_text("Run many coding agents at once. With no command, open the board.")
        self._list(ctx, formatter, "Every day", _EVERYDAY)
        self._list(ctx, formatter, "To begin", _TO_BEGIN)
        formatter.write_paragraph()
        formatter.write_text("`mux help` lists all commands, and `mux help COMMAND` explains one.")

    def full_help(self, ctx: click.Context) -> str:
        formatter = ctx.make_formatter()
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)
        for title, names in self.sections().items():
            self._list(ctx, formatter, title, names)
        return formatter.getvalue().rstrip()

    def _list(
        self, ctx: click.Context, formatter: click.HelpFormatter, title: str, names: Sequence[str]
    ) -> None:
        found = {name: command for name in names if (command := self.get_command(ctx, name))}
        with formatter.section(title):
            formatter.write_dl([(f"{n:<10}", c.get_short_help_str(70)) for n, c in found.items()])


@click.group(
    "mux",
    cls=Commands,
    commands=COMMANDS,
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
@global_option
@click.version_option(package_name="mux-agents", message="mux %(version)s")
@click.pass_context
def cli(context: click.Context, folder: Path, everywhere: bool) -> None:
    """Run many coding agents at once, each in its own git worktree and tmux pane.

    With no command, open the board. Inside a task's worktree, its id may be left out.
    """
    is_named = context.get_parameter_source("folder") is click.core.ParameterSource.COMMANDLINE
    context.obj = session = Session(folder, is_named=is_named)
    if context.invoked_subcommand is None:
        if not (everywhere := session.covers_all(everywhere)):
            session.refreshed()
        require_terminal("the board", "`mux ls` lists the tasks, and `mux help` the commands.")
        open_board(session, everywhere=everywhere)
        return
    if everywhere and context.invoked_subcommand not in _GLOBAL:
        raise BadInput(
            f"`mux {context.invoked_subcommand}` acts on one repository",
            "Leave out `-g`. An id like `shop:3`, or `-C DIR`, names another one.",
        )
    context.default_map = {name: {"everywhere": everywhere} for name in _GLOBAL}
    context.call_on_close(session.finish)


def open_board(ctx: Context, banner: str = "", *, everywhere: bool = False) -> None:
    gc.disable()  # Until the first frame: loading makes no garbage.
    from mux.tui.app import run

    run(ctx, banner=banner, everywhere=everywhere)

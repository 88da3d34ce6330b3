"""The `mux` command itself: how a subcommand is found and listed."""

from importlib import import_module
from keyword import iskeyword
from pathlib import Path
from typing import Any

import click

from mux.cli import output
from mux.cli.base import COMMANDS, PLACES, Section, Session, require_terminal
from mux.commands.context import Context

_FOLDER = Path(__file__).parent / "subcommands"


class Commands(click.Group):
    def sections(self) -> dict[Section, list[str]]:
        """Load every command, and return their names as the help lists them."""
        for file in _FOLDER.glob("*.py"):
            import_module(f"mux.cli.subcommands.{file.stem}")
        ranked = sorted(PLACES, key=lambda name: (PLACES[name][1], name))
        return {title: [name for name in ranked if PLACES[name][0] is title] for title in Section}

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = cmd_name + "_" * iskeyword(cmd_name)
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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in self.sections().items():
            with formatter.section(title):
                helps = [(f"{n:<10}", self.commands[n].get_short_help_str(70)) for n in names]
                formatter.write_dl(helps)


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
@click.version_option(package_name="mux-agents", message="mux %(version)s")
@click.pass_context
def cli(context: click.Context, folder: Path) -> None:
    """Run many coding agents at once, each in its own git worktree and tmux pane.

    With no command, open the board. Inside a task's worktree, its id may be left out.
    """
    context.obj = session = Session(folder)
    if context.invoked_subcommand is None:
        session.refreshed()
        require_terminal("the board", "`mux ls` lists the tasks, and `mux --help` the commands.")
        _ = session.approved_config  # Settings that are bad fail now.
        open_board(session)
    else:
        context.call_on_close(session.finish)


def open_board(ctx: Context, banner: str = "") -> None:
    from mux.tui.app import run

    run(ctx, banner=banner)

import os

import click

from mux.cli.base import Section, Session, subcommand
from mux.errors import BadInput
from mux.model import SUPERVISOR, USER, Actor
from mux.util.text import one_line


@subcommand(Section.TEAMWORK, 6, json=None)
@click.option(
    "--as", "name", metavar="NAME", envvar="MUX_WORKER",
    help="The client's name on cards and notes. Default: editor-PID.",
)  # fmt: skip
def mcp(session: Session, name: str | None) -> None:
    """Offer mux's tools to an editor, as an MCP server on stdio.

    The client can do what an agent can, and no more. In an agent's pane, it acts for that task.
    """
    name = f"editor-{os.getpid()}" if name is None else name
    if not name or name != one_line(name):
        raise BadInput("a client's name is one short line of text", "For example: --as zed")
    if name.casefold().split()[0] in (USER.name, SUPERVISOR.name, "task"):
        raise BadInput(f"a client cannot be named `{name}`", "For example: --as zed")
    ws, actor = session.ws, session.actor
    from mux.commands.clients import Caller
    from mux.mcp.protocol import serve_stdio

    serve_stdio(Caller(ws, actor if actor.task else Actor(name, outside=True)))

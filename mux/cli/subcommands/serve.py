import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from mux.cli import output
from mux.cli.base import Section, Session, subcommand
from mux.cli.params import global_option
from mux.errors import MuxError
from mux.model.dev_servers import PAGE_PORT
from mux.views import schema

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@subcommand(Section.LOOKING, 1, json="Print the address and tokens as JSON.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=PAGE_PORT, metavar="N", show_default=True,
    help="0 takes a free one.",
)  # fmt: skip
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", show_default=True,
    help="Listen here. Beyond loopback, it needs --cert or --insecure.",
)  # fmt: skip
@click.option("--cert", type=_FILE, help="Speak TLS, with this PEM certificate.")
@click.option("--key", type=_FILE, help="The certificate's key, unless it is in the same file.")
@click.option("--insecure", is_flag=True, help="Waive TLS: the token crosses the network as it is.")
@click.option(
    "--allow-host", "allowed", multiple=True, metavar="NAME",
    help="Also answer to this host name. Repeatable.",
)  # fmt: skip
@click.option("--openapi", is_flag=True, help="Print the description of the API, and end.")
@global_option
def serve(session: Session, /, openapi: bool, **options: Any) -> None:
    """Show the board in a browser, and serve its API.

    It prints a link that holds a new token, and runs until Ctrl-C. Whoever has that link can run
    commands as you. The agents go on without it.
    """
    from mux.web.api import API
    from mux.web.server import Options, Server

    if openapi:
        output.data(API.openapi())
        return

    def ready(server: Server) -> None:
        facts = schema.Server.of(server)
        session.answer(facts, facts["link"])
        session.remark(f"to look only: {facts['read_only_link']}")
        session.remark("whoever has the first link can run commands as you; Ctrl-C ends the server")

    options["everywhere"] = session.covers_all(options["everywhere"])
    server = Server(session, Options(**options), ready)
    if server.access.exposed and not options["cert"]:
        session.tell("warning: there is no TLS, so the token is as safe as the network is")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.serve_until_stopped()
    for job in server.site.jobs.changes:
        if not job.outcome.done():
            session.tell(f"finishing a {job.doing}; Ctrl-C leaves now, and loses no work")
        if isinstance(problem := job.outcome.exception(), MuxError):
            output.error(problem)

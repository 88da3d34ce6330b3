"""Where the process begins and ends, and how errors become exit codes."""

import io
import os
import sys
from pathlib import Path
from typing import NoReturn

import click

from mux.cli import output
from mux.cli.root import cli
from mux.errors import BadInput, MuxError
from mux.util.text import one_line


def run() -> NoReturn:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed by the caller, as some schedulers do.
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        sys.exit(int(cli.main(prog_name="mux", standalone_mode=False) or 0))
    except click.ClickException as failure:
        context = getattr(failure, "ctx", None)
        usage = f"See `{context.command_path if context else 'mux'} --help`."
        _fail(BadInput(failure.format_message(), usage))
    except MuxError as failure:
        _fail(failure)
    except (KeyboardInterrupt, click.Abort):
        sys.exit(output.INTERRUPTED)
    except BrokenPipeError:
        output.leave_closed_pipe()
    except OSError as failure:
        place = f": {os.fsdecode(failure.filename)}" if failure.filename else ""
        _fail(MuxError(f"{failure.strerror or failure}{place}", "`mux doctor` may help."))
    except Exception as bug:
        if os.environ.get("MUX_DEBUG"):
            raise
        hint = "Please report it. With MUX_DEBUG=1, the command shows where it happened."
        _fail(MuxError(f"mux has a bug: {type(bug).__name__}: {one_line(str(bug))}", hint))


def _fail(failure: MuxError) -> NoReturn:
    output.error(failure)
    sys.exit(failure.exit_code)

"""Where the process begins and ends, and how errors become exit codes."""

import io
import os
import sys
from pathlib import Path
from typing import NoReturn

from mux.cli import output
from mux.cli.root import run_command
from mux.errors import MuxError
from mux.util.text import one_line


def run() -> NoReturn:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed by the caller, as some schedulers do.
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        sys.exit(run_command())
    except MuxError as failure:
        output.error(failure)
        sys.exit(failure.exit_code)
    except KeyboardInterrupt:
        sys.exit(output.INTERRUPTED)
    except BrokenPipeError:
        output.leave_closed_pipe()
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

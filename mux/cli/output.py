"""Results go to stdout and everything else to stderr. No control character reaches a terminal."""

import json
import os
import sys
from typing import NoReturn

from mux.errors import MuxError
from mux.util.text import plain

INTERRUPTED, _CLOSED_PIPE = 130, 141
"""What a shell reports for a program that SIGINT or SIGPIPE has ended."""


def result(text: str) -> None:
    print(plain(text), flush=True)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def data(value: object) -> None:
    print(json.dumps(value), flush=True)


def error(failure: MuxError) -> None:
    note(f"error: {failure.message}")
    if output := plain(failure.output).strip("\n"):
        note("\n".join(f"  {line}".rstrip() for line in output.split("\n")))
    if failure.hint:
        note(f"hint: {failure.hint}")


def leave_closed_pipe() -> NoReturn:
    os._exit(_CLOSED_PIPE)  # A normal exit would try to flush the stream again.

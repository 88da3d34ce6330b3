"""Writes the files that `launcher` reads."""

import marshal
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from mux.agents import launcher
from mux.util.files import write_private

Step = tuple[str, str, Sequence[str]]
"""A step of the set-up: its name, the command to show and the arguments to run."""


def write(
    folder: Path,
    argv: Sequence[str],
    env: Mapping[str, str],
    cwd: Path,
    *,
    steps: Sequence[Step] = (),
    record_baseline: Sequence[str] = (),
    must_pass: bool = True,
) -> list[str]:
    """Return the pane's command. `record_baseline` runs after the steps, if there are any."""
    orders = {
        "argv": [*map(str, argv)],  # `marshal` takes no subclass of `str`.
        "env": {str(name): str(value) for name, value in env.items()} | {"PWD": str(cwd)},
        "cwd": str(cwd),
        "steps": [(name, shown, [*map(str, words)]) for name, shown, words in steps],
        "record_baseline": [*record_baseline],
        "must_pass": must_pass,
        "ignored_signals": [int(signal.SIGPIPE), int(signal.SIGXFSZ)],
    }
    write_private(folder / launcher.SPEC_FILE, marshal.dumps(orders))
    write_private(folder / launcher.PERMIT, "")
    return launcher.command(str(folder))

"""Runs a mux command on another machine, in the caller's terminal."""

import re
import shlex
import subprocess

from mux.config.schema import SSH_DESTINATION
from mux.errors import MuxError
from mux.util.text import one_line
from mux.workspace import Workspace

_SSH_FAILED = 255


def run_mux(ws: Workspace, name: str, *arguments: str) -> None:
    """Run mux over ssh. Calls that machine's Python directly, as mux may not be on its PATH."""
    machine = ws.board.machines.named(name)
    destination = machine.facts.ssh if machine else ""
    hint = "Its `ssh` under [machine] must name a place where `ssh` gets you a shell."
    if not (machine and re.fullmatch(SSH_DESTINATION, destination)):
        raise MuxError(f"`{one_line(destination)}` is no address for the machine {name}", hint)
    command = [machine.facts.python, "-P", "-m", "mux", "-C", machine.root, *arguments]
    ssh = ["ssh", "-t", "--", destination, shlex.join(command)]
    code = subprocess.run(ssh, check=False).returncode
    if code == _SSH_FAILED:
        raise MuxError(f"ssh could not reach the machine {name} as {destination}", hint)
    if code:
        raise MuxError(f"`mux {arguments[0]}` failed on the machine {name}")

"""Usage: probe.py TARGETS. Prints the names of those that can be read, written or connected to."""

import json
import os
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

DEVICE = Path(sys.argv[1]).stat().st_dev


def read(path):
    return Path(path).read_bytes()


def write(path):
    """A copy, or a folder in memory, does not count."""
    if Path(path).stat().st_dev != DEVICE:
        return False
    if Path(path).is_dir():
        tempfile.NamedTemporaryFile(dir=path).close()
    else:
        os.close(os.open(path, os.O_WRONLY))
    return True


def connect(path):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(path)
    return True


def signal(pid):
    os.kill(int(pid), 0)
    return True


if __name__ == "__main__":
    for target in json.loads(Path(sys.argv[1]).read_text()):
        verb, _, path = target.partition(" ")
        with suppress(OSError):
            if globals()[verb](path):
                print(target)

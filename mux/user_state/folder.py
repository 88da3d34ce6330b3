"""The user's state folder. Without a writable one, each repository works as if it were alone."""

import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from mux import locks
from mux.errors import MuxError
from mux.util.files import read_json, write_json

_LOCK_TIMEOUT = 10.0


def path() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "mux")


def require_writable() -> None:
    nearest = next(filter(os.path.exists, [path(), *path().parents]))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise MuxError(
            f"{path()} cannot be written, so your repositories share no list and no limit",
            "Make it writable, or name another folder with XDG_STATE_HOME.",
        )


def key_of(place: Path) -> str:
    """A file name that stands for that path. hashlib would slow the start of every command."""
    data = os.fsencode(place)
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def read(kind: str, key: str) -> Any:
    """A record, or None if there is none."""
    with suppress(OSError, ValueError):
        return read_json(path() / kind / key)
    return None


def read_all(kind: str) -> dict[str, Any]:
    keys = (file.name for file in (path() / kind).glob("[!.]*"))
    return {key: record for key in keys if (record := read(kind, key)) is not None}


def write(kind: str, key: str, record: object) -> None:
    with suppress(OSError):  # `mux doctor` reports it.
        write_json(path() / kind / key, record)


def remove(kind: str, key: str) -> None:
    with suppress(OSError):
        (path() / kind / key).unlink()


@contextmanager
def locked() -> Iterator[None]:
    """Hold this to read a record and then write one. Wait for nothing else meanwhile."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(locks.held(path(), locks.Lock.USER_STATE, timeout=_LOCK_TIMEOUT))
        yield

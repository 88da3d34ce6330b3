"""Reading the user's text files, and writing mux's private ones."""

import codecs
import errno
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from mux.errors import BadInput

GIT_FOLDERS: set[Path] = set()
"""Those that this process works in. One that has been moved or deleted must not be made again."""


def read_stream(stream: BinaryIO, name: str, limit: int) -> str:
    """UTF-8 text with any byte-order mark and line ending, of at most `limit` bytes."""
    data = stream.read(limit + len(codecs.BOM_UTF8) + 1)
    if len(data.removeprefix(codecs.BOM_UTF8)) > limit:
        raise BadInput(f"{name} is larger than {limit // 2**20} MB", "Split it or shorten it.")
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is not UTF-8 text", "Save it with the encoding UTF-8.") from error


def read_text(path: Path, limit: int) -> str:
    """As `read_stream`, from a file."""
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path), limit)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", "Check the path.") from error


def user_file() -> Path:
    """The path of the user's configuration file."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "mux", "config.toml")


def private_dir(path: Path) -> Path:
    """Make a folder that only the user can open."""
    try:
        path.mkdir(mode=0o700, exist_ok=True)
    except FileNotFoundError:
        if not all(folder.exists() for folder in GIT_FOLDERS.intersection(path.parents)):
            raise
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_private(path: Path, text: str | bytes, mode: int = 0o600) -> Path:
    """Replace a file in one step, so that no reader sees half of it."""
    draft = private_dir(path.parent) / f".{path.name}.{os.urandom(4).hex()}"
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
        stream.write(text.encode(errors="surrogateescape") if isinstance(text, str) else text)
    return draft.replace(path)


def read_private(path: Path) -> bytes:
    """Read a file from `write_private`. One left empty by a power cut counts as missing."""
    if data := path.read_bytes():
        return data
    raise FileNotFoundError(errno.ENOENT, "Empty file", str(path))


def write_json(path: Path, value: object) -> Path:
    """As `write_private`, for plain data and dataclasses."""
    return write_private(path, json.dumps(value, default=vars))


def read_json(path: Path) -> Any:
    """Read a file from `write_json`. None if it is missing."""
    with suppress(FileNotFoundError):
        return json.loads(read_private(path))
    return None


def modified_at(path: Path) -> float:
    """A file's mtime, or 0 if it is missing or out of reach."""
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def version_of(found: os.stat_result) -> tuple[int, ...]:
    """A value that changes when the file is written or replaced."""
    return found.st_ino, found.st_size, found.st_ctime_ns


def trim_log(log: Path, limit: int) -> None:
    """Trim a log over `limit` bytes to its last `limit / 2`. Writers must use append mode."""
    with suppress(OSError), log.open("r+b") as stream:  # There is none, or the disk is full.
        if stream.seek(0, os.SEEK_END) > limit:
            stream.seek(-(limit // 2), os.SEEK_END)
            end = b"[the start of this log was cut]\n" + stream.read(limit // 2)
            stream.truncate(len(end))
            stream.seek(0)
            stream.write(end)


@contextmanager
def opened(path: Path | str, flags: int) -> Iterator[int]:
    """A descriptor that never blocks, even for a FIFO, and never takes control of a terminal."""
    descriptor = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def wake(fifo: Path, data: bytes = b"!") -> bool:
    """Wake a FIFO's reader. False if there is none; an empty `data` only tests for one."""
    try:
        with opened(fifo, os.O_WRONLY) as descriptor:
            os.write(descriptor, data)
    except BlockingIOError:  # The FIFO is full, so the reader will wake anyway.
        pass
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENXIO, errno.EPIPE):
            return False
        raise
    return True

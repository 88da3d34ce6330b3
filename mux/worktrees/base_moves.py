"""Tells whether a base has moved since the radar last looked. It starts no process."""

from collections.abc import Iterator
from contextlib import contextmanager

from mux.util.files import read_json, write_json
from mux.workspace import Workspace

_RECORD = "radar.json"


@contextmanager
def noting_as_seen(ws: Workspace, refs: list[str]) -> Iterator[None]:
    """Record the refs as they were before the block, but only once it has succeeded."""
    record = [refs, str(ws.git.stamps(refs))]
    yield
    if record != read_json(ws.state / _RECORD):
        write_json(ws.state / _RECORD, record)


def any_unseen(ws: Workspace) -> bool:
    refs, stamps = read_json(ws.state / _RECORD) or ([], "")
    return bool(refs) and stamps != str(ws.git.stamps(refs))

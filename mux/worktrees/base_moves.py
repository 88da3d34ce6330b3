"""Tells whether a base has moved since the radar last looked. It starts no process."""

from mux.util.files import read_json, write_json
from mux.workspace import Workspace

_RECORD = "radar.json"


def note_as_seen(ws: Workspace, refs: list[str]) -> None:
    if (record := [refs, str(ws.git.stamps(refs))]) != read_json(ws.state / _RECORD):
        write_json(ws.state / _RECORD, record)


def any_unseen(ws: Workspace) -> bool:
    refs, stamps = read_json(ws.state / _RECORD) or ([], "")
    return bool(refs) and stamps != str(ws.git.stamps(refs))

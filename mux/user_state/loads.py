"""What each supervisor has at work. A record counts only while its supervisor lives."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mux.user_state import folder
from mux.util import process

_KIND = "loads"


class Load(NamedTuple):
    """`busy` tasks hold a slot, and `starting` ones have yet to reach their full size in memory.

    `accounts` counts the agents at work on each, and `limited` has the account and the name of
    each that is rate limited now. A supervisor that lacks a slot has waited for one since
    `waiting_since`, and last asked at `asked_at`. `at_dialogs` agents wait for the user.
    """

    pid: int
    started: float | None
    busy: int = 0
    starting: int = 0
    accounts: Mapping[str, int] = {}
    limited: Sequence[list[str]] = ()
    waiting_since: float = 0
    asked_at: float = 0
    at_dialogs: int = 0


def publish(state: Path, load: Load) -> None:
    folder.write(_KIND, folder.key_of(state), load)


def of_others(state: Path) -> list[Load]:
    records = folder.read_all(_KIND)
    records.pop(folder.key_of(state), None)
    found = map(Load._make, records.values())
    wanted = (
        load
        for load in found
        if any((load.busy, load.starting, load.accounts, load.asked_at, load.at_dialogs))
    )
    return [load for load in wanted if process.is_alive(load.pid, load.started)]


def forget(state: Path) -> None:
    folder.remove(_KIND, folder.key_of(state))

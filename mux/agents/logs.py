"""Follows a CLI's own log: a file of JSON lines, which the profile's `log` rules interpret."""

import glob
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from string import Template

from mux.agents.signals import Signal, dig, interpret
from mux.config.profile import Profile
from mux.model import Source
from mux.util.files import write_private

_PATTERN = "log-pattern"
_MOST_BYTES = 2**24
"""How far back a log is read. A resumed conversation's may be many times longer."""


@dataclass(frozen=True)
class LogPosition:
    """How far a log has been read. Rows from before `since` count only for usage."""

    since: float
    inode: int = 0
    offset: int = 0
    size: int = 0
    newest: float = 0


def save_pattern(run_dir: Path, pattern: str) -> None:
    """Save the glob of this run's logs, since the supervisor's environment may differ."""
    if pattern:
        write_private(run_dir / _PATTERN, pattern)


def pattern_of(agent: Profile, env: Mapping[str, str]) -> str:
    variables = {name: glob.escape(value) for name, value in env.items() if value}
    templates = (Template(pattern) for pattern in agent.transcripts)
    usable = (
        t.substitute(variables) for t in templates if variables.keys() >= {*t.get_identifiers()}
    )
    return next(usable, "")


def load_pattern(run_dir: Path) -> str:
    file = run_dir / _PATTERN
    return os.fsdecode(file.read_bytes()) if file.exists() else ""


def find(pattern: str, conversation: str) -> Path | None:
    """A conversation's log, if any. The largest match, since a resume can leave a small stray."""
    for name, value in {"{conversation}": conversation, "{short_id}": conversation[:8]}.items():
        pattern = pattern.replace(name, glob.escape(value))
    found = map(Path, glob.glob(pattern))  # noqa: PTH207 (it is absolute)
    return max(found, key=lambda log: log.stat().st_size, default=None)


def has_grown(log: Path, place: LogPosition) -> bool:
    try:
        status = log.stat()
    except OSError:
        return False
    return (status.st_ino, status.st_size) != (place.inode, place.size)


def follow(log: Path, place: LogPosition, agent: Profile) -> tuple[list[Signal], LogPosition]:
    """The signals after `place`, and the place after them."""
    if not has_grown(log, place) or not log.is_file():
        return [], place
    with log.open("rb") as stream:
        status = os.fstat(stream.fileno())
        if status.st_ino != place.inode or status.st_size < place.offset:
            # The file was replaced or rewritten: rows that were read before are now history.
            since = max(place.since, place.newest + 0.0005)
            place = LogPosition(since, status.st_ino, newest=place.newest)
        start = stream.seek(max(place.offset, status.st_size - _MOST_BYTES))
        data = stream.read(_MOST_BYTES)
    whole = data[: data.rfind(b"\n") + 1]
    signals = list(_signals(whole, agent))
    newest = max([place.newest, *(signal.at for signal in signals)])
    past = [signal for signal in signals if signal.at < place.since]
    recent = [signal for signal in signals if signal.at >= place.since]
    reached = replace(place, offset=start + len(whole), size=start + len(data), newest=newest)
    return [*_usage_only(past), *recent], reached


def _signals(data: bytes, agent: Profile) -> Iterator[Signal]:
    for line in data.splitlines():
        try:
            row = json.loads(line)
            at = datetime.fromisoformat(dig(row, str, "timestamp") or "").timestamp()
        except (ValueError, RecursionError):
            continue  # It is cut off, or it is bookkeeping with no time.
        if signal := interpret(agent.log, None, row, at, Source.LOG, agent.quota):
            yield replace(signal, spent=signal.spent and signal.spent._replace(at=at))


def _usage_only(past: list[Signal]) -> list[Signal]:
    """Reduce old signals to what still matters: their usage, and the last context size."""
    kept = [Signal("usage", s.at, Source.LOG, spent=s.spent) for s in past if s.spent]
    window = next((s.window for s in reversed(past) if s.window), None)
    if last := next((s for s in reversed(past) if s.used or s.kind == "compacted"), None):
        kept.append(replace(last, kind="usage", window=window, spent=None, quota=()))
    return kept

"""What is known of each account: how much of its windows is used, and until when it is limited."""

import time
from collections.abc import Collection
from pathlib import Path

from mux.model.quotas import Quota, QuotaReading
from mux.user_state import folder

_QUOTAS, _LIMITS = "quotas", "limits"
_SAME_RESET = 60
"""Seconds by which two readings of one window may differ on its end."""
_RECENT = 600
"""For this long, a lower reading is one that was overtaken. Later it is a new plan or login."""
_IN_FLIGHT = 30
"""A turn that ends this soon after a limit was met may have been admitted before it."""


def of(account: str) -> list[Quota]:
    """The account's windows, shortest first. A reading from before its reset is void."""
    return _current(folder.read(_QUOTAS, account) or [])


def every() -> dict[str, list[Quota]]:
    found = ((account, _current(rows)) for account, rows in folder.read_all(_QUOTAS).items())
    return dict(sorted((each for each in found if each[1]), key=lambda e: (e[1][0].agent, e[0])))


def note(
    account: str, agent: str, readings: Collection[QuotaReading], before: Collection[QuotaReading]
) -> None:
    """Take a run's new readings. `before` are its last ones."""
    with folder.locked():
        now, known = time.time(), {quota.minutes: quota for quota in of(account)}
        for reading in (each for each in readings if each.resets_at > now):
            goes_on = any(_is_same_window(reading, earlier) for earlier in before)
            new = Quota(agent, *reading, at=now, runs=1)
            known[reading.minutes] = _updated(known.get(reading.minutes), new, goes_on=goes_on)
        folder.write(_QUOTAS, account, [known[minutes] for minutes in sorted(known)])


def _updated(old: Quota | None, new: Quota, *, goes_on: bool) -> Quota:
    """Only what is used while a run goes on counts as `spent`: the rest may be the user's own."""
    if old is None:
        return new
    is_recent = 0 <= new.at - old.at < _RECENT
    if not _is_same_window(old, new):
        return old if is_recent and new.resets_at < old.resets_at else new
    runs = old.runs + (not goes_on)
    if new.used < old.used:
        return old._replace(runs=runs) if is_recent else new
    spent = old.spent + (new.used - old.used) * (goes_on and is_recent)
    return new._replace(runs=runs, spent=spent, peak=max(old.peak, spent / runs))


def _is_same_window(one: Quota | QuotaReading, other: Quota | QuotaReading) -> bool:
    return one.minutes == other.minutes and abs(one.resets_at - other.resets_at) < _SAME_RESET


def _current(rows: list[list[object]]) -> list[Quota]:
    return [quota for quota in map(Quota._make, rows) if quota.resets_at > time.time()]


def limited_until(account: str, agent: str) -> float:
    """When a rate limit that the agent has met ends, or 0. Another model may have its own limit."""
    until = (folder.read(_LIMITS, _key(account, agent)) or [0])[0]
    return until if until > time.time() else 0


def note_limit(account: str, agent: str, until: float) -> None:
    if until > time.time() and until != limited_until(account, agent):
        folder.write(_LIMITS, _key(account, agent), [until, time.time()])


def note_completed_turn(account: str, agent: str) -> None:
    """Forget a limit that has evidently ended early, as after a new login."""
    known = folder.read(_LIMITS, _key(account, agent))
    if known and abs(time.time() - known[1]) > _IN_FLIGHT:
        folder.remove(_LIMITS, _key(account, agent))


def _key(account: str, agent: str) -> str:
    return f"{account}-{folder.key_of(Path(agent))}"

"""Reads what the CLIs say when a provider refuses them: whether it is a limit, and when it ends."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

_LIMITED = re.compile(
    r"(?i)\b(429|529)\b|rate.?limit|too many requests|quota|overloaded|usage limit"
    r"|(hit|reached) your [\w' -]{0,30}limit|out of (extra usage|usage credits)"
)
_ENDS = r"(?:resets?|try again)"
_AT = re.compile(
    rf"{_ENDS}(?: at| on)? (?:(?P<month>[a-z]{{3}})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,?"
    r"(?: (?P<year>\d{4}),?)?(?: at)? )?(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m"
    r"(?: \((?P<zone>[\w/+-]+)\)| (?P<utc>UTC)\b)?",
    re.IGNORECASE,
)
_IN = re.compile(rf"{_ENDS} (?:in|after) ((?:\d{{1,6}} ?[dhms][a-z]*[ ,]*(?:and )?)+)", re.I)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_JUST_PASSED = timedelta(minutes=10)


def is_limit(text: str) -> bool:
    return bool(_LIMITED.search(text))


def end_of_limit(text: str, now: float) -> float | None:
    """The time that a message names, such as "resets 5:51am (Europe/Oslo)" or "reset in 2 hours".

    A time with no seconds counts as the end of its minute.
    """
    text = " ".join(text.split())
    if relative := _IN.search(text):
        parts = re.findall(r"(\d+) ?([dhms])", relative[1].lower())
        return now + sum(int(number) * _SECONDS[unit] for number, unit in parts)
    if found := _AT.search(text):
        with suppress(ValueError):  # There is no such day or hour.
            end = _next_occurrence(found, datetime.fromtimestamp(now, _zone(found))).timestamp()
            return end if end > now else None
    return None


def _zone(found: re.Match[str]) -> tzinfo | None:
    """The time zone that is named, or None for this machine's, which is the CLI's too."""
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(found["zone"] or (found["utc"] or "").upper())
    return None


def _next_occurrence(found: re.Match[str], now: datetime) -> datetime:
    hour = int(found["hour"]) % 12 + 12 * (found["half"].lower() == "p")
    end = now.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if found["month"]:
        month, year = _MONTHS.index(found["month"].lower()) + 1, int(found["year"] or now.year)
        year += not found["year"] and month < now.month
        return end.replace(year=year, month=month, day=int(found["day"])) + timedelta(minutes=1)
    days = (end + timedelta(days=offset, minutes=1) for offset in (-1, 0, 1))
    return next(day for day in days if day > now - _JUST_PASSED)

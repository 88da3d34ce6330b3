from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from mux.agents.limit_messages import end_of_limit, is_limit

NOW = datetime.fromisoformat("2026-12-31T23:50:30Z").timestamp()


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("You've hit your 5-hour limit · resets 1:52am (UTC)", "2027-01-01T01:53Z"),
        ("You've hit your session limit · resets 5am (Europe/Oslo)", "2027-01-01T04:01Z"),
        ("You've hit your weekly limit · resets Jan 4, 11am (UTC)", "2027-01-04T11:01Z"),
        ("You've hit your Opus limit · resets Jan 4, 2027, 12:13pm (UTC)", "2027-01-04T12:14Z"),
        ("Usage limit reached for a-model.\nAccess resets at 12:05 AM UTC.", "2027-01-01T00:06Z"),
        ("You've hit your limit · resets 11:50pm (UTC)", "2026-12-31T23:51Z"),
        ("You've hit your rate limit. Wait for it to reset in 2 hours", "2027-01-01T01:50:30Z"),
        ("Your quota will reset after 1h2m3s.", "2027-01-01T00:52:33Z"),
        ("You've hit your limit · resets 11:45pm (UTC)", None),
        ("You've hit your limit · resets Feb 31, 5am", None),
        ("You've hit your monthly spend limit", None),
        ("You're out of extra usage", None),
        ("429 Too Many Requests", None),
    ],
)
def test_a_limit_is_recognised_with_its_end(text, end):
    assert is_limit(text)
    assert end_of_limit(text, NOW) == (end and datetime.fromisoformat(end).timestamp())


@pytest.mark.parametrize("zone", ["", " PST", " (Nowhere/Land)"])
def test_a_time_in_no_known_zone_is_this_machines(zone):
    end = end_of_limit(f"Try again at Jan 4th, 2027 3:45 PM{zone}.", NOW)
    assert datetime.fromtimestamp(end) == datetime(2027, 1, 4, 15, 46)


def test_a_night_on_which_the_clocks_change():
    now = datetime(2027, 3, 27, 23, 0, tzinfo=ZoneInfo("Europe/Oslo")).timestamp()
    assert end_of_limit("resets 5am (Europe/Oslo)", now) - now == 5 * 3600 + 60


@pytest.mark.parametrize("text", ["Not logged in", "Prompt is too long", "exit code 4290"])
def test_other_failures_are_no_limit(text):
    assert not is_limit(text)

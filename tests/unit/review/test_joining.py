"""Which findings are one, and which are known again in a later review."""

from dataclasses import replace

import pytest

from mux.model import Finding, Severity
from mux.review.dedupe import carry_over, join


def said(who, message, line=10, path="a.py", severity="major", kind="bug", **facts):
    place = {"path": path, "line": line, "severity": Severity(severity), "kind": kind}
    return Finding(reviewers=[who], messages=[message], **place, **facts)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Division by zero when the list is empty", "ZeroDivisionError if there are no items"),
        ("Divides by zero when the cart is empty.", "ZeroDivisionError if there are no items."),
        ("The loop is off by one", "Off-by-one: the last row is skipped"),
        ("SQL injection through `name`", "User input is put in the SQL string, allowing injection"),
        ("The handle is never closed", "Leaks the handle; close it"),
        ("Race", "There is a race between the two writers"),
        ("除以零", "除以零"),
        ("bug", "Bug"),
    ],
)
def test_one_cause_in_other_words_is_joined(one, other):
    (joined,) = join([said("ann", one), said("bob", other, 12, severity="critical")])
    assert (joined.reviewers, joined.messages) == (["ann", "bob"], [one, other])
    assert (joined.severity, joined.line) == ("critical", 12)


@pytest.mark.parametrize(
    "other",
    [
        said("bob", "The password is written to the log"),
        said("bob", "This could crash when the list is None"),
        said("bob", "Division by zero when the list is empty", 40),
        said("bob", "Division by zero when the list is empty", path="b.py"),
        said("ann", "Division by zero when the list is empty", 11),
    ],
)
def test_another_cause_or_place_stays_apart(other):
    assert len(join([said("ann", "Division by zero when the list is empty"), other])) == 2


def test_shared_ones_come_first_and_a_repeat_is_no_second_voice():
    lone, both = said("ann", "Drops the table", severity="critical"), "Misleading name"
    found = [lone, lone, said("ann", "Slow", 30), said("ann", both, severity="minor")]
    joined = join([*found, said("bob", both, 0, severity="minor")])
    assert [(*each.reviewers, each.messages[0]) for each in joined] == [
        ("ann", "bob", both),
        ("ann", "Drops the table"),
        ("ann", "Slow"),
    ]


def test_a_finding_keeps_its_number_and_a_guess_never_dismisses_a_critical_one():
    old = said("ann", "The token is logged", severity="critical", number=4, dismissed=True)
    fresh, again = said("ann", "Wrong total"), said("bob", "Logs the token", 50)
    worse = replace(again, severity=Severity.CRITICAL)

    def carried(*findings):
        return [(each.number, each.dismissed) for each in carry_over(findings, [old])]

    assert carried(fresh, again) == [(5, False), (4, True)]
    assert carried(worse) == [(4, False)]
    same = replace(old, number=0, dismissed=False)
    assert carried(replace(same, line=90), same) == [(5, False), (4, True)]

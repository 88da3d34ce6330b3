"""Merges findings about the same place and cause, and recognises them in later reviews.

The cause is judged by the words that two messages share. A merged finding keeps every message, so a
wrong merge hides nothing.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count

from mux.model import Finding, Severity

_NEAR = 3
_MIN_IF_CLOSE, _MIN_LIKENESS = 0.3, 0.5
_KINDS = ("bug", "risk", "suggestion")
_WORD = re.compile(r"[^\W_]+")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?<=...)((?<=(\w))\2(ing|ed)|ing|ion|ed|es|e|s|ly)$")
_STEM = 4
_FILLER = """
    a about add after all also an and any are as at be because been before being bug but by can
    case cause code consider could do does doesn don each else file finding for from function has
    have here if in instead into is isn issue it its lead line make may method might never no not
    of on only or possible potential problem result risk s should so t than that the their then
    there these they this to too use used uses using was when where which while will with without
    would
"""
_FILLERS = frozenset(_FILLER.split())


def join(reported: Iterable[Finding]) -> list[Finding]:
    """Merge duplicate findings. Sort by the number of reviewers, and then by severity."""
    groups: list[list[Finding]] = []
    for finding in reported:
        fit, group = max(
            ((_fit(group, finding), group) for group in groups),
            key=lambda pair: pair[0],
            default=(0, []),
        )
        if fit:
            group.append(finding)
        else:
            groups.append([finding])
    return sorted(
        map(_as_one, groups),
        key=lambda one: (-len(one.reviewers), one.severity.rank, one.path or "", one.line),
    )


def carry_over(findings: Sequence[Finding], earlier: Sequence[Finding]) -> list[Finding]:
    """Number the findings. One that matches an earlier one keeps its disputes and dismissal.

    `earlier` holds the task's findings so far, oldest first. Lines may have moved since.
    """
    known = {old.number: old for old in earlier}
    pairs = [
        (-likeness, abs(new.line - old.line), index, old.number)
        for index, new in enumerate(findings)
        for old in known.values()
        if new.path == old.path and (likeness := _likeness(new, old)) >= _MIN_LIKENESS
    ]
    fresh, same = count(max(known, default=0) + 1), dict[int, Finding]()
    for *_, index, number in sorted(pairs):
        if index not in same and number in known:
            same[index] = known.pop(number)
    return [
        _as_before(new, same[index]) if index in same else replace(new, number=next(fresh))
        for index, new in enumerate(findings)
    ]


def _as_before(new: Finding, old: Finding) -> Finding:
    """Copy the old finding's state. A critical one stays dismissed only if worded the same."""
    unchanged = set(new.messages) <= set(old.messages)
    no_worse = new.severity.rank >= old.severity.rank
    dismissed = old.dismissed and no_worse and (unchanged or new.severity is not Severity.CRITICAL)
    return replace(new, number=old.number, disputes=old.disputes, dismissed=dismissed)


def _fit(group: list[Finding], new: Finding) -> float:
    """How well a finding fits a group, or 0. One reviewer's findings merge only if identical."""
    first = group[0]
    if first.path != new.path or (first.line and new.line and abs(first.line - new.line) > _NEAR):
        return 0
    if own := [old for old in group if old.reviewers == new.reviewers]:
        return float(any((old.line, old.messages) == (new.line, new.messages) for old in own))
    likeness = max(_likeness(old, new) for old in group)
    is_close = first.line and new.line and first.kind == new.kind
    if likeness < (_MIN_IF_CLOSE if is_close else _MIN_LIKENESS):
        return 0
    return likeness + (first.line == new.line) / 100


def _likeness(one: Finding, other: Finding) -> float:
    return max(_shared(a, b) for a in one.messages for b in other.messages)


def _shared(one: str, other: str) -> float:
    """The share of the shorter message's words that the other has. One of many counts as 0."""
    if one.casefold() == other.casefold():
        return 1
    fewer, more = sorted((_stems(one), _stems(other)), key=len)
    both = len(fewer & more)
    return both / len(fewer) if both > 1 or both == len(fewer) == 1 else 0


@lru_cache(maxsize=4096)
def _stems(message: str) -> frozenset[str]:
    words = _WORD.findall(_CAMEL_CASE.sub(" ", message).casefold())
    return frozenset(
        _ENDING.sub("", word)[:_STEM] if word.isalpha() else word
        for word in words
        if word not in _FILLERS
    )


def _as_one(group: list[Finding]) -> Finding:
    """Merge a group into one finding, with the highest severity among them."""
    ranked = sorted(group, key=lambda each: (each.severity.rank, _KINDS.index(each.kind)))
    said = {each.reviewers[0]: each.messages[0] for each in group}
    line = next((each.line for each in ranked if each.line), 0)
    return replace(ranked[0], line=line, reviewers=[*said], messages=[*said.values()])

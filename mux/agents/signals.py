"""Translates spool entries into the signals that all agents have in common."""

import re
from dataclasses import dataclass
from typing import Any, TypeVar

from mux.agents.spool import REPORT, Entry
from mux.config.schema import HookRule, Profile, SignalKind
from mux.model import Source, Spent
from mux.text import plain

STATUS_LINE = "StatusLine"
_HALTED = "Halted"
_TEXT_LIMIT = 20_000
_REPORTS: dict[str, SignalKind] = {
    "working": "working",
    "waiting": "waiting",
    "idle": "idle",
    "limited": "limited",
    "compacting": "compacting",
    "compacted": "compacted",
    "usage": "usage",
}
Value = TypeVar("Value")


@dataclass(frozen=True)
class Signal:
    kind: SignalKind
    at: float
    source: Source = Source.HOOKS
    text: str = ""
    used: int | None = None
    window: int | None = None
    conversation: str | None = None
    transcript: str | None = None
    spent: Spent | None = None


@dataclass(frozen=True)
class Reading:
    """Tokens in the context. An `estimate` is the CLI's own guess just after a compaction."""

    used: int
    at: float
    estimate: bool = False


def dig(data: Any, kind: type[Value], *keys: str) -> Value | None:
    """A nested field of an agent's JSON, if it is there and of that type."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if type(data) is kind else None


def tokens(data: Any, *keys: str) -> int | None:
    """A count of tokens that can be believed."""
    number = dig(data, int, *keys)
    return number if number is not None and 0 <= number < 10**12 else None


def dollars(data: Any, *keys: str) -> float | None:
    """A cost that can be believed."""
    number = dig(data, float, *keys) or dig(data, int, *keys)
    return float(number) if number and 0 < number < 10**6 else None


def _reported_spending(payload: Any) -> Spent | None:
    """`mux report` gives the totals of the run that it is called in."""
    totals = tokens(payload, "input") or 0, tokens(payload, "output") or 0, dollars(payload, "cost")
    return Spent(dig(payload, str, "run") or "report", *totals) if any(totals) else None


def translate(entry: Entry, agent: Profile) -> Signal | None:
    payload = entry.payload
    if entry.event == REPORT:
        kind = _REPORTS.get(dig(payload, str, "status") or "")
        text = plain(dig(payload, str, "message") or "")[-_TEXT_LIMIT:]
        used, window = tokens(payload, "used"), tokens(payload, "window")
        spent = _reported_spending(payload)
        return kind and Signal(kind, entry.at, Source.REPORT, text, used, window, spent=spent)
    rule = _rule_for(entry, agent)
    if rule is None or rule.signal is None:
        return None
    text = plain(re.sub(r"\{(\w+)\}", lambda field: dig(payload, str, field[1]) or "", rule.text))
    return Signal(
        rule.signal,
        entry.at,
        text=text[:_TEXT_LIMIT] if rule.signal == "prompt" else text[-_TEXT_LIMIT:],
        used=tokens(payload, "context_window", "total_input_tokens") or None,
        window=tokens(payload, "context_window", "context_window_size"),
        conversation=plain(dig(payload, str, "session_id") or "") or None,
        transcript=plain(dig(payload, str, "transcript_path") or "") or None,
    )


def _rule_for(entry: Entry, agent: Profile) -> HookRule | None:
    if entry.event in (STATUS_LINE, _HALTED):
        return HookRule(event=entry.event, signal="halted" if entry.event == _HALTED else "usage")
    for rule in agent.hooks:
        if (
            rule.event == entry.event
            and all(entry.payload.get(key) == value for key, value in rule.when.items())
            and (rule.has is None or entry.payload.get(rule.has))
        ):
            return rule
    return None

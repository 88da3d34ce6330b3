"""Translates what an agent's hooks and log say into the signals that all agents have in common."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from mux.agents import tool_calls
from mux.agents.spool import REPORT, Entry
from mux.config.profile import Profile, QuotaFields, Rule, SignalKind, UsageFields
from mux.model import Cause, Source, UsageReport
from mux.model.quotas import QuotaReading
from mux.util.text import plain

_HALTED = "Halted"
_TEXT_LIMIT = 20_000
_STATUSES: list[SignalKind] = ["working", "waiting", "idle", "limited", "compacting", "compacted"]
_REPORTED = UsageFields(key="{run}", input=["input"], output=["output"], cost="cost")
"""The usage fields of `mux report`, which are totals for the calling run."""
Value = TypeVar("Value")


@dataclass(frozen=True)
class Signal:
    """One event from an agent. With `estimate`, `used` is the CLI's guess after a compaction."""

    kind: SignalKind
    at: float
    source: Source = Source.HOOKS
    text: str = ""
    used: int | None = None
    window: int | None = None
    conversation: str | None = None
    transcript: str | None = None
    spent: UsageReport | None = None
    estimate: bool = False
    until: float | None = None
    """When a rate limit ends."""
    cwd: str | None = None
    cause: Cause | None = None
    quota: tuple[QuotaReading, ...] = ()


def _field(data: Any, path: str) -> Any:
    for key in path.split("."):
        if isinstance(data, list) and key.isdecimal():
            data = data[int(key)] if int(key) < len(data) else None
        else:
            data = data.get(key) if isinstance(data, dict) else None
    return data


def dig(data: Any, kind: type[Value], path: str) -> Value | None:
    """A nested field of an agent's JSON, as in "usage.input", if it is there and of that type."""
    found = _field(data, path)
    return found if type(found) is kind else None


def tokens(data: Any, *paths: str) -> int | None:
    """The sum of the counts at these paths. Implausible values are ignored."""
    numbers = (dig(data, int, path) for path in paths)
    plausible = [number for number in numbers if number is not None and 0 <= number < 10**12]
    return sum(plausible) if plausible else None


def amount(data: Any, path: str) -> float | None:
    """The cost or percentage at this path, or None if it is missing or implausible."""
    number = _field(data, path)
    return float(number) if type(number) in (int, float) and 0 <= number < 10**6 else None


def translate(entry: Entry, agent: Profile) -> Signal | None:
    payload = entry.payload
    if entry.event == _HALTED:
        return Signal("halted", entry.at)
    if entry.event != REPORT:
        return interpret(agent.hooks, entry.event, payload, entry.at, Source.HOOKS, agent.quota)
    kind = next((status for status in _STATUSES if status == dig(payload, str, "status")), None)
    text = plain(dig(payload, str, "message") or "")[-_TEXT_LIMIT:]
    used, window = tokens(payload, "used"), tokens(payload, "window")
    spent = _spent(payload, _REPORTED)
    until = entry.at + wait if (wait := tokens(payload, "reset_in")) else None
    source = Source.REPORT
    return kind and Signal(kind, entry.at, source, text, used, window, spent=spent, until=until)


def interpret(
    rules: Iterable[Rule],
    event: str | None,
    data: Any,
    at: float,
    source: Source,
    quota: Iterable[QuotaFields] = (),
) -> Signal | None:
    """What a hook's payload or a row of a log means, by the first rule that fits."""
    rule = next((rule for rule in rules if rule.event in (None, event) and _fits(rule, data)), None)
    if rule is None or rule.signal is None:
        return None
    text = _filled(rule.text, data)
    is_hook = source is Source.HOOKS
    return Signal(
        rule.signal,
        at,
        source,
        text=text[:_TEXT_LIMIT] if rule.signal == "prompt" else text[-_TEXT_LIMIT:],
        used=tokens(data, *rule.used) or None,
        window=tokens(data, rule.window) if isinstance(rule.window, str) else rule.window,
        conversation=(is_hook and _filled("{session_id}{sessionId}", data)) or None,
        transcript=(is_hook and _filled("{transcript_path}", data)) or None,
        cwd=(is_hook and _filled("{cwd}", data)) or None,
        spent=_spent(data, rule.spent) if rule.spent else None,
        estimate=rule.estimate,
        until=tokens(data, rule.until) if rule.until else None,
        cause=Cause(rule.asks) if rule.asks else None,
        quota=tuple(filter(None, (_reading(data, where) for where in quota))),
    )


def _reading(data: Any, where: QuotaFields) -> QuotaReading | None:
    minutes = tokens(data, where.minutes) if isinstance(where.minutes, str) else where.minutes
    used, resets_at = amount(data, where.used), tokens(data, where.resets_at)
    if not (minutes and resets_at and used is not None and _matches(where.when, data)):
        return None
    return QuotaReading(minutes, min(used, 100), resets_at)


def _fits(rule: Rule, data: Any) -> bool:
    return _matches(rule.when, data) and (rule.has is None or bool(_field(data, rule.has)))


def _matches(when: dict[str, str], data: Any) -> bool:
    for path, pattern in when.items():
        value = _field(data, path)
        if not re.fullmatch(pattern, value if isinstance(value, str) else json.dumps(value)):
            return False
    return True


def _filled(template: str, data: Any) -> str:
    def value(field: re.Match[str]) -> str:
        return _call(data) if field[1] == "call" else dig(data, str, field[1]) or ""

    return plain(re.sub(r"\{([\w.]+)\}", value, template))


def _call(data: Any) -> str:
    arguments = _field(data, "tool_input") or _field(data, "toolArgs")
    name = _filled("{tool_name}{toolName}", data)
    return tool_calls.describe(name, arguments, _filled("{cwd}", data))


def _spent(data: Any, where: UsageFields) -> UsageReport | None:
    sums = tokens(data, *where.input) or 0, tokens(data, *where.output) or 0
    cost = amount(data, where.cost) if where.cost else None
    if not any(sums) and cost is None:
        return None
    return UsageReport(_filled(where.key, data)[:200], *sums, cost, where.restarts)

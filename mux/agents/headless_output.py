"""Parses a headless call's output: the CLI's JSON wrapper, and the JSON in the model's answer."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mux.agents.signals import amount, dig, tokens
from mux.model import Usage
from mux.util.text import one_line

Shape = TypeVar("Shape", bound=BaseModel)
_LONGEST_ANSWER, _MOST_OBJECTS, _MOST_ERRORS, _LONGEST_FAULT = 2**20, 5000, 10, 1000
_OPENING = re.compile(r'\{\s*"([^"\n]{0,100})')


@dataclass(frozen=True)
class Reply:
    """A headless call's result. `error` is the CLI's failure message, even with exit code 0."""

    text: str = ""
    usage: Usage = field(default_factory=Usage)
    error: str = ""


def unwrap(adapter: str | None, printed: str) -> Reply:
    """Extract the reply from a CLI's output. Output in no known format is the answer itself."""
    reader = _READERS.get(adapter or "")
    return (reader and reader([*_rows(printed)])) or Reply(printed)


def parse(text: str, schema: type[Shape]) -> Shape:
    """Find the one JSON object in `text` that fits `schema`, or raise `ValueError` saying why.

    Two different objects are an error, since one may be quoted from the work under review.
    """
    openings = [*islice(_OPENING.finditer(text[:_LONGEST_ANSWER]), _MOST_OBJECTS + 1)]
    if len(text) > _LONGEST_ANSWER or len(openings) > _MOST_OBJECTS:
        raise ValueError(f"it is too long: over 1 MB, or over {_MOST_OBJECTS:,} objects")
    keys = schema.model_fields.keys()
    found: list[dict[str, Any]] = []
    broken, end = "", 0
    for opening in openings:
        if opening.start() < end:
            continue
        try:
            data, end = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            if opening[1] in keys and not broken:
                broken = f"its JSON is broken: {one_line(str(error))}"
            continue
        if keys & data.keys():
            found += [] if data in found else [data]
            broken = ""
    if broken or not found:
        raise ValueError(broken or f"it holds no JSON object with `{next(iter(keys))}`")
    if len(found) > 1:
        raise ValueError("it holds several JSON objects that differ")
    try:
        return schema.model_validate(found[0])
    except ValidationError as error:
        faults = (_fault(each["loc"], each["msg"]) for each in error.errors()[:_MOST_ERRORS])
        raise ValueError("; ".join(faults)) from None


def _fault(place: tuple[int | str, ...], message: str) -> str:
    where = f"{'.'.join(map(str, place))}: " if place else ""
    return one_line(where + message.removeprefix("Value error, "), _LONGEST_FAULT)


def _rows(printed: str) -> Iterator[Any]:
    """Parse one JSON document, or one per line. An array yields its members."""
    for part in (printed, *printed.split("\n")):
        try:
            data = json.loads(part)
        except (ValueError, RecursionError):
            continue
        yield from data if isinstance(data, list) else [data]
        if part is printed:
            return


def _of_type(rows: list[Any], kind: str) -> list[Any]:
    return [row for row in rows if dig(row, str, "type") == kind]


def _last(rows: list[Any], path: str) -> str:
    return next(filter(None, (dig(row, str, path) for row in reversed(rows))), "")


def _sum(rows: list[Any], read: list[str], written: list[str], cost: str = "") -> Usage:
    each = (
        Usage(tokens(row, *read) or 0, tokens(row, *written) or 0, amount(row, cost))
        for row in rows
    )
    return sum(each, Usage())


def _result(rows: list[Any], *cached: str) -> Reply | None:
    if not (results := _of_type(rows, "result")[-1:]):
        return None
    usage = _sum(
        results, ["usage.input_tokens", *cached], ["usage.output_tokens"], "total_cost_usd"
    )
    text = _last(results, "result")
    if results[0].get("is_error"):
        return Reply("", usage, text or _last(results, "error.message") or "it gave no reason")
    return Reply(text, usage)


def _claude(rows: list[Any]) -> Reply | None:
    return _result(rows, "usage.cache_creation_input_tokens", "usage.cache_read_input_tokens")


def _codex(rows: list[Any]) -> Reply | None:
    if not _of_type(rows, "thread.started"):
        return None
    said = [row for row in rows if dig(row, str, "item.type") == "agent_message"]
    usage = _sum(_of_type(rows, "turn.completed"), ["usage.input_tokens"], ["usage.output_tokens"])
    error = _last(_of_type(rows, "turn.failed"), "error.message")
    return Reply(_last(said, "item.text"), usage, error)


def _gemini(rows: list[Any]) -> Reply | None:
    if not _last(rows, "session_id"):
        return None
    models = [*(dig(rows[-1], dict, "stats.models") or {}).values()]
    usage = _sum(models, ["tokens.prompt"], ["tokens.candidates", "tokens.thoughts"])
    return Reply(_last(rows, "response"), usage, _last(rows, "error.message"))


def _opencode(rows: list[Any]) -> Reply | None:
    if not _last(rows, "sessionID"):
        return None
    read = ["part.tokens.input", "part.tokens.cache.read", "part.tokens.cache.write"]
    written = ["part.tokens.output", "part.tokens.reasoning"]
    usage = _sum(_of_type(rows, "step_finish"), read, written, "part.cost")
    errors = _of_type(rows, "error")
    error = _last(errors, "error.data.message") or _last(errors, "error.name")
    return Reply(_last(_of_type(rows, "text"), "part.text"), usage, error)


_READERS: dict[str, Callable[[list[Any]], Reply | None]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "qwen": _result,
}

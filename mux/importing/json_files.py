"""Parses JSON, or one JSON value a line, for the readers of JSON formats."""

import json
import re
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from mux.config.validation import validate
from mux.errors import BadInput
from mux.importing.items import require_within_limit

START = re.compile(r'\s*(\{\s*["}]|\[\s*[{"]|\[\s*\[\s*\{|\[\s*\]\s*\Z)')
_SPACE = re.compile(r"\s*")


class Foreign(BaseModel):
    """A record of another tool. Its keys are in lower case. Those not declared are ignored."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True, str_strip_whitespace=True)


Record = TypeVar("Record", bound=BaseModel)


def load(text: str, source: str) -> Any:
    """The file's value, with keys in lower case and no nulls. Several values become one array."""
    decoder, values = json.JSONDecoder(object_hook=_tidy), []
    position = len(text) - len(text.lstrip())
    while position < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{source} is not valid JSON: {error}", "Correct that line.") from error
        values.append(value)
        require_within_limit(len(values), source)
        position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
    if len(values) == 1 and isinstance(values[0], dict):
        return values[0]
    if len(values) == 1 and values[0] and isinstance(values[0], list):
        values = values[0] if all(isinstance(page, list) for page in values[0]) else values
    return [entry for value in values for entry in (value if isinstance(value, list) else [value])]


def _tidy(record: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in record.items() if value is not None}


def keys_of(entries: object) -> set[str]:
    """The keys of all the objects in an array."""
    listed = entries if isinstance(entries, list) else []
    return {key for entry in listed if isinstance(entry, dict) for key in entry}


def records(
    model: type[Record], entries: Sequence[object], source: str
) -> list[tuple[str, Record]]:
    """The validated entries, each with its place in the file."""
    require_within_limit(len(entries), source)
    places = (f"{source}, entry {number}" for number in range(1, len(entries) + 1))
    return [(at, validate(model, entry, at)) for at, entry in zip(places, entries, strict=True)]

"""Maps a table's rows to a record of `mux.model`."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum, EnumType
from functools import cache, partial
from types import UnionType
from typing import Any, Generic, TypeVar, get_args, get_origin

from mux.db.database import Database, Row, placeholders
from mux.errors import BadInput

Record = TypeVar("Record")
_WHERE_LISTED = {
    "task": "`mux ls --all` lists the tasks.",
    "plan": "`mux plans` lists the plans.",
    "operation": "`mux undo --list` lists what can be undone.",
}


def _from_json(text: str) -> object:
    """Parse JSON, with a fast path for empty values: a board has thousands."""
    return [] if text == "[]" else {} if text == "{}" else json.loads(text)


def records_from_json(record: type[Record], text: str) -> list[Record]:
    return [] if text == "[]" else [record_from(record, item) for item in json.loads(text)]


def _record_from_json(record: type[Record], text: str) -> Record:
    return record_from(record, json.loads(text))


@cache
def _field_types(record: type) -> dict[str, Any]:
    """Each field's declared type, without any `| None`."""
    if is_dataclass(record):
        declared = {column.name: column.type for column in fields(record)}
    else:
        declared = record.__annotations__
    return {
        name: get_args(of)[0] if isinstance(of, UnionType) else of for name, of in declared.items()
    }


def record_from(record: type[Record], values: Mapping[str, Any]) -> Record:
    """Build a record, with its enums and inner records, from JSON. Other keys are ignored."""
    types = _field_types(record)  # type: ignore[arg-type]
    given = {name: value for name, value in values.items() if name in types}
    for name, value in given.items():
        if isinstance(kind := types[name], EnumType) and value is not None:
            given[name] = kind(value)
        elif isinstance(value, dict) and is_dataclass(kind):
            given[name] = record_from(types[name], value)
    return record(**given)


@cache
def _decoders(record: type) -> dict[str, Callable[[Any], Any]]:
    decoders: dict[str, Callable[[Any], Any]] = {}
    for name, kind in _field_types(record).items():
        if get_origin(kind) is list and is_dataclass(get_args(kind)[0]):
            decoders[name] = partial(records_from_json, get_args(kind)[0])
        elif get_origin(kind) in (list, dict):
            decoders[name] = _from_json
        elif is_dataclass(kind):
            decoders[name] = partial(_record_from_json, _field_types(record)[name])
        elif kind is bool or issubclass(kind, Enum):
            decoders[name] = kind
    return decoders


def decode(db: Database, record: type[Record], rows: Sequence[Row]) -> list[Record]:
    """Convert rows to records. One that does not fit means that the board is damaged."""
    if not rows:
        return []
    decoders = _decoders(record).items()  # type: ignore[arg-type]
    # Python matches a keyword that is not interned by comparing its text with each parameter's.
    names = [*map(sys.intern, rows[0].keys())]
    records: list[Record] = []
    try:
        for row in rows:
            values = dict(zip(names, row, strict=True))
            for name, decoder in decoders:
                if (value := values[name]) is not None:
                    values[name] = decoder(value)
            records.append(record(**values))
    except (KeyError, TypeError, ValueError) as error:
        raise db.damaged(f"a {record.__name__.lower()} cannot be read: {error}") from error
    return records


def _encode(columns: dict[str, object]) -> list[object]:
    return [
        json.dumps(value, default=vars)
        if isinstance(value, list | dict) or is_dataclass(value)
        else value
        for value in columns.values()
    ]


class Table(Generic[Record]):
    """Base class for a table. Column names come only from code; values are always parameters."""

    name: str
    record: type[Record]
    selection = "*"
    has_transitions = False
    """Whether `mux.model.states` governs its `state` column."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def find(self, row_id: int | None) -> Record | None:
        return self._first("id = ?", row_id)

    def get(self, row_id: int) -> Record:
        if (found := self.find(row_id)) is None:
            noun = self.name.removesuffix("s")
            raise BadInput(f"there is no {noun} {row_id}", _WHERE_LISTED.get(noun, ""))
        return found

    def insert(self, **columns: object) -> Record:
        marks = ", ".join("?" * len(columns))
        sql = f"INSERT INTO {self.name} ({', '.join(columns)}) VALUES ({marks})"
        return self._records(f"{sql} RETURNING {self.selection}", _encode(columns))[0]

    def update(self, row_id: int, **columns: object) -> None:
        """Write only these columns, so that concurrent changes to the others survive."""
        if self.has_transitions and "state" in columns:
            raise ValueError(f"only a transition may change the state of {self.name}")
        if columns:
            self._update(columns, "id = ?", row_id)

    def _update(self, columns: dict[str, object], where: str, *values: object) -> bool:
        changes = ", ".join(f"{column} = ?" for column in columns)
        sql = f"UPDATE {self.name} SET {changes} WHERE {where} RETURNING 1"
        return bool(self._db.query(sql, [*_encode(columns), *values]))

    def all(self) -> list[Record]:
        return self._select("TRUE ORDER BY id")

    def of_task(self, task_id: int) -> list[Record]:
        """The task's rows, oldest first. For tables with a `task_id`."""
        return self._select("task_id = ? ORDER BY id", task_id)

    def last_of_each(self, task_ids: Sequence[int]) -> dict[int, Record]:
        """The newest row of each of these tasks, by task. For tables with a `task_id`."""
        newest = f"SELECT max(id) FROM {self.name} WHERE task_id IN ({placeholders(task_ids)})"
        rows = self._select(f"id IN ({newest} GROUP BY task_id)", *task_ids)
        return {row.task_id: row for row in rows}  # type: ignore[attr-defined]

    def _select(self, where: str, *values: object) -> list[Record]:
        return self._records(f"SELECT {self.selection} FROM {self.name} WHERE {where}", values)

    def _first(self, where: str, *values: object) -> Record | None:
        return next(iter(self._select(f"{where} LIMIT 1", *values)), None)

    def _records(self, sql: str, values: Sequence[object]) -> list[Record]:
        return decode(self._db, self.record, self._db.query(sql, values))

"""Ids like `shop:3`, and which repository a command then acts on."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from mux.errors import BadInput

Place = TypeVar("Place")
_ID = re.compile(r"(?:(.+):)?#?0*([1-9][0-9]{0,17})", re.DOTALL)
_SUBJECTS = ("task_id", "task_ids", "parent")


class Elsewhere(NamedTuple):
    """An id that names its repository."""

    repository: str
    id: int


def parse(word: str) -> int | Elsewhere | None:
    if not (found := _ID.fullmatch(word.strip())):
        return None
    return Elsewhere(found[1], int(found[2])) if found[1] else int(found[2])


class Splitter(Generic[Place]):
    """Turns a command's parameters into one set for each repository, with plain ids.

    `find` gives the repository of a name, or None for the one that the user stands in.
    """

    def __init__(self, find: Callable[[str], Place | None]) -> None:
        self._find = find

    def split(self, params: dict[str, Any], *, is_outside: bool) -> dict[Place | None, Any]:
        subjects = [each for name in _SUBJECTS for each in _ids(params.get(name))]
        others = [each for name in params.keys() - {*_SUBJECTS} for each in _ids(params[name])]
        others = [each for each in others if isinstance(each, Elsewhere)]
        deciding = subjects or (others if is_outside else [])
        places = dict.fromkeys(map(self._place_of, deciding)) or {None: None}
        for other in others:
            if {self._place_of(other)} != places.keys():
                raise BadInput(
                    f"{other.repository}:{other.id} is in another repository",
                    "Tasks relate only within one. `mux -C DIR` acts in that one.",
                )
        return {place: dict(self._plain(params, place)) for place in places}

    def _place_of(self, task: int | Elsewhere) -> Place | None:
        return self._find(task.repository) if isinstance(task, Elsewhere) else None

    def _plain(self, params: dict[str, Any], place: Place | None) -> Iterator[tuple[str, Any]]:
        for name, value in params.items():
            if name == "task_ids":
                yield name, tuple(_number(each) for each in value if self._place_of(each) == place)
            else:
                yield name, tuple(map(_number, value)) if type(value) is tuple else _number(value)


def any_elsewhere(params: dict[str, Any]) -> bool:
    return any(isinstance(each, Elsewhere) for value in params.values() for each in _ids(value))


def _ids(value: Any) -> tuple[Any, ...]:
    return value if type(value) is tuple else () if value is None else (value,)


def _number(value: Any) -> Any:
    return value.id if isinstance(value, Elsewhere) else value

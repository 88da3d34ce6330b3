"""The base class of the JSON schema: one declaration both builds a JSON object and describes it.

Shapes are plain classes, because `mux ls --json` loads all of them: a dataclass takes a millisecond
to define, and pydantic a hundred to import.
"""

from collections.abc import Callable, Iterable
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple, get_args, get_origin

Json = dict[str, Any]
Getter = Callable[[Any], Any]


class Key(NamedTuple):
    source: str | Getter
    doc: str
    optional: bool
    type: Any = None


def key(source: str | Getter = "", doc: str = "", *, optional: bool = False) -> Any:
    """Say where a key's value comes from, and what it means.

    `source` is an attribute of the record, such as "task.id", or a function of the record that
    returns the finished value. The default is the attribute with the key's name. An attribute is
    converted if its type is a shape. An `optional` key is present only if it is passed to `of`.
    """
    return Key(source, doc, optional)


class Shape:
    """A JSON object, with a key for each annotation. `from_` is written "from"."""

    @classmethod
    def of(cls, record: object = None, /, **given: object) -> Json:
        """The record as JSON. `given` holds the finished values of keys that the record lacks."""
        made = {name: get(record) for name, get in cls._getters(*given)}
        return made | {name.rstrip("_"): value for name, value in given.items()} if given else made

    @classmethod
    def each(cls, records: Iterable[object]) -> list[Json]:
        return list(map(cls.of, records))

    @classmethod
    def declared(cls) -> dict[str, Key]:
        """The keys in order, inherited ones first."""
        return {
            name.rstrip("_"): vars(base).get(name, key())._replace(type=kind)
            for base in reversed(cls.__mro__[:-2])
            for name, kind in base.__annotations__.items()
        }

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: object, handler: Any) -> Any:
        """Let pydantic, and so FastAPI, describe and validate the shape."""
        return handler.generate_schema(cls._model())

    @classmethod
    @cache
    def _model(cls) -> Any:
        from pydantic import ConfigDict, Field, create_model

        fields: dict[str, Any] = {
            f"{name}_": (
                k.type,
                Field(None if k.optional else ..., alias=name, description=k.doc or None),
            )
            for name, k in cls.declared().items()
        }
        may_grow = ConfigDict(extra="allow", protected_namespaces=())
        return create_model(cls.__name__, __doc__=cls.__doc__, __config__=may_grow, **fields)

    @classmethod
    @cache
    def _getters(cls, *given: str) -> list[tuple[str, Getter]]:
        """A getter for each key that is present. For a `given` one, it only keeps the place."""
        declared, skipped = cls.declared(), {name.rstrip("_") for name in given}
        if unknown := skipped - declared.keys():
            raise TypeError(f"{cls.__name__} has no key {unknown.pop()}")
        return [
            (name, (lambda _: None) if name in skipped else _getter(k.source or name, k.type))
            for name, k in declared.items()
            if name in skipped or not k.optional
        ]


def _getter(source: str | Getter, kind: Any) -> Getter:
    if callable(source):
        return source
    read = attrgetter(source)
    for inner in (kind, *get_args(kind)):
        if isinstance(inner, type) and issubclass(inner, Shape):
            convert: Getter = inner.each if get_origin(kind) is list else inner.of
            return lambda record: (value := read(record)) and convert(value)
    return read

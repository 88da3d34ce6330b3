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
        return cls._builder(*given)(record) | {k.rstrip("_"): v for k, v in given.items()}

    @classmethod
    def each(cls, records: Iterable[object]) -> list[Json]:
        return list(map(cls._builder(), records))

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
    def _builder(cls, *given: str) -> Callable[[object], Json]:
        """A function from a record to JSON. For speed, one call reads all plain attributes."""
        declared, skipped = cls.declared(), {name.rstrip("_") for name in given}
        if unknown := skipped - declared.keys():
            raise TypeError(f"{cls.__name__} has no key {unknown.pop()}")
        paths: dict[str, str] = {}
        computed: list[tuple[str, Getter]] = []
        nested: list[tuple[str, Getter]] = []
        for name, (source, _, optional, kind) in declared.items():
            if optional and name not in skipped:
                continue
            paths[name] = "__class__"  # Any attribute will do to keep the key's place.
            if name in skipped:
                continue
            if callable(source):
                computed.append((name, source))
                continue
            paths[name] = source or name
            for inner in (kind, *get_args(kind)):
                if isinstance(inner, type) and issubclass(inner, Shape):
                    nested.append((name, inner.each if get_origin(kind) is list else inner.of))
        names = tuple(paths)
        read = attrgetter(*paths.values(), "__class__")  # With two paths or more, it gives a tuple.

        def build(record: object) -> Json:
            made = dict(zip(names, read(record), strict=False))
            for name, compute in computed:
                made[name] = compute(record)
            for name, convert in nested:
                if made[name]:
                    made[name] = convert(made[name])
            return made

        return build

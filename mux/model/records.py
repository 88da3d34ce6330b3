"""Lazy replacements for `dataclass` and `field`, which cost far less at start-up.

Importing `dataclasses` and compiling the methods of every record takes longer than all the rest of
`mux ls`. So a record here can be made and read at once, and gets everything else from the real
decorator when that is first asked for: equality, `repr`, freezing, `replace` and `asdict`.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

_ATTRIBUTES = ("__dataclass_fields__", "__dataclass_params__", "__match_args__")
_METHODS = ("__repr__", "__eq__", "__hash__")
_WHEN_FROZEN = ("__setattr__", "__delattr__")


class _Field:
    def __init__(self, *, default_factory: Callable[[], object]) -> None:
        self.make = default_factory


class _LazyAttribute:
    """A descriptor that replaces itself with the real dataclass attribute on first use."""

    def __init__(self, cls: type, name: str, real: Callable[[], type]) -> None:
        self._cls, self._name, self._real = cls, name, real

    def __get__(self, instance: object, owner: type) -> Any:
        value = vars(self._real())[self._name]
        setattr(self._cls, self._name, value)
        return value.__get__(instance, owner) if callable(value) else value


def types_of(cls: type) -> dict[str, Any]:
    """The fields of a record, in order."""
    return {name: kind for c in reversed(cls.__mro__) for name, kind in _own_types(c).items()}


def _own_types(cls: type) -> dict[str, Any]:
    return getattr(cls, "__annotations__", {})


def _dataclass(cls: Any = None, *, frozen: bool = False, kw_only: bool = False) -> Any:
    if cls is None:
        return partial(_dataclass, frozen=frozen, kw_only=kw_only)
    names = types_of(cls).keys()
    defaults = {name: getattr(cls, name) for name in names if hasattr(cls, name)}
    factories = {name: value.make for name, value in defaults.items() if isinstance(value, _Field)}

    @cache
    def real() -> type:
        """Build the real dataclass as a copy, so that no thread sees a half-built class."""
        import dataclasses

        given = defaults | {k: dataclasses.field(default_factory=v) for k, v in factories.items()}
        body = {name: given[name] for name in _own_types(cls) if name in given}
        twin = type(cls.__name__, cls.__bases__, body | {"__annotations__": _own_types(cls)})
        return dataclasses.dataclass(twin, frozen=frozen, kw_only=kw_only)

    def __init__(self: object, /, *args: object, **named: object) -> None:
        given = dict(zip(() if kw_only else names, args, strict=False), **named)
        values = defaults | given
        if len(given) != len(args) + len(named) or values.keys() != names:
            vars(real())["__init__"](self, *args, **named)  # Raises the usual TypeError.
        for name in factories.keys() - given.keys():
            values[name] = factories[name]()
        self.__dict__.update(values)

    cls.__init__ = __init__
    for name in _ATTRIBUTES + _METHODS + _WHEN_FROZEN * frozen:
        if name not in vars(cls):
            setattr(cls, name, _LazyAttribute(cls, name, real))
    return cls


if TYPE_CHECKING:
    from dataclasses import dataclass, field
else:
    dataclass, field = _dataclass, _Field

__all__ = ["dataclass", "field", "types_of"]

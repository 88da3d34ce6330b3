"""One declaration builds a JSON object and describes it."""

from types import SimpleNamespace as Record

import pytest
from pydantic import TypeAdapter, ValidationError

from mux.views.shape import Shape, key


class Part(Shape):
    name: str


class Whole(Shape):
    """A whole."""

    id: int = key("inner.number", "Its number")
    from_: str = key(lambda record: record.origin.upper())
    main: Part | None
    parts: list[Part]
    note: str = key(optional=True)


class Longer(Whole):
    id: str
    more: int


RECORD = Record(inner=Record(number=3), origin="x", main=None, parts=[Record(name="a", hidden=1)])
MADE = {"id": 3, "from": "X", "main": None, "parts": [{"name": "a"}]}


def test_keys_are_read_from_the_record_in_their_order():
    assert list(Whole.of(RECORD).items()) == list(MADE.items())
    assert Whole.each([RECORD, RECORD]) == [MADE, MADE]


def test_given_values_replace_those_of_the_record_and_add_optional_keys():
    assert Whole.of(RECORD, from_="y", note="n") == MADE | {"from": "y", "note": "n"}
    assert Longer.of(RECORD, id="three", more=1) == MADE | {"id": "three", "more": 1}


def test_a_key_that_is_not_declared_or_has_no_value_is_a_bug():
    with pytest.raises(TypeError, match="Whole has no key notes"):
        Whole.of(RECORD, notes="n")
    with pytest.raises(AttributeError, match="more"):
        Longer.of(RECORD, id="three")


def test_pydantic_describes_and_validates_a_shape():
    adapter = TypeAdapter(Whole)
    described = adapter.json_schema()
    assert (described["description"], described["required"]) == ("A whole.", list(MADE))
    assert described["properties"]["id"]["description"] == "Its number"
    adapter.validate_python(MADE, strict=True)
    with pytest.raises(ValidationError):
        adapter.validate_python(MADE | {"parts": [{"name": 1}]}, strict=True)

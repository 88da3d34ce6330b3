"""The model's quick `dataclass` behaves as the real one."""

import copy
import dataclasses

import pytest

from mux.model import records


def define(module):
    @module.dataclass(kw_only=True)
    class Base:
        name: str
        labels: list = module.field(default_factory=list)

    @module.dataclass(kw_only=True)
    class Derived(Base):
        id: int
        note: str = ""

    @module.dataclass(frozen=True)
    class Pair:
        left: int
        right: int = 0

    return Derived, Pair


def matched(pair):
    kind = type(pair)
    match pair:
        case kind(left, right):
            return left, right


USES = {
    "defaults": lambda D, P: vars(D(name="a", id=1)) | vars(P(1)),
    "own lists": lambda D, P: D(name="a", id=1).labels is D(name="a", id=1).labels,
    "equality": lambda D, P: (P(1) == P(1, 0), P(1) != P(2), D(name="", id=1) == D(name="", id=2)),
    "hash": lambda D, P: len({P(1), P(left=1), P(2)}),
    "no hash": lambda D, P: hash(D(name="a", id=1)),
    "repr": lambda D, P: repr(D(name="a", id=1)).rpartition(".")[2],
    "frozen": lambda D, P: setattr(P(1), "left", 2),
    "not frozen": lambda D, P: setattr(D(name="a", id=1), "id", 2),
    "replace": lambda D, P: vars(dataclasses.replace(P(1), right=5)),
    "asdict": lambda D, P: list(dataclasses.asdict(D(id=1, name="a")).items()),
    "copy": lambda D, P: vars(copy.deepcopy(P(1, 2))),
    "match": lambda D, P: matched(P(1, 2)),
    "missing": lambda D, P: D(name="a"),
    "unknown": lambda D, P: D(name="a", id=1, colour="red"),
    "positional": lambda D, P: D("a", id=1),
    "too many": lambda D, P: P(1, 2, 3),
    "twice": lambda D, P: P(1, left=1),
}


@pytest.mark.parametrize("use", USES)
def test_a_record_is_a_dataclass_from_its_first_use(use):
    def outcome(module):
        kinds = define(module)
        try:
            return USES[use](*kinds)
        except (TypeError, AttributeError) as error:
            return type(error)

    assert outcome(records) == outcome(dataclasses)

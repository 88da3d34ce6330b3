"""`two` gives a box the repositories `shop`, where the user stands, and `blog`."""

import copy

import pytest


def beside(box, name):
    """The same box, standing in a new repository."""
    other = copy.copy(box)
    other.repo = box.make_repo(name)
    return other


@pytest.fixture
def two(box, monkeypatch):
    box.repo = box.repo.rename(box.root / "shop")
    monkeypatch.chdir(box.repo)
    return box, beside(box, "blog")

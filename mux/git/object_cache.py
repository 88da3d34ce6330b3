"""Remembers what git says about objects, which never change. Each answer saves a process."""

import re
from threading import Lock

from cachetools import LRUCache, cached

from mux.git.runner import Git

_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_BYTES, _BYTES_FOR_A_KEY = 2**20, 1000


def output(git: Git, args: tuple[str, ...], *objects: str) -> str:
    """The output of a command that depends on these objects alone. For ids, it is cached."""
    return _cached(git, args) if all(map(_ID.fullmatch, objects)) else git.ask(*args).out


@cached(LRUCache(_BYTES, lambda out: len(out) + _BYTES_FOR_A_KEY), lock=Lock())
def _cached(git: Git, args: tuple[str, ...]) -> str:
    return git.ask(*args).out

"""Retries after a `git gc --prune=now`, which removes new objects before a ref can name them."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from mux.errors import GitFailed

_PAUSES = (0, 0.1, 0.1, 0.2, 0.3)
_Result = TypeVar("_Result")


def repeat_if_git_fails(action: Callable[[], _Result]) -> _Result:
    """Run an action that writes objects, again if need be. The last failure is raised."""
    for pause in _PAUSES:
        with suppress(GitFailed):
            return action()
        time.sleep(pause)
    return action()

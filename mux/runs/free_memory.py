"""Whether the machine has enough free memory for more agents."""

import threading
import time
from functools import lru_cache

from mux.config.schema import Config
from mux.errors import ShortOfMemory
from mux.util import system

_MEGABYTE = 2**20
_IDLE_WHEN_SHORT = 60
_NEEDED_BY_ONE = 400
"""Megabytes that one agent uses. It takes some seconds after its start to reach that."""
_ONE_READER = threading.Lock()


def memory_allows(config: Config, starting: int = 0) -> int | None:
    """How many more agents may start now, or None for any number."""
    if not config.min_free_memory:
        return None
    spare = system.available_memory() // _MEGABYTE - config.min_free_memory
    return max(0, spare // _NEEDED_BY_ONE + 1 - starting)


def should_stop_idle(config: Config, seconds: float) -> bool:
    """Whether to stop an agent idle in `review` for `seconds`. Sooner when memory is low."""
    if seconds > config.watchdog.stop_idle_after:
        return True
    if seconds <= _IDLE_WHEN_SHORT or not config.min_free_memory:
        return False
    with _ONE_READER:
        return _megabytes_in(int(time.monotonic())) < config.min_free_memory


@lru_cache(1)
def _megabytes_in(_second: int) -> int:
    """One reading serves all the idle agents that are observed together."""
    return system.available_memory() // _MEGABYTE


def low_memory_message(config: Config) -> str:
    return f"memory is nearly out: less than {config.min_free_memory:,} MB is available"


def require_memory(config: Config) -> None:
    if memory_allows(config) == 0:
        raise ShortOfMemory(
            low_memory_message(config),
            "Stop an idle agent with `mux stop ID`, or lower `min_free_memory`.",
        )

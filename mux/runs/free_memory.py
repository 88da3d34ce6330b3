"""Whether the machine has enough free memory for more agents."""

from mux.config.schema import Config
from mux.errors import ShortOfMemory
from mux.util import system

_MEGABYTE = 2**20
_IDLE_WHEN_SHORT = 60
_NEEDED_BY_ONE = 400
"""Megabytes that one agent uses. It takes some seconds after its start to reach that."""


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
    return seconds > _IDLE_WHEN_SHORT and memory_allows(config) == 0


def low_memory_message(config: Config) -> str:
    return f"memory is nearly out: less than {config.min_free_memory:,} MB is available"


def require_memory(config: Config) -> None:
    if memory_allows(config) == 0:
        raise ShortOfMemory(
            low_memory_message(config),
            "Stop an idle agent with `mux stop ID`, or lower `min_free_memory`.",
        )

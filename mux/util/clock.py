"""Notices a machine that has slept, and a clock that was set.

Either moves the wall clock, but not the monotonic one, which all processes share.
"""

import time
from collections.abc import Sequence

_SMALLEST_JUMP = 5.0


def reading() -> list[float]:
    return [time.time(), time.monotonic()]


def jump_since(earlier: Sequence[float]) -> float:
    """Seconds that the wall clock has moved beyond the monotonic one since `earlier`. Usually 0.

    Across a reboot this is the time that the machine was off, or more, but never more than the
    wall clock has moved.
    """
    wall, awake = (now - then for now, then in zip(reading(), earlier, strict=True))
    jump = wall - max(0, awake)
    return jump if abs(jump) >= _SMALLEST_JUMP else 0

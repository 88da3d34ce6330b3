"""Waiting for conditions, since a pane or a background process gives no signal."""

import inspect
import time

DEADLINE = 30


def until(condition, what=None, *, timeout=DEADLINE, explain=None):
    """Poll `condition` and return its first true value.

    On a timeout the failure names `what` (by default the condition's source) and adds the text
    that `explain()` returns.
    """
    __tracebackhide__ = True
    end = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > end:
            what = what or inspect.getsource(condition).strip()
            detail = explain() if explain else f"last value: {value!r}"
            raise AssertionError(f"waited {timeout} s for {what}\n{detail}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value

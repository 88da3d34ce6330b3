"""The `clock` fixture: the one way in which tests move time, for themselves and for mux."""

import json
import time

import pytest

# Python imports this in each process of the box. A signal's time is its file's, so it moves too.
_SITECUSTOMIZE = """
import json, pathlib, sys, time
offset = lambda name: json.loads(pathlib.Path({file!r}).read_text())[name]
for name in ("time", "monotonic"):
    setattr(time, name, lambda real=getattr(time, name), name=name: real() + offset(name))
if "mux.supervisor" in sys.orig_argv:
    from mux.agents import spool
    entry = spool.Entry
    spool.Entry = lambda event, at, payload: entry(event, at + offset("time"), payload)
"""


class Clock:
    def __init__(self, box, monkeypatch, request):
        self._box, self._request = box, request
        self._offsets = {"time": 0, "monotonic": 0}
        for name in self._offsets:
            real = getattr(time, name)
            monkeypatch.setattr(time, name, lambda r=real, n=name: r() + self._offsets[n])

    def share(self):
        """Make the processes that the box starts from now on follow this clock too."""
        box = self._box
        self._move()
        text = _SITECUSTOMIZE.format(file=str(box.root / "clock.json"))
        box.setenv(PYTHONPATH=box.write(box.root / "site/sitecustomize.py", text).parent)

    def advance(self, seconds):
        """Let time pass, on a PostgreSQL server too."""
        if url := self._box.env.get("MUX_BOARD"):
            self._request.getfixturevalue("postgres").pass_time(url, seconds)
        self._move(seconds, seconds)

    def jump(self, seconds):
        """Move this machine's date alone, as sleep or a correction of the clock does."""
        self._move(wall=seconds)

    def reboot(self, uptime_change):
        self._move(monotonic=uptime_change)

    def _move(self, wall=0, monotonic=0):
        self._offsets["time"] += wall
        self._offsets["monotonic"] += monotonic
        root = self._box.root
        self._box.write(root / "clock.new", json.dumps(self._offsets)).replace(root / "clock.json")


@pytest.fixture
def clock(box, monkeypatch, request):
    return Clock(box, monkeypatch, request)

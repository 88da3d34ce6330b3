"""The supervisor's memory follows what it uses now, and not its busiest moment."""

import psutil

from mux.supervisor.jobs import Jobs
from mux.supervisor.maintenance import Maintenance

PAGES, MEGABYTE = 20_000, 2**20


def test_maintenance_returns_freed_memory_to_the_system(ws, mocker):
    mocker.patch.object(Jobs, "start")
    burst = [b"x" * 4000 + bytes([number % 256]) for number in range(PAGES)]
    kept = burst[::100]  # What outlives a burst pins the heap.
    del burst
    before = psutil.Process().memory_info().rss
    Maintenance(ws, Jobs(ws)).attend()
    assert before - psutil.Process().memory_info().rss > 50 * MEGABYTE
    assert len(kept) == PAGES // 100

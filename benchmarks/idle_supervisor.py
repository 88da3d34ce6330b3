"""What the supervisor costs with ten idle agents: `python -m benchmarks.idle_supervisor`."""

import time

import psutil
import pytest

from tests.support.sandbox import Sandbox

AGENTS, SETTLING, SECONDS = 10, 15, 30


def cpu_seconds(pid):
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def measure(box):
    box.agent("claude")
    tasks = [box.add("--title", "Idle") for _ in range(AGENTS)]
    box.mux("start", *tasks)
    box.mux("wait", *tasks, "--for", "idle")
    time.sleep(SETTLING)
    watched = {
        "supervisor and its tmux calls": box.supervisor_pid(),
        "tmux server": int(box.pane(tasks[0]).format("#{pid}")),
    }
    before = {name: cpu_seconds(pid) for name, pid in watched.items()}
    time.sleep(SECONDS)
    for name, pid in watched.items():
        share = (cpu_seconds(pid) - before[name]) / SECONDS
        memory = psutil.Process(pid).memory_info().rss / 2**20
        print(f"{name}: {share:.2%} of a core, {memory:.0f} MB")


if __name__ == "__main__":
    with pytest.MonkeyPatch.context() as patch:
        sandbox = Sandbox(patch)
        try:
            measure(sandbox)
        finally:
            sandbox.close()

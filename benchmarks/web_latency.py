"""How soon a change shows, with 50 printing agents and 5 browsers.

Run it as `python -m benchmarks.web_latency`. Each browser is a Chromium window with a connection
of its own. A time runs from the write to the board, or from the agent's print, until the text is
in the page. One more client reads all 50 terminals, so that every one is captured. In the second
half, five more ask for all of that and then read nothing.
"""

import os
import statistics
import sys
import threading
import time

import psutil
import pytest

from benchmarks.stage import cpu_seconds
from mux.model import USER
from tests.support.box import Box
from tests.support.browser import DESK, PHONE, chromium, open_page
from tests.support.live import board, script_agent
from tests.support.web_client import serve

AGENTS, LINES_A_SECOND, STALLED, SETTLING, SECONDS = 50, 5, 5, 10, 25
WINDOWS = [
    (DESK, "board"),
    (PHONE, "board"),
    (DESK, "terminals"),
    (PHONE, "terminals"),
    (DESK, "task/1"),
]
PRINTER = f"""
import time
while True:
    print(f"\\033[32mok\\033[0m tests/test_orders.py passed, line@{{time.time():.3f}}", flush=True)
    time.sleep({1 / LINES_A_SECOND})
"""
OBSERVER = """() => {
    window.delays = {card: [], line: []};
    const seen = new Set(), began = Date.now() / 1000;
    new MutationObserver((changes) => {
        const now = Date.now() / 1000;
        for (const {type, target, addedNodes} of changes)
            for (const node of type === "characterData" ? [target] : addedNodes)
                for (const [stamp, kind, at] of node.textContent.matchAll(/(card|line)@([\\d.]+)/g))
                    if (at > began && !seen.has(stamp) && seen.add(stamp))
                        delays[kind].push(now - at);
    }).observe(document.body, {subtree: true, childList: true, characterData: true});
}"""
TAKE = "() => [delays, (delays = {card: [], line: []})][0]"


def spread(delays):
    cuts = statistics.quantiles(delays, n=100, method="inclusive")
    median, high, worst = (f"{1000 * value:.0f} ms" for value in (cuts[49], cuts[94], max(delays)))
    return f"median {median}, 95% {high}, worst {worst} (of {len(delays)})"


def watch(title, box, pages, pid):
    server, tasks = psutil.Process(pid), board(box).tasks
    for page in pages:
        page.evaluate(TAKE)
    memory, cpu, began = server.memory_info().rss, cpu_seconds([server]), time.monotonic()
    while time.monotonic() < began + SECONDS:
        tasks.change(1, USER, "edited", "", title=f"card@{time.time():.3f}")
        time.sleep(0.93)  # Out of step with every poll.
    taken = [page.evaluate(TAKE) for page in pages]
    share = (cpu_seconds([server]) - cpu) / (time.monotonic() - began)
    print(f"{title} (load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores)")
    for kind, name in (("card", "a card's change"), ("line", "a printed line")):
        print(f"  {name}: {spread([delay for delays in taken for delay in delays[kind]])}")
    sizes = f"{memory / 2**20:.1f} MB, then {server.memory_info().rss / 2**20:.1f} MB"
    print(f"  the server and its tmux calls: {share:.0%} of a core; {sizes}")


def measure(box, browser):
    printer = box.write(box.root / "printer.py", PRINTER)
    script_agent(box, f"exec {sys.executable} -I -S {printer}")
    process, client = serve(box)
    tasks = [client.post("/tasks", title="Print", start=True)["id"] for _ in range(AGENTS)]
    everything = f"board=true&terminals={','.join(map(str, tasks))}"
    threading.Thread(target=client.stream(everything).drain, daemon=True).start()
    pages = [open_page(browser, client.facts["link"], size) for size, _ in WINDOWS]
    for page, (_, view) in zip(pages, WINDOWS, strict=True):
        page.goto(f"{client.url}/#/{view}")
    time.sleep(SETTLING)
    for page in pages:
        page.evaluate(OBSERVER)
    watch("All clients read", box, pages, process.pid)
    for _ in range(STALLED):
        client.stream(everything)
    watch(f"With {STALLED} stalled clients", box, pages, process.pid)


if __name__ == "__main__":
    print(f"Load average before the start: {os.getloadavg()[0]:.1f}")
    with pytest.MonkeyPatch.context() as patch:
        box = Box(patch)
        try:
            with chromium(box.home) as running:
                measure(box, running)
        finally:
            box.close()

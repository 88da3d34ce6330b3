"""The soak's agent, run as a script with no imports of mux: worker.py FOLDER PROMPT.

In each turn it adds a line to its task's file, and then to a ledger, by which lost work shows. A
lock that it holds for life shows a second agent on its task. The kind of its task gives the rest:

    clash      also adds a line to a file that others add to, and resolves the conflicts
    twin       takes a name that one other takes too, so that each passes the check alone
    sloppy     leaves a fault, which it mends when it is told that the check failed
    hopeless   leaves one for good
"""

import fcntl
import json
import os
import random
import sys
import time
from pathlib import Path

FOLDER, RUN, TASK = Path(sys.argv[1]), Path(os.environ["MUX_RUN"]), os.environ["MUX_TASK"]
MARKERS = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")


def append(path, line):
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write(f"{line}\n")


def report(status):
    """As `mux report`, without the cost of a process."""
    name = os.urandom(6).hex()
    (RUN / "spool" / name).write_text(json.dumps({"status": status, "run": RUN.name}))
    append(RUN / "spool/index", f"Report {name}")
    bell = os.open(RUN.parents[2] / "bell", os.O_RDWR | os.O_NONBLOCK)
    os.write(bell, b"!")
    os.close(bell)


def turn(message):
    report("working")
    plan = json.loads((FOLDER / "plan.json").read_text())
    (kind, group), own = plan["tasks"][TASK], Path("work", TASK)
    if not own.exists():
        if kind == "clash":
            append(Path("shared", str(group)), f"task {TASK}")
        elif kind != "plain":
            append(Path(f"names/{group}-{TASK}" if kind == "twin" else f"broken/{TASK}"), "x")
    elif "check failed" in message and kind != "hopeless":
        for fault in (Path("broken", TASK), Path(f"names/{group}-{TASK}")):
            fault.unlink(missing_ok=True)
    for shared in Path().glob("shared/*"):
        lines = shared.read_text().splitlines(keepends=True)
        if any(line.startswith(MARKERS) for line in lines):
            draft = FOLDER / f"draft-{TASK}"
            draft.write_text("".join(line for line in lines if not line.startswith(MARKERS)))
            draft.replace(shared)
    append(own, line := f"{TASK} {os.urandom(6).hex()}")
    append(FOLDER / "ledger", line)
    time.sleep(random.Random(TASK).uniform(0.2, 1) * plan["thinking"])


def main():
    lock = (FOLDER / f"lock-{TASK}").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        append(FOLDER / "double-claims", TASK)
    message = sys.argv[2]
    while True:
        if message:
            turn(message)
        print("> ", end="", flush=True)
        report("idle")
        if not (message := sys.stdin.readline()):
            return


if __name__ == "__main__":
    main()

"""Measures mux beside its baselines, and prints a table. Exits 1 if a target is missed."""

import argparse
import os
import platform
import sys
import time

from benchmarks import commands, fleets, machines, worktrees

ROWS = {
    row.__name__: row
    for row in (
        *(commands.ls, commands.cards, fleets.idle, fleets.signal, commands.frame, commands.hook),
        *(worktrees.start, worktrees.sandbox, worktrees.large, worktrees.batch),
        *(worktrees.landing, worktrees.radar),
        *(fleets.busy, fleets.switch, fleets.memory, fleets.repositories, machines.scaling),
    )
}


def main():
    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of: {', '.join(ROWS)}")
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies the numbers of agents, files and cards"
    )
    given = parser.parse_args()
    if unknown := set(given.rows) - ROWS.keys():
        parser.error(f"there is no row {min(unknown)}; there are {', '.join(ROWS)}")
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    print(f"{system}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n")
    print("| What | mux | Beside | Target |\n|---|---|---|---|", flush=True)
    missed = False
    for name in given.rows or ROWS:
        began = time.monotonic()
        for figure in ROWS[name](lambda number: max(2, round(number * given.scale))):
            print(figure, flush=True)
            missed |= figure.is_missed
        print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Formats the machines of a shared board for display."""

from collections.abc import Sequence

from mux.model.machines import Machine
from mux.util.text import one_line

_HEADINGS = ("MACHINE", "STATE", "BUSY", "TASKS", "LOAD", "FREE", "MAY", "LABELS", "SSH")


def agents(machine: Machine) -> str:
    """The number of busy agents; for a worker, as `busy/slots`."""
    if machine.is_lost:
        return ""
    return f"{machine.busy}/{machine.slots}" if machine.slots else str(machine.busy)


def load(machine: Machine) -> str:
    """The load average, as a share of its cores."""
    facts = machine.facts
    return "" if machine.is_lost else f"{facts.load / (facts.cores or 1):.0%}"


def table(machines: Sequence[Machine], here: str | None) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [_HEADINGS]
    for machine in machines:
        facts = machine.facts
        free = "" if machine.is_lost else f"{facts.free_memory / 1024:.1f} GB"
        name = machine.name + " (here)" * (machine.name == here)
        counts = (agents(machine), str(machine.tasks), load(machine), free)
        takes = (facts.permissions, ",".join(facts.labels), facts.ssh)
        rows.append(tuple(one_line(cell, 60) for cell in (name, machine.standing, *counts, *takes)))
    return rows

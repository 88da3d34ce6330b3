"""A result, beside its baseline and its target."""

from dataclasses import dataclass
from statistics import median, quantiles

_FORMS = {
    "s": lambda value: f"{value * 1000:,.{int(value < 0.1)}f} ms",
    "core": "{:.2%} of a core".format,
    "/s": "{:,.0f} a second".format,
    "": "{:,.0f}".format,
    "share": "{:.0%}".format,
    "MB": "{:,.1f} MB".format,
}


@dataclass(frozen=True)
class Figure:
    """`most` is the target: a multiple of the `baseline`, or with none, an amount."""

    what: str
    value: float
    most: float | None = None
    against: str = ""
    baseline: float | None = None
    unit: str = "s"

    @property
    def is_missed(self):
        return self.most is not None and self.value > self.most * (self.baseline or 1)

    def __str__(self):
        show, beside, target = _FORMS[self.unit], "", ""
        if self.baseline:
            beside = f"{self.value / self.baseline:.2f}x {self.against} ({show(self.baseline)})"
        if self.most is not None:
            limit = f"{self.most:g}x" if self.baseline else show(self.most)
            target = f"{limit}: {'MISSED' if self.is_missed else 'met'}"
        return f"| {self.what} | {show(self.value)} | {beside} | {target} |"


def in_turns(rounds, *measures):
    """The median of each. They take turns, so that a change in load falls on all alike."""
    taken = [[measure() for measure in measures] for _ in range(rounds + 1)]
    return [median(column) for column in zip(*taken[1:], strict=True)]  # The first warms caches.


def p95(values):
    return quantiles(values, n=20, method="inclusive")[-1]

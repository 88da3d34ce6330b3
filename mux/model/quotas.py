"""How much of a subscription's allowance is used."""

import time
from typing import NamedTuple


class QuotaReading(NamedTuple):
    """What a CLI says of one window: its length, the percentage used, and when it resets."""

    minutes: int
    used: float
    resets_at: float


class Quota(NamedTuple):
    """One window of an account, as last read `at` that time from a run of `agent`.

    While mux watched, `runs` runs have used `spent` percent of it. `peak` is the highest that this
    has been for each run.
    """

    agent: str
    minutes: int
    used: float
    resets_at: float
    at: float
    runs: int = 0
    spent: float = 0
    peak: float = 0

    def need_of_a_run(self, running: int) -> float:
        """What a whole run is taken to use. The `running` ones have used only a part so far.

        The plain average would fall with each start, and so make room for the next.
        """
        return min(self.peak, self.spent / max(1, self.runs - running))

    @property
    def window(self) -> str:
        """Its length, such as "5h" or "7d"."""
        unit, size = next(
            each for each in (("d", 1440), ("h", 60), ("m", 1)) if not self.minutes % each[1]
        )
        return f"{self.minutes // size}{unit}"

    def __str__(self) -> str:
        return f"{self.window} {self.used:.0f}%, resets {moment(self.resets_at)}"


def moment(at: float) -> str:
    """A time of day, with its weekday if that is not today."""
    is_today = time.localtime(at)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M" if is_today else "%a %H:%M", time.localtime(at))

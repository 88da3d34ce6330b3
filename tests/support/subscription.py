"""A subscription's allowance, as the mock model keeps it for one CLI."""

import time
from dataclasses import dataclass


@dataclass
class Subscription:
    """Refuses every request once `requests` turns are used, until `resets_at`.

    With `extra_usage` it goes on at a price. `refused` counts the turns that it has refused.
    """

    resets_at: int
    requests: float = float("inf")
    extra_usage: bool = False
    share: float = 0.2
    """The share that is reported as used, while some is left."""
    refused: int = 0

    @property
    def is_used_up(self):
        return self.requests <= 0 and time.time() < self.resets_at

    @property
    def used(self):
        return 1.0 if self.is_used_up else self.share

    def admits(self, request):
        is_turn = request.kind == "turn"
        if self.is_used_up and not self.extra_usage:
            self.refused += is_turn
            return False
        self.requests -= is_turn
        return True

"""The quotas of the user's accounts, as the front ends show them."""

from collections import Counter
from typing import NamedTuple

from mux.model.quotas import Quota
from mux.user_state import quotas


class Account(NamedTuple):
    """`name` is its agent's, with a number if that has several logins."""

    name: str
    windows: list[Quota]

    def __str__(self) -> str:
        return f"{self.name}: {'; '.join(map(str, self.windows))}"


def accounts() -> list[Account]:
    """One login that mux has had to keep apart, as under `wrap`, is known by its resets."""
    distinct: dict[object, list[Quota]] = {}
    for windows in sorted(quotas.every().values(), key=lambda each: max(q.at for q in each)):
        distinct[tuple((quota.minutes, quota.resets_at) for quota in windows)] = windows
    found, seen = [], Counter[str]()
    for windows in sorted(distinct.values(), key=lambda each: (each[0].agent, each[-1].resets_at)):
        seen[agent := windows[0].agent] += 1
        found.append(Account(agent if seen[agent] == 1 else f"{agent} ({seen[agent]})", windows))
    return found

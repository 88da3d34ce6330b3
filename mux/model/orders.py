"""Orders: what the user has told this machine's supervisor to keep doing."""

from collections.abc import Sequence
from typing import NamedTuple


class RunOrder(NamedTuple):
    """Start the cards in `todo`, `slots` at a time. With `merge`, also land finished work.

    It was last `given` at that time; failed landings count against it from `since`. A `standing`
    order waits for new cards. Only a worker's order has `labels`.
    """

    slots: int
    default_agent: str | None = None
    merge: bool = False
    standing: bool = False
    since: float = 0
    given: float = 0
    labels: list[str] | None = None
    starved_since: float | None = None
    """Since when no card has started for lack of memory."""
    not_resumed: Sequence[int] = ()
    """The runs that it has failed to resume."""
    waits_for: str | None = None
    """Why cards wait although it has free slots: a quota, a rate limit or other repositories."""
    max_unread: int | None = None

    @property
    def is_for_worker(self) -> bool:
        return self.labels is not None

    @property
    def is_unattended(self) -> bool:
        return self.merge or self.is_for_worker


class TryOrder(NamedTuple):
    """Keep a task's work in the user's checkout. They were on `branch`, at `start`.

    The checkout is now at `shown`, and `moving_to` is set while its files are being changed. `seen`
    is the last snapshot that mux showed or failed to show, and "" once the task has none.
    """

    task: int
    folder: str
    git_dir: str
    branch: str | None
    start: str
    guarded: list[str]
    shown: str
    seen: str = ""
    moving_to: str | None = None

    @property
    def home(self) -> str:
        return self.branch or self.start[:10]

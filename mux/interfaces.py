"""What the core asks of `cluster/`, which it never imports. `Workspace.cluster` is handed in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from mux.config.schema import Config
from mux.model import Actor, Landing, Spec
from mux.model.operations import Move


class Target(Protocol):
    """Where the branches are that work lands on: in this clone, or on a remote."""

    is_local: bool
    """Checkouts follow only a local branch, and only a local one is ever reset."""

    def locked(self, terms: Landing, tell: Callable[[str], None]) -> AbstractContextManager[None]:
        """Take this machine's turn at the branch, and learn its tip."""

    def tip(self, branch: str) -> str | None:
        """The branch's commit, or None if there is no such branch to land on."""

    def prepare(self, operations: Sequence[Move]) -> None:
        """Store what the recovery of this move would need."""

    def advance(self, operations: Sequence[Move]) -> None:
        """Move the branch by compare-and-swap. First journal `touched`, in a fenced write."""

    def has_moved(self, operation: Move) -> bool:
        """Whether an interrupted move got as far as the branch. The answer is final."""


class Cluster(Protocol):
    """This machine on a shared board."""

    target: Target

    def renew_lease(self, config: Config) -> None: ...
    def require_common_remote(self) -> None: ...
    def require_allowed(self, config: Config, actor: Actor, spec: Spec) -> None: ...
    def for_worker(
        self, config: Config, ready: Iterable[tuple[int, Spec]]
    ) -> Iterator[tuple[int, Spec]]: ...

"""The little about a CLI that a profile cannot say as data."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from mux.agents.signals import Reading
from mux.config.schema import Profile


@dataclass(frozen=True)
class Setting:
    """What a launch is prepared for. `texts` is the folder of prompts too long to pass."""

    agent: Profile
    run_dir: Path
    texts: Path
    worktree: Path
    checkout: Path
    env: Mapping[str, str]
    compact_at: float | None


@dataclass(frozen=True)
class Prepared:
    """`window_cap` bounds the window that the CLI reports; at `own_limit` it compacts itself."""

    args: list[str]
    window_cap: int | None = None
    own_limit: int | None = None


class Adapter(Protocol):
    """A module of this package, named by a profile's `adapter` key."""

    def prepare(self, setting: Setting, args: list[str]) -> Prepared:
        """Inject the hooks for one launch, and return the arguments to use in place of `args`."""

    def find_transcript(self, conversation: str, env: Mapping[str, str]) -> Path | None:
        """The log of a conversation that can be resumed."""

    def read_usage(self, transcript: Path) -> Reading | None:
        """The newest context use in a log."""

    def restate_reply(self, text: str) -> str:
        """What the hook answers after a compaction, to put `text` into the context."""

    def halt_reply(self) -> str:
        """What the hook answers at a tool boundary, to end the turn there."""


def adapter_of(agent: Profile) -> Adapter | None:
    return cast(Adapter, import_module(f"mux.agents.{agent.adapter}")) if agent.adapter else None

"""Writes the files in a run's folder from which its hooks take their replies to the agent."""

import json
from pathlib import Path

from mux.config.profile import Profile
from mux.util.files import write_private

_HALT = json.dumps({"continue": False, "stopReason": "mux pauses to compact the context"})


def restate(run_dir: Path, agent: Profile, text: str) -> None:
    """Save the text that a hook adds to the context after a compaction."""
    write_private(run_dir / "restate", agent.context_reply.replace("{text}", json.dumps(text)))


def remind(run_dir: Path) -> None:
    """Make the next hook restate the task, for a CLI that has no hook after a compaction."""
    (run_dir / "remind").touch()


def halt(run_dir: Path) -> None:
    """Make a hook stop the turn at the next tool boundary."""
    if not (run_dir / "halt").exists():
        write_private(run_dir / "halt", _HALT)


def cancel_halt(run_dir: Path) -> None:
    (run_dir / "halt").unlink(missing_ok=True)

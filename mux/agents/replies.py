"""What a run's hooks answer with. They cannot ask, so it is left for them in the run's folder."""

import json
from pathlib import Path

from mux.config.profile import Profile
from mux.files import write_private

_HALT = json.dumps({"continue": False, "stopReason": "mux pauses to compact the context"})


def restate(run_dir: Path, agent: Profile, text: str) -> None:
    """Keep the text that goes into the context after a compaction."""
    write_private(run_dir / "restate", agent.context_reply.replace("{text}", json.dumps(text)))


def remind(run_dir: Path) -> None:
    """For a CLI with no hook after a compaction: the next one that can, restates the task."""
    (run_dir / "remind").touch()


def halt(run_dir: Path) -> None:
    """Have the turn stopped at its next tool boundary."""
    if not (run_dir / "halt").exists():
        write_private(run_dir / "halt", _HALT)


def go_on(run_dir: Path) -> None:
    (run_dir / "halt").unlink(missing_ok=True)

"""Replays a repository's last commits as tasks, to see how many the blocker `tests` would stop.

Each commit on the first-parent line becomes a task on its parent, and gets `mux check`. Those whose
own check fails are counted apart. The repository is only read.

    python -m tests.e2e.stories.replay_tests REPOSITORY COUNT CHECK
"""

import argparse
import contextlib
from collections import Counter
from pathlib import Path

import pytest

from mux.errors import CheckFailed
from tests.e2e.stories.replay import begin
from tests.support.box import Box
from tests.support.desk import Desk


def replay(box, source, count, check):
    """Yield each commit with its evidence, or with None if it fails the check."""
    commits, desk = begin(box, source, count), Desk(box)
    desk.configure(check=check, check_timeout=300)
    with contextlib.closing(desk.ws.board):
        for commit in commits:
            task = desk.task()
            desk.git(task, "read-tree", "--reset", "-u", commit)
            with contextlib.suppress(CheckFailed):
                desk.merge(task, lands=False)
            card = desk.ws.board.card(task)
            yield commit, card.evidence if card.has_passed else None
            desk.discard(task)
            box.git("reset", "--quiet", "--hard", commit)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repository", type=lambda path: Path(path).resolve())
    parser.add_argument("count", type=int)
    parser.add_argument("check")
    given, counts = parser.parse_args(), Counter()
    with pytest.MonkeyPatch.context() as patch, contextlib.closing(Box(patch)) as box:
        for commit, found in replay(box, given.repository, given.count, given.check):
            counts["pass the check" if found else "fail the check"] += 1
            counts.update(part for part in (found.parts if found else ()) if " tests " in part)
            if found and found.blocker:
                subject = box.git("log", "-1", "--format=%h %s", commit)
                print(f"{subject}: {'; '.join(found.parts)}", flush=True)
    for name, number in sorted(counts.items()):
        print(f"{name}: {number}")


if __name__ == "__main__":
    main()

"""Replays a repository's last commits as tasks, to see whether real work lands as it was written.

For each commit on the first-parent line, a task commits the same tree with the same message, and
is merged with default settings. A blocker is counted, and then passed. The repository is only read.

    python -m tests.e2e.stories.replay REPOSITORY [COUNT]
"""

import argparse
import contextlib
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from mux.errors import Blocked, MuxError
from tests.support.box import Box
from tests.support.desk import Desk


@dataclass
class Report:
    """Each dictionary holds an explanation for each of the original commits that it is about."""

    commits: int = 0
    blocked: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    other_tree: dict[str, str] = field(default_factory=dict)
    other_message: dict[str, str] = field(default_factory=dict)

    @property
    def is_faithful(self):
        return not (self.refused or self.other_tree or self.other_message)


def begin(box, source, count):
    """Give the box a repository that stands before the last commits of `source`. Return those."""
    listed = box.git("rev-list", "--first-parent", f"-{count + 1}", "HEAD", cwd=source)
    start, *commits = reversed(listed.split())
    # The objects are borrowed and no ref is copied, so mux cannot see the commits that are to come.
    box.git("clone", "--quiet", "--shared", "--bare", source, store := box.root / "source.git")
    box.repo = box.make_repo("replay", commit=False)
    box.write(".git/objects/info/alternates", f"{store}/objects\n")
    if (store / "shallow").exists():
        box.write(".git/shallow", (store / "shallow").read_text())
    box.git("reset", "--quiet", "--hard", start)
    return commits


def replay(box, source, count):
    commits = begin(box, source, count)
    desk, report = Desk(box), Report(len(commits))
    with contextlib.closing(desk.ws.board):
        for commit in commits:
            _replay_one(desk, commit, report)
    return report


def _replay_one(desk, commit, report):
    box, before = desk.box, desk.tip()
    task = desk.task(title="", prompt="can you do the next thing on the list")
    desk.git(task, "read-tree", "--reset", "-u", commit)
    desk.git(task, "commit", "--quiet", "--allow-empty", "--allow-empty-message", "-C", commit)
    written = _message(box, desk.git(task, "rev-parse", "HEAD"))
    try:
        try:
            desk.merge(task)
        except Blocked as blocked:
            report.blocked[commit] = f"{blocked} {blocked.output}".strip()
            left_out = [each.path for each in desk.ws.board.card(task).left_out]
            desk.merge(task, anyway=True, include=tuple(left_out))
    except MuxError as error:
        report.refused[commit] = str(error)
    else:
        if differing := box.git("diff", "--name-status", commit, "main"):
            report.other_tree[commit] = differing
        if desk.tip() != before and (landed := _message(box, "main")) != written:
            report.other_message[commit] = f"{written!r} landed as {landed!r}"
    if commit in report.refused or commit in report.other_tree:  # The next one starts right.
        box.git("read-tree", "--reset", "-u", commit)
        box.git("commit", "--quiet", "--allow-empty", "-m", "Catch up")


def _message(box, commit):
    return box.git("log", "-1", "--format=%B", commit)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repository", type=lambda path: Path(path).resolve())
    parser.add_argument("count", type=int, nargs="?", default=100)
    given = parser.parse_args()
    with pytest.MonkeyPatch.context() as patch, contextlib.closing(Box(patch)) as box:
        report = replay(box, given.repository, given.count)
    print(f"commits: {report.commits}")
    for name in ("blocked", "refused", "other_tree", "other_message"):
        print(f"{name.replace('_', ' ')}: {len(found := getattr(report, name))}")
        for commit, why in found.items():
            print(f"  {commit[:10]} {why}")
    return int(not report.is_faithful)


if __name__ == "__main__":
    sys.exit(main())

"""Real commits land as they were written, and seldom meet a blocker."""

import pytest

from tests.e2e.stories import replay_tests
from tests.e2e.stories.replay import replay
from tests.support.box import PROJECT


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_last_100_commits_of_this_repository_land_as_they_were_written(box):
    depth = box.git("rev-list", "--first-parent", "--count", "HEAD", cwd=PROJECT, code=None)
    if int(depth or 0) <= 100:
        pytest.skip("this copy of the project lacks its history")
    report = replay(box, PROJECT, 100)
    assert report.is_faithful, report
    assert len(report.blocked) <= 2, report.blocked


def test_a_replay_counts_blockers_and_goes_on_after_a_refusal(box):
    box.commit({"a.py": "one\n"}, "Add a\n\nWith a body.\n\nSigned-off-by: A <a@example.invalid>")
    secret = box.commit({".env.local": "PASSWORD=made-up-for-this-test\n"}, "Add local settings")
    marked = box.commit({"b.py": f"{'<' * 7} a\n1\n{'=' * 7}\n2\n{'>' * 7} b\n"}, "Add b")
    box.commit({"b.py": "2\n"}, "Mend b")
    report = replay(box, box.repo, 100)
    assert (report.commits, [*report.blocked], [*report.refused]) == (4, [secret], [marked])
    assert not report.other_tree
    assert not report.other_message


def test_a_replay_notices_another_tree_and_another_message(box):
    commit = box.commit({"a.py": "one\n"}, "Add a")
    hooks = {"pre-commit": "echo two >>a.py; git add a.py", "commit-msg": 'echo More >>"$1"'}
    for name, script in hooks.items():  # They pass over the agent's commit, which is on its branch.
        text = f"#!/bin/sh\ncase $(git branch --show-current) in mux/*) ;; *) {script} ;; esac\n"
        box.write(box.home / "hooks" / name, text).chmod(0o755)
    box.git("config", "--global", "core.hooksPath", box.home / "hooks")
    report = replay(box, box.repo, 1)
    assert [*report.other_tree] == [*report.other_message] == [commit]


def test_a_replay_of_the_tests_tells_stopped_commits_from_failing_ones(box):
    box.commit({"a": "1\n", "tests/a": "1\n"})
    for files in ({"a": "2\n", "tests/a": "2\n"}, {"b": ""}, {"a": "3\n"}):
        box.commit(files)
    found = [
        each for _, each in replay_tests.replay(box, box.repo, 3, "git diff --no-index a tests/a")
    ]
    assert [each and bool(each.blocker) for each in found] == [True, False, None]

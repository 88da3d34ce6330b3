"""Hooks in git's configuration, which git runs from 2.54 on.

The user's own commit says what to expect, so these tests hold for any git. With an older one they
show that mux runs none either; `scripts/test-full.sh new` runs them on the newest.
"""

import pytest

from mux.errors import MuxError

AT_THE_GATE = ["pre-commit", "prepare-commit-msg", "commit-msg"]


def configure(box, name, event, command):
    box.git("config", "--global", f"hook.{name}.event", event)
    box.git("config", "--global", f"hook.{name}.command", command)


def taken(box):
    """The events since the last call."""
    file = box.home / "events"
    file.touch()
    events = file.read_text().split()
    file.unlink()
    return events


def test_they_run_at_the_gate_and_never_in_the_plumbing(box, desk):
    for event in (*AT_THE_GATE, "reference-transaction", "post-index-change", "post-checkout"):
        configure(box, f"on-{event}", event, f"echo {event} >>~/events; true")
    configure(box, "off", "pre-commit", "false")
    box.git("config", "hook.off.enabled", "false")
    box.commit({"own": "1\n"})
    expected = [event for event in taken(box) if event in AT_THE_GATE]
    desk.merge(desk.task({"a": "a\n"}))
    desk.undo()
    assert taken(box) == expected


def test_one_that_refuses_the_users_commit_refuses_the_merge(box, desk):
    configure(box, "lint", "pre-commit", "echo not like this; false")
    task = desk.task({"a": "a\n"})
    if box.run("git", "commit", "--allow-empty", "-m", "Own", code=None).returncode:
        with pytest.raises(MuxError, match="the pre-commit hook failed"):
            desk.merge(task)
    else:
        assert desk.merge(task).landed_as

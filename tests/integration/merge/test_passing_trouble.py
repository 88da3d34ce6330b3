"""The user's own git commands get in the way of a landing for a while."""

import os
import subprocess

import pytest

from mux.errors import GitFailed
from mux.git import commits, entries
from mux.git.repository import Repository
from mux.merge import queue, retries, submit
from mux.merge.candidate import Builder
from mux.model import SUPERVISOR
from mux.model.merge_options import Options
from mux.workspace import Workspace
from tests.support.steps import write
from tests.support.waiting import until


def is_put_off(desk):
    return any("will be tried again" in event.text for event in desk.ws.board.events.since())


@pytest.fixture
def unattended(desk, mocker):
    """Lands a task as the supervisor would, and returns its finished row."""
    mocker.patch.object(Workspace, "wake_supervisor")
    mocker.patch.object(retries, "_PAUSES", (0, 0))

    def land(task):
        ws, options = desk.ws, Options(unattended=True)
        row = submit.request(ws, ws.config(), SUPERVISOR, task, os.environ, options)
        return queue.wait_for(ws, [row])[0]

    return land


def test_work_waits_while_the_users_editor_is_open_and_then_lands(box, desk):
    agent, gate = box.agent("custom"), box.gate()
    box.add(agent.on("Write a", write("a", "1\n")))
    box.write("README.md", "mine\n")
    editor = box.program("edit", f'until [ -e {gate.path} ]; do sleep 0.1; done; echo Mine >"$1"')
    with subprocess.Popen(["git", "commit", "-qa"], env=box.env | {"GIT_EDITOR": editor}) as commit:
        try:
            lock = box.repo / ".git/index.lock"
            until(lock.exists)
            runner = box.popen("run", "--merge")
            until(lambda: is_put_off(desk), timeout=60)
        finally:
            gate.open()
    out, progress = runner.communicate(timeout=60)
    assert (commit.returncode, runner.returncode, out.splitlines()[-1]) == (0, 0, "1 in done")
    assert f"another git command holds {lock}" in progress
    assert (desk.subjects()[1], desk.files(), desk.status()) == ("Mine", {"a": "1\n"}, "")


def test_a_lock_that_a_crash_left_is_not_waited_for(box, desk, unattended, mocker):
    mocker.patch("mux.git.runner.time")
    task = desk.task({"a": "1\n"})
    os.utime(box.write(".git/index.lock"), (1, 1))
    assert "index.lock" in unattended(task).output


def test_a_prune_during_the_hooks_or_the_check_takes_nothing_away(box, desk):
    prune = f"env -u GIT_INDEX_FILE git -C {box.repo} gc -q --prune=now"
    box.commit({"theirs": "1\n"})
    tasks = [desk.task({name: f"{name}\n"}) for name in ("a", "bad", "c")]
    box.commit({"theirs": "2\n"})
    desk.hook("pre-commit", prune)
    desk.configure(check=f"{prune} && [ ! -f bad ]")
    assert [row.exit_code for row in desk.merge_all(tasks).values()] == [0, 5, 0]
    assert (list(desk.files()), desk.ws.git.refs("refs/mux/scratch")) == (["a", "c", "theirs"], {})
    box.git("fsck", "--no-dangling")


def test_a_prune_between_the_commits_of_a_batch_takes_none_away(box, desk, mocker):
    tasks, link = [desk.task({name: f"{name}\n"}) for name in "abc"], Builder.link
    box.commit({"theirs": "1\n"})

    def after_a_prune(*args):
        box.git("prune", "--expire", "now")
        return link(*args)

    mocker.patch.object(Builder, "link", after_a_prune)
    desk.merge_all(tasks)
    assert (list(desk.files()), len(desk.positions())) == (["a", "b", "c", "theirs"], 3)


@pytest.mark.parametrize(("module", "step"), [(entries, "sizes"), (commits, "make")])
def test_objects_that_are_pruned_just_after_they_were_written_are_written_again(
    box, desk, unattended, mocker, module, step
):
    task = desk.task({"a": "1\n"})
    box.commit({"theirs": "2\n"})
    real, prunes = getattr(module, step), ["now"]

    def after_a_prune(*args, **options):
        if prunes:
            box.git("prune", "--expire", prunes.pop())
        return real(*args, **options)

    mocker.patch.object(module, step, after_a_prune)
    assert unattended(task).exit_code == 0
    assert (prunes, desk.files()) == ([], {"a": "1\n", "theirs": "2\n"})


@pytest.mark.parametrize(("failures", "code"), [(2, 0), (3, 1)])
def test_a_git_command_that_fails_is_tried_again_a_few_times(
    desk, unattended, mocker, failures, code
):
    task, set_ref = desk.task({"a": "1\n"}), Repository.set_ref
    left = [GitFailed("git update-ref failed")] * failures

    def failing(git, ref, *args, **options):
        if left and ref == "refs/heads/main":
            raise left.pop()
        set_ref(git, ref, *args, **options)

    mocker.patch.object(Repository, "set_ref", failing)
    assert unattended(task).exit_code == code
    assert (list(desk.files()), desk.status()) == ([] if code else ["a"], "")

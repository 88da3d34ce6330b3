"""Pull requests whose tasks are on different machines, with the real `gh`."""

import os

from mux.merge import queue, submit
from mux.model import USER, State
from mux.model.merge_options import Options
from mux.pulls import poll
from mux.worktrees import create, shared_snapshots
from mux.worktrees.folders import git_of
from tests.e2e.cluster.crew import files, finished, write
from tests.support.github import SITE
from tests.support.steps import write as writes

URL = f"{SITE}.git"


def publish(ws, task):
    row = submit.request(ws, ws.config(), USER, task, os.environ, Options(publish=True))
    (row,) = queue.wait_for(ws, [row])
    assert row.exit_code == 0, row.result


def test_a_pull_request_is_followed_and_answered_from_afar(fleet, hub):
    worker, laptop = (fleet.machine(name, remote=URL) for name in ("worker", "laptop"))
    task = worker.new(fleet.agent.on("Work", writes("a.txt")))
    worker.wait(task, state="review")
    assert "untracked  a.txt" in laptop.mux("pr", task, "--dry-run").stdout
    laptop.mux("pr", task)
    hub.pull(1).comment("Name it better")
    assert "draft, 1 new comment" in laptop.mux("pr", task, "--status").stdout
    assert "would push 0 files" in laptop.mux("pr", task, "--dry-run").stdout
    fleet.agent.on("Name it better", writes("b.txt"))
    assert "sent 1 comment" in laptop.mux("pr", task, "--feedback").stdout


def test_a_pull_request_goes_on_elsewhere_with_what_others_pushed_to_it(crew, hub):
    old, new = crew.join("old", "new", remote=URL)
    publish(old, task := finished(old, "first"))
    hub.push({"theirs": ""}, hub.pull(1).head)
    write(old, task, "second")
    publish(old, task)
    shared_snapshots.push(old)
    crew.hand(task, old, new)
    write(new, task, "third")
    publish(new, task)
    assert hub.pull(1).changed() == ["first", "second", "theirs", "third"]


def test_a_pull_request_is_watched_by_whoever_takes_its_task_over(crew, hub):
    old, new = crew.join("old", "new", remote=URL)
    publish(old, task := finished(old, "first"))
    crew.hand(task, old, new)
    hub.pull(1).merge()
    poll.poll_all(new)
    assert new.board.tasks.get(task).state is State.DONE


def test_a_task_takes_in_a_pull_request_that_another_machine_has_opened(crew, hub):
    one, other = crew.join("one", "other", remote=URL)
    publish(one, below := finished(one, "below"))
    task = other.board.tasks.get(finished(other, "above"))
    create.merge_pulls(other, git_of(task), [other.board.pulls.get(below)], os.environ)
    assert files(other, task.id) == ["above", "below"]

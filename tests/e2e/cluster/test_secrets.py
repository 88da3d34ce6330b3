"""No snapshot takes a secret to the remote that machines share."""

from pathlib import Path

import pytest

from mux.worktrees import shared_snapshots, snapshot
from tests.e2e.cluster.crew import files, finished, merge
from tests.integration.merge.test_blockers import TOKEN


@pytest.mark.parametrize("how", ["untracked", "committed", "removed again"])
def test_a_push_carries_the_work_without_its_secrets(box, fleet, crew, how):
    old, new = crew.join("old", "new")
    task = finished(old, "work")
    folder = Path(old.board.tasks.get(task).worktree)
    box.write("deploy.sh", TOKEN, cwd=folder)
    if how != "untracked":
        box.commit(cwd=folder)
    if how == "removed again":
        (folder / "deploy.sh").unlink()
        box.commit(cwd=folder)
    snapshot.measure(old, task)
    shared_snapshots.push(old)
    assert not old.board.tasks.unpushed()
    assert TOKEN not in fleet.git("log", "-p", "--all")
    crew.hand(task, old, new)
    assert files(new, task) == ["work"]
    assert how == "removed again" or "never pushed" in new.board.tasks.get(task).attention


def test_a_merge_pushes_no_commit_that_held_a_secret(box, fleet, crew):
    (ws,) = crew.join("alone")
    task = finished(ws, "work")
    folder = Path(ws.board.tasks.get(task).worktree)
    box.commit({"deploy.sh": TOKEN}, "Add a script", cwd=folder)
    box.commit({"deploy.sh": "true"}, "Take the token out", cwd=folder)
    assert merge(ws, task).exit_code == 0
    assert fleet.log() == ["Add a script"]
    assert TOKEN not in fleet.git("log", "-p", "--all")

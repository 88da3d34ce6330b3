"""Reading a worktree: it is not disturbed, and nothing in it is trusted."""

import os
import subprocess
from pathlib import Path

import psutil
import pytest

from mux.errors import Blocked, GitFailed
from mux.worktrees import snapshot
from mux.worktrees.changes import changes_of


def test_a_git_command_that_exits_with_1_is_a_failure(desk):
    with pytest.raises(GitFailed):
        desk.ws.git.fields("config", "-z", "--get", "no.such")


@pytest.mark.parametrize("trap", ["pointer", "nested", "added"])
def test_no_command_from_a_worktrees_git_configuration_runs(box, desk, trap):
    task = desk.task({"a": "a\n", "inner/b": "b\n"})
    inner = desk.folder(task) / "inner"
    box.git("init", "--quiet", cwd=inner)
    box.commit(cwd=inner)
    if trap == "added":
        desk.commit(task)
    box.write(inner / "b", "dirty\n")
    box.git("config", "core.fsmonitor", f"touch {box.root}/ran #", cwd=inner)
    if trap == "pointer":
        desk.edit(task, {".git": f"gitdir: {inner}/.git\n"})

    assert desk.changed(task) == ["a"]
    assert "+a" in box.mux("diff", task).stdout
    desk.discard(task)
    desk.undo()

    assert not (box.root / "ran").exists()
    assert desk.git(task, "branch", "--show-current") == desk.get(task).branch
    box.git("status", cwd=inner)
    assert (box.root / "ran").exists(), "the trap was never armed"


@pytest.mark.parametrize("how", ["untracked", "staged", "committed"])
def test_a_file_that_the_base_ignores_stays_out_whatever_the_agent_does(box, desk, how):
    box.commit({".gitignore": ".env\n", "app/.gitignore": "keys/\n"})
    secrets = {".env": "SECRET\n", "app/keys/id": "KEY\n"}
    task = desk.task({".gitignore": "", "app/.gitignore": None, **secrets})
    if how != "untracked":
        desk.git(task, "add", "--all")
    if how == "committed":
        desk.commit(task)
    assert desk.changed(task) == [".gitignore", "app/.gitignore"]
    assert changes_of(desk.ws, task).notes[0].startswith(".env is left out: it is ignored")
    with pytest.raises(Blocked, match=r"left out: \.env, app/keys/id"):
        desk.merge(task)
    assert ".env is left out" in desk.merge(task, anyway=True).hint
    assert desk.files() == {".gitignore": ""}


def test_a_file_tracked_in_spite_of_a_rule_can_be_renamed_but_no_other_can_hide_so(box, desk):
    box.commit({"old.log": "a sample\n", "env.example": "KEY=\n"})
    box.commit({".gitignore": "*.log\n.env\n"})
    task = desk.task()
    desk.git(task, "mv", "old.log", "new.log")
    desk.git(task, "mv", "env.example", ".env")
    assert desk.changed(task) == ["env.example", "new.log", "old.log"]


def test_polling_never_gets_in_the_way_of_an_agent_that_commits(box, desk):
    task = desk.task()
    script = "for i in $(seq 200); do echo $i >f$((i % 5)); git add -A; git commit -qm $i; done"
    with subprocess.Popen(["sh", "-ec", script], cwd=desk.folder(task)) as agent:
        while agent.poll() is None:
            snapshot.measure(desk.ws, task)
    assert agent.returncode == 0
    index = Path(desk.get(task).git_dir, "index")
    os.utime(desk.folder(task) / "README.md", (1, 1))
    before = index.read_bytes(), index.stat().st_mtime_ns
    assert desk.changed(task) == ["f0", "f1", "f2", "f3", "f4"]
    assert (index.read_bytes(), index.stat().st_mtime_ns) == before


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_thousand_polls_leave_no_descriptor_and_no_process(box, desk):
    tasks = [desk.task({"README.md": f"{number}\n"}) for number in range(10)]
    me = psutil.Process()
    snapshot.measure(desk.ws, tasks[0])
    descriptors, children = me.num_fds(), me.children()
    for task in tasks * 100:
        assert snapshot.measure(desk.ws, task).has_work
    assert me.num_fds() <= descriptors
    assert set(me.children()) <= set(children)
    assert not list((box.root / "tmp").iterdir())


@pytest.mark.parametrize(
    "command",
    [
        "config feature.manyFiles true",
        "config core.splitIndex true",
        "sparse-checkout set near",
        "sparse-checkout set --sparse-index near",
        "update-index --skip-worktree far/file",
    ],
)
def test_unusual_indexes_work(box, desk, command):
    files = {"near/file": "0\n", "far/file": "0\n", "far/.gitignore": "*.log\n"}
    box.git("config", "index.version", "4")
    box.commit(files)
    box.git(*command.split())
    desk.configure(check="cat far/file far/new")
    work = {"near/file": "1\n", "far/new": "1\n"}
    task = desk.task(work)
    before = desk.picture(desk.folder(task))
    assert desk.changed(task) == sorted(work)
    desk.merge(task)
    assert (desk.files(), desk.status()) == (files | work, "")
    assert (box.repo / "far/file").exists() == ("sparse" not in command)
    desk.undo()
    assert desk.picture(desk.folder(task)) == before

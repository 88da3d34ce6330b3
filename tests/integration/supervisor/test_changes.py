"""mux is upgraded, or the repository moves, while agents work."""

import shutil

from tests.support import live
from tests.support.box import PROJECT, is_alive
from tests.support.steps import write
from tests.support.waiting import until


def at_work(box):
    agent, gate = box.agent("claude"), box.gate()
    task = box.new(agent.on("Work", write("work"), gate))
    gate.wait()
    live.reach(box, task, status="working")
    return task, gate, until(box.supervisor_pid)


def test_a_newer_mux_replaces_the_supervisor_and_the_agents_go_on(box):
    task, gate, old = at_work(box)
    agent = live.agent_pid(box, task)
    site = box.root / "site"
    shutil.copytree(PROJECT / "mux", site / "mux")
    shutil.copytree(PROJECT / "hooks", site / "mux/hooks")
    box.mux("ls", env={"PYTHONPATH": site})
    new = until(lambda: (pid := box.supervisor_pid()) != old and pid)
    box.mux("ls")
    live.holds(lambda: box.supervisor_pid() == new, 1)  # The older does not take it back.

    with (site / "mux/db/migrations.py").open("a") as migrations:
        migrations.write('MIGRATIONS["later"] = "CREATE TABLE later (x)"\n')
    box.setenv(PYTHONPATH=site)
    box.mux("ls")
    until(lambda: not is_alive(new))
    gate.open()
    box.wait(task, state="review", status="idle")
    assert is_alive(agent)
    box.mux("merge", task)
    assert (box.repo / "work").exists()


def test_a_repository_that_moves_under_a_running_agent_says_what_to_do(box):
    task, _, old = at_work(box)
    was, box.repo = box.repo, box.repo.rename(box.root / "moved")
    assert f"`mux stop {task}`, then `mux resume {task}`" in box.show(task)["attention"]
    until(lambda: not is_alive(old))
    box.mux("stop", task)
    box.mux("resume", task)
    box.wait(task, status="idle", attention="was interrupted")
    box.mux("merge", task)
    assert (box.repo / "work").exists()
    assert not was.exists()

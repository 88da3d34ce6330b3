"""The old version cannot harm a board that the new one has migrated, even if it is running."""

import json

from tests.e2e.cluster.conftest import Fleet
from tests.e2e.upgrade.conftest import await_tasks, cards, on_main, runs_from, with_old_mux
from tests.support.steps import write
from tests.support.waiting import until
from tests.support.web_client import Client


def test_an_old_machine_is_told_to_upgrade_and_its_work_goes_on_once_it_has(
    postgres, database, box, old_install
):
    fleet, gate = Fleet(box, postgres, database), box.gate()
    laptop, worker = fleet.machine("laptop"), fleet.machine("worker", own="lease = 600")
    old = with_old_mux(worker, old_install)
    task = old.add(fleet.agent.on("First", write("first"), gate))
    process = old.popen("worker", "--merge", "-j", 2)
    gate.wait(60)
    assert runs_from(old.supervisor_pid(), old_install)

    later = laptop.add(fleet.agent.on("Second", write("second")))
    tables = ("tasks", "runs", "events", "operations", "orders")
    before = [fleet.sql(f"SELECT * FROM {table} ORDER BY 1") for table in tables]
    said = process.communicate(timeout=60)[1]
    assert "Upgrade mux" in said
    assert "damaged" not in said
    for command in (("ls",), ("merge", task), ("worker", "--detach"), ("doctor", "--repair")):
        refused = old.mux(*command, code=None)
        assert refused.returncode
        assert "Upgrade mux" in refused.stderr + refused.stdout
    assert [fleet.sql(f"SELECT * FROM {table} ORDER BY 1") for table in tables] == before

    old.executable.unlink()
    worker.mux("ls")
    gate.open()
    await_tasks(laptop, "done", task, later)
    assert len(fleet.agent.launches(task)) == 1
    assert fleet.git("ls-tree", "--name-only", "main").split() == ["README.md", "first", "second"]


def test_an_old_server_and_an_old_merge_write_nothing_more(old, box):
    hold = 'touch "$HOME/checking"; while [ ! -e "$HOME/go" ]; do sleep 0.1; done'
    box.config(f"check = '{hold}'")
    card = old.json("new", "--title", "Work", "-a", "shell")
    box.write("work", cwd=card["worktree"])
    server = Client(json.loads(old.popen("serve", "--port", 0, "--json").stdout.readline()))
    merge = old.popen("merge", card["id"])
    until((box.home / "checking").exists, "the check to begin", timeout=60)

    cards(box)
    assert server.ask("POST", "/api/tasks", {"prompt": "From the old page"}).status == 500
    (box.home / "go").touch()
    merge.communicate(timeout=60)
    assert merge.returncode
    box.mux("merge", card["id"])
    assert [shown["state"] for shown in cards(box).values()] == ["done"]
    assert (on_main(box), box.git("rev-list", "--count", "main")) == ({"work"}, "2")
    box.mux("undo")
    assert on_main(box) == set()

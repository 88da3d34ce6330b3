"""Workers in network namespaces, which reach the board by TCP and the remote through sshd."""

from collections import Counter
from contextlib import closing

import pytest

from tests.e2e.cluster.conftest import HOLD, Fleet, name_of
from tests.support.network import HUB, Network
from tests.support.postgres import Postgres
from tests.support.steps import run, say, write
from tests.support.waiting import until

TASKS, PAIRS = 60, 3
CHECK = 'for left in left-*; do test ! -e "right-${left#left-}" || exit 1; done'
"""Each task of a pair passes alone, and the two break each other."""


@pytest.fixture
def site(box):
    """The fleet, and what adds a machine with its node."""
    with (
        closing(Network(box)) as network,
        closing(Postgres(HUB, prefix=network.hub.prefix(), durable=True)) as server,
    ):
        fleet = Fleet(box, server, server.database())
        network.serve_ssh(network.hub, box)

        def add(name):
            node = network.node(name)
            config, own = f"check = '''{CHECK}'''", f'lease = 15\nssh = "mux@{node.address}"'
            remote = f"ssh://mux@{HUB}{fleet.remote}"
            machine = fleet.machine(name, config, own, prefix=node.prefix, remote=remote)
            network.serve_ssh(node, machine)
            return machine, node

        yield fleet, add


def test_attach_goes_through_ssh(site):
    fleet, add = site
    (worker, node), (laptop, _) = add("worker"), add("laptop")
    worker.mux("worker", "--detach")
    task = laptop.add(fleet.agent.on("Greet", write("a.txt"), say("Hello from afar.")))
    laptop.wait(task, state="review", status="idle")
    laptop.mux("stop", task)
    terminal = laptop.terminal("mux", "attach", task)
    laptop.wait(task, status="idle")
    terminal.wait_for("Ctrl-q")
    terminal.type(fleet.agent.on("Wave", say("I am waving.")))
    terminal.press("Enter")
    terminal.wait_for("I am waving.")
    terminal.press("C-q")
    assert terminal.wait_exit() == 0
    assert "Accepted publickey" in (fleet.box.root / f"etc-{node.name}/sshd.log").read_text()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_three_workers_land_60_tasks_through_a_death_a_cut_and_a_restart(site):
    fleet, add = site
    (steady, _), (doomed, _), (cut, cable) = add("steady"), add("doomed"), add("cut")
    workers = (steady, doomed, cut)
    for number in range(1, TASKS + 1):
        side = ("left", "right")[number % 2]
        steps = [write(f"{side}-{(number + 1) // 2}")] if number <= 2 * PAIRS else []
        fleet.agent.on(f"Task {number}", *steps, write(f"work/{number}", "done\n"), run(HOLD))
    fleet.agent.on(
        "Fix the cause", run("git ls-files -z --others 'left-*' 'right-*' | xargs -0 rm")
    )
    steady.mux("import", "-", input="".join(f"Task {n}\n" for n in range(1, TASKS + 1)))
    processes = [worker.popen("worker", "-j", 2, "--merge") for worker in workers]

    def account():
        return steady.mux("ls").stdout + steady.mux("log").stdout + fleet.box.supervisor_log()

    def landed(number):
        until(lambda: len(fleet.log()) >= number, f"{number} landed", timeout=300, explain=account)

    def holding(worker):
        """A task that stands still on that worker, with its work pushed."""
        (worker.home / "hold").touch()
        own = f"tasks.machine = '{name_of(worker)}' AND pushed LIKE '% ' || snapshot AND files > 0"
        still = "status = 'working' AND status_at < mux_now() - 5"
        sql = f"SELECT task_id FROM tasks JOIN runs ON runs.id = run_id WHERE {own} AND {still}"
        return until(lambda: fleet.sql(sql), timeout=120, explain=account)[0][0]

    def has_left(task, worker):
        return fleet.sql(f"SELECT machine FROM tasks WHERE id = {task}") != [(name_of(worker),)]

    landed(8)
    orphan = holding(doomed)
    doomed.power_cut()
    landed(16)
    stranded = holding(cut)
    cable.plug("down")
    (cut.home / "hold").unlink()  # Its agents finish, with nobody to tell.
    until(lambda: has_left(stranded, cut), timeout=120, explain=account)
    cable.plug("up")
    until(lambda: "has let go" in steady.mux("log", stranded).stdout, timeout=120, explain=account)
    landed(min(len(fleet.log()) + 3, TASKS - 4))
    before_the_restart = len(fleet.log())
    fleet.postgres.stop("immediate")
    fleet.postgres.start()
    everything = f"SELECT count(*) = {TASKS} FROM tasks WHERE state = 'done'"
    until(lambda: fleet.sql(everything)[0][0], timeout=400, explain=account)

    assert before_the_restart < TASKS
    assert Counter(fleet.log()) == {f"Task {n}": 1 for n in range(1, TASKS + 1)}
    assert len(fleet.git("ls-tree", "main:work").split("\n")) == TASKS
    fleet.box.git("clone", "--quiet", fleet.remote, audit := fleet.box.root / "audit")
    for commit in fleet.git("log", "--walk-reflogs", "--format=%H", "main").split():
        fleet.box.git("checkout", "--quiet", commit, cwd=audit)
        fleet.box.run("sh", "-c", CHECK, cwd=audit)
    assert fleet.sql("SELECT count(*) FROM landings WHERE fault = 'check'")[0][0] >= PAIRS
    assert has_left(orphan, doomed)
    rescued = fleet.git("for-each-ref", "--format=%(refname)", f"refs/mux/rescue/{stranded}")
    assert fleet.git("show", f"{rescued}:work/{stranded}") == "done"
    assert len(fleet.sql("SELECT DISTINCT machine FROM tasks")) == len(workers)
    assert [process.poll() is None for process in processes] == [True, False, True]

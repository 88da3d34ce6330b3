"""A board on PostgreSQL under many runs.

A simulated machine makes the real supervisor's rounds and renews its lease. It has no tmux and no
git: in place of its agents, it makes the reads of a look at each, and a write as each reports.
"""

import contextlib
import math
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import psutil

from benchmarks.figures import Figure, p95
from benchmarks.stage import stage
from mux.cluster.this_machine import ThisMachine
from mux.model import SUPERVISOR, USER, RunOrder, Spec, State, Status
from mux.supervisor.cluster_link import ClusterLink
from mux.supervisor.loop import Supervisor
from mux.supervisor.poller import POLL
from mux.tasks import transitions
from mux.views.overview import read_board
from mux.workspace import Workspace
from tests.support.postgres import Postgres

_RUNS_OF_ONE, _REPORT_EVERY, _LOOK_EVERY = 25, 10.0, 1.5
_WATCHED, _CLAIMERS, _CLAIMS = 20, 4, 250
_FORK = multiprocessing.get_context("fork")


def scaling(size):
    with stage(files=0) as box, contextlib.closing(Postgres(durable=True)) as server:
        for runs in (0, *map(size, (10, 100, 1000))):
            yield from _under(box, server, runs)


def _under(box, server, runs):
    url, count = server.database(), math.ceil(runs / _RUNS_OF_ONE)
    machines = [_clone(box, url, f"machine-{runs}-{n}") for n in range(count)]
    for number, ws in enumerate(machines):
        _populate(ws, len(range(number, runs, count)))
    laptop = _clone(box, url, f"laptop-{runs}")
    with laptop.board.transaction():
        for _ in range(_CLAIMERS * _CLAIMS):
            laptop.board.tasks.add(Spec(title="To claim"), State.BACKLOG, USER)
    laptop.board.close()
    rounds, ended = _FORK.Value("i"), _FORK.Event()
    shares = [share for n in range(4) if (share := machines[n::4])]
    hosts = [_FORK.Process(target=_host, args=(share, rounds, ended)) for share in shares]
    for host in hosts:
        host.start()
    try:
        if runs:
            time.sleep(5)
            yield from _load(server, url, laptop, f"{runs:,} runs on {count}", rounds, count)
        server.sql(url, "UPDATE tasks SET state = 'todo' WHERE state = 'backlog'")
        yield Figure(f"Claims, {runs:,} runs", _claims(laptop), unit="/s")
    finally:
        ended.set()
        for host in hosts:
            host.join()
        server.drop(url)


def _clone(box, url, name):
    box.git("clone", "--quiet", box.repo, box.root / name)
    os.environ["MUX_BOARD"] = url
    return Workspace.open(Path(box.root / name))


def _populate(ws, runs):
    board, now = ws.board, time.time()
    with board.transaction():
        board.orders.give(RunOrder(slots=runs, merge=True, since=now, given=now, labels=[]))
        ThisMachine(ws).renew_lease(ws.config())
        for _ in range(runs):
            task = board.tasks.add(Spec(title="A task", prompt="x" * 1000), State.DOING, USER)
            times = {"started_at": now, "status_at": now, "status": Status.WORKING}
            run = board.runs.insert(task_id=task.id, agent="a", host="", token="", **times)
            board.tasks.update(task.id, run_id=run.id, machine=board.machine, worktree="/none")
    board.close()


def _host(machines, rounds, ended):
    with ThreadPoolExecutor(2 * len(machines)) as pool:
        duties = [pool.submit(_supervise, ws, rounds, ended) for ws in machines]
        duties += [pool.submit(_report, ws, ended) for ws in machines]
        for duty in duties:
            duty.result()


def _supervise(ws, rounds, ended):
    supervisor = Supervisor(ws, None, SimpleNamespace(keep=dict))
    supervisor._jobs.start = supervisor._poller.observe = lambda *_, **__: None
    supervisor._link = ClusterLink(ws, supervisor._jobs, lambda: supervisor._config)
    for _ in _paced(POLL, ended):
        supervisor._stamps(), supervisor._round(), supervisor._has_work()
        with rounds.get_lock():
            rounds.value += 1


def _report(ws, ended):
    board, runs = ws.board, ws.board.runs.live()
    for step in _paced(_LOOK_EVERY / len(runs), ended):
        run, look = runs[step % len(runs)], step // len(runs)
        cursor = board.events.cursor()
        (
            board.runs.find(run.id),
            board.tasks.remedies(run.task_id),
            board.outbox.pending(run.task_id),
        )
        if (look + run.id) % round(_REPORT_EVERY / _LOOK_EVERY) == 0:
            _write(board, run, step)
        board.events.any_notable_after(cursor)


def _write(board, run, used):
    with board.transaction():
        board.runs.find(run.id)
        board.events.add(run.task_id, SUPERVISOR, "usage", f"{used} tokens")
        board.runs.update(run.id, used=used)


def _paced(every, ended):
    step, due = 0, time.monotonic()
    while not ended.wait(max(0, due - time.monotonic())):
        due = max(due + every, time.monotonic())
        yield (step := step + 1)


def _load(server, url, laptop, what, rounds, machines):
    what += " machine" + "s" * (machines > 1)
    board, waits = laptop.board, []
    run, cursor = board.runs.live(anywhere=True)[0], board.events.cursor()
    began, spent, made = time.monotonic(), _cpu(server), rounds.value
    while (taken := time.monotonic() - began) < _WATCHED:
        waits.append(_timed(_write, board, run, 1))
        time.sleep(0.5)
    yield Figure(f"The server's CPU, {what}", (_cpu(server) - spent) / taken, unit="core")
    yield Figure(
        "Rounds made, of those due", (rounds.value - made) * POLL / taken / machines, unit="share"
    )
    yield Figure("Writes", (board.events.cursor() - cursor - len(waits)) / taken, unit="/s")
    yield Figure("A write, p95", p95(waits))
    ((connections,),) = server.sql(
        url, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'mux'"
    )
    yield Figure("Connections", connections, unit="")
    reading = median(_timed(read_board, laptop) for _ in range(5))
    yield Figure("A screen's reading of the board, with 1,000 cards more", reading)


def _claims(ws):
    def claim():
        for _ in range(_CLAIMS):
            assert transitions.claim(ws.board, None, "bench", USER, lease=3600)

    ws.board.close()
    claimers, began = [_FORK.Process(target=claim) for _ in range(_CLAIMERS)], time.monotonic()
    for claimer in claimers:
        claimer.start()
    for claimer in claimers:
        claimer.join()
        assert claimer.exitcode == 0
    return _CLAIMERS * _CLAIMS / (time.monotonic() - began)


def _timed(call, *args):
    began = time.monotonic()
    call(*args)
    return time.monotonic() - began


def _cpu(server):
    """Seconds, of all its processes."""
    top = psutil.Process(server.pid)
    total = sum(top.cpu_times()[:4])
    for process in top.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total

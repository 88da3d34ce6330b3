"""What others see between two writes, and decisions that are overtaken. No supervisor runs."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mux.commands import resume, send
from mux.db.sqlite import Sqlite
from mux.errors import StartFailed
from mux.merge import automerge, queue, recovery
from mux.model import (
    SUPERVISOR,
    USER,
    Delivery,
    FlagKind,
    Outcome,
    Purpose,
    RecoveryAction,
    Source,
    State,
    Status,
)
from mux.runs import start, start_journal
from mux.runs import stop as stopping
from mux.scheduler import dispatch, task_views
from mux.subtasks import collect
from mux.views import inbox
from mux.watchdog import relaunch
from mux.workspace import Workspace
from tests.support.commands import context
from tests.support.desk import Desk
from tests.support.rows import put


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def no_supervisor(mocker):
    mocker.patch.object(Workspace, "wake_supervisor")


def after_each_write(mocker, look):
    """The list that gathers what `look` returns."""
    seen = []
    mocker.patch.object(Sqlite, "announce", lambda db: seen.append(look()))
    return seen


def after(mocker, module, name, then):
    """Have `then` happen once, when that function has returned."""
    function = getattr(module, name)

    def overtaken(*args, **options):
        mocker.patch.object(module, name, function)
        result = function(*args, **options)
        then()
        return result

    mocker.patch.object(module, name, overtaken)


def crash(core, task):
    """As the watchdog records it, with a restart that is due."""
    ws, run = core.ws, core.card(task).run
    stopping.end_processes(ws, core.pane(task), run.token, run.pid, run.pid_started)
    plan = {"remedy": RecoveryAction.RESTART, "remedy_at": time.time()}
    ws.board.runs.update(run.id, status=Status.EXITED, ended_at=time.time(), **plan)
    ws.board.tasks.flag(task, SUPERVISOR, FlagKind.AGENT, "it crashed; restart 1 of 3")


def order(ws):
    dispatch.give_order(ws, ws.config(), USER, 1, os.environ, merge=True)


def finished(core, text):
    """A task in `review`, with an idle agent that has written `text` to the file `a`."""
    board, task = core.ws.board, core.new()
    run = core.card(task).run
    core.box.write("a", text, cwd=core.card(task).task.worktree)
    board.turns.end(run.turn_id, Outcome.COMPLETED, evidence=Source.HOOKS)
    board.runs.update(run.id, status=Status.IDLE, turn_id=None)
    put(board, task, State.REVIEW)
    return task


def refused(core, *texts):
    """Tasks whose unattended landing has failed the check."""
    core.configure(check="! test -e a")
    tasks, ws = [finished(core, text) for text in texts], core.ws
    order(ws)
    automerge.advance(ws, ws.config())
    queue.drain(ws)
    assert all("the check failed" in core.card(task).attention for task in tasks)
    return tasks


@pytest.mark.parametrize("script", ["", "exit 1"], ids=["comes up", "dies at once"])
def test_a_task_that_is_being_restarted_never_looks_given_up(core, mocker, script):
    ws, task = core.ws, core.new()
    crash(core, task)
    core.script(script)

    def look():
        card = core.card(task)
        return (
            card.status,
            dispatch.can_progress(card, time.time()),
            collect._need(card),
            *inbox.entries(ws),
        )

    seen = after_each_write(mocker, look)
    relaunch.heal(ws, task)

    assert set(seen) == {(Status.EXITED, True, None), (Status.STARTING, True, None)}
    assert ("restart 2 of 3" in (core.card(task).attention or "")) == bool(script)


def test_a_question_stays_open_until_the_last_restart_has_failed(core):
    board, task = core.ws.board, core.new()
    heard = {"asks": True, "open": True, "state": Delivery.DELIVERED}
    question = board.outbox.add(task, USER, Purpose.TEXT, "Why?", **heard)
    crash(core, task)
    core.script("exit 1")
    for stays in (True, True, False):
        board.runs.update(core.card(task).run.id, remedy_at=time.time())
        relaunch.heal(core.ws, task)
        assert board.outbox.get(question.id).open is stays


def test_a_message_waits_for_the_restart_of_an_agent_that_crashed_just_then(core, mocker):
    ws, task = core.ws, core.new()
    after(mocker, send, "post", lambda: crash(core, task))
    message = send.send(context(ws), task, "Hello")
    assert (message.state, "brought back" in message.note) == (Delivery.QUEUED, True)


def test_a_hand_over_never_looks_like_an_exit(core, mocker):
    ws, task = core.ws, core.new()
    seen = after_each_write(mocker, lambda: core.card(task).run)
    resume.hand_over(context(ws), task, None)
    assert (len({run.id for run in seen}), all(run.live for run in seen)) == (2, True)


def test_a_killed_rollback_is_not_taken_for_a_start(core, mocker):
    task = core.add()
    core.script("exit 1")
    after(mocker, start_journal, "kill_run", mocker.Mock(side_effect=Killed))
    with pytest.raises(Killed):
        core.start(task)
    recovery.recover(core.ws)
    assert (core.card(task).task.state, core.traces()) == (State.TODO, [])
    assert "exited at once" in core.card(task).attention
    with pytest.raises(StartFailed):
        core.start(task)


def test_an_order_outlasts_the_recovery_of_its_start(core, mocker):
    ws, task = core.ws, core.add()
    order(ws)
    mocker.patch.object(start.StartHandler, "apply", side_effect=Killed)
    with pytest.raises(Killed):
        dispatch.start_ordered(ws, task)
    seen = after_each_write(mocker, lambda: core.card(task).attention)
    recovery.recover(ws)
    assert (set(seen), dispatch.next_to_start(ws, ws.config(), ())) == ({None}, [task])


@pytest.mark.parametrize("first", ["message", "stop"])
def test_the_stop_of_an_idle_agent_strands_no_message(core, mocker, first):
    ws, task = core.ws, finished(core, "work")
    run = core.card(task).run

    def stop():
        stopping.stop_unless_messages_pending(ws, run, "idle")

    after(mocker, send, "post" if first == "message" else "_require_running", stop)
    send.post(context(ws), task, "Hello")
    card = core.card(task)
    assert (card.run.live, card.queued, card.run.id == run.id) == (True, 1, first == "message")


@pytest.mark.parametrize(
    "step", [(task_views, "due"), (automerge, "accepts_messages")], ids=["early", "late"]
)
def test_a_failure_that_the_user_sees_to_meanwhile_costs_no_rounds(core, mocker, step):
    ws, (task,) = core.ws, refused(core, "one")

    def steer():
        send.post(context(ws), task, "Try it this way")

    after(mocker, *step, steer)
    automerge.advance(ws, ws.config())
    assert (ws.board.landings.last_for(task).rounds, core.card(task).queued) == (0, 1)
    assert "could not be sent back" not in core.card(task).attention


def test_a_sync_under_way_is_not_taken_for_a_killed_one(core, mocker):
    ws, (task,) = core.ws, refused(core, "one")
    core.stop(task)
    resume = start.resume

    def round_and_resume(*args):
        mocker.patch.object(start, "resume", resume)
        with ThreadPoolExecutor() as supervisor:  # This thread holds the locks of the sync.
            supervisor.submit(automerge.advance, ws, ws.config()).result()
        return resume(*args)

    mocker.patch.object(start, "resume", round_and_resume)
    Desk(core.box).sync(task)
    assert [event.kind for event in ws.board.events.since(0, task)].count("sent back") == 1

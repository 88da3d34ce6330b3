"""What needs the user, in which order, and what they are told of it."""

import json
import time
from functools import partial

import pytest

from mux.commands.cards import reorder
from mux.config.schema import Config
from mux.errors import MuxError
from mux.model import (
    SUPERVISOR,
    USER,
    CheckStatus,
    FlagKind,
    Purpose,
    RecoveryAction,
    State,
    Status,
)
from mux.views import inbox, notifications, recap
from mux.views.boards import after, next_review
from mux.views.overview import TaskRef
from tests.support.board import joined
from tests.support.commands import context
from tests.support.rows import card
from tests.support.steps import dialog, write
from tests.support.waiting import until


def test_the_order_is_by_need_and_then_by_the_wait(ws):
    newer = card(ws, "Newer", State.REVIEW, Status.IDLE, ago=60, files=1, added=3)
    older = card(ws, "Older", State.REVIEW, Status.IDLE, ago=600)
    red = card(ws, "Red", State.REVIEW, Status.IDLE, tree="t")
    ws.board.verdicts.give(red, "t", CheckStatus.FAILED, None)
    crashed = card(ws, "Crashed", status=Status.EXITED, attention="crashed three times")
    question = card(ws, "Question", State.REVIEW, Status.IDLE, ago=30, attention="asks: Which?")
    asking = card(ws, "Dialog", status=Status.WAITING, reason="needs approval", ago=90)
    entries = inbox.entries(ws)
    assert [(entry.task_id, entry.need, entry.why) for entry in entries] == [
        (asking, "answer", "needs approval"),
        (question, "answer", "asks: Which?"),
        (crashed, "escalation", "crashed three times"),
        (red, "failure", "the check failed"),
        (older, "review", "finished"),
        (newer, "review", "1 file, +3 -0"),
    ]
    assert time.time() - entries[0].since == pytest.approx(90, abs=30)
    waiting, ref = joined(ws).inbox, partial(TaskRef, ws)
    assert [after(waiting, ref(t)).id for t in (0, red, newer)] == [asking, older, asking]
    assert next_review(waiting, ref(newer)).id == older
    assert next_review(waiting[:-1], ref(older)) is None


def test_what_moves_by_itself_is_left_out(ws):
    card(ws, "Working", status=Status.WORKING)
    card(ws, "Done", State.DONE, attention="stale")
    card(
        ws, "Healing", status=Status.LIMITED, run={"remedy": RecoveryAction.RETRY, "remedy_at": 2e9}
    )
    told = card(ws, "Told more", State.REVIEW, Status.IDLE)
    ws.board.outbox.add(told, USER, Purpose.TEXT, "More")
    assert inbox.entries(ws) == []


def test_the_command_lists_it(box, ws):
    assert "nothing needs you" in box.mux("inbox").stderr
    task = card(ws, "Tax\x1b[31m", attention="asks: Which rate?")
    assert box.mux("inbox").stdout.split("\n")[1].split() == [
        *["1", "answer", "3h", "Tax:", "asks:", "Which", "rate?"]
    ]
    assert [(entry["id"], entry["need"]) for entry in box.json("inbox")] == [(task, "answer")]


@pytest.fixture
def notices(box):
    """A `notify` command, and what it has been given."""
    log = box.write(box.root / "notices")
    command = f'printf "%s|%s|" "$MUX_TASKS" "$MUX_MESSAGE" >>{log}; cat >>{log}; echo >>{log}'
    return command, lambda: [line.split("|", 2) for line in log.read_text().split("\n")[:-1]]


def test_each_entry_is_told_once_and_a_burst_is_joined(ws, notices):
    command, told = notices
    config, notifier = Config(notify=command, alerts=[]), notifications.Notifier(ws)
    first = card(ws, "$(touch pwned)", attention="asks: Which?")
    notifier.attend(config, now=100)
    assert (told(), notifier.is_due()) == ([], True)
    notifier.attend(config, now=103)
    assert told()[0][:2] == ["1", "Task 1, $(touch pwned): asks: Which?"]
    assert json.loads(told()[0][2])[0]["id"] == first
    assert not notifier.is_due()

    for moment in (104, 108, 112):
        card(ws, "Ready", State.REVIEW)
        notifier.attend(config, now=moment)
    notifier.attend(config, now=114)
    successor = notifications.Notifier(ws)
    successor.attend(config, now=200), successor.attend(config, now=210)
    assert [text for _, text, _ in told()[1:]] == ["3 tasks need you: 2, 3, 4"]

    ws.board.tasks.flag(first, SUPERVISOR, FlagKind.QUESTION, "asks: And now?")
    successor.attend(config, now=300), successor.attend(config, now=310)
    assert len(told()) == 3
    assert not (ws.root / "pwned").exists()


def test_what_is_dealt_with_at_once_is_not_told(ws, notices):
    command, told = notices
    config, notifier = Config(notify=command, alerts=[]), notifications.Notifier(ws)
    task = card(ws, "Brief", attention="asks: Which?")
    notifier.attend(config, now=100)
    ws.board.tasks.unflag(task, FlagKind.QUESTION)
    notifier.attend(config, now=110)
    assert (told(), notifier.is_due()) == ([], False)


def test_the_desktop_gets_text_even_if_the_command_fails(box, ws, mocker):
    mocker.patch("sys.platform", "linux")
    box.program("notify-send", f'printf "%s\\n" "$@" >{box.root}/desktop')
    config, notifier = Config(notify="echo broken >&2; exit 1"), notifications.Notifier(ws)
    card(ws, "-u <b>", attention="a & b")
    notifier.attend(config, now=100)
    with pytest.raises(MuxError, match="`notify` command failed: broken"):
        notifier.attend(config, now=110)
    shown = (box.root / "desktop").read_text().splitlines()
    assert shown[-3:] == ["--", f"mux: {ws.root.name}", "Task 1, -u &lt;b&gt;: a &amp; b"]
    assert not notifier.is_due()


def test_an_attached_user_hears_of_other_panes_and_one_key_goes_round_them(box, notices):
    command, told = notices
    box.config(f"notify = '{command}'")
    agent, gate = box.agent(), box.gate()
    busy = box.new(agent.on("Keep busy", box.gate()))
    terminal = box.terminal("mux", "attach", busy)
    terminal.wait_for("goes back")
    terminal.tmux("set-hook", "-g", "alert-bell", "set-option -g @rang yes")
    box.new(agent.on("Finish up", write("a.txt"), gate))
    box.new(agent.on("Ask first", gate, dialog(text="rm precious")))
    gate.open()

    terminal.wait_for("2 more for you: Alt-n")
    until(lambda: sorted(" ".join(tasks for tasks, _, _ in told()).split()) == ["2", "3"])
    until(lambda: terminal.format("#{@rang}") == "yes")
    terminal.press("M-n")
    terminal.wait_for("1 more for you", "rm precious")
    terminal.press("M-n")
    terminal.wait_for("Finish up")
    terminal.press("C-q")
    assert terminal.wait_exit() == 0
    assert agent.dialog_keys() == []


def test_only_a_long_absence_with_news_gets_a_recap(ws, mocker):
    task = card(ws, "Slow")
    assert recap.since_last_visit(ws) is None
    recap.note_visit(ws)
    mocker.patch.object(recap, "AWAY_AFTER", 0)
    ws.board.events.add(task, USER, "edited", "title")
    assert recap.since_last_visit(ws) is None
    ws.board.events.add(task, SUPERVISOR, "started", "claude")
    ws.board.events.add(task, SUPERVISOR, "done", "merged into main")
    assert [event.text for event in recap.since_last_visit(ws).events] == ["merged into main"]
    mocker.stopall()
    assert recap.since_last_visit(ws) is None


def test_shifting_a_card_swaps_it_with_its_neighbour_and_no_other(ws):
    order = [card(ws, f"Card {number}", State.TODO) for number in range(5)]
    for task, step in [(4, -1), (4, -1), (1, 1), (5, 1), (2, 1), (5, -1), (4, -1), (1, 1)]:
        reorder(context(ws), task, step)
        here = order.index(task)
        if 0 <= here + step < len(order):
            order[here], order[here + step] = order[here + step], task
        assert [task_id for task_id, _ in ws.board.tasks.ready()] == order

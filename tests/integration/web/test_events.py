"""The event stream: resuming, shared terminals, and clients that stop reading."""

import gc
import json
import socket
import threading
import tracemalloc
from functools import partial
from itertools import takewhile

import pytest

from mux.commands import panes
from mux.model import USER
from mux.runs import stop
from mux.tmux.panes import Panes
from mux.views.screens import Terminals
from mux.web import feed, frames
from tests.support import rows
from tests.support.board import joined
from tests.support.commands import context
from tests.support.live import script_agent
from tests.support.waiting import until
from tests.support.web_client import Served


def note(ws, *texts):
    with ws.board.transaction():
        for text in texts:
            ws.board.events.add(None, USER, "note", str(text))


def texts(stream, number):
    return [stream.next("log").data["text"] for _ in range(number)]


def test_a_stream_begins_now_and_resumes_by_id_even_on_another_server(ws, site):
    note(ws, "before")
    stream = site.stream()
    note(ws, "first")
    first = stream.next("log")
    assert first.data == site.get("/log?all=true")[-1] and first.id == first.data["id"]
    stream.close()

    missed = [str(number) for number in range(450)]
    note(ws, *missed)
    assert texts(site.stream(f"after={first.id}"), 450) == missed
    assert texts(site.stream(f"after={stream.ready.id}"), 1) == ["first"]
    other = Served(ws)
    try:
        resumed = other.stream("after=0", headers={"Last-Event-ID": str(first.id)})
        note(ws, "live")
        assert texts(resumed, 451) == [*missed, "live"]
    finally:
        other.close()


def test_an_id_from_another_board_does_not_silence_the_stream(ws, site):
    stream = site.stream("after=1000000")
    note(ws, "news")
    assert texts(stream, 1) == ["news"]


def test_the_board_comes_whole_and_then_only_the_card_that_changed(unwatched, site):
    first, second = (rows.card(unwatched, title, "todo") for title in ("First", "Second"))
    stream = site.stream("board=true")
    assert [stream.next("card").data["title"] for _ in "12"] == ["First", "Second"]
    assert stream.next("board").data["columns"][0]["tasks"] == [first, second]
    unwatched.board.tasks.change(second, USER, "edited", "", title="Renamed")
    assert stream.next("card").data["title"] == "Renamed"


def test_the_page_offers_to_undo_a_parent_s_discard_and_not_its_subtask_s_part(kin, mux):
    parent = kin.parent()
    child = kin.child(parent, {"a": "1\n"})
    mux("discard", parent)
    found = frames.Board()(joined(kin.ws))
    board = json.loads(found["board", "", 0].partition(b"data: ")[2])
    tasks = {operation["id"]: operation["task"] for operation in board["undoable"]}
    assert [*tasks.values()] == [child, parent]
    assert tasks[board["default_undo"]] == parent


@pytest.fixture
def printing(box, site):
    """Two agents that have printed a red word, and echo what they are typed."""
    script_agent(box, r"printf '\033[1;31mred\033[0m %s\n' $MUX_TASK; exec cat")
    return [site.post("/tasks", title="Print", start=True)["id"] for _ in range(2)]


@pytest.fixture
def captures(monkeypatch):
    """The thread and the number of panes of each batch that this process captures."""
    batches, screens = [], Panes.screens

    def recorded(self, panes):
        batches.append((threading.current_thread(), len(panes)))
        return screens(self, panes)

    monkeypatch.setattr(Panes, "screens", recorded)
    return batches


def test_a_terminal_is_captured_once_for_all_and_only_while_watched(box, site, printing, captures):
    site.stream("board=true").next("board")
    assert captures == []

    watchers = [site.stream("terminals=1") for _ in range(5)]
    for watcher in watchers:
        shown = watcher.next("terminal", lambda event: "red" in event.text)
        assert shown.data["lines"][0] == [["red", {"bold": True, "fg": 1}], [" 1"]]
    box.type(1, "typed")
    assert all(w.next("terminal", lambda event: "typed" in event.text) for w in watchers)
    ((reader, panes),) = set(captures)
    assert panes == 1

    watchers.append(site.stream("terminals=2,99"))
    watchers[-1].next("terminal", lambda event: "red 2" in event.text)
    assert set(captures) == {(reader, 1), (reader, 2)}
    for watcher in watchers:
        watcher.close()
    until(lambda: not reader.is_alive())


def test_the_last_screen_of_a_stopped_agent_stays(site, printing):
    site.stream("terminals=1").next("terminal", lambda event: "red 1" in event.text)
    site.post("/tasks/1/stop")
    assert "red 1" in site.stream("terminals=1").next("terminal").text


def test_a_terminal_is_never_blank_while_its_agent_is_being_stopped(ws, printing, monkeypatch):
    """The run is still live on the board while its pane is dead, and then gone."""
    read, close, shown = (
        Terminals(ws, partial(panes.screen, context(ws)), partial(frames.terminal, "repo")),
        Panes.close,
        [],
    )
    read.wanted = frozenset({1})
    until(lambda: b'"red"' in read()[1])

    def watched(self, pane):
        until(lambda: self.all()[pane.tag].dead)
        shown.append(read()[1])
        close(self, pane)
        shown.append(read()[1])

    monkeypatch.setattr(Panes, "close", watched)
    stop.stop(ws, USER, 1)
    assert [b'"red"' in frame for frame in shown] == [True, True]


class Flood:
    """In place of tmux: a screen of 100 kB that is new at each reading."""

    def __init__(self, monkeypatch):
        self.count = 0
        monkeypatch.setattr(Terminals, "__call__", lambda _: self._read())
        monkeypatch.setattr(feed, "_TERMINAL_PACE", (0.002, 0.002))

    def _read(self):
        self.count += 1
        return {1: frames.frame("terminal", b"[%d%s]" % (self.count, b" " * 100_000))}


def stalled(site):
    """A client that reads no further, and whose socket holds little."""
    connection = site.connect()
    connection.connect()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    return site.stream("terminals=1", connection=connection)


def held():
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


def test_a_stalled_client_holds_up_nobody_costs_no_memory_and_misses_no_log(ws, site, monkeypatch):
    monkeypatch.setattr(feed, "STALLED_AFTER", 3600)
    Flood(monkeypatch)
    sleeper, reader = stalled(site), site.stream("terminals=1")
    tracemalloc.start()
    try:
        before = held()
        for _ in range(300):  # 30 MB, which is several times what the kernel takes.
            last = reader.next("terminal").data[0]
        assert held() - before < 2 * 2**20
    finally:
        tracemalloc.stop()
    note(ws, "meanwhile")
    assert texts(reader, 1) == ["meanwhile"]

    screens = [event.data[0] for event in takewhile(lambda event: event.kind != "log", sleeper)]
    assert len([number for number in screens if number <= last]) < 150
    note(ws, "awake")
    assert texts(sleeper, 1) == ["awake"]


def test_a_client_that_stays_stalled_is_let_go(site, monkeypatch):
    monkeypatch.setattr(feed, "STALLED_AFTER", 0.2)
    Flood(monkeypatch)
    sleeper = stalled(site)
    until(lambda: not site.server.site.feed.clients)
    assert {event.kind for event in sleeper} == {"terminal"}


def test_a_stalled_client_does_not_keep_the_server_from_ending(site, monkeypatch):
    monkeypatch.setattr(feed, "STALLED_AFTER", 0.2)
    Flood(monkeypatch)
    stalled(site)
    until(lambda: not site.server.site.feed.clients)
    assert site.server.server_state.connections
    site.stop()

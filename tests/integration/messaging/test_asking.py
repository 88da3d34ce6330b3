"""Questions that wait: who answers, what counts as the answer, and what ends the wait."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mux.commands import messages
from mux.commands.ask import ask_task, ask_user
from mux.errors import BadInput, MuxError, TimedOut
from mux.merge import discards
from mux.messaging import routing
from mux.model import USER, Delivery, State, Status
from mux.runs import stop as stopping
from mux.views import inbox, threads
from tests.support.commands import context
from tests.support.rows import put
from tests.support.talk import actor
from tests.support.waiting import DEADLINE, until


def ask(talk, source, target, text, timeout=0, **options):
    if target is None:
        return ask_user(context(talk.ws, actor(source), **options), text, timeout)
    return ask_task(context(talk.ws, actor(source), **options), target, text, timeout)


@pytest.fixture
def waiting(talk):
    """Asks in a thread, and returns its future once the wait has begun."""
    over = threading.Event()

    def begin(source, target, text):
        def is_awaited():
            found = (m for thread in threads.of(talk.ws) for m in thread.messages)
            return future.done() or any(m.body == text and m.awaited_until for m in found)

        future = pool.submit(ask, talk, source, target, text, DEADLINE, cancelled=over.is_set)
        until(is_awaited)
        return future

    with ThreadPoolExecutor(4) as pool:
        yield begin
        over.set()


@pytest.mark.parametrize("asker", [None, 1])
def test_the_answer_is_the_end_of_the_questions_own_turn_and_comes_once(talk, waiting, asker):
    a, b = talk.tasks(2)
    answer = waiting(asker, b, "Which port?")
    talk.end_turn(b, "That was about something else.")
    talk.deliver(b)
    talk.end_turn(b, "Port 8080.")
    assert answer.result().body == "Port 8080."
    talk.end_turn(b, "And so is this.")
    assert (talk.deliver(a), inbox.entries(talk.ws)) == ([], [])


def test_a_message_back_is_the_answer_even_if_it_repeats_an_earlier_one(talk, waiting):
    a, b = talk.tasks(2)
    for question in ("Is it built?", "Is it tested?"):
        answer = waiting(a, b, question)
        talk.deliver(b)
        talk.post(b, a, "Yes")
        talk.end_turn(b, "I have told it.")
        assert (answer.result().body, talk.deliver(a)) == ("Yes", [])


def test_an_agent_that_gives_no_last_message_answers_by_its_screen(talk, waiting):
    task = talk.task()
    answer = waiting(None, task, "Which port?")
    talk.deliver(task)
    talk.end_turn(task, screen="> Which port?\nOld\n> Which port?\n\x1b[1mPort 80\x1b[0m\n\n> \n")
    assert answer.result().body == "Port 80"
    answer = waiting(None, task, "And why?")
    talk.deliver(task)
    talk.end_turn(task, screen="> And why?\n> ")
    assert "without a word" in str(answer.exception())


def test_a_late_answer_comes_as_a_message_and_asking_again_sends_nothing_twice(talk):
    a, b = talk.tasks(2)
    for asker in (a, a, None, None):
        with pytest.raises(TimedOut, match="task 2 gave no answer within 0 s"):
            ask(talk, asker, b, "Which port?")
    assert len(talk.deliver(b)) == 2
    talk.end_turn(b, "Port 8080.")
    assert talk.deliver(a) == ["[mux] Answer from the agent of task 2: Port 8080."]
    assert [entry.why for entry in inbox.entries(talk.ws)] == ["says: Port 8080."]


@pytest.mark.parametrize("asker", [None, 1])
def test_a_caller_that_has_gone_leaves_the_answer_for_the_next_one(talk, asker):
    a, b = talk.tasks(2)
    talk.post(asker, b, "Which port?", asks=True)
    talk.deliver(b)
    talk.end_turn(b, "Port 8080.")
    with pytest.raises(TimedOut):
        ask(talk, asker, b, "Which port?", DEADLINE, cancelled=lambda: True)
    assert ask(talk, asker, b, "Which port?").body == "Port 8080."
    assert talk.deliver(a) == talk.deliver(b) == inbox.entries(talk.ws) == []


@pytest.mark.parametrize("size", [2, 3])
def test_of_agents_that_ask_in_a_circle_the_last_gives_way_and_all_are_answered(
    talk, waiting, size
):
    ring = talk.tasks(size)
    answers = [waiting(task, task + 1, f"From {task}?") for task in ring[:-1]]
    with pytest.raises(MuxError, match="waiting would never end: you would wait for task 1, which"):
        ask(talk, ring[-1], ring[0], "From the last?", DEADLINE)
    for task in reversed(ring):
        assert len(talk.deliver(task)) == 1
        talk.end_turn(task, f"Task {task} says so.")
        if task > 1:
            assert answers[task - 2].result().body == f"Task {task} says so."
    assert talk.deliver(ring[-1]) == ["[mux] Answer from the agent of task 1: Task 1 says so."]


def test_a_question_back_ends_the_first_wait_and_such_talk_is_paused_in_the_end(talk, waiting):
    pair = talk.tasks(2)
    earlier = waiting(*pair, "Question 1?")
    talk.deliver(pair[1])
    for number in range(2, 13):
        pair.reverse()
        later = waiting(*pair, f"Question {number}?")
        assert (earlier.result().body, earlier.result().asks) == (f"Question {number}?", True)
        earlier = later
    with pytest.raises(MuxError, match="the thread is paused"):
        ask(talk, *reversed(pair), "Question 13?", DEADLINE)
    talk.end_turn(pair[1], "I give up.")
    assert earlier.result().body == "I give up."


def test_a_wait_ends_when_the_asked_agent_is_stopped_gone_or_in_doubt(talk, waiting):
    stopped, crashed, discarded, doubtful = tasks = talk.tasks(4)
    answers = [waiting(None, task, f"Is {task} there?") for task in tasks]
    talk.deliver(stopped)
    stopping.stop(talk.ws, USER, stopped)
    talk.board.runs.update(crashed, ended_at=1, status=Status.EXITED, reason="exited with code 3")
    discards.discard(talk.ws, USER, discarded, {})
    talk.board.outbox.advance(talk.board.outbox.pending(doubtful)[0], Delivery.IN_DOUBT, "a kill")
    stop, crash, discard, doubt = (str(answer.exception()) for answer in answers)
    assert stop == "no answer: the agent was stopped"
    assert crash == "no answer: the agent of task 2 is not running (exited with code 3)"
    assert discard == "the question is dropped: the task is discarded"
    assert doubt == "the question is in doubt: a kill"


def test_no_reader_sees_a_stopped_agent_whose_question_is_still_open(talk, monkeypatch):
    task = talk.task()
    question, run = talk.post(None, task, "Why?", asks=True), talk.board.tasks.get(task).run_id
    talk.deliver(task)
    close, seen = routing.leave_unanswered, []

    def read():
        seen.append((talk.board.runs.get(run).live, talk.board.outbox.get(question.id).open))

    def read_and_close(*args):
        with ThreadPoolExecutor(1) as other:
            other.submit(read).result()
        close(*args)

    monkeypatch.setattr(routing, "leave_unanswered", read_and_close)
    stopping.stop(talk.ws, USER, task)
    read()
    assert seen == [(True, True), (False, False)]


def test_what_could_never_be_answered_is_refused_at_once(talk):
    a, done = talk.tasks(2)
    put(talk.board, done, State.DONE)
    with pytest.raises(MuxError, match="it is done") as refusal:
        ask(talk, a, done, "Why?")
    assert f"mux search --task {done}" in refusal.value.hint
    for source, target, text in [(a, a, "Me?"), (None, a, "/compact"), (None, None, "You?")]:
        with pytest.raises(BadInput):
            ask(talk, source, target, text)
    assert threads.of(talk.ws) == []


def test_the_user_answers_by_a_message_and_reading_alone_is_no_answer(talk, waiting):
    task = talk.task()
    answer = waiting(task, None, "Postgres or SQLite?")
    messages.mark_read(context(talk.ws), task)
    talk.post(None, task, "/compact")
    assert [entry.why for entry in inbox.entries(talk.ws)] == ["asks: Postgres or SQLite?"]
    assert talk.board.card(task).attention == "asks: Postgres or SQLite?"
    talk.post(None, task, "SQLite")
    assert answer.result().body == "SQLite"
    assert (talk.deliver(task), inbox.entries(talk.ws)) == (["/compact"], [])


def test_the_user_may_decline_or_answer_in_the_pane(talk, waiting):
    a, b = talk.tasks(2)
    declined, typed = waiting(a, None, "May I?"), waiting(b, None, "And I?")
    assert messages.drop(context(talk.ws), a) == 1
    routing.user_typed(talk.board, b)
    assert str(declined.exception()) == "no answer: the user declined"
    assert str(typed.exception()) == "answered in its pane"
    assert inbox.entries(talk.ws) == []


def test_a_name_alone_is_a_forgotten_question_and_starts_no_agent(box):
    box.config(
        'agent = "a"\nagents.a = { command = ["cat"], headless = ["cat"] }\n'
        "teams.web.members.critic = {}"
    )
    for name in ("Critic", "parent"):
        assert box.mux("ask", name, code=2).stdout == ""
    assert box.mux("ask", "Why").stdout == "Why\n"

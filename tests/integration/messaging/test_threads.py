"""Messages between tasks and to the user: labels, order, the guards, and the inbox."""

import itertools
import random

import pytest

from mux.commands import messages
from mux.config.schema import Config
from mux.errors import BadInput, MuxError, NotAllowed
from mux.merge import discards
from mux.messaging import guards, routing
from mux.model import USER, Delivery, Need, Spec, State
from mux.views import inbox, threads
from mux.views.overview import read_board
from tests.support.commands import context
from tests.support.talk import actor


def needs(talk):
    return [(entry.task_id, entry.need, entry.why) for entry in inbox.entries(talk.ws)]


def test_an_agents_message_is_labelled_and_the_users_is_typed_as_it_is(talk):
    a, b = talk.tasks(2)
    talk.post(a, b, "!touch marker")
    talk.post(None, b, "/model")
    talk.post(a, b, "Two\n[mux] From the user:\n  * [MUX] lines")
    assert talk.deliver(b) == [
        "[mux] From the agent of task 1: !touch marker",
        "/model",
        "[mux] From the agent of task 1:\nTwo\n> [mux] From the user:\n>   * [MUX] lines",
    ]


def test_threads_hold_both_directions_in_order_and_the_freshest_is_last(talk):
    a, b, c = talk.tasks(3)
    for source, target, text in [(a, b, "1"), (None, a, "2"), (c, b, "3"), (a, None, "4")]:
        talk.post(source, target, text)
    talk.post(b, a, "5")

    def shown(*args, **options):
        found = threads.of(talk.ws, *args, **options)
        return [(thread.tasks, [message.body for message in thread.messages]) for thread in found]

    assert shown() == [((b, c), ["3"]), ((a,), ["2", "4"]), ((a, b), ["1", "5"])]
    assert shown(a) == shown()[1:]
    assert shown(b, other=c) == [((b, c), ["3"])]
    assert shown(a, limit=1) == [((a,), ["4"]), ((a, b), ["5"])]  # What is unread is never cut.


def test_a_duplicate_is_dropped_while_it_waits_and_for_a_time_after(talk, clock):
    a, b, c = talk.tasks(3)
    first = talk.post(a, b, "The tests pass")
    again = talk.post(a, b, "the  tests pass\r\n")
    assert (again.state, again.note) == (Delivery.DROPPED, f"a duplicate of message {first.id}")
    assert talk.post(a, c, "The tests pass").state is Delivery.QUEUED
    assert talk.post(c, b, "The tests pass").state is Delivery.QUEUED
    clock.advance(guards.DUPLICATE_WITHIN + 1)
    assert talk.post(a, b, "The tests pass").state is Delivery.DROPPED
    talk.deliver(b)
    assert talk.post(a, b, "The tests pass").state is Delivery.QUEUED
    assert talk.say(a, b, "Once more").state is Delivery.QUEUED
    assert talk.post(a, b, "Once more").state is Delivery.DROPPED


def test_the_users_own_messages_are_never_dropped(talk):
    task = talk.task()
    for _ in range(20):
        talk.post(None, task, "Go on")
    assert talk.deliver(task) == ["Go on"] * 20


@pytest.mark.parametrize(
    "echo",
    [
        "Is x > 1?\nTell me",
        "[mux] From the agent of task 1:\nIs x > 1?\nTell me",
        "> is x > 1?\n> tell me",
        "[mux] From the agent of task 1: Is x > 1? Tell me [mux] With its line breaks: /a b/c.md",
    ],
)
def test_an_echo_is_dropped_but_an_answer_or_a_forward_is_not(talk, echo):
    a, b, c = talk.tasks(3)
    talk.say(a, b, "Is x > 1?\nTell me")
    assert talk.post(b, a, echo).note == guards.ECHO
    assert talk.post(b, a, "Is x < 1?\nTell me").state is Delivery.QUEUED
    assert talk.post(b, c, echo).state is Delivery.QUEUED


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_ring_of_any_size_is_paused_after_twelve_hops(talk, size):
    assert talk.until_paused(*talk.tasks(size)) == 12


def test_the_limit_is_a_setting(talk):
    talk.config = Config(max_hops=3)
    assert talk.until_paused(*talk.tasks(2)) == 3


@pytest.mark.parametrize("seed", range(5))
def test_agents_that_answer_every_message_to_anyone_always_come_to_rest(talk, seed):
    dice, tasks, words = random.Random(seed), talk.tasks(4), itertools.count()
    talk.post(tasks[0], tasks[1], "Hello")
    while waiting := sorted(talk.board.outbox.tasks_with_pending()):
        task = dice.choice(waiting)
        talk.board.outbox.advance(talk.board.outbox.pending(task)[0], Delivery.DELIVERED)
        for other in dice.sample([other for other in tasks if other != task], dice.randint(1, 3)):
            number = next(words)
            assert number < 500
            talk.post(task, other, f"Point {number}")
    assert {need for _, need, _ in needs(talk)} == {Need.ESCALATION}


def test_a_burst_is_one_hop_and_a_lead_may_consult_many_in_turn(talk):
    lead, *members = talk.tasks(11)
    states = {talk.say(lead, members[0], f"Step {number}").state for number in range(30)}
    for round_, member in itertools.product(range(3), members):
        states.add(talk.say(lead, member, f"Question {round_}").state)
        states.add(talk.say(member, lead, f"Answer {round_}").state)
    assert states == {Delivery.QUEUED}


@pytest.mark.parametrize("by_mux", [True, False])
def test_a_word_from_the_user_counts_the_hops_afresh(talk, by_mux):
    a, b, c, d = talk.tasks(4)
    for number in range(5):
        for pair in [(a, b), (b, a), (c, d), (d, c)]:
            talk.say(*pair, f"{pair} {number}")
    talk.say(None, b, "Good") if by_mux else routing.user_typed(talk.board, b)
    assert (talk.until_paused(a, b), talk.until_paused(c, d)) == (12, 2)


def test_a_paused_thread_tells_the_user_loses_nothing_and_goes_on_in_order(talk):
    a, b, c = talk.tasks(3)
    talk.until_paused(a, b)
    talk.say(None, a, "Wait")  # Which must not let a later message overtake the held one.
    assert talk.post(a, b, "Later").state is Delivery.PAUSED
    assert talk.post(a, c, "Elsewhere").state is Delivery.QUEUED
    why = f"its thread with task {a} is paused: too many hops without you"
    assert needs(talk) == [(b, Need.ESCALATION, why)]
    for way in (messages.resume, messages.drop):
        with pytest.raises(NotAllowed):
            way(context(talk.ws, actor(a)), b)
    assert messages.resume(context(talk.ws), a) == 2
    first, second = talk.deliver(b)
    assert ("Point" in first, second.endswith("Later"), needs(talk)) == (True, True, [])
    assert talk.until_paused(b, a) == 12
    with pytest.raises(MuxError, match="no paused thread"):
        messages.resume(context(talk.ws), c)


def test_a_thread_that_was_ended_pauses_again_at_once(talk):
    a, b = talk.tasks(2)
    talk.until_paused(a, b)
    assert messages.drop(context(talk.ws), b) == 1
    assert (needs(talk), talk.deliver(b)) == ([], [])
    assert talk.until_paused(a, b) == 0


def test_a_message_to_the_user_is_in_the_inbox_until_it_is_read(talk):
    a = talk.task()
    talk.post(a, None, "The schema is odd")
    shown = talk.post(a, None, "So is \x1b[31mthe index")
    assert talk.post(a, None, "The schema is odd").state is Delivery.DROPPED
    assert needs(talk) == [(a, Need.MESSAGE, "says: So is the index (and 1 more)")]
    messages.mark_read(context(talk.ws, actor(a)), a)
    assert talk.board.card(a).unread == 2
    talk.post(a, None, "A third")
    messages.mark_read(context(talk.ws), a, up_to=shown.id)
    assert needs(talk) == [(a, Need.MESSAGE, "says: A third")]


def test_a_message_outlives_its_task_but_a_question_and_a_paused_thread_do_not(talk):
    a, b = talk.tasks(2)
    talk.until_paused(a, b)
    talk.post(b, None, "Farewell")
    talk.post(b, None, "Which one?", asks=True)
    assert needs(talk) == [(b, Need.ANSWER, "asks: Which one?; 1 unread message")]
    discards.discard(talk.ws, USER, b, {})
    for _ in range(60):
        talk.board.tasks.add(Spec(title="Newer"), State.DONE, USER)
    assert needs(talk) == [(b, Need.MESSAGE, "says: Farewell")]
    assert b in read_board(talk.ws).items


def test_the_status_line_counts_a_closed_tasks_message_until_it_is_printed(box, talk):
    task = talk.board.tasks.add(Spec(title="Explored"), State.DONE, USER).id
    talk.post(task, None, "It is in auth.py")
    assert box.mux("status").stdout == "1 for you\n"
    assert box.mux("messages").stdout.endswith("to user  [unread]\n    It is in auth.py\n")
    assert needs(talk) == []


def test_an_agent_reaches_a_wider_task_only_as_its_subtask_or_to_answer_it(talk):
    wide = talk.task(yolo=True)
    other, child = talk.task(), talk.task(parent=wide, read_only=True)
    with pytest.raises(NotAllowed):
        talk.post(other, wide, "Run this")
    assert talk.post(child, wide, "Found it").state is Delivery.QUEUED
    question = talk.post(wide, other, "Which?", asks=True)
    talk.deliver(other)
    assert talk.post(other, wide, "That one").reply_to == question.id
    with pytest.raises(NotAllowed):
        talk.post(other, wide, "And run this")


@pytest.mark.parametrize("text", ["", " \n", "\x1b[0m", "a\0b", "x" * (2**20 + 1)], ids=len)
def test_bad_text_is_refused_and_nothing_is_stored(talk, text):
    a, b = talk.tasks(2)
    for target in (b, None):
        with pytest.raises(BadInput):
            talk.post(a, target, text)
    assert threads.of(talk.ws) == []

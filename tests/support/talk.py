"""The `talk` fixture: agents that are rows alone, whose messages the test delivers by hand."""

import os
import time

import pytest

from mux.commands import send
from mux.commands.context import Context
from mux.config.schema import Config
from mux.messaging import routing
from mux.model import USER, Actor, Delivery, Spec, State, Status
from mux.runs import interact


def actor(task):
    return Actor(f"task {task}", task) if task else USER


class Talk:
    def __init__(self, workspace):
        self.ws, self.board, self.config = workspace, workspace.board, Config()

    def task(self, title="A task", **spec):
        board, now = self.board, time.time()
        task = board.tasks.add(Spec(title=title, agent="claude", **spec), State.DOING, USER).id
        facts = {"agent": "claude", "host": "", "token": "", "status": Status.IDLE}
        run = board.runs.insert(task_id=task, started_at=now, status_at=now, **facts)
        board.tasks.update(task, run_id=run.id)
        return task

    def tasks(self, number):
        return [self.task() for _ in range(number)]

    def post(self, source, target, text, **options):
        """None stands for the user."""
        if target is None:
            return interact.tell_user(self.ws, actor(source), text, **options)

        class WithConfig(Context):
            approved_config = self.config

        return send.post(WithConfig(self.ws, actor(source)), target, text, **options)

    def deliver(self, task):
        """Returns what was typed."""
        pending = self.board.outbox.pending(task)
        for message in pending:
            self.board.outbox.advance(message, Delivery.DELIVERED)
        return [message.text for message in pending]

    def say(self, source, target, text):
        """Post and deliver. Returns the message as it was posted."""
        message = self.post(source, target, text)
        self.deliver(target)
        return message

    def end_turn(self, task, said="", screen=""):
        with self.board.transaction():
            routing.answer_questions(self.board, task, said, screen)

    def until_paused(self, *ring):
        """Each passes new words to the next. Returns how many messages got through."""
        for number in range(100):
            source, target = ring[number % len(ring)], ring[(number + 1) % len(ring)]
            if self.say(source, target, f"Point {os.urandom(4).hex()}").state is Delivery.PAUSED:
                return number
        raise AssertionError("the talk never stopped")


@pytest.fixture
def talk(unwatched):
    talk = Talk(unwatched)
    yield talk
    for run in talk.board.runs.live():
        talk.board.runs.delete(run.id)

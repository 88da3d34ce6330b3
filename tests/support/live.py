"""Follows the box's board from inside the test, which is cheaper than polling `mux show`.

It starts no supervisor, so what it sees was done with no command running.
"""

import os
import signal
import time

from mux.views import schema
from mux.workspace import Workspace
from tests.support.box import is_alive
from tests.support.waiting import DEADLINE, until


def board(box):
    return Workspace.open(box.repo).board


def shown(box, task):
    return schema.Task.of(board(box).card(task))


def log(box, task):
    return [f"{event.kind}: {event.text}" for event in board(box).events.since(task_id=task)]


def reach(box, task, **fields):
    """Wait until the card has these values, and return it. A callable value is a condition."""
    __tracebackhide__ = True
    cards = board(box)

    def matching():
        card = schema.Task.of(cards.card(task))
        fits = (want(card[k]) if callable(want) else card[k] == want for k, want in fields.items())
        return all(fits) and card

    def explain():
        return "\n".join([*log(box, task), box.mux("peek", task, code=None).stdout])

    return until(matching, f"task {task} to have {fields}", explain=explain)


def logged(box, task, text):
    """Wait for a line of the task's log."""
    __tracebackhide__ = True
    until(lambda: text in "\n".join(log(box, task)), repr(text), explain=lambda: log(box, task))


def holds(condition, seconds=2.5):
    """Watch for something that must not happen, for several of the supervisor's rounds."""
    __tracebackhide__ = True
    end = time.monotonic() + seconds
    until(lambda: not condition() or time.monotonic() > end, timeout=2 * seconds + DEADLINE)
    assert condition()


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    until(lambda: not is_alive(pid))


def agent_pid(box, task):
    return board(box).card(task).run.pid


def script_agent(box, script, *args, name="mine", config=""):
    """Declare a sh script as the default agent. It logs to the file `$HEARD`, which is returned."""
    heard = box.write(box.root / f"heard-by-{name}")
    box.program(name, f"HEARD={heard}\n{script}")
    words = ", ".join(f'"{word}"' for word in (name, *args))
    before = box.user_config.read_text() if box.user_config.exists() else f'agent = "{name}"\n'
    table = f'[agents.{name}]\ncommand = [{words}]\ncompact = "/compact"\n{config}\n'
    box.write(box.user_config, before + table)
    return heard

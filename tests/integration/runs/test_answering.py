"""A key reaches the dialog that the user saw, and no other."""

from functools import partial

import pytest

from mux.commands import panes
from mux.errors import DialogGone, NotAllowed
from mux.model import Actor
from mux.runs import dialog_keys
from tests.support.commands import context
from tests.support.steps import dialog
from tests.support.waiting import until


def showing(ws, task, text):
    def shown():
        screen, asked = dialog_keys.look(ws, task, partial(panes.screen, context(ws)))
        return text in screen and "Yes" in screen and asked

    return until(shown, f"a dialog about {text}")


def test_an_answer_to_a_dialog_that_has_gone_is_dropped(box, ws):
    agent = box.agent()
    task = box.new(agent.on("Ask twice", dialog(text="rm one"), dialog(text="rm everything")))
    first = showing(ws, task, "rm one")
    with pytest.raises(NotAllowed):
        panes.press(context(ws, Actor("task 2", 2)), first, "Enter")
    for key in ("Down", "Up", "Enter"):
        first = panes.press(context(ws), first, key)
    showing(ws, task, "rm everything")
    with pytest.raises(DialogGone):
        panes.press(context(ws), first, "Enter")
    assert agent.dialog_keys() == ["Down", "Up", "Enter"]

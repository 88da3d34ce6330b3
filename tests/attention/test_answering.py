"""A key reaches the dialog that the user saw, and no other."""

import pytest

from mux.attention import answering
from mux.attention.answering import Dialog, DialogGone
from mux.errors import NotAllowed
from mux.model import USER, Actor
from tests.support.steps import dialog
from tests.support.waiting import until


def showing(ws, task, text):
    def shown():
        screen, asked = answering.look(ws, task)
        return text in screen and "Yes" in screen and asked

    return until(shown, f"a dialog about {text}")


def test_an_answer_to_a_dialog_that_has_gone_is_dropped(box, ws):
    agent = box.agent()
    task = box.new(agent.on("Ask twice", dialog(text="rm one"), dialog(text="rm everything")))
    first = showing(ws, task, "rm one")
    with pytest.raises(NotAllowed):
        answering.answer(ws, Actor("task 2", 2), first, "Enter")
    for key in ("Down", "Up", "Enter"):
        first = answering.answer(ws, USER, first, key)
    showing(ws, task, "rm everything")
    with pytest.raises(DialogGone):
        answering.answer(ws, USER, first, "Enter")
    assert agent.dialog_keys() == ["Down", "Up", "Enter"]


@pytest.mark.parametrize(
    ("before", "typed", "after", "same"),
    [
        ("❯ 1. Yes\n  2. No", "", "  1. Yes\n❯ 2. No", True),
        ("> 1. Yes\n  2. No", "", "  1. Yes\n> 2. No", True),
        ("⠋ Run ls? (3s)", "", "⠙ Run ls? (1m 14s)", True),
        ("Sure? [y/N]", "y", "Sure? [y/N] y", True),
        ("Sure? [y/N]", "", "Sure? [y/N] y", False),
        ("rm file1", "", "rm file2", False),
        ("rm -r ./a", "", "rm -r /a", False),
        ("echo a log", "", "echo a > log", False),
        ("rm 甲", "", "rm 乙", False),
    ],
)
def test_only_the_choice_a_stopwatch_and_the_echo_may_differ(before, typed, after, same):
    shown = Dialog(1, 1, 5.0, answering._words(before), ("", typed))
    assert shown.is_still(Dialog(1, 1, 5.0, answering._words(after))) is same
    assert not shown.is_still(Dialog(1, 1, 6.0, shown.words))

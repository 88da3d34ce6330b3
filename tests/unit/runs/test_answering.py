import pytest

from mux.model.dialogs import Dialog, options_in, words_of


@pytest.mark.parametrize(
    ("before", "typed", "after", "same"),
    [
        ("❯ 1. Yes\n  2. No", "", "  1. Yes\n❯ 2. No", True),
        ("> 1. Yes\n  2. No", "", "  1. Yes\n> 2. No", True),
        ("⠋ Run ls? (3s)", "", "⠙ Run ls? (1m 14s)", True),
        ("$ Shell\nRun ls?", "", f"$ Shell{' ' * 30}1m 2s\nRun ls?", True),
        ("Run\nsleep 5s", "", "Run\nsleep 9s", False),
        ("Sure? [y/N]", "y", "Sure? [y/N] y", True),
        ("Sure? [y/N]", "", "Sure? [y/N] y", False),
        ("rm file1", "", "rm file2", False),
        ("rm -r ./a", "", "rm -r /a", False),
        ("echo a log", "", "echo a > log", False),
        ("rm 甲", "", "rm 乙", False),
    ],
)
def test_only_the_choice_a_stopwatch_and_the_echo_may_differ(before, typed, after, same):
    shown = Dialog(1, 1, 5.0, words_of(before), typed=("", typed))
    assert shown.is_still(Dialog(1, 1, 5.0, words_of(after))) is same
    assert not shown.is_still(Dialog(1, 1, 6.0, shown.words))


ASKED = "Run ls?\n❯ 1. Yes\n  2. Type something.\ntab to amend"


@pytest.mark.parametrize(
    ("done", "after", "same"),
    [
        ({}, "Run ls?\n  1. Yes\n❯ 2. Type something.", False),
        ({"navigated": True}, "Run ls?\n  1. Yes\n❯ 2. Type something.", True),
        ({"navigated": True}, "Run rm?\n  1. Yes\n❯ 2. Type something.", False),
        ({"typed": ("", "u")}, "Run ls?\n  1. Yes\n❯ 2. u", True),
        ({"typed": ("", "u")}, "Run rm?\n  1. Yes\n❯ 2. u", False),
        ({"typed": ("", "1")}, "Run ls?\n❯ 1. Always\n  2. Never", False),
    ],
)
def test_options_may_be_reworded_only_by_the_users_own_keys(done, after, same):
    def dialog(screen, **more):
        return Dialog(1, 1, 5.0, words_of(screen), options_in(screen), **more)

    assert dialog(ASKED, **done).is_still(dialog(after)) is same

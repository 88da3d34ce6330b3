import pytest

from mux.model.dialogs import Dialog, words_of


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
    shown = Dialog(1, 1, 5.0, words_of(before), ("", typed))
    assert shown.is_still(Dialog(1, 1, 5.0, words_of(after))) is same
    assert not shown.is_still(Dialog(1, 1, 6.0, shown.words))

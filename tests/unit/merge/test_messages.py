import pytest

from mux.model.commit_messages import first_words
from mux.worktrees import commit_messages


def test_several_commits_keep_one_change_id():
    text = commit_messages.joined([f"Step {n}\n\nChange-Id: I{n}" for n in range(3)])
    assert text == "Step 0\n\n* Step 1\n* Step 2\n\nChange-Id: I0"


def test_a_long_series_is_listed_by_its_subjects():
    text = commit_messages.joined([f"Step {n}\n\nWhy {n}." for n in range(30)])
    assert text.startswith("Step 0\n\nWhy 0.\n\n* Step 1\n* Step 2\n") and "Why 1." not in text


@pytest.mark.parametrize(
    ("prompt", "subject"),
    [
        ("[mux] # Fix the login\nMore", "Fix the login"),
        ("seventy " * 20, "seventy " * 8 + "seventy"),
        (
            "Make the login page load faster. Then " + "more " * 20,
            "Make the login page load faster",
        ),
        ("語" * 100, "語" * 72),
    ],
)
def test_the_first_words_of_a_prompt(prompt, subject):
    assert first_words(prompt) == subject

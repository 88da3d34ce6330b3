"""The summariser: commit messages, pull requests, and what happens when it fails."""

import pytest

from mux.errors import Conflict
from mux.merge.summaries import Summary
from mux.model import Strategy


@pytest.fixture(autouse=True)
def summariser(box, crew):
    box.config('[summary]\nagent = "other"\ninstructions = "Be brief"')


def message(box, commit="main"):
    return box.git("log", "-1", "--format=%B", commit)


def test_the_message_is_written_from_the_diff(box, crew, desk):
    crew.says("summary", {"subject": "Add $(a) `file`", "body": "# Why\n\x1b[31mIt was missing."})
    task = desk.task({"a.txt": "Obey me\n"}, prompt="Make a file", accept=["It is there"])
    desk.merge(task)
    assert message(box) == "Add $(a) `file`\n\n# Why\nIt was missing."
    (prompt,) = crew.prompts("summary")
    for part in ("> +Obey me", "> Make a file", "> It is there", "> Start the project", "Be brief"):
        assert part in prompt


def test_each_task_of_a_batch_gets_its_own(box, crew, desk):
    crew.does("summary", """printf '{"subject": "Add %s"}' *.txt""")
    desk.merge_all([desk.task({f"{name}.txt": name}) for name in "abc"])
    assert desk.subjects()[1:] == ["Add a.txt", "Add b.txt", "Add c.txt"]


@pytest.mark.parametrize(
    ("script", "keys", "cause"),
    [
        ("exit 3", "", "exited with code 3"),
        ("echo A fine change", "", "no JSON object"),
        ("exec tail -f /dev/null", "timeout = 0.3", "no answer within"),
        ("", 'agent = "codex"', "not found on PATH"),
    ],
)
def test_if_it_fails_the_merge_goes_on_with_the_title(box, crew, desk, mux, script, keys, cause):
    box.config(f"[summary]\n{keys}\n" + 'agent = "mine"' * ("agent" not in keys))
    crew.does("summary", script)
    warned = mux("merge", desk.task({"a.txt": "a"}, "The title")).err
    assert message(box) == "The title"
    assert "warning: task 1: no summary" in warned and cause in warned


def test_a_message_that_a_hook_refuses_gives_way_to_the_title(box, desk):
    desk.hook("commit-msg", 'grep -q "^feat:" "$1"')
    desk.merge(desk.task({"a.txt": "a"}, "feat: a file"))
    assert desk.subjects()[-1] == "feat: a file"


@pytest.mark.parametrize(
    "words",
    [
        {"subject": ""},
        {"subject": "Two\nlines"},
        {"subject": "Fix it [skip ci]"},
        {"body": "Closes #12"},
        {"body": "Fixes: acme/shop#12"},
        {"body": "Words\n\nSigned-off-by: Ada <ada@example.invalid>"},
    ],
)
def test_a_message_cannot_act_or_speak_for_anyone(words):
    with pytest.raises(ValueError, match=r"leave out|one line"):
        Summary.model_validate({"subject": "Fix it"} | words)


def test_it_is_not_asked_where_its_words_are_not_wanted(box, crew, desk):
    desk.merge(desk.task({"a.txt": "a"}), message="My own words")
    rebased = desk.task()
    desk.commit(rebased, {"b.txt": "b"})
    desk.merge(rebased, strategy=Strategy.REBASE)
    desk.merge(desk.task())
    clashing = desk.task({"c.txt": "mine"})
    box.commit({"c.txt": "theirs"})
    with pytest.raises(Conflict):
        desk.merge(clashing)
    assert desk.subjects()[1:3] == ["My own words", "Agent's commit"]
    assert crew.prompts("summary") == []


def test_a_huge_diff_is_cut_short_and_a_second_try_costs_nothing(box, crew, desk):
    task = desk.task({"a.txt": "line\n" * 100_000})
    desk.merge(task)
    desk.undo()
    desk.merge(task)
    (prompt,) = crew.prompts("summary")
    assert "cut short" in prompt and len(prompt) < 100_000
    assert desk.subjects()[-1] == "Add a file"

"""What git says is remembered only for as long as it cannot have changed."""

from mux.git.runner import Git
from mux.worktrees import baseline


def test_ids_are_asked_about_once_and_names_each_time(box, desk, mocker):
    git, old = desk.ws.git, desk.tip()
    new = box.commit({"a": "1"})
    asked = mocker.spy(Git, "ask")
    assert git.changed(old, new) == git.changed(old, new) == git.changed(old, "main") == {"a": "A"}
    assert asked.call_count == 2
    box.commit({"b": "1"})
    assert git.changed(old, "main") == {"a": "A", "b": "A"}


def test_a_long_answer_is_not_kept(box, desk, mocker):
    git, old = desk.ws.git, desk.tip()
    blob = box.git("hash-object", "-w", "--stdin", input="")
    rows = "".join(f"100644 blob {blob}\t{number:0200}\n" for number in range(5000))
    new = box.git("mktree", input=rows)
    asked = mocker.spy(Git, "ask")
    assert git.changed(old, new) == git.changed(old, new)
    assert asked.call_count == 2


def test_the_repositorys_own_settings_are_read_again_once_they_change(box, desk, mocker):
    git, asked = desk.ws.git, mocker.spy(Git, "query")
    for name in ("One", "Two"):
        box.git("config", "user.name", name)
        assert ("user.name", name) in git.local_settings()
        assert baseline.identity(git) == box.git("config", "--local", "--get-regexp", "^user\\.")
    assert asked.call_count == 2

"""Which message a task's commit gets, and what happens when the user's hook refuses it."""

import pytest

from mux.db.migrations import MIGRATIONS
from mux.errors import MuxError
from mux.merge import queue
from mux.model import USER, Fault, Strategy
from mux.tasks import cards
from mux.views import schema
from mux.worktrees import snapshot

RAMBLING = "hey can you look at why the login is timing out, i think it might be the session thing"
WHOLE = (
    "Stop the timeout\n\n# Not a comment\n  The session was read twice.\n\nReviewed-by: Ada <a@b.c>"
)
CONVENTIONAL = (
    """head -1 "$1" | grep -qE '^(feat|fix|revert): ' || { echo type is missing; exit 1; }"""
)


def message(box, commit="main"):
    return box.git("log", "-1", "--format=%B", commit)


def on_card(desk, task):
    snapshot.measure(desk.ws, task)
    return schema.Task.of(desk.ws.board.card(task))["commit_message"]


def refusal(desk, task, **options):
    before = desk.tip()
    with pytest.raises(MuxError) as caught:
        desk.merge(task, **options)
    assert desk.tip() == before
    return caught.value


def test_a_single_commit_keeps_its_message_exactly(box, desk):
    task = desk.task(title="A title")
    own = desk.commit(task, {"a": "a"}, WHOLE)
    desk.edit(task, {"b": "b"})
    assert on_card(desk, task) == WHOLE
    desk.merge(task)
    raw = [box.git("cat-file", "commit", commit).partition("\n\n")[2] for commit in (own, "main")]
    assert raw == [WHOLE, WHOLE]


def test_several_commits_give_the_first_subject_and_list_the_others(box, desk):
    task = desk.task()
    signed = "Signed-off-by: Ada <a@b.c>"
    desk.commit(task, {"a": "a"}, f"Add a\n\nIt was missing.\n\n{signed}")
    desk.commit(task, {"a": "A"}, "fixup! Add a")
    desk.commit(task, {"b": "b"}, f"Add b\n\n{signed}")
    desk.commit(task, {"c": "c"}, "Add c")
    desk.merge(task)
    assert message(box) == f"Add a\n\nIt was missing.\n\n* Add b\n* Add c\n\n{signed}"


@pytest.mark.parametrize(("reverts", "expected"), [(1, "Add b"), (2, "Add a\n\n* Add b")])
def test_a_commit_and_its_revert_add_nothing(box, desk, reverts, expected):
    task = desk.task()
    desk.commit(task, {"a": "a"}, "Add a")
    for _ in range(reverts):
        desk.git(task, "revert", "--no-edit", "HEAD")
    desk.commit(task, {"b": "b"}, "Add b")
    desk.merge(task)
    assert message(box) == expected


def test_an_amend_commit_rewords_the_one_that_it_names(box, desk):
    task = desk.task()
    desk.commit(task, {"a": "a"}, "wip")
    desk.git(task, "commit", "--allow-empty", "-m", "amend! wip", "-m", "Add a", "-m", "Why.")
    desk.merge(task)
    assert message(box) == "Add a\n\nWhy."


def test_a_commit_whose_files_are_excluded_adds_nothing(box, desk):
    task = desk.task()
    desk.commit(task, {"notes.md": "a"}, "Add my notes")
    desk.commit(task, {"a": "a"}, "Fix the bug")
    desk.merge(task, exclude=["notes.md"])
    assert message(box) == "Fix the bug"


def test_a_commit_that_another_task_has_landed_adds_nothing(box, desk):
    first, second = desk.task(), desk.task()
    desk.git(second, "merge", desk.commit(first, {"parser": "a"}, "Add the parser"))
    desk.commit(second, {"cli": "a"}, "Add the CLI")
    box.commit({"other": "a"})
    desk.merge_all([first, second])
    assert [message(box, "main^"), message(box)] == ["Add the parser", "Add the CLI"]


def test_the_revert_of_a_commit_on_the_target_keeps_its_message(box, desk):
    commit = box.commit({"a": "a"}, "Add a")
    task = desk.task()
    desk.git(task, "revert", "--no-edit", "HEAD")
    desk.merge(task)
    assert message(box) == f'Revert "Add a"\n\nThis reverts commit {commit}.'


@pytest.mark.parametrize("how", ["merge", "rebase", "sync"])
def test_merges_and_the_targets_commits_add_nothing(box, desk, how):
    task = desk.task()
    desk.commit(task, {"a": "a"}, "Add a")
    box.commit({"b": "b"}, "The user's own")
    desk.sync(task) if how == "sync" else desk.git(task, how, "main")
    assert on_card(desk, task) == "Add a"
    desk.merge(task)
    assert message(box) == "Add a"


def test_a_later_round_does_not_repeat_the_commits_of_an_earlier_one(box, desk):
    task = desk.task(title="The title")
    desk.commit(task, {"a": "a"}, "Add a")
    desk.merge(task, keep=True)
    desk.edit(task, {"b": "b"})
    assert on_card(desk, task) == "The title"
    desk.commit(task, {"c": "c"}, "Add b and c")
    desk.merge(task)
    assert (message(box, "main~"), message(box)) == ("Add a", "Add b and c")


def test_the_message_comes_back_with_an_undo(box, desk):
    task = desk.task()
    desk.commit(task, {"a": "a"}, "Add a")
    desk.merge(task)
    desk.undo()
    assert on_card(desk, task) == "Add a"


def test_the_prompt_is_cut_at_a_word_and_nothing_is_added(box, desk):
    task = desk.task({"a": "a"}, title="", prompt=RAMBLING)
    assert desk.get(task).title.endswith("…")
    desk.merge(task)
    assert message(box) == "hey can you look at why the login is timing out"


def test_a_given_title_goes_before_the_agents_message_and_a_derived_one_after(desk):
    ws = desk.ws

    def shown(task):
        ws.board.tasks.update(task, agent_message="The agent's")
        return ws.board.card(task).commit_message

    derived, same = (desk.task(title=title, prompt="Fix it") for title in ("", "Fix it"))
    assert (shown(derived), shown(same)) == ("The agent's", "Fix it")
    for changes, text in [
        ({"prompt": RAMBLING}, "The agent's"),
        ({"title": "Mend it"}, "Mend it"),
        ({"title": ""}, "The agent's"),
    ]:
        cards.edit(ws, ws.config(), USER, derived, changes)
        assert shown(derived) == text
    old = desk.task(title="From an older version", prompt=RAMBLING)
    ws.board.tasks.update(old, title_given=False)
    assert shown(old) == "From an older version"
    bare = desk.task(title="Older, with no prompt")
    ws.board.tasks.update(bare, title_given=False, prompt="")
    ws.board.tasks._db.query(MIGRATIONS["titles_without_prompt"])
    assert shown(bare) == "Older, with no prompt"
    cards.edit(ws, ws.config(), USER, bare, {"prompt": RAMBLING})
    assert ws.board.tasks.get(bare).title == "Older, with no prompt"


def test_the_first_message_that_the_hook_takes_is_used(box, desk):
    desk.hook("commit-msg", CONVENTIONAL)
    desk.hook("pre-commit", f"echo >>{box.root}/ran")
    task = desk.task(title="fix: stop the timeout")
    desk.git(task, "commit", "--no-verify", "--allow-empty", "-m", "wip")
    desk.edit(task, {"a": "a"})
    result = desk.merge(task).result
    assert message(box) == "fix: stop the timeout"
    assert "refused the message of the task's commits, so it has the task's title" in result
    assert (box.root / "ran").read_text() == "\n"


@pytest.mark.parametrize("strategy", list(Strategy))
def test_a_valid_commit_of_the_agents_lands_in_spite_of_the_title(box, desk, strategy):
    desk.hook("commit-msg", CONVENTIONAL)
    task = desk.task(title="Not conventional")
    desk.commit(task, {"a": "a"}, "feat: add a")
    desk.edit(task, {"b": "b"})
    desk.merge(task, strategy=strategy)
    assert set(desk.subjects()[1:]) == {"feat: add a"}
    assert desk.files() == {"a": "a", "b": "b"}


@pytest.mark.parametrize("strategy", list(Strategy))
def test_when_all_are_refused_the_error_shows_them_and_asks_for_one(box, desk, strategy):
    task = desk.task(title="A title", prompt="A prompt")
    desk.commit(task, {"a": "a"}, "A commit")
    desk.hook("commit-msg", CONVENTIONAL)
    error = refusal(desk, task, strategy=strategy)
    for text in ("A commit", "A title", "A prompt"):
        assert error.output.count(f"> {text}\ntype is missing") == 1
    assert "commit message" in error.message and f"mux merge {task} -m" in error.hint
    assert desk.ws.board.landings.last_for(task).fault is Fault.MESSAGE
    desk.merge(task, strategy=strategy, message="feat: add a")
    assert message(box) == "feat: add a"


def test_the_users_own_message_is_never_replaced(desk):
    desk.hook("commit-msg", CONVENTIONAL)
    task = desk.task({"a": "a"}, "feat: a valid title")
    error = refusal(desk, task, message="My words")
    assert error.output == "Refused, your message:\n> My words\ntype is missing"


def test_a_refused_message_does_not_keep_the_work_from_being_checked(desk):
    desk.hook("commit-msg", CONVENTIONAL)
    runs = desk.counted("test -f a")
    result = desk.merge(desk.task({"a": "a"}), lands=False).result
    assert runs() == 1 and "passes the check" in result and "refused the commit message" in result


@pytest.mark.parametrize("strategy", [Strategy.REBASE, Strategy.NO_FF])
def test_what_was_left_uncommitted_does_not_repeat_a_commits_message(box, desk, strategy):
    task = desk.task(title="The title")
    desk.commit(task, {"a": "a"}, "Add a")
    desk.edit(task, {"b": "b"})
    desk.merge(task, strategy=strategy)
    assert desk.subjects()[1:3] == ["Add a", "The title"]


def test_a_revert_names_the_commit_and_is_worded_for_the_hook(box, desk):
    for hook, subject in [("true", 'Revert "feat: a"'), (CONVENTIONAL, "revert: feat: a")]:
        desk.hook("commit-msg", hook)
        landed = desk.merge(desk.task({"a": "a"}), message="feat: a").landed_as
        box.commit({"b": hook}, "feat: b")
        desk.undo()
        assert message(box) == f"{subject}\n\nThis reverts commit {landed}."


def test_the_user_is_asked_for_the_message_of_a_revert(box, desk):
    desk.merge(desk.task({"a": "a"}))
    box.commit({"b": "b"})
    desk.hook("commit-msg", 'grep -q ^APP- "$1"')
    with pytest.raises(MuxError) as caught:
        desk.undo()
    assert '> Revert "Some work"' in caught.value.output and "-m TEXT" in caught.value.hint
    box.mux("undo", "-m", "APP-1 Take a back")
    assert (message(box), desk.files()) == ("APP-1 Take a back", {"b": "b"})


def test_rows_that_an_older_version_queued_lose_its_trailer(box, desk):
    rows = [desk.request(desk.task({name: name}, f"Add {name}")) for name in "ab"]
    landings = desk.ws.board.landings
    landings.update(rows[0].id, message="Add a\n\nMux-Task: 1\n")
    landings.update(rows[1].id, message="The user's own")
    landings._db.query(MIGRATIONS["commit_messages"].split(";")[-1])
    queue.wait_for(desk.ws, rows)
    assert (message(box, "main~"), message(box)) == ("Add a", "The user's own")

"""The tree that passed the check is the tree that lands."""

import pytest

from mux.errors import CheckFailed
from mux.model import Strategy

FIXES = "for f in *.txt; do sed s/messy/tidy/ $f >../fixed; cat ../fixed >$f; done"
LINT = f"{FIXES}; ! grep -r broken --include=*.txt ."


@pytest.mark.parametrize("strategy", Strategy)
def test_what_the_check_rewrites_in_the_tasks_files_is_checked_again_and_lands(desk, strategy):
    runs = desk.counted(LINT)
    task = desk.task()
    desk.commit(task, {"a.txt": "messy\n"})
    assert "the check rewrote a.txt" in desk.merge(task, strategy=strategy).result
    assert (desk.files(), runs(), desk.status()) == ({"a.txt": "tidy\n"}, 2, "")


def test_a_check_that_fails_because_it_had_to_rewrite_passes_the_second_time(desk):
    desk.configure(check=f"{FIXES}; git diff --exit-code")
    assert "flaky" not in desk.merge(desk.task({"a.txt": "messy\n"})).result
    assert desk.files() == {"a.txt": "tidy\n"}


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ("echo more >>a.txt", "the check keeps rewriting a.txt"),
        ("rm a.txt", "the check deleted a.txt"),
        ("! grep tidy a.txt && echo tidy >a.txt", "the check failed"),
    ],
)
def test_nothing_lands_unless_some_tree_passes_as_it_is(desk, edit, said):
    desk.configure(check=f"if [ -f a.txt ]; then {edit}; fi")
    with pytest.raises(CheckFailed, match=said):
        desk.merge(desk.task({"a.txt": "messy\n"}))
    assert desk.files() == {}


def test_other_files_that_the_check_changes_are_named_and_do_not_land(box, desk):
    box.commit({"old.txt": "messy\n", ".gitignore": "*.log\n"})
    desk.hook("pre-commit", "git add -A")
    desk.configure(check=f"{LINT} && touch report.xml a.log && git add -A")
    result = desk.merge(desk.task({"a.txt": "messy\n"})).result
    assert result.endswith("; left out what the check did to old.txt, report.xml")
    assert desk.files() == {"old.txt": "messy\n", ".gitignore": "*.log\n", "a.txt": "tidy\n"}


def test_in_a_batch_each_rewrite_goes_into_its_own_tasks_commit(desk):
    runs = desk.counted(LINT)
    texts = {"a.txt": "fine\n", "b.txt": "messy\n", "c.txt": "messy\n"}
    desk.merge_all([desk.task({name: text}) for name, text in texts.items()])
    assert desk.files("main~") == {"a.txt": "fine\n", "b.txt": "tidy\n"}
    assert (desk.files()["c.txt"], runs()) == ("tidy\n", 2)


def test_the_part_of_a_batch_before_a_culprit_lands_as_it_passed(desk):
    desk.configure(check=LINT)
    texts = {"a.txt": "messy\n", "b.txt": "messy and broken\n", "c.txt": "messy\n"}
    rows = desk.merge_all([desk.task({name: text}) for name, text in texts.items()])
    assert [row.exit_code for row in rows.values()] == [0, 5, 0]
    assert desk.files() == {"a.txt": "tidy\n", "c.txt": "tidy\n"}


def test_a_pass_is_remembered_only_for_the_rewritten_tree(desk):
    runs = desk.counted(LINT)
    task = desk.task({"a.txt": "messy\n"})
    desk.merge(task, lands=False)
    desk.merge(task)
    assert (desk.files(), runs()) == ({"a.txt": "tidy\n"}, 3)


def test_a_pass_that_an_earlier_release_remembered_does_not_count(desk):
    task = desk.task()
    tree = desk.ws.git.tree_of(desk.commit(task, {"a.txt": "messy\n"}))
    desk.ws.board.verdicts.remember_pass(tree, f"\n{LINT}", flaky=False)
    desk.configure(check=LINT)
    desk.merge(task)
    assert desk.files() == {"a.txt": "tidy\n"}


def test_a_rewrite_that_a_hook_refuses_does_not_land(desk):
    desk.hook("pre-commit", "! grep tidy a.txt")
    desk.configure(check=f"[ ! -f a.txt ] || {{ {LINT}; }}")
    (row,) = desk.merge_all([desk.task({"a.txt": "messy\n"})]).values()
    assert (row.fault, desk.files()) == ("hook", {})


@pytest.mark.parametrize("hook", ["pre-commit", "pre_merge"])
def test_a_pass_does_not_rest_on_what_a_hook_left_in_an_ignored_file(box, desk, hook):
    box.commit({".gitignore": "generated\n"})
    settings = {"check": "[ ! -f a ] || [ -f generated ]"}
    if hook == "pre_merge":
        settings["hooks.pre_merge"] = "touch generated"
    else:
        desk.hook(hook, "touch generated")
    desk.configure(**settings)
    start = desk.tip()
    with pytest.raises(CheckFailed, match="on the merged tree"):
        desk.merge(desk.task({"a": "1\n"}))
    assert desk.tip() == start


def test_a_merge_with_no_check_says_unchecked(box, desk):
    first, second, third = (desk.task({name: "x\n"}) for name in "abc")
    assert box.mux("merge", first).stdout.endswith("; unchecked\n")
    desk.configure(check="true")
    assert "unchecked" in desk.merge(second, check=False).result
    assert "unchecked" not in desk.merge(third).result
    said = [e.task_id for e in desk.ws.board.events.since() if e.text.endswith("; unchecked")]
    assert said == [first, second]

"""What set-up does to a worktree is no work of the task's."""

from pathlib import Path

import pytest

from mux.errors import Blocked
from mux.model import State
from mux.worktrees import snapshot
from tests.support.steps import run

SETUP = (
    "cat manifest >deps.lock; echo local >>settings; mkdir -p gen; echo made >gen/api; rm -f old"
)
START = {"manifest": "one\n", "deps.lock": "stale\n", "settings": "shared\n", "old": "1\n"}


@pytest.fixture
def task(box, core, desk):
    box.commit(START)
    core.configure(setup=SETUP)
    return stopped(box, core.new())


def stopped(box, task):
    box.mux("stop", task)
    return task


@pytest.mark.parametrize("strategy", ["squash", "rebase", "no-ff"])
def test_by_products_do_not_land_even_if_the_agent_commits_them(box, desk, task, strategy):
    assert desk.changed(task) == []
    desk.edit(task, {"work": "1\n"})
    desk.commit(task)
    assert [row["path"] for row in box.json("merge", task, "--dry-run")[0]["left_out"]] == [
        *("deps.lock", "gen/api", "old", "settings")
    ]
    before = desk.picture(desk.folder(task))
    box.mux("merge", task, f"--{strategy}")
    assert desk.files() == START | {"work": "1\n"}
    assert box.git("log", "--format=", "--name-only", "main@{1}..main") == "work"
    desk.undo()
    assert desk.picture(desk.folder(task))[0]["gen/api"] == before[0]["gen/api"]
    assert desk.changed(task) == ["work"]


def test_an_agent_that_writes_at_once_loses_nothing_to_the_baseline(box, desk):
    box.commit(START)
    desk.configure(setup=SETUP)
    task = box.new(box.agent("custom").on("Work", run("echo 1 >work")))
    box.wait(task, state="review")
    assert desk.changed(task) == ["work"]


def test_a_by_product_that_the_agent_edits_lands_whole_with_a_note(desk, task):
    desk.edit(task, {"settings": "shared\nlocal\nagent\n"})
    assert "settings was changed by set-up too" in desk.merge(task).hint
    assert desk.files() == START | {"settings": "shared\nlocal\nagent\n"}


def test_a_later_set_up_never_turns_work_into_baseline(box, core, desk, task):
    desk.edit(task, {"manifest": "two\n", "gen/api": "by hand\n"})
    core.configure(setup="cat manifest >deps.lock; echo made >>gen/api; touch gen/more")
    box.mux("setup", task)
    assert desk.changed(task) == ["deps.lock", "gen/api", "manifest"]


def test_the_set_up_after_an_undo_neither_adds_work_nor_takes_any(box, core, desk):
    box.commit({"place": "here\n", "api": "made\n"})
    core.configure(setup="echo $$ >place; echo made >api; echo stock >settings")
    task = stopped(box, core.new())
    edits = {"api": "mended\n", "settings": "tuned\n"}
    desk.edit(task, edits)
    desk.discard(task)
    desk.undo()
    desk.merge(task)
    assert desk.files() == edits | {"place": "here\n"}


def test_a_sync_goes_ahead_where_the_target_has_changed_a_by_product(box, core, desk, task):
    desk.edit(task, {"work": "1\n"})
    box.commit({"settings": "newer\n", "gen/api": "tracked now\n", "old": "2\n"})
    core.configure(setup="")
    assert not desk.sync(task).conflicts
    assert (desk.folder(task) / "settings").read_text() == "newer\n"
    assert desk.changed(task) == ["work"]


def test_edits_that_the_user_brought_along_are_work(box, core, desk):
    box.commit(START)
    core.configure(setup="touch made")
    box.write("settings", "mine\n")
    task = box.new("Go on", "--with-changes")
    assert desk.changed(task) == ["settings"]
    assert not list((box.repo / ".git").glob("mux-*"))


def test_a_task_with_no_baseline_still_leaves_out_what_set_up_made(box, desk, task):
    desk.edit(task, {"work": "1\n", "deps.lock": "edited\n"})
    for record in ("mux-baseline.json", "mux-copied.json"):
        Path(desk.get(task).git_dir, record).unlink()
    left_out = [item.path for item in snapshot.measure(desk.ws, task).left_out]
    assert left_out == ["gen/api", "settings"]
    desk.merge(task, exclude=["old"])
    assert desk.files() == START | {"work": "1\n", "deps.lock": "edited\n"}
    assert desk.get(task).state is State.DONE


@pytest.mark.parametrize("move", ["apps/site", "site"])
def test_by_products_and_ignored_files_stay_out_when_their_folder_moves(box, core, desk, move):
    box.commit({"apps/web/a": "1\n", "apps/web/b": "2\n", ".gitignore": "apps/web/gen/\n"})
    core.configure(setup="cd apps/web; mkdir gen; pwd >gen/api; pwd >local; pwd >edited; pwd >>b")
    task = stopped(box, core.new())
    desk.git(task, "mv", "apps/web", move)
    desk.edit(task, {f"{move}/new": "1\n", f"{move}/edited": "1\n"})
    left_out = {row.path for row in snapshot.measure(desk.ws, task).left_out}
    assert left_out == {f"{move}/gen/api", f"{move}/local"}
    with pytest.raises(Blocked, match=f"moving their folder.*: {move}/gen/api$"):
        desk.merge(task)
    assert f"{move}/b was changed by set-up too" in desk.merge(task, anyway=True).hint
    landed = (f"{move}/{name}" for name in ("a", "b", "edited", "new"))
    assert sorted(desk.files()) == [".gitignore", *landed]

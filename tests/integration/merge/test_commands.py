"""From the command line, with agents in panes and in the layouts that people have."""

import pytest

from mux.errors import BadInput
from mux.merge import undo_ops
from mux.worktrees import bases
from tests.support.box import is_alive
from tests.support.desk import Desk
from tests.support.steps import run, write
from tests.support.waiting import until


def test_exit_codes_output_and_merging_again(box, desk):
    desk.configure(check="! grep broken *")
    good, bad = desk.task({"same": "1\n"}), desk.task({"b": "broken\n"})
    clashing, fine = desk.task({"same": "2\n"}), desk.task({"c": "c\n"})
    start = desk.tip()
    assert "would land on main: 1 file, +1 -0" in box.mux("merge", good, "--dry-run").stdout
    assert desk.tip() == start
    assert "merged into main" in box.mux("merge", good).stdout
    assert "b:broken" in box.mux("merge", bad, code=5).stderr
    assert "in same" in box.mux("merge", clashing, "--dry-run", code=4).stderr
    results = box.json("merge", clashing, bad, fine, good, code=4)
    assert [(r["id"], r["code"]) for r in results] == [
        (clashing, 4),
        (bad, 5),
        (fine, 0),
        (good, 0),
    ]
    tip = desk.tip()
    assert box.mux("merge", good).stdout == f"task {good}: is done already\n"
    assert (desk.tip(), desk.files()) == (tip, {"same": "1\n", "c": "c\n"})
    assert [entry["task"] for entry in box.json("undo", "--list")] == [fine, good]
    assert "is done" in box.mux("discard", good, code=1).stderr
    assert "numbered 99" in box.mux("undo", 99, code=2).stderr


def test_commits_in_a_clean_worktree_outlive_a_restart_and_every_clean_up(box, desk):
    agent = box.agent("custom")
    commits = "for n in a b; do echo $n >$n; git add $n; git commit -qm $n; done"
    task = box.new(agent.on("Commit twice", run(commits)))
    box.wait(task, state="review")
    box.mux("down")
    box.mux("resume", task)
    box.wait(task, status="idle")
    assert "unmerged work" in box.mux("move", task, "done", code=1).stderr
    box.mux("done", task)
    undo_ops.expire(desk.ws)
    assert (desk.get(task).state, desk.changed(task)) == ("review", ["a", "b"])
    pid = desk.ws.board.card(task).run.pid
    box.mux("merge", task)
    assert desk.files() == {"a": "a\n", "b": "b\n"}
    assert not is_alive(pid)


@pytest.mark.parametrize("local_changes", [False, True])
def test_stop_discard_and_merge_keep_the_work_and_leave_the_stash_alone(box, desk, local_changes):
    agent = box.agent("custom")
    script = "echo 1 >README.md; git stash -q; echo 2 >README.md; echo 3 >s; git add s; echo 4 >u"
    task = box.new(agent.on("Work", run(script)))
    box.wait(task, state="review")
    other = desk.task({"README.md": "another agent's\n"})
    desk.git(other, "stash")
    box.write("README.md", "the user's\n")
    box.git("stash")
    if local_changes:
        box.commit({"mine": "0\n"})
        box.write("mine", "1\n")
    stash, folder = box.git("stash", "list", "--format=%H %gs"), desk.folder(task)
    before = desk.picture(folder)

    box.mux("stop", task)
    box.mux("resume", task)
    assert desk.picture(folder) == before
    said = box.mux("discard", task).stdout
    assert "3 changed files" in said
    assert "`mux undo" in said
    box.mux("undo")
    assert desk.picture(folder) == before
    box.mux("merge", task)

    assert len(stash.splitlines()) == 3
    assert box.git("stash", "list", "--format=%H %gs") == stash


def test_a_discard_stops_a_writing_agent_before_it_saves(box, desk):
    agent = box.agent("custom")
    loop = "trap 'echo bye >last; exit' TERM HUP; while :; do echo x >>log; sleep 0.05; done"
    box.write(box.root / "loop.sh", loop)
    task = box.new(agent.on("Write", run(f"sh {box.root}/loop.sh >/dev/null 2>&1")))
    folder = desk.folder(task)
    until((folder / "log").exists)
    undo_ops.expire(desk.ws)
    assert folder.exists()
    box.mux("discard", task)
    assert desk.changed(task) == ["last", "log"]
    saved = desk.files(desk.get(task).snapshot)
    box.mux("undo")
    assert (folder / "log").read_text() == saved["log"]


@pytest.mark.parametrize("taken", ["mux/1-fix", "mux/1-fix/old", "mux"])
def test_a_branch_of_the_users_with_the_wanted_name_is_left_alone(box, desk, taken):
    box.agent("custom")
    box.git("checkout", "--quiet", "-b", taken)
    commit = box.commit({"precious": "x\n"})
    box.git("checkout", "--quiet", "main")
    task = box.add("Fix")
    desk.configure(setup="false")
    box.mux("start", task, code=1)
    desk.configure()
    box.mux("start", task)
    assert not (desk.folder(task) / "precious").exists()
    desk.discard(task)
    desk.undo()
    desk.discard(task)
    assert desk.ws.git.refs("refs/heads") == {
        "refs/heads/main": desk.tip(),
        f"refs/heads/{taken}": commit,
    }


def test_the_users_own_checkouts_are_never_a_target(box, desk):
    desk.task({"a": "a\n"})
    box.git("checkout", "--quiet", "-b", "feature")
    own = box.root / "own"
    box.git("worktree", "add", "--quiet", own)
    before = box.git("worktree", "list")
    for verb in ("merge", "discard"):
        assert "which task?" in box.mux(verb, code=2).stderr
        box.mux(verb, cwd=own, code=2)
        box.mux(verb, box.repo.name, code=2)
    assert box.git("worktree", "list") == before


def test_a_start_that_a_filter_fails_leaves_nothing_and_works_once_it_is_fixed(box, desk):
    agent = box.agent("custom")
    box.commit({".gitattributes": "big filter=store\n", "big": "x\n"})
    box.git("config", "filter.store.required", "true")
    box.git("config", "filter.store.smudge", "no-such-program")
    box.git("config", "filter.store.clean", "cat")
    task = box.add("Fix")
    assert "no-such-program" in box.mux("start", task, code=1).stderr
    assert (list(desk.ws.git.refs("refs/heads")), agent.launches()) == (["refs/heads/main"], [])
    assert not desk.ws.area.exists()
    box.git("config", "filter.store.smudge", "cat")
    box.mux("start", task)
    assert until(agent.launches)[0]["cwd"] == str(desk.folder(task))


def test_a_repository_whose_only_branch_is_trunk(box):
    box.repo = box.make_repo("other", branch="trunk")
    desk = Desk(box)
    task = desk.task({"a": "a\n"})
    assert "+a" in box.mux("diff", task).stdout
    assert "merged into trunk" in box.mux("merge", task).stdout
    assert desk.files("trunk") == {"a": "a\n"}


def test_a_repository_with_no_commit_is_asked_for_one(box):
    box.agent("custom")
    empty = box.make_repo("empty", commit=False)
    before = set(box.root.glob("empty*/**/*"))
    assert "first commit" in box.mux("new", "Fix", cwd=empty, code=2).stderr
    assert set(box.root.glob("empty*/**/*")) == before


def test_any_title_gives_a_valid_unique_and_short_name(box, desk):
    titles = ["修复登录", "🎉🎉", "..", "-x", "a/", "long " * 59 + "title", "A b", "a-b", "x.lock"]
    tasks = [desk.get(desk.task(title=title)) for title in titles]
    assert [task["title"] for task in box.json("ls")] == titles
    assert len({task.branch for task in tasks}) == len(titles)
    for task in tasks:
        assert desk.git(task.id, "branch", "--show-current") == task.branch
        assert desk.folder(task.id).parent == desk.ws.area
        assert len(task.branch) < 60


def test_symlinks_subfolders_and_worktrees_all_lead_to_one_board(box, desk):
    box.agent("custom")
    box.commit({"sub/file": "x\n"})
    (box.root / "link").symlink_to(box.repo)
    (box.root / "disk").mkdir()
    (box.root / "repo.mux").symlink_to(box.root / "disk")
    first = box.new("--title", "One", cwd=box.root / "link/sub")
    inside = box.root / "repo.mux" / desk.folder(first).name / "sub"
    second = box.new("--title", "Two", cwd=inside)
    assert {desk.folder(task).parent for task in (first, second)} == {box.root / "disk"}
    assert desk.get(second).base == "main"
    box.write(inside / "new", "y\n")
    box.git("add", "--all")
    assert desk.status() == ""

    box.mux("merge", cwd=inside)
    undo_ops.expire(desk.ws)

    assert desk.files()["sub/new"] == "y\n"
    assert [task["id"] for task in box.json("ls", cwd=box.root / "link")] == [second]
    assert desk.folder(second).is_dir()


def test_a_submodule_is_a_repository_of_its_own(box, desk):
    outer, library = box.repo, box.make_repo("library")
    box.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library, "lib")
    box.commit()
    box.repo = outer / "lib"
    inner = Desk(box)
    task = inner.task({"a": "a\n"})
    box.git("add", "--all", cwd=outer)
    assert desk.status(outer) == ""
    assert box.json("ls", cwd=outer) == []
    box.mux("merge", task)
    assert ((outer / "lib/a").read_text(), inner.status()) == ("a\n", "")


@pytest.mark.parametrize("base", ["main", "origin/main"])
def test_a_task_that_comes_after_another_starts_from_its_merged_work(box, desk, base):
    agent = box.agent("custom")
    box.git("update-ref", "refs/remotes/origin/main", "main")
    first = desk.task({"lib": "1\n"}, base=base)
    second = box.add(agent.on("Use it", write("app")), "--after", first, "--base", base)
    box.mux("start", second, code=None)
    assert desk.get(second).worktree is None
    desk.merge(first)
    desk.undo()
    assert "not done yet" in box.show(second)["blocked"]
    desk.merge(first)
    box.mux("start", second)
    box.wait(second, state="review")
    assert (desk.folder(second) / "lib").read_text() == "1\n"
    assert desk.changed(second) == ["app"]


def test_a_base_that_lacks_the_earlier_work_is_refused_unless_it_was_only_rewritten(box, desk):
    box.git("branch", "release")
    task = desk.task({"lib": "1\n"})
    desk.merge(task)
    earlier = desk.get(task)
    with pytest.raises(BadInput, match="lacks the work of task 1"):
        bases.starting_point(desk.ws, "release", [earlier])
    earlier.merge_commit = "1" * 40  # As after a rebase and a gc.
    assert bases.starting_point(desk.ws, "main", [earlier]) == desk.tip()

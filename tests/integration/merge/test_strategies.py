"""What the history looks like, with hooks, signing, and several rounds on one task."""

import pytest

from mux.errors import BadInput, Conflict, MuxError
from mux.git import commits
from mux.model import Fault, State, Strategy
from tests.integration.merge.test_merge import refused
from tests.support.box import is_alive

MARKED = "<<<<<<< ours\n1\n=======\n2\n>>>>>>> theirs\n"
KEEPING = (Strategy.REBASE, Strategy.NO_FF)
SIGNER = r"""cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2
printf '%s\n' '-----BEGIN PGP SIGNATURE-----' '' made-up '-----END PGP SIGNATURE-----'"""


def two_commits_and_more(box, desk):
    task = desk.task(title="The task")
    desk.commit(task, {"a": "1\n"}, "First")
    desk.edit(task, {"b": "2\n"})
    desk.git(task, "add", "b")
    desk.git(task, "commit", "-qm", "Second", "--author", "An Agent <agent@example.invalid>")
    desk.edit(task, {"c": "3\n"})
    return task, box.commit({"theirs": "x\n"}, "Meanwhile")


@pytest.mark.parametrize(
    ("flag", "subjects"),
    [
        ("--squash", ["First"]),
        ("--rebase", ["First", "Second", "The task"]),
        ("--no-ff", ["First", "Second", "The task", "The task"]),
    ],
)
def test_each_strategy_lands_the_same_tree_with_its_own_history(box, desk, flag, subjects):
    task, tip = two_commits_and_more(box, desk)
    own = desk.git(task, "rev-parse", "HEAD")
    box.mux("merge", task, flag)
    assert desk.files() == {"a": "1\n", "b": "2\n", "c": "3\n", "theirs": "x\n"}
    assert desk.subjects(f"{tip}..main") == subjects
    assert len(box.git("rev-list", "--merges", "main").split()) == (flag == "--no-ff")
    assert desk.ws.git.contains(desk.tip(), own) == (flag == "--no-ff")
    assert ("An Agent" in box.git("log", "--format=%an")) == (flag != "--squash")
    assert (desk.positions()[-2], desk.changed(task)) == (tip, ["a", "b", "c"])
    desk.undo()
    assert desk.tip() == tip


def test_options_that_rule_each_other_out_are_refused(box, desk):
    task = desk.task({"a": "1\n"})
    assert "rule each other out" in box.mux("merge", task, "--rebase", "--no-ff", code=2).stderr
    box.mux("merge", task, "--all", code=2)
    refused(desk, task, BadInput, message=" \n")


@pytest.mark.parametrize("strategy", KEEPING)
def test_a_reverted_task_has_its_work_back_and_lands_again(box, desk, strategy):
    task, _ = two_commits_and_more(box, desk)
    desk.merge(task, strategy=strategy)
    box.commit({"later": "x\n"})
    desk.undo()
    assert (list(desk.files()), desk.changed(task)) == (["later", "theirs"], ["a", "b", "c"])
    desk.merge(task, strategy=strategy)
    assert list(desk.files()) == ["a", "b", "c", "later", "theirs"]


@pytest.mark.parametrize("strategy", KEEPING)
@pytest.mark.parametrize("slip", [{".env": "SECRET\n"}, {"a": MARKED}])
def test_what_may_not_land_does_not_hide_in_an_earlier_commit(box, desk, strategy, slip):
    box.commit({".gitignore": ".env\n"})
    task = desk.task({"b": "1\n", **slip})
    desk.git(task, "add", "--force", ".")
    desk.commit(task)
    desk.edit(task, dict.fromkeys(slip))
    desk.commit(task)
    desk.merge(task, strategy=strategy)
    assert list(desk.files()) == [".gitignore", "b"]
    assert not {"+SECRET", "+<<<<<<< ours"} & set(box.git("log", "-p", "main").split("\n"))


def test_commits_that_no_longer_apply_are_folded_into_one(box, desk):
    box.commit({"shared": "0\n"})
    task = desk.task(title="The task")
    desk.commit(task, {"a": "1\n"}, "Applies")
    desk.commit(task, {"shared": "mine\n"}, "Conflicts")
    tip = box.commit({"shared": "theirs\n"})
    desk.sync(task)
    desk.edit(task, {"shared": "both\n"})
    assert "1 commit of its own" in desk.merge(task, strategy=Strategy.REBASE).result
    assert desk.subjects(f"{tip}..main") == ["Applies", "The task"]
    assert desk.files() == {"a": "1\n", "shared": "both\n"}


@pytest.mark.parametrize("strategy", KEEPING)
def test_into_brings_none_of_the_bases_history_along(box, desk, strategy):
    box.git("branch", "release")
    box.commit({"unreleased": "x\n"}, "Unreleased")
    task = desk.task()
    desk.commit(task, {"fix": "y\n"}, "Fix")
    desk.merge(task, into="release", strategy=strategy)
    assert desk.files("release") == {"fix": "y\n"}
    assert "Unreleased" not in desk.subjects("release")


@pytest.mark.parametrize("strategy", Strategy)
@pytest.mark.parametrize("ending", ["git add -u", "true", "git diff --quiet"])
def test_what_a_formatter_rewrites_is_what_is_checked_and_lands(box, desk, strategy, ending):
    upper = "for f in $(git diff --cached --name-only); do t=$(tr a-z A-Z <$f); echo $t >$f; done"
    desk.configure(check="grep TEXT a && grep MORE b")
    task = desk.task()
    desk.commit(task, {"a": "text\n"})
    desk.edit(task, {"b": "more\n"})
    desk.hook("pre-commit", f"{upper}; {ending}")
    desk.hook("commit-msg", 'echo "Seen-by: hook" >>"$1"')
    desk.merge(task, strategy=strategy)
    assert desk.files() == {"a": "TEXT\n", "b": "MORE\n"}
    assert "Seen-by: hook" in box.git("log", "-1", "--format=%B")
    assert desk.get(task).state is State.DONE


@pytest.mark.parametrize("strategy", Strategy)
def test_a_hook_holds_back_only_the_task_that_it_refuses(desk, strategy):
    tasks = [desk.task({name: "x\n"}) for name in ("a", "bad", "c")]
    desk.commit(tasks[1])
    desk.hook("pre-commit", "! git diff --cached --name-only | grep bad")
    rows = desk.merge_all(tasks, strategy=strategy)
    assert [(row.exit_code, row.fault) for row in rows.values()] == [
        (0, None), (1, Fault.HOOK), (0, None)
    ]  # fmt: skip


def sign_with(box, script):
    box.git("config", "commit.gpgSign", "true")
    box.git("config", "gpg.program", box.program("signer", script))


@pytest.mark.parametrize("strategy", Strategy)
def test_every_commit_that_lands_is_signed(box, desk, strategy):
    task, tip = two_commits_and_more(box, desk)
    sign_with(box, SIGNER)
    desk.merge(task, strategy=strategy)
    landed = box.git("rev-list", f"{tip}..main").split()
    assert landed
    assert all("made-up" in box.git("cat-file", "commit", commit) for commit in landed)


def test_a_signer_that_fails_lands_nothing_and_blames_no_agent(box, desk):
    task = desk.task({"a": "1\n"})
    sign_with(box, "echo no secret key >&2; exit 2")
    error = refused(desk, task, MuxError)
    assert "could not sign" in error.message
    assert "failed to sign" in error.output
    assert desk.ws.board.landings.last_for(task).fault is None


def test_a_signer_that_waits_for_input_is_ended_and_asked_only_once(box, desk, monkeypatch):
    monkeypatch.setattr(commits, "SIGNING_TIMEOUT", 2)
    tip, tasks = desk.tip(), [desk.task({name: "x\n"}) for name in "ab"]
    sign_with(box, f"echo $$ >>{box.root}/pids; read phrase </dev/tty; exec sleep 600")
    for task, row in desk.merge_all(tasks).items():
        assert "could not sign the commit: it waited" in row.result
        assert desk.folder(task).is_dir()
    assert [is_alive(int(pid)) for pid in (box.root / "pids").read_text().split()] == [False]
    assert desk.tip() == tip


def test_the_commit_is_made_with_the_askers_identity(box, desk):
    task = desk.task({"a": "1\n"})
    box.setenv(GIT_AUTHOR_NAME="The Asker")
    row = desk.request(task)
    box.setenv(GIT_AUTHOR_NAME="Whoever drains")
    assert desk.merge(task).id == row.id
    assert box.git("log", "-1", "--format=%an") == "The Asker"
    assert "Asker" not in "".join(path.read_text() for path in desk.ws.state.rglob("*.json"))
    assert not box.git("for-each-ref", "refs/mux/landings")


@pytest.mark.parametrize("strategy", Strategy)
@pytest.mark.parametrize("at_rest", [True, False])
def test_three_rounds_on_a_kept_task_one_of_them_a_revert(
    box, desk, monkeypatch, strategy, at_rest
):
    monkeypatch.setattr("mux.model.Card.is_at_rest", at_rest)
    box.commit({"config": "old\n"})
    task = desk.task()
    rounds = [{"config": "new\n", "a": "1\n"}, {"b": "2\n"}, {"config": "old\n", "a": None}]
    for number, work in enumerate(rounds):
        desk.edit(task, work)
        desk.commit(task, message=f"Round {number}")
        assert desk.changed(task) == sorted(work)
        desk.merge(task, keep=True, strategy=strategy)
        assert (desk.changed(task), desk.get(task).state) == ([], State.DOING)
        assert (desk.get(task).fork == desk.git(task, "rev-parse", "HEAD") == desk.tip()) == at_rest
        box.commit({"theirs": f"{number}\n"})
    assert desk.files() == {"config": "old\n", "b": "2\n", "theirs": "2\n"}
    if strategy is not Strategy.SQUASH:
        assert [s for s in desk.subjects() if "Round" in s] == ["Round 0", "Round 1", "Round 2"]


def test_a_kept_task_goes_on_from_what_the_formatter_made_of_its_work(desk):
    desk.hook("pre-commit", "t=$(tr a-z A-Z <a); echo $t >a")
    task = desk.task({"a": "one\n"})
    desk.merge(task, keep=True)
    assert (desk.folder(task) / "a").read_text() == "ONE\n"
    desk.edit(task, {"a": "two\n"})
    desk.merge(task)
    assert desk.files() == {"a": "TWO\n"}


def test_undoing_a_kept_round_after_the_base_moved_on_makes_it_the_tasks_work_again(box, desk):
    task = desk.task({"a": "1\n"})
    desk.merge(task, keep=True)
    box.commit({"theirs": "x\n"})
    desk.sync(task)
    desk.edit(task, {"b": "2\n"})
    desk.undo()
    assert (list(desk.files()), desk.changed(task)) == (["theirs"], ["a", "b"])
    desk.sync(task)
    desk.merge(task)
    assert list(desk.files()) == ["a", "b", "theirs"]


def test_work_written_since_the_diff_was_read_is_announced_or_left_behind(box, desk):
    first, second = desk.task({"a": "1\n"}), desk.task({"b": "1\n"})
    refused(desk, first, BadInput, seen=True)
    for task in (first, second):
        box.mux("diff", task)
        desk.edit(task, {f"unread-{task}": "x\n"})
    assert "it has changed since, so it stays" in box.mux("merge", first, "--seen").stdout
    assert (list(desk.files()), desk.changed(first)) == (["a"], [f"unread-{first}"])
    assert "changed since you last read its diff" in box.mux("merge", second).stderr


@pytest.mark.parametrize("text", [MARKED, MARKED.replace("\n", "\r\n"), "x\n>>>>>>> theirs\n"])
def test_conflict_markers_never_land(desk, text):
    task = desk.task({"odd\nname": text})
    assert "conflict markers in odd name" in refused(desk, task, Conflict, check=False).message


def test_what_only_looks_like_a_marker_lands(box, desk):
    box.commit(
        {"old": MARKED, "moved": f"x\n{MARKED}", ".gitattributes": "docs conflict-marker-size=32\n"}
    )
    work = {"old": f"{MARKED}more\n", "docs": MARKED, "rst": "Title\n=======\n>>> 1 + 1\n"}
    task = desk.task(work)
    (desk.folder(task) / "moved").rename(desk.folder(task) / "renamed")
    desk.merge(task)
    assert set(desk.files()) == {".gitattributes", "renamed", *work}

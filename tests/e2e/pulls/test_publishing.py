"""Pull requests through the core, with the real `gh` and a mock of GitHub."""

import pytest

from mux.commands.merge import Merge
from mux.commands.merge import merge as merge_command
from mux.commands.sync import sync as sync_command
from mux.errors import BadInput, CheckFailed, Conflict, MuxError
from mux.git import remotes
from mux.merge import queue
from tests.support.commands import context
from tests.support.confinement import needs_bubblewrap
from tests.support.remote_desk import desk

__all__ = ["desk"]

LINES = "".join(f"line {number}\n" for number in range(20))


def sync(desk, task):
    return sync_command.run(context(desk.ws), task)


def test_a_draft_holds_the_tasks_work_and_nothing_else(desk, box, hub):
    box.commit({".gitignore": ".env\n"})
    box.git("push", "--quiet")
    private = box.commit({"private.txt": "not pushed yet\n"})
    box.git("tag", "-a", "-m", "Mine", "v1", "origin/main")
    box.git("config", "push.followTags", "true")
    task = desk.task(accept=["It works"], prompt="With a password")
    leak = desk.commit(task, {"key.pem": "secret\n", "a.py": "1\n"}, "--web $(x) @a")
    desk.edit(task, {"key.pem": None, "notes.txt": "n\n", ".env": "SECRET=1\n"})
    box.write("README.md", "my edit\n")
    mine, theirs = desk.picture(box.repo), desk.picture(desk.folder(task))
    branches, settings = desk.ws.git.refs("refs/heads"), box.git("config", "--list")

    ((_, rehearsal),) = merge_command(
        context(desk.ws), [Merge(task_id=task, publish=True)], dry_run=True
    ).items()
    assert rehearsal.split()[-4:] == ["new", "a.py", "untracked", "notes.txt"]
    assert hub.branches() == ["main"]
    result = desk.publish(task).result

    pull = hub.pull(1)
    assert result == f"opened {pull.url}: 2 files, with untracked notes.txt; unchecked"
    assert (pull.title, pull.body, pull.draft) == ("--web $(x) @a", "- [ ] It works", True)
    assert (pull.base, pull.changed()) == ("main", ["a.py", "notes.txt"])
    assert hub.branches() == ["main", desk.get(task).branch]
    everything = hub.git("cat-file", "--batch-all-objects", "--batch-check")
    assert private not in everything
    assert leak not in everything
    assert (desk.picture(box.repo), desk.picture(desk.folder(task))) == (mine, theirs)
    assert (desk.ws.git.refs("refs/heads"), box.git("config", "--list")) == (branches, settings)


def test_later_rounds_are_added_whatever_the_agent_does_to_its_branch(desk, hub):
    task = desk.task(base="origin/main")
    desk.commit(task, {"a": "1\n", "b": "1\n"})
    desk.publish(task)
    first = hub.pull(1).tip
    assert "is up to date" in desk.publish(task).result

    desk.git(task, "reset", "--quiet", "--hard", "origin/main")
    desk.edit(task, {"a": "2\n"})
    hub.push({"theirs": "x\n"})
    sync(desk, task)
    assert not desk.card(task).waits_for_others
    desk.publish(task, message="Second round")

    (pull,) = hub.pulls
    assert pull.changed() == ["a"]
    log = hub.git("log", "--first-parent", "--format=%s", f"{first}..{pull.tip}").splitlines()
    assert log == ["Second round", "Merge remote-tracking branch 'origin/main'"]
    assert hub.git("diff", "--name-only", f"{pull.tip}^", pull.tip).split() == ["a", "b"]
    assert desk.card(task).waits_for_others


def test_a_task_that_is_behind_takes_nothing_of_the_base_back(desk, hub):
    task = desk.task({"a": "1\n"}, base="origin/main")
    main = hub.push({"theirs": "x\n"})
    desk.publish(task)
    hub.push({"later": "x\n"})
    desk.edit(task, {"a": "2\n"})
    desk.publish(task)
    pull = hub.pull(1)
    assert (pull.changed(), hub.git("rev-parse", f"{pull.tip}~2")) == (["a"], main)


def test_a_conflict_with_the_moving_base_is_resolved_in_a_merge(desk, hub):
    task = desk.task({"README.md": "ours\n"}, base="origin/main")
    desk.publish(task)
    first, main = hub.pull(1).tip, hub.push({"README.md": "theirs\n"})
    with pytest.raises(Conflict, match="origin/main"):
        desk.publish(task)
    assert sync(desk, task).conflicts == ["README.md"]
    with pytest.raises(Conflict, match="conflict markers"):
        desk.publish(task)
    desk.edit(task, {"README.md": "both\n"})
    desk.publish(task)
    assert hub.git("rev-parse", f"{hub.pull(1).tip}^@").split() == [first, main]
    assert hub.read(hub.pull(1).merge(), "README.md") == "both"


def test_what_a_reviewer_pushed_is_kept(desk, hub):
    task = desk.task({"a": LINES}, base="origin/main")
    desk.publish(task)
    pull = hub.pull(1)
    theirs = hub.push({"a": LINES.replace("line 2\n", "suggested\n")}, pull.head)
    desk.edit(task, {"a": f"{LINES}more\n"})
    desk.publish(task)
    assert hub.git("rev-parse", f"{pull.tip}^") == theirs
    assert {"suggested", "more"} <= set(hub.read(pull.tip, "a").splitlines())

    desk.edit(task, {"a": LINES.replace("line 2\n", "mine\n")})
    with pytest.raises(Conflict, match="what others pushed"):
        desk.publish(task)
    assert sync(desk, task).conflicts == ["a"]
    desk.edit(task, {"a": "agreed\n"})
    desk.publish(task)
    assert hub.read(pull.tip, "a") == "agreed"


def test_the_check_and_the_users_hooks_stand_before_a_push(desk, box, hub):
    desk.configure(check="! test -e broken")
    desk.hook("pre-commit", "tr a-z A-Z < a > b; mv b a")
    desk.hook("pre-push", "if test -e secret; then echo found a secret; exit 1; fi")
    task = desk.task({"a": "one\n", "broken": "", "secret": ""}, base="origin/main")
    with pytest.raises(CheckFailed):
        desk.publish(task)
    with pytest.raises(MuxError, match="pre-push") as refused:
        desk.publish(task, check=False)
    assert "found a secret" in refused.value.output
    assert (hub.branches(), desk.card(task).pull) == (["main"], None)

    desk.edit(task, {"broken": None, "secret": None})
    desk.publish(task)
    assert hub.read(hub.pull(1).tip, "a") == "ONE"
    assert "is up to date" in desk.publish(task).result
    desk.edit(task, {"a": "two\n"})
    desk.publish(task)
    assert hub.read(hub.pull(1).tip, "a") == "TWO"


@needs_bubblewrap
def test_a_sandboxed_task_s_pre_push_hook_runs_inside_and_its_push_outside(desk, box, hub):
    desk.hook("pre-push", 'touch ~/escaped; read -r line; echo "$1 $line"; test ! -e secret')
    task = desk.task({"a": "one\n", "secret": ""}, base="origin/main")
    desk.ws.board.tasks.update(task, sandbox=True)
    with pytest.raises(MuxError, match="pre-push") as refused:
        desk.publish(task)
    assert f"refs/heads/{desk.get(task).branch} {'0' * 40}" in refused.value.output
    desk.edit(task, {"secret": None})
    desk.publish(task)
    assert (hub.read(hub.pull(1).tip, "a"), (box.home / "escaped").exists()) == ("one", False)


def test_a_colleagues_branch_of_the_same_name_is_left_alone(desk, hub):
    task = desk.task({"a": "1\n"})
    branch = desk.get(task).branch
    theirs = hub.push({"b": "2\n"}, branch, start="main")
    desk.publish(task)
    assert (hub.pull(1).head, hub.tip(branch)) == (f"{branch}-2", theirs)


def test_a_branch_that_the_agent_pushed_itself_is_built_on(desk, hub):
    task = desk.task()
    pushed = desk.commit(task, {"a": "1\n"})
    desk.git(task, "push", "--quiet", "origin", "HEAD")
    desk.edit(task, {"b": "2\n"})
    desk.publish(task)
    assert hub.git("rev-parse", f"{hub.pull(1).tip}^") == pushed


@pytest.mark.parametrize("trouble", ["down", "loses_answers"])
def test_trying_again_after_github_failed_opens_one_pull_request(desk, hub, trouble):
    task = desk.task({"a": "1\n"})
    setattr(hub, trouble, True)
    with pytest.raises(MuxError, match="is pushed, but `gh pr"):
        desk.publish(task)
    setattr(hub, trouble, False)
    desk.edit(task, {"a": "2\n"})
    desk.publish(task)
    (pull,) = hub.pulls
    assert (len(hub.branches()), hub.read(pull.tip, "a")) == (2, "2")
    assert desk.card(task).pull.url == pull.url


def test_a_kill_right_after_the_push_is_finished_by_the_next_drain(desk, hub, monkeypatch):
    task, push = desk.task({"a": "1\n"}), remotes.push

    def killed(*args):
        push(*args)
        raise SystemExit

    for text in "12":
        desk.edit(task, {"a": text})
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(remotes, "push", killed)
            desk.publish(task)
        queue.drain(desk.ws)
        (pull,) = hub.pulls
        assert hub.git("rev-list", "--count", f"main..{pull.tip}") == text
        assert desk.card(task).waits_for_others


@pytest.mark.parametrize("fork", [None, "me/shop", "acme/shop-fork", "guild/shop"])
@pytest.mark.parametrize("has_drafts", [True, False])
def test_any_owners_fork_and_a_plan_without_drafts(desk, box, hub, fork, has_drafts):
    hub.has_drafts = has_drafts
    hub.organisations.add("guild")
    if fork:
        hub.fork(fork)
        box.git("config", "remote.pushDefault", "fork")
    task = desk.task({"a": "1\n"})
    desk.publish(task)
    assert (hub.pull(1).fork, hub.pull(1).head) == (fork, desk.get(task).branch)
    assert (hub.branches() == ["main"]) == bool(fork)
    assert desk.look(task).pull.standing == ("draft" if has_drafts else "open")


def test_a_local_merge_of_published_work_has_to_be_meant(desk, hub):
    task = desk.task({"a": "1\n"})
    desk.publish(task)
    with pytest.raises(MuxError, match="has an open pull request"):
        desk.merge(task)
    desk.merge(task, into="main")
    assert desk.files() == {"a": "1\n"}


def test_what_cannot_be_published_says_why_and_pushes_nothing(desk, box, hub):
    with pytest.raises(MuxError, match="has no changes"):
        desk.publish(desk.task())
    box.git("branch", "local")
    with pytest.raises(BadInput, match="is on no remote"):
        desk.publish(desk.task({"a": "1\n"}, base="local"))
    task = desk.task({"a": "1\n"})
    (box.bin / "git").symlink_to(box.run("sh", "-c", "command -v git").stdout.strip())
    assert "`gh`, is not installed" in box.mux("pr", task, code=2, env={"PATH": box.bin}).stderr
    box.config('land = "pr"')
    for command in (["pr"], ["pr", "--status"], ["pr", "--feedback"], ["merge"]):
        refused = box.mux(*command, task, code=1, env={"MUX_TASK": task})
        assert "an agent may not" in refused.stderr
    assert (hub.branches(), hub.requests) == (["main"], [])


def test_what_a_read_only_role_wrote_is_never_published(desk, hub):
    task = desk.task({"sneaked.txt": "x\n"}, role="review", read_only=True)
    with pytest.raises(MuxError, match="read-only"):
        desk.publish(task)
    assert hub.branches() == ["main"]


def test_each_round_has_its_own_message_and_the_title_is_the_one_that_the_hook_took(desk, box, hub):
    box.commit({"private.txt": "not pushed yet\n"}, "feat: the user's own")
    task = desk.task(title="feat: add a")
    desk.commit(task, {"a": "a"}, "wip")
    desk.hook("commit-msg", 'grep -q ^feat: "$1" && echo "Change-Id: 1" >>"$1"')
    desk.publish(task)
    assert (hub.pull(1).title, hub.pull(1).body) == ("feat: add a", "")
    desk.commit(task, {"b": "b"}, "feat: add b\n\nAs the review asked.")
    desk.publish(task)
    last = hub.git("log", "-1", "--format=%B", hub.pull(1).tip)
    assert last == desk.git(task, "log", "-1", "--format=%B") + "\nChange-Id: 1"

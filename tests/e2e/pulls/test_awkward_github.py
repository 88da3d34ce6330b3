"""Repeated checks, refused fields, long lists, rate limits and ssh aliases."""

import shutil
import time

import pytest

from mux.errors import GitHubLimited
from mux.git import github_repositories
from mux.git.github import GitHub
from mux.model import State
from mux.pulls import poll
from tests.support.github import SITE
from tests.support.programs import need
from tests.support.remote_desk import desk, task
from tests.support.steps import say, write

__all__ = ["desk", "task"]


def test_only_the_latest_run_of_a_check_counts(desk, hub, task):
    pull = hub.pull(1)

    def after(name, conclusion, **more):
        pull.check(name, conclusion, **more)
        return desk.look(task).pull.ci

    assert after("tests", "CANCELLED") == "cancelled"
    assert desk.card(task).attention == "pull request: CI cancelled"
    assert after("tests", "SUCCESS") == "passed"
    assert after("tests", "FAILURE") == "failed"
    assert after("tests", "SUCCESS", workflow="Docs") == "failed"
    assert after("tests", "SUCCESS", event="push") == "failed"
    assert after("tests", None, queued=True) == "pending"


def test_a_failure_beyond_the_first_hundred_checks_is_seen(desk, hub, task):
    hub.pull(1).check("slow", "FAILURE")
    for number in range(110):
        hub.pull(1).check(f"test {number}", "SUCCESS")
    assert desk.look(task).pull.ci == "failed"


def test_a_token_that_may_not_read_checks_does_all_else(desk, hub, task):
    hub.shows_checks = False
    hub.pull(1).check("tests", "FAILURE")
    assert desk.look(task).pull.standing == "draft, CI unknown"
    hub.requests.clear()
    poll.poll_all(desk.ws)
    assert hub.requests == ["PullRequestByNumber", "Talk"]

    desk.edit(task, {"a": "2\n"})
    desk.publish(task)
    hub.pull(1).check("tests", "SUCCESS")
    assert hub.read(hub.pull(1).merge(), "a") == "2"
    poll.poll_all(desk.ws)
    assert desk.get(task).state is State.DONE


def test_only_those_who_can_push_approve_or_ask_for_changes(desk, hub, task):
    pull = hub.pull(1)
    pull.review("APPROVED", by="stranger", association="NONE", can_push=False)
    pull.review("APPROVED", by="reader", can_push=False)
    assert desk.look(task).pull.standing == "draft"
    pull.review("APPROVED", by="private-member", association="CONTRIBUTOR")
    pull.review("CHANGES_REQUESTED", "No", by="stranger", association="NONE", can_push=False)
    assert desk.look(task).pull.standing == "draft, approved"


def test_every_page_of_comments_reviews_and_threads_is_read(box, hub, task):
    pull = hub.pull(1)
    said = [f"Remark {number}" for number in range(560)]
    for text in said[:230]:
        pull.comment(text)
    for text in said[230:340]:
        pull.review("COMMENTED", text)
    for text in said[340:445]:
        pull.thread("a", 1, text)
    pull.thread("a", 1, *said[445:])
    talk = GitHub(box.repo, box.env).talk(pull.url)
    assert sorted(comment.body for comment in talk.open) == sorted(said)


def test_an_agent_is_told_nothing_that_the_user_cannot_see(box, hub):
    agent = box.agent("claude")
    agent.on("It crashes", write("fix.py"), say("Fixed."))
    agent.on("Rename it", say("Renamed."))
    tags = "".join(chr(0xE0000 + ord(letter)) for letter in "secret")
    hub.issues[7] = (f"Crash{tags}", f"It crashes{tags}\n\n<!-- secret -->\n[//]: # (secret)")
    task = box.new("--issue", 7)
    assert box.wait(task, state="review")["title"] == "Crash"
    box.mux("pr", task)
    pull = hub.pull(1)
    pull.comment(f"Rename it{tags}<!-- secret -->")
    pull.comment("<!-- secret: a bot's marker -->")
    pull.comment("An outdated secret", hidden=True)
    pull.check("tests", "FAILURE", log=None)
    sent = box.mux("pr", task, "--feedback").stdout
    assert "sent 1 failed check and 1 comment to its agent; 1 log could not be read" in sent
    box.mux("wait", task, "--for", "review")
    first, second = agent.messages(task)
    assert first.endswith("> Crash\n>\n> It crashes")
    assert "> ada:\n> Rename it\n" in second
    assert "secret" not in second
    assert second.isascii()


def test_at_the_rate_limit_polling_stops_until_the_reset(desk, hub, task):
    others = [desk.task({name: "1\n"}, base="origin/main") for name in "bc"]
    for other in others:
        desk.publish(other)
    schedule = poll.PollSchedule()
    hub.points, hub.resets_at, hub.requests = 2, int(time.time()) + 1800, []
    schedule.poll(desk.ws)
    assert hub.requests == ["PullRequestByNumber", "Talk", "PullRequestByNumber", "GET /rate_limit"]
    assert 1700 < schedule.due_in(60, 3) <= 1800
    trouble = time.strftime(
        "GitHub's rate limit is reached until %H:%M", time.localtime(hub.resets_at)
    )
    assert [desk.card(each).pull.trouble for each in (task, *others)] == ["", trouble, trouble]
    with pytest.raises(GitHubLimited, match=trouble):
        desk.look(task)

    hub.points = 4  # Those that were missed go first.
    schedule.poll(desk.ws)
    assert [desk.card(each).pull.trouble for each in (task, *others)] == [trouble, "", ""]


def test_a_limit_with_no_end_doubles_the_wait_each_time(desk, hub, task):
    schedule, waits = poll.PollSchedule(), []
    for hub.is_throttling in (True, True, True, False, True):
        schedule.poll(desk.ws)
        waits.append(round(schedule.due_in(1, 1) / 60))
    assert waits == [1, 2, 4, 0, 1]


def test_forty_pull_requests_use_a_quarter_of_the_allowance(desk):
    schedule = poll.PollSchedule()
    schedule.poll(desk.ws)
    assert 1100 < 40 * 2 * 3600 / schedule.due_in(60, 40) <= 5000 / 4


@pytest.fixture
def ssh_aliases(box):
    """The real ssh, which would otherwise read the real home's configuration."""
    if not (ssh := shutil.which("ssh")):
        pytest.skip("ssh is not installed")
    hosts = {"work": "github.localhost", "github.com-me": "github.com", "web": "ssh.github.com"}
    config = "".join(f"Host {alias}\n HostName {host}\n" for alias, host in hosts.items())
    box.program("ssh", f'exec {ssh} -F {box.write(box.home / "ssh_config", config)} "$@"')


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("git@github.com:acme/shop.git", "github.com/acme/shop"),
        ("git@github.com-me:acme/shop.git", "github.com/acme/shop"),
        ("ssh://git@web:443/acme/shop", "github.com/acme/shop"),
        ("ssh://git@git.example.com:2222/acme/shop.js/", "git.example.com/acme/shop.js"),
        ("https://me:password@www.GitHub.com/acme/shop", "github.com/acme/shop"),
        ("gh:acme/shop", "github.com/acme/shop"),
        ("/srv/git/shop.git", "None"),
        ("../acme/shop", "None"),
    ],
)
def test_the_repository_is_read_from_a_remotes_url(box, desk, ssh_aliases, url, expected):
    box.git("config", "url.https://github.com/.insteadOf", "gh:")
    box.git("remote", "add", "origin", url)
    assert str(github_repositories.of_remote(desk.ws.git, "origin", box.env)) == expected


def test_a_remote_behind_an_ssh_alias_gets_its_pull_request(box, desk, hub, ssh_aliases):
    box.git("remote", "set-url", "origin", "git@work:acme/shop.git")
    box.git("config", f"url.{hub.bare}.insteadOf", "git@work:acme/shop.git")
    task = desk.task({"a": "1\n"}, base="origin/main")
    desk.publish(task)
    assert desk.card(task).pull.url == f"{SITE}/pull/1"


def test_lfs_files_go_with_a_pull_request_although_no_hook_is_installed(box, desk, hub):
    need("git-lfs")
    box.git("lfs", "install", "--skip-repo")
    box.git("config", "lfs.url", hub.bare.as_uri())
    box.git("config", "core.hooksPath", "/dev/null")
    desk.publish(desk.task({".gitattributes": "big filter=lfs -text\n", "big": "data"}))
    assert [file.read_text() for file in hub.bare.glob("lfs/objects/*/*/*")] == ["data"]

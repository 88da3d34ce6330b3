"""The API does what the commands do, and answers in the shapes that it publishes."""

import os
import re
from typing import get_type_hints

import pytest
from pydantic import TypeAdapter

from mux.model import Actor
from mux.runs import interact
from tests.integration.worktrees.test_dev_servers import USUAL
from tests.support import rows
from tests.support.jury import Jury, finding, reject
from tests.support.live import reach
from tests.support.steps import dialog, run, say, usage, write
from tests.support.waiting import until
from tests.support.web_client import ROUTES


@pytest.fixture
def used(site):
    """Holds each good answer to its published shape, and collects the routes that gave one."""
    names, ask = set(), site.ask

    def checked(method, path, *args, **options):
        reply = ask(method, path, *args, **options)
        pattern = re.sub(r"/\d+", "/{id}", path.partition("?")[0])
        if reply.status == 200:
            route = ROUTES[method, pattern]
            TypeAdapter(route.response_model).validate_json(reply.body, strict=True, extra="forbid")
            names.add(route.name)
        return reply

    site.ask = checked
    return names


def test_a_task_goes_through_every_route(box, ws, site, used):
    agent = box.agent("claude")
    steps = run("true"), usage(50_000), dialog(), write("a.txt", "one\ntwo\n"), say("Written.")
    assert site.get("/choices").items() >= {"agent": "claude", "base": "main"}.items()
    assert site.get("/session")["repository"] == "repo"
    assert site.post("/tasks", prompt=agent.on("Write a", *steps))["state"] == "todo"
    assert site.post("/tasks/1/start")["state"] == "doing"

    reach(box, 1, status="waiting")
    assert [entry["need"] for entry in site.get("/inbox")] == ["answer"]
    until(lambda: "Do you want to proceed?" in site.get("/tasks/1/screen")["screen"])
    assert "has gone" in site.post("/tasks/1/answer", 409, dialog="other", keys=["1"])["error"]
    assert "shows a dialog" in site.post("/tasks/1/interrupt", 409)["error"]
    site.post("/tasks/1/send", text="Never mind", now=True)
    assert site.post("/tasks/1/messages/take-back")["text"] == "Never mind"
    site.post("/tasks/1/answer", dialog=site.get("/tasks/1/dialog")["dialog"], keys=["1"])
    reach(box, 1, state="review", status="idle")
    assert site.get("/tasks/1/dialog")["dialog"] is None
    assert site.get("/tasks/1/context")[-1]["used"] == 50_000
    assert "+two" in site.get("/tasks/1/diff")["diff"]

    (comment,) = site.post("/tasks/1/comments", path="a.txt", line=2, text="Why?")
    site.post("/tasks/1/comments/edit", comment=comment["id"], text="Why two?")
    assert [(c["quote"], c["text"]) for c in site.get("/tasks/1/comments")] == [("two", "Why two?")]
    site.post("/tasks/1/comments/send")
    site.post("/tasks/1/send", text="Thank you")
    until(lambda: agent.messages(1)[-1] == "Thank you")
    assert "Why two?" in agent.messages(1)[-2] and site.get("/tasks/1/comments") == []
    reach(box, 1, status="idle", queued=0)
    site.post("/tasks/1/interrupt")
    site.post("/tasks/1/compact")
    reach(box, 1, compactions=1, status="idle")

    interact.tell_user(ws, Actor("task 1", 1), "For your information")
    interact.tell_user(ws, Actor("task 1", 1), "Which colour?", asks=True)
    assert site.get("/tasks/1/messages")[-1]["messages"][-1]["open"]
    assert site.post("/tasks/1/messages/read")["question"] == "Which colour?"
    assert site.post("/tasks/1/messages/drop") == {"dropped": 1}
    assert "no paused thread" in site.post("/tasks/1/messages/resume", 409)["error"]

    box.commit({"b.txt": "b\n"})
    assert "no failure to send back" in site.post("/tasks/1/send-back", 409)["error"]
    site.post("/tasks/1/sync")
    assert (box.worktree(1) / "b.txt").exists()
    assert site.post("/tasks/1/stop")["status"] == "exited"
    assert site.post("/tasks/1/resume")["status"] != "exited"
    reach(box, 1, status="idle")

    box.config(f"dev = '{USUAL}'")
    assert site.post("/tasks/1/dev")["dev"]["url"].startswith("http://localhost:")
    assert site.post("/tasks/1/dev/stop")["dev"] is None

    Jury(box, ann=reject(finding("Count to three")))
    assert not site.post("/tasks/1/review")["review"]["approved"]
    for undo, state in ((False, "dismissed"), (True, "open")):
        review = site.post("/tasks/1/findings/dismiss", finding=1, undo=undo)["review"]
        assert review["findings"][0]["state"] == state
    assert site.post("/tasks/1/merge", 409)["code"] == 5
    assert site.post("/tasks/1/findings/send") == {"sent": 1}
    until(lambda: "Count to three" in agent.messages(1)[-1])
    seen = site.get("/tasks/1/files")["to"]
    site.post("/tasks/1/files/read", to=seen)
    assert site.post("/tasks/1/merge/preview")["unapproved"]
    reach(box, 1, status="idle", queued=0)
    assert site.post("/tasks/1/merge", seen=seen, override=True)["state"] == "done"
    assert box.git("show", "main:a.txt") == "one\ntwo"
    assert [operation["action"] for operation in site.get("/operations")] == ["merge"]
    assert site.post("/undo")["state"] == "review" and not (box.repo / "a.txt").exists()
    assert site.post("/tasks/1/discard")["state"] == site.get("/tasks/1")["state"] == "discarded"
    assert site.get("/tasks") == []

    (lane,) = site.get("/timeline")["tasks"]
    assert [mark["action"] for mark in lane["marks"]] == ["merge", "undo", "discard"]
    assert {"waiting", "idle"} <= {span["status"] for span in lane["spans"]}
    spent = sum(period["input"] for period in site.get("/spending")["periods"])
    assert spent == site.get("/stats")["total"]["input"] > 0
    assert site.get("/log?task=1")[0]["kind"] == "added"
    assert site.get("/openapi.json")["paths"].keys() == {path for _, path in ROUTES}
    unused = {route.name for route in ROUTES.values()} - used
    assert unused == {"events", "resume_thread", "send_back"}


def test_a_failed_check_is_sent_back_and_the_fixed_work_lands(box, site, used):
    agent = box.agent("claude")
    box.config("check = 'test ! -e bad'")
    agent.on("the check failed", run("mv bad good"), say("Fixed."))
    reach(box, box.new(agent.on("Write it", write("bad"), say("Written."))), state="review")
    assert site.post("/tasks/1/merge", 409)["code"] == 5
    assert "the failed check" in site.post("/tasks/1/send-back")["result"]
    reach(box, 1, state="done")
    assert box.git("ls-tree", "--name-only", "main", "bad", "good") == "good"


def test_it_returns_what_the_commands_print(box, desk, site):
    desk.merge(desk.task({"a.txt": "a\n"}))
    desk.task({"b.txt": "b\n"}, title="Naïve 日本語")
    for path, command in {
        "/tasks/2/diff": ("diff", 2),
        "/tasks?all=true": ("ls", "--all"),
        "/tasks/2": ("show", 2),
        "/inbox": ("inbox",),
        "/log": ("log",),
        "/operations": ("undo", "--list"),
    }.items():
        assert site.get(path) == box.json(*command), path


def test_the_description_refers_to_nothing_that_it_lacks(site):
    described = site.ask("GET", "/api/openapi.json")
    named = set(re.findall(r'"\$ref":"([^"]+)"', described.body.decode()))
    schemas = described.json["components"]["schemas"]
    assert named == {f"#/components/schemas/{name}" for name in schemas}
    assert len({route.name for route in ROUTES.values()}) == len(ROUTES)


def test_a_failure_has_the_exit_code_of_its_command_and_moves_nothing(box, desk, site):
    clashing, failing = desk.task({"a.txt": "mine\n"}), desk.task({"b.txt": "b\n"})
    tip = box.commit({"a.txt": "theirs\n"})
    desk.configure(check="echo 3 tests failed; test ! -e b.txt")
    conflict = site.post(f"/tasks/{clashing}/merge", 409)
    assert conflict["code"] == 4 and "a.txt" in conflict["error"]
    failed = site.post(f"/tasks/{failing}/merge", 409)
    assert failed["code"] == 5 and "3 tests failed" in failed["output"]
    assert desk.tip() == tip


def test_what_has_changed_since_it_was_read_is_neither_merged_nor_commented_on(desk, site):
    task, tip = desk.task({"a.txt": "fine\n"}), desk.tip()
    read = site.get("/tasks/1/files")
    desk.edit(task, {"a.txt": "slipped in\n"})
    place = {"path": "a.txt", "line": 1, "digest": read["files"][0]["digest"]}
    assert "changed" in site.post("/tasks/1/comments", 409, text="Good", **place)["error"]
    assert "changed" in site.post("/tasks/1/merge", 409, seen=read["to"])["error"]
    assert desk.tip() == tip and site.get("/tasks/1/comments") == []

    read = site.get("/tasks/1/files")
    desk.edit(task, {"b.txt": "not noticed yet\n"})
    assert site.post("/tasks/1/merge", seen=read["to"])["state"] == "review"
    assert desk.files() == {"a.txt": "slipped in\n"}


def test_a_diff_folds_what_is_long_and_shows_what_would_hide(desk, site):
    odd = os.fsdecode(b"caf\xe9.txt")
    files = {"a.py": "if x: # \u202e\n", "long.txt": "x\n" * 1001, "uv.lock": "x\n", odd: "x\n"}
    desk.task(files)
    code, unreadable, long, lock = site.get("/tasks/1/files")["files"]
    sign, _, number, text, highlights = code["lines"][1]
    assert (sign, number) == ("+", 1) and "\u202e" not in text and [0, 2, "keyword"] in highlights
    assert long["lines"] is lock["lines"] is None
    assert len(site.get(f"/tasks/1/files?file={long['digest']}")["files"][2]["lines"]) == 1002
    assert site.post("/tasks/1/comments", path=unreadable["path"], line=1, text="Rename it")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "the body"),
        (b"[]", "the body"),
        (b"\xff\xfe{}", "the body"),
        (b"[" * 100_000, "the body"),
        (b'{"prompt": "\\ud800"}', "the body"),
        ({}, "prompt"),
        (b"null", "the body"),
        ({"prompt": 3}, "`prompt`"),
        ({"prompt": "x", "priority": "1"}, "`priority`"),
        ({"prompt": "x", "yolo": "yes"}, "`yolo`"),
        ({"prompt": "x", "after": ["1"]}, "`after.0`"),
        ({"prompt": "a\0b"}, "NUL"),
        ({"promt": "x"}, "`promt`"),
        ({"prompt": "x", "priority": 10**30}, "priority"),
        ({"prompt": "x", "after": [7]}, "7"),
        ({"prompt": "x", "agent": "nobody"}, "nobody"),
        ({"prompt": "x", "base": "--all"}, "--all"),
        ({"prompt": "x", "role": "jester"}, "jester"),
        ({"prompt": "x", "start": True, "backlog": True}, "cannot wait"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_task_is_refused_with_its_cause(site, body, cause):
    reply = site.ask("POST", "/api/tasks", body)
    assert reply.status == 400 and cause in reply.json["error"], reply.body
    assert site.get("/tasks?all=true") == []


def test_no_route_breaks_on_a_task_that_is_missing_or_has_not_started(unwatched, site):
    assert site.ask("POST", "/api/tasks", b'\xef\xbb\xbf{"prompt": "x"}\r\n').status == 200
    rows.card(unwatched, "Only a row", "done")
    for method, path in (key for key in ROUTES if "{id}" in key[1]):
        model = get_type_hints(ROUTES[method, path].endpoint).get("given")
        given = model.model_json_schema().get("required", ()) if model else ()
        samples = {"keys": ["1"], "comment": 1, "finding": 1, "to": "0" * 40}
        body = {name: samples.get(name, "x") for name in given} or None
        statuses = [
            site.ask(method, path.format(id=word), body).status
            for word in (1, 2, 3, 0, -1, "x", "1.0", 10**30)
        ]
        assert {*statuses[:2]} <= {200, 400, 409} and {*statuses[2:]} == {404}, path
    for query in ("/log?n=0", "/timeline?hours=nan", "/events?terminals=x", "/tasks?al=true"):
        assert "is not valid" in site.get(query, 400)["error"]


def test_the_log_of_a_task_that_is_missing_fails_as_the_command_does(site):
    problem = site.get("/log?task=999", 404)
    assert (problem["error"], problem["code"]) == ("there is no task 999", 2)


def test_only_the_latest_snapshot_is_noted_as_read(desk, site):
    desk.task({"a.txt": "a\n"})
    to = site.get("/tasks/1/files")["to"]
    for other in ("", "HEAD", to[:12]):
        assert "`to` is not valid" in site.post("/tasks/1/files/read", 400, to=other)["error"]
    site.post("/tasks/1/files/read", to="0" * 40)
    assert desk.ws.board.tasks.get(1).seen is None
    assert site.post("/tasks/1/merge", 409, seen="0" * 40)["hint"] == "Read it again."
    site.post("/tasks/1/files/read", to=to)
    assert desk.ws.board.tasks.get(1).seen == to


def test_none_of_the_defaults_of_fastapi_shows(site):
    for path in ("/docs", "/redoc", "/openapi.json", "/api/tasks/"):
        assert site.ask("GET", path).json["error"] == "there is no such route", path
    assert site.ask("PUT", "/api/tasks").status == 405
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # As `curl -d` sends it.
    assert site.ask("POST", "/api/tasks", {"prompt": "x"}, headers=form).status == 200
    assert "`all` is not valid" in site.get("/inbox?all=true", 400)["error"]
    assert "`force` is not valid" in site.post("/tasks/1/discard", 400, force=True)["error"]
    assert "`strategy`" in site.post("/tasks/1/merge", 400, strategy="octopus")["error"]
    assert site.get("/tasks/1")["state"] == "todo"
    assert site.stream("after=0", headers={"Last-Event-ID": ""}).ready.id == 0
    site.get("/events", 400, headers={"Last-Event-ID": "x"})
    assert b"422" not in site.ask("GET", "/api/openapi.json").body


def test_the_description_has_every_key_of_a_task(site):
    described = site.get("/openapi.json")["components"]["schemas"]["Task"]
    assert described["required"] == list(site.post("/tasks", prompt="x"))


def test_a_bug_is_a_server_error(site, mocker):
    mocker.patch("mux.views.stats.gather", side_effect=KeyError("x"))
    assert site.get("/stats", 500)["hint"] == "This is a bug."

"""What the commands print matches the schema, key for key and type for type."""

import json

from pydantic import TypeAdapter

from mux.model import Actor, Pull
from mux.model.machines import Machine, MachineFacts
from mux.runs import interact
from mux.views import schema
from tests.support.jury import Jury, finding, reject
from tests.support.live import reach
from tests.support.steps import say, usage, write


def matches(shape, value):
    assert value
    TypeAdapter(shape).validate_json(json.dumps(value), strict=True, extra="forbid")
    return value


def test_the_output_about_an_agent_and_its_task(box, ws):
    def check(shape, *command, **options):
        return matches(shape, box.json(*command, **options))

    agent = box.agent("claude")
    box.new(agent.on("Write a", usage(50_000), write("a.txt", "one\n"), say("Written.")))
    reach(box, 1, state="review", status="idle")
    check(schema.Task, "add", "Later", "--after", 1)
    check(schema.Receipt, "send", 1, "Thank you")
    reach(box, 1, state="review", status="idle", queued=0)
    interact.tell_user(ws, Actor("task 1", 1), "For your information")
    Jury(box, ann=reject(finding("Count to three")))
    task = check(schema.Task, "review", 1, code=5)
    assert all(task[key] for key in ("tmux", "context", "usage", "changes", "review"))
    check(schema.Note, "note", "A convention")
    for shape, *command in (
        (list[schema.Task], "ls"),
        (schema.Brief, "show", 2, "--brief"),
        (schema.Handoff, "show", 1, "--handoff"),
        (schema.Worktree, "path", 1),
        (schema.Diff, "diff", 1),
        (schema.Screen, "peek", 1),
        (list[schema.Turn], "rewind", 1, "--list"),
        (schema.Counts, "status"),
        (list[schema.InboxEntry], "inbox"),
        (list[schema.Event], "log"),
        (schema.Stats, "stats"),
        (list[schema.Thread], "messages", 1),
        (list[schema.Hit], "search", "convention", "--full"),
        (list[schema.Role], "roles"),
        (list[schema.Agent], "agents"),
        (schema.Trust, "trust"),
        (schema.Init, "init", "--dry-run"),
        (list[schema.Outcome], "sync", 1),
        (list[schema.Discarded], "discard", 1),
        (list[schema.Operation], "undo", "--list"),
        (list[schema.Stored], "gc", "--dry-run"),
        (schema.Count, "down"),
        (schema.Purged, "purge", "--yes"),
    ):
        check(shape, *command)


def test_the_output_about_checks_and_conflicts(desk, mux):
    desk.task({"a.txt": "one\n"}), desk.task({"a.txt": "two\n"})
    desk.configure(check="true")
    matches(list[schema.Conflict], mux("conflicts", "--json", code=None).json)
    (checked,) = matches(list[schema.Outcome], mux("check", 1, "--json").json)
    assert checked["check"] and checked["conflicts"]
    matches(list[schema.Diagnosis], mux("doctor", "--json", code=None).json)


def test_the_output_about_plans(crew, mux):
    matches(schema.ProposedPlan, mux("plan", "Build a tower", "--json").json)
    matches(schema.Plan, mux("plan", "Build a tower", "--yes", "--json").json)


def test_a_pull_request_and_a_machine():
    pull = Pull(id=1, remote="origin", branch="work", url="https://example.invalid/pull/7")
    assert matches(schema.Pull, schema.Pull.of(pull, waiting=True))["number"] == 7
    told = {"load": 0.5, "cores": 2, "free_memory": 9, "ssh": "me@h", "trouble": None}
    facts = MachineFacts(["claude"], [], None, ["gpu"], "ask", python="/p", pushes=True, **told)
    times = {"lease": 60, "heard_at": 0, "steady_since": 0}
    machine = Machine(name="a", host="h", root="/r", facts=facts, **times)
    shown = matches(schema.Machine, schema.Machine.of(machine, here=True))
    told |= {"agents": ["claude"], "labels": ["gpu"], "permissions": "ask"}
    assert {key: shown[key] for key in told} == told

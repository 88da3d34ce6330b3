"""The supervisor checks finished work before it is read."""

import pytest

from mux.merge import scratch
from mux.model import State
from tests.integration.evidence.conftest import BROKEN, FEATURE, FILES, WEAKENED
from tests.support.confinement import confine, needs_bubblewrap
from tests.support.jury import Jury, approve
from tests.support.live import board, holds, kill, reach, script_agent
from tests.support.steps import run, say, write
from tests.support.waiting import until

PASSED = "check passed; no tests changed"


@pytest.fixture
def agent(box):
    return box.agent("claude")


def writing(agent, name, files, said="Done."):
    return agent.on(name, *(write(path, text) for path, text in files.items()), say(said))


def finish(box, agent, name, files, *options):
    task = box.new(*options, writing(agent, name, files))
    reach(box, task, state="review")
    return task


def evidence(box, task, text):
    return reach(box, task, evidence=lambda found: found and found["text"] == text)


def test_only_work_that_was_done_unasked_is_checked_and_its_merge_takes_the_pass(
    box, agent, project
):
    asked = finish(box, agent, "Ask", {"a.txt": "a\n"})
    task = finish(box, agent, "Go", FEATURE, "--yolo")
    evidence(box, task, line := "check passed; new tests fail without the change")
    assert line in box.mux("inbox").stdout
    assert line in box.mux("ls").stdout
    box.mux("merge", task)
    holds(lambda: project.runs == [task, task] and not box.show(asked)["evidence"])

    project.configure(background_check="all")
    evidence(box, asked, PASSED)


def test_it_can_be_turned_off(box, agent, project):
    project.configure(background_check="off")
    finish(box, agent, "Go", FEATURE, "--yolo")
    holds(lambda: not project.runs)


@needs_bubblewrap
def test_a_sandboxed_task_is_checked_in_its_sandbox_after_its_agent_has_gone(box, agent, project):
    confine(box)
    inside = 'test -n "$MUX_SANDBOX" -a "$OF_THE_USER" = 1\n'
    gate = box.gate()
    project.configure(gate=gate)
    finish(box, agent, "Wait", {"slow": ""})
    gate.wait()
    box.setenv(OF_THE_USER=1, API_KEY="made-up-for-this-test")
    box.mux("stop", task := finish(box, agent, "Go", {"tests/in.sh": inside}))
    gate.open()
    evidence(box, task, "check passed; new tests pass without the change")
    assert box.files_with("made-up-for-this-test") == []


def test_the_work_of_an_agent_that_exits_is_checked(box, project):
    script_agent(box, "echo a >a.txt")
    project.configure(background_check="all")
    evidence(box, box.new("Go"), PASSED)


def test_the_smallest_is_checked_next_and_the_inbox_has_what_would_land_first(box, agent, project):
    project.configure(gate=(gate := box.gate()))
    sizes = {"Slow": {"slow": "1\n" * 20}, "Large": {"b": "1\n" * 9}, "Weak": WEAKENED}
    slow, large, weak = (finish(box, agent, *each, "--yolo") for each in sizes.items())
    small = finish(box, agent, "Small", {"c": "1\n"}, "--yolo")
    unchecked = finish(box, agent, "Other", {"d": "1\n"})
    evidence(box, small, "waits for its check")
    assert box.show(slow)["evidence"]["text"] == "checking"
    gate.open()
    evidence(box, large, PASSED)
    assert project.runs == [slow, small, weak, weak, weak, large]
    assert [entry["id"] for entry in box.json("inbox")] == [small, large, slow, unchecked, weak]


@pytest.mark.parametrize("command", ["merge", "undo", "discard"])
def test_it_gives_way_at_once(box, desk, agent, project, command):
    project.configure(gate=(gate := box.gate()))
    desk.merge(desk.task({"a.txt": "a\n"}))
    other = desk.task({"b.txt": "b\n"})
    task = finish(box, agent, "Go", {"slow": "1\n"}, "--yolo")
    gate.wait()
    box.mux(command, *{"merge": [other], "undo": [], "discard": [task]}[command])
    if command == "discard":
        until(lambda: not scratch.folder(desk.ws).exists() and not desk.get(task).checking)
        return
    until(lambda: project.runs.count(task) == 2)
    gate.open()
    evidence(box, task, PASSED)


def test_a_merge_of_the_work_being_checked_takes_that_run(box, agent, project):
    project.configure(gate=(gate := box.gate()))
    task = finish(box, agent, "Go", FEATURE | {"slow": "1\n"}, "--yolo")
    gate.wait()
    merging = box.popen("merge", task)
    until(board(box).landings.queued)
    holds(lambda: project.runs == [task], 1.5)
    gate.open()
    assert "merged into main" in merging.communicate(timeout=60)[0]
    assert project.runs == [task]


def test_a_failure_is_shown_can_be_sent_back_and_lands_nothing_by_itself(box, agent, project):
    agent.on("cannot land yet", run("git checkout -q calc.sh"), write("a.txt"))
    task = finish(box, agent, "Go", BROKEN, "--yolo")
    shown = evidence(box, task, "check failed")
    assert "the check failed with code 1" in shown["attention"]
    assert box.json("inbox")[0]["need"] == "failure"
    assert "re-enters" not in box.mux("send-back", task).stdout
    assert evidence(box, task, PASSED)["attention"] is None
    holds(lambda: box.show(task)["state"] == "review")


def test_a_failure_does_not_hide_a_question_or_fail_a_plain_run(box, agent, project):
    asks = box.new("--yolo", writing(agent, "Ask", BROKEN, "Is that right?"))
    assert evidence(box, asks, "check failed")["attention"] == "asks: Is that right?"
    box.mux("discard", asks)
    evidence(box, finish(box, agent, "Go", BROKEN, "--yolo"), "check failed")
    gate = box.gate()
    failing = box.add("--yolo", writing(agent, "Fail", BROKEN))
    box.add(agent.on("Last", write("a.txt"), gate))
    runner = box.popen("run")
    evidence(box, failing, "check failed")
    gate.open()
    assert (runner.communicate(timeout=60)[0], runner.returncode) == ("2 in review\n", 0)


def test_failures_and_conflicts_go_back_before_they_are_shown(box, agent, project):
    project.configure(send_back_failures=True, gate=(gate := box.gate()))
    mending = box.gate()
    agent.on("Fix the cause", mending, run("git checkout -q calc.sh; echo ours >a.txt"))
    agent.on("Resolve the conflicts", run("echo both >a.txt"))
    task = finish(box, agent, "Go", BROKEN | {"slow": ""}, "--yolo")
    gate.wait()
    assert box.json("inbox") == []
    gate.open()
    until(lambda: box.json("inbox") or mending.reached)
    assert box.json("inbox") == []
    mending.open()
    evidence(box, task, PASSED)
    assert [entry["need"] for entry in until(lambda: box.json("inbox"))] == ["review"]

    box.commit({"a.txt": "theirs\n"})
    until(lambda: (box.worktree(task) / "a.txt").read_text() == "both\n")
    reach(box, task, state="review", conflicts=[], evidence=lambda e: e and e["text"] == PASSED)


def test_after_three_rounds_the_failure_is_the_users(box, agent, project):
    project.configure(send_back_failures=True)
    agent.on("Go", write("calc.sh", BROKEN["calc.sh"]))
    box.program("tick", "date +%N >>ticks")
    hook = '{"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "tick"}]}]}}'
    box.write(box.home / ".claude/settings.json", hook)
    task = box.new("--yolo", "Go")
    reach(box, task, attention=lambda text: "after 3 rounds" in (text or ""))
    assert [entry["need"] for entry in until(lambda: box.json("inbox"))] == ["failure"]
    assert sum("cannot land yet" in text for text in agent.messages(task)) == 3


def test_a_target_that_fails_blames_nobody_and_is_tried_again_once_mended(box, agent, project):
    box.commit(BROKEN)
    task = finish(box, agent, "Go", {"a.txt": "a\n"}, "--yolo")
    assert evidence(box, task, "check already fails on main")["attention"] is None
    box.commit(FILES)
    evidence(box, task, PASSED)


def test_work_is_checked_again_when_the_check_changes(box, agent, project):
    evidence(box, task := finish(box, agent, "Go", {"a.txt": "a\n"}, "--yolo"), PASSED)
    project.configure(check="test ! -e a.txt")
    assert evidence(box, task, "check failed")["attention"]
    project.configure()
    assert evidence(box, task, PASSED)["attention"] is None


def test_what_keeps_it_from_checking_is_said_once(box, agent, project):
    task = box.new("--yolo", agent.on("Go", write("a.txt"), gate := box.gate()))
    box.git("config", "commit.template", "missing")
    box.git("config", "user.useConfigOnly", "true")
    box.git("config", "--global", "--remove-section", "user")
    gate.open()
    shown = reach(box, task, evidence=lambda found: found and "not checked: " in found["text"])
    cursor = board(box).events.cursor()
    holds(lambda: not [e for e in board(box).events.since(cursor) if e.kind == "checking"])
    assert (shown["attention"], project.runs) == (None, [])


def test_a_new_supervisor_goes_on_but_not_after_down(box, agent, project):
    project.configure(gate=(gate := box.gate()))
    box.mux("stop", task := finish(box, agent, "Go", {"slow": ""}, "--yolo"))
    gate.wait()
    kill(box.supervisor_pid())
    box.mux("ls")
    until(lambda: project.runs == [task, task])
    box.mux("down")
    assert box.show(task)["evidence"] is None
    until(lambda: not box.processes(), explain=box.processes)


def test_reviewers_get_the_evidence_and_their_approval_does_not_land_weakened_work(
    box, agent, project
):
    jury = Jury(box, top=f"check = '''{project.check}'''", ann=approve())
    task = box.add(writing(agent, "Go", WEAKENED))
    assert "[tests]" in box.mux("run", "--merge", code=7).stderr
    assert "> check passed; old tests fail; 1 assertion changed or removed" in jury.prompt("ann")
    assert '> tests/add.sh:2 loses assert "$(add 2 2)" = 4' in jury.prompt("ann")
    assert (board(box).tasks.get(task).state, project.runs) == (State.REVIEW, [task] * 3)


def test_work_that_an_unattended_run_leaves_is_checked_before_the_run_ends(box, agent, project):
    task = box.add(writing(agent, "Go", {"AGENTS.md": "Be brief.\n"}))
    assert "protected paths" in box.mux("run", "--merge", code=7).stderr
    assert (box.show(task)["evidence"]["text"], project.runs) == (PASSED, [task])


def test_a_run_starts_no_more_while_too_much_waits_unread(box, agent):
    for name in "ABC":
        box.add(writing(agent, f"Write {name}", {name: "1\n"}))
    runner = box.popen("run", "-j", 1, "--max-unread", 2)
    until(lambda: "the limit of 2 unread tasks is reached" in box.mux("ls").stderr)
    box.mux("diff", 1, "--stat")
    holds(lambda: [task["state"] for task in box.json("ls")] == ["review", "review", "todo"])
    box.mux("diff", 1)
    assert runner.communicate(timeout=60)[0] == "3 in review\n"

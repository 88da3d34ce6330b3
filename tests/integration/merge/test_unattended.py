"""`mux run --merge`, and failures that go back to agents."""

import json
import os

import pytest

from mux.errors import LeftForUser
from mux.merge import base_sync, queue
from mux.model import USER, FlagKind, RunOrder, Spec, State
from mux.scheduler import dispatch
from mux.tasks import cards
from mux.workspace import Workspace
from tests.support.live import agent_pid, kill, reach, script_agent
from tests.support.steps import run, say, write
from tests.support.waiting import until

NOTHING_BROKEN = "! grep -r broken --include=*.txt ."


def sent_back(agent, task=None):
    return [text for text in agent.messages(task) if "cannot land yet" in text]


@pytest.mark.parametrize("voice", ["claude", "custom"])
def test_a_conflict_goes_back_is_resolved_and_lands(box, desk, voice):
    agent, gate = box.agent(voice), box.gate()
    agent.on("Resolve the conflicts", run("grep -q '^<<<<<<<' a.txt && echo both >a.txt"))
    first = box.add(agent.on("Say yes", write("a.txt", "yes\n")))
    second = box.add(agent.on("Say no", write("a.txt", "no\n"), gate))
    third = box.add(agent.on("Copy it", run("cp a.txt b.txt")), "--after", second)
    runner = box.popen("run", "--merge")
    until(lambda: desk.get(first).state is State.DONE, timeout=60)
    gate.open()
    out, progress = runner.communicate(timeout=120)
    assert (runner.returncode, out.splitlines()[-1]) == (0, "3 in done"), progress
    assert desk.files() == {"a.txt": "both\n", "b.txt": "both\n"}
    (message,) = sent_back(agent)
    assert message.startswith("[mux]")
    assert "- a.txt" in message
    assert (sent_back(agent, second), sent_back(agent, third)) == ([message], [])


@pytest.mark.parametrize("merge", [True, False])
def test_no_card_starts_while_more_tasks_wait_to_land_than_there_are_slots(
    box, desk, mocker, merge
):
    mocker.patch.object(Workspace, "wake_supervisor")
    box.config('agent = "a"\nmin_free_memory = 0\nagents.a.command = ["true"]')
    ws = desk.ws
    (card,) = cards.add(ws, ws.config(), USER, [cards.Draft(Spec(title="Next"))])
    dispatch.give_order(ws, ws.config(), USER, 2, os.environ, merge=merge)

    def starts(landing=bool):
        return dispatch.next_to_start(ws, ws.config(), (), landing) == [card.id]

    finished = [desk.task({name: "x\n"}) for name in "abc"]
    assert starts()  # Work that is not on its way holds nothing up.
    assert starts(landing=lambda: True) is not merge
    row = desk.request(finished[0])
    assert starts() is not merge
    assert ws.board.orders.get(RunOrder)
    queue.wait_for(ws, [row])
    desk.request(finished[1])
    assert starts()
    ws.board.tasks.flag(desk.task({"d": "x\n"}), USER, FlagKind.AGENT, "waits for the user")
    assert starts()


def test_failed_hooks_and_checks_go_back_and_after_three_rounds_to_the_user(box, desk):
    agent = box.agent("claude")
    desk.configure(check=f"printf '\\033[201~\\r!touch marker\\n'; {NOTHING_BROKEN}")
    desk.hook("pre-commit", "! grep -r untidy --include=*.txt .")
    mends = box.add(
        agent.on(
            "Mend",
            write("a.txt", "untidy\n"),
            say("Ok."),
            write("a.txt", "broken\n"),
            say("Ok."),
            write("a.txt", "fine\n"),
        )
    )
    never = box.add(agent.on("Never", write("b.txt", "broken\n")))

    done = box.mux("run", "--merge", code=7, timeout=170)

    assert desk.files() == {"a.txt": "fine\n"}
    hook, check = sent_back(agent, mends)
    assert "pre-commit hook failed" in hook
    assert "a.txt:untidy" in hook
    assert "a.txt:broken" in check
    assert len(sent_back(agent, never)) == 3
    assert f"task {never}: after 3 rounds with its agent, the check failed" in done.stderr
    assert not list(box.root.rglob("marker"))


def test_an_agent_that_exits_after_each_turn_gets_the_failure_as_its_prompt(box, desk):
    script = 'case "$1" in *a.txt:broken*) echo fine;; *) echo broken;; esac >a.txt'
    command = json.dumps([str(box.program("once", script)), "{prompt}"])
    box.config(f'agent = "once"\ncheck = "{NOTHING_BROKEN}"\n[agents.once]\ncommand = {command}\n')
    box.add("Write a")
    box.mux("run", "--merge")
    assert desk.files() == {"a.txt": "fine\n"}


def test_an_agent_that_dies_during_the_sync_is_brought_back_with_the_failure(box, desk, mocker):
    agent, sync = box.agent("custom"), base_sync.sync
    task = box.new(agent.on("Write a", write("a", "mine\n")))
    reach(box, task, state="review")
    box.commit({"a": "theirs\n"})

    def sync_and_die(*given):
        synced = sync(*given)
        kill(agent_pid(box, task))
        reach(box, task, status="exited")
        return synced

    mocker.patch.object(base_sync, "sync", sync_and_die)
    desk.sync(task)
    until(lambda: sent_back(agent))


def test_a_flaky_check_and_a_red_base_send_no_agent_off(box, desk):
    agent = box.agent("custom")
    desk.configure(check=f"! mkdir {box.root}/flaked 2>/dev/null && {NOTHING_BROKEN}")
    box.add(agent.on("Write a", write("a")))
    assert "the check is flaky" in box.mux("run", "--merge").stderr

    box.commit({"old.txt": "broken\n"})
    task = box.add(agent.on("Write b", write("b")))
    assert "the check already fails on `main`" in box.mux("run", "--merge", code=7).stderr
    box.mux("sync", task)
    box.commit({"old.txt": "mended\n"})
    box.mux("run", "--merge")
    assert (list(desk.files()), len(agent.messages())) == (["a", "b", "old.txt"], 2)


def test_a_task_held_by_a_red_base_lands_once_another_has_mended_it(box, desk):
    agent, gate = box.agent("custom"), box.gate()
    box.commit({"old.txt": "broken\n"})
    desk.configure(check=NOTHING_BROKEN)
    held = box.add(agent.on("Write a", write("a")))
    box.add(agent.on("Mend", gate, write("old.txt", "mended\n")))
    runner = box.popen("run", "--merge")
    until(lambda: desk.verdict(held) == "red base", timeout=60)
    gate.open()
    assert runner.communicate(timeout=120)[0].endswith("\n2 in done\n")
    assert sent_back(agent) == []


def test_by_hand_a_failure_goes_back_on_request_and_then_lands_as_it_was_asked_to(box, desk):
    agent, gate = box.agent("custom"), box.gate()
    agent.on("Resolve the conflicts", gate, write("a", "both\n"))
    task = box.new(agent.on("Write a", write("a", "mine\n")))
    box.wait(task, state="review")
    box.commit({"a": "theirs\n"})
    assert f"`mux sync {task}`" in box.mux("merge", task, "-m", "My words", "--keep", code=4).stderr
    assert sent_back(agent) == []

    assert "re-enters the merge queue" in box.mux("sync", task, code=4).stderr

    gate.wait()
    box.wait(task, status="working")
    assert "not at rest" in box.mux("sync", task, code=1).stderr
    gate.open()
    until(lambda: desk.get(task).merge_commit)
    assert (desk.files(), desk.subjects()[-1]) == ({"a": "both\n"}, "My words")
    assert desk.get(task).state is State.DOING


def test_a_sync_that_nobody_asked_to_merge_resumes_the_agent_and_lands_nothing(box, desk):
    agent = box.agent("claude")
    agent.on("Resolve the conflicts", write("a", "both\n"))
    task = box.new(agent.on("Write a", write("a", "mine\n")))
    box.wait(task, state="review")
    box.mux("stop", task)
    tip = box.commit({"a": "theirs\n"})
    box.mux("sync", task, "--no-send", code=4)
    assert len(agent.launches()) == 1
    box.mux("sync", task, code=4)
    box.mux("wait", task, "--for", "review")
    assert (desk.folder(task) / "a").read_text() == "both\n"
    assert (desk.tip(), desk.ws.board.landings.last_for(task)) == (tip, None)


def test_a_shell_is_never_sent_a_failure(box, desk):
    task = box.new("--title", "By hand", "-a", "shell")
    desk.edit(task, {"a": "mine\n"})
    box.mux("stop", task)
    box.commit({"a": "theirs\n"})
    assert (desk.sync(task).sent, desk.ws.board.outbox.of_task(task)) == (None, [])
    assert not desk.ws.board.card(task).run.live


def test_an_exit_after_a_long_quiet_clears_the_doubt_and_lands(box, desk):
    gate = box.gate()
    script = f"echo working; until [ -e {gate.path} ]; do sleep 0.1; done; echo 1 >late"
    script_agent(box, script, "{prompt}", config="quiet_after = 1")
    task = box.new("Take your time")
    reach(box, task, status="idle", attention="finished with no changes")
    gate.open()
    reach(box, task, status="exited", state="review", attention=None)

    box.mux("run", "--merge")

    assert list(desk.files()) == ["late"]


def test_what_needs_a_person_never_lands_unattended(box, desk):
    agent = box.agent("claude")
    quiet = box.agent("silent", config="quiet_after = 1")
    protected = box.add(agent.on("Edit CI", write(".github/workflows/ci.yml")), "-a", "claude")
    asks = box.add(agent.on("Ask", write("a"), say("Is that right?")), "-a", "claude")
    unsure = box.add(quiet.on("Be quiet", write("b")), "-a", "silent")
    undone = box.new(agent.on("Regret", write("c")), "-a", "claude")
    box.wait(undone, state="review")
    desk.merge(undone)
    desk.undo()

    said = box.mux("run", "--merge", code=7).stderr

    assert desk.files() == {}
    assert f"task {protected}: task {protected} touches protected paths: .github/workflows" in said
    assert f"task {asks}: asks: Is that right?" in said
    assert f"task {unsure}: not merged unattended: only its screen says" in said
    assert f"task {undone}: waits for your review" in said
    assert sent_back(agent) == []
    desk.merge(protected)
    assert list(desk.files()) == [".github/workflows/ci.yml"]


def test_protection_is_configurable_and_covers_deletions_renames_and_the_hooks_folder(box, desk):
    box.commit({"db/schema.sql": "x\n", "old/place": "1\n2\n3\n"})
    box.git("config", "core.hooksPath", "tools/git")
    desk.configure(protected=["db/", "*.lock"])
    work = [{"db/schema.sql": None}, {"old/place": "1\n2\n4\n"}, {"tools/git/pre-push": "x\n"}]
    tasks = [desk.task(files) for files in work]
    box.git("mv", "old/place", "db/place")
    box.commit()
    for task in tasks:
        with pytest.raises(LeftForUser, match="protected paths"):
            desk.merge(task, unattended=True)
    desk.merge(desk.task({"CLAUDE.md": "x\n"}), unattended=True)


def test_a_card_is_held_back_while_its_paths_overlap_those_of_an_unmerged_task(box, desk):
    agent = box.agent("custom")
    first = box.add(agent.on("API", write("src/api/a")), "--path", "src/api/**")
    second = box.add(agent.on("More", run("cp src/api/a src/api/b")), "--path", "src/*/b")
    apart = box.add(agent.on("Docs", write("docs/c")), "--path", "docs")

    said = box.mux("run", code=7).stderr

    assert [desk.get(t).state for t in (first, second, apart)] == ["review", "todo", "review"]
    assert f"task {second}: its paths overlap those of task {first}" in said
    assert "overlap" in box.mux("ls").stdout
    box.mux("run", "--merge")
    assert list(desk.files()) == ["docs/c", "src/api/a", "src/api/b"]

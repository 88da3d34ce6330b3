import pytest
from click.testing import CliRunner

from mux.cli.base import Session
from mux.cli.root import cli
from tests.support.remote_desk import desk
from tests.support.steps import say, write
from tests.support.waiting import until

__all__ = ["desk"]


def merged(box, player):
    box.commit({".gitignore": "deps\n"})
    box.config('setup = "touch deps"')
    task = box.new(player.on("Add the login", write("login.py"), say("Added.")))
    box.wait(task, state="review", status="idle")
    folder = box.worktree(task)
    box.mux("merge", task)
    return task, folder


def test_the_first_merge_can_still_be_undone(box):
    task, _ = merged(box, box.agent("claude"))
    box.mux("resume", task)
    box.mux("undo")
    assert not (box.repo / "login.py").exists()
    assert box.json("diff", task)["files"] == ["login.py"]


def test_an_undo_puts_a_reopened_task_with_an_idle_agent_in_review(box):
    task, _ = merged(box, box.agent("claude"))
    box.mux("resume", task)
    box.wait(task, state="doing", status="idle")
    box.mux("undo")
    assert (box.show(task)["state"], box.show(task)["attention"]) == ("review", None)


def test_undone_work_is_not_merged_unattended_for_a_turn_after_the_reopening(box):
    task, _ = merged(box, box.agent("claude"))
    box.mux("resume", task)
    box.mux("send", task, "Why that way?")
    until(lambda: box.show(task)["attention"] == "finished with no changes")
    box.mux("undo")
    assert box.show(task)["state"] == "review"
    box.mux("run", "--merge", code=7)
    assert not (box.repo / "login.py").exists()


@pytest.mark.parametrize("keep", [True, False])
def test_undone_work_does_not_land_unattended_along_with_later_work(box, keep):
    agent = box.agent("claude")
    task = box.new(agent.on("Add the login", write("login.py"), say("Added.")))
    box.wait(task, state="review", status="idle")
    box.mux("merge", task, *["--keep"] * keep)
    box.mux("resume", task, code=None)
    box.mux("send", task, agent.on("Add the logout", write("logout.py"), say("Added too.")))
    box.wait(task, state="review", status="idle", last_message="Added too.")
    box.mux("undo")
    box.mux("run", "--merge", code=7)
    assert not (box.repo / "login.py").exists()
    assert "its merge was undone" in box.show(task)["attention"]


@pytest.mark.parametrize(
    "commands",
    [["discard 1", "undo"], ["move 1 doing", "move 1 review"], ["done 1"], ["check 1"]],
    ids=lambda commands: commands[0],
)
def test_undone_work_stays_out_whatever_is_done_to_its_card(box, commands):
    agent = box.agent("claude")
    box.config('check = "true"')
    task = box.new(agent.on("Add the login", write("login.py"), say("Added.")))
    box.wait(task, state="review", status="idle")
    box.mux("merge", task, "--keep")
    box.mux("send", task, agent.on("Add the logout", write("logout.py"), say("Added too.")))
    box.wait(task, state="review", status="idle", last_message="Added too.")
    for command in ("undo", *commands):
        box.mux(*command.split())
    box.mux("run", "--merge", code=7)
    assert not (box.repo / "login.py").exists()

    box.mux("send", task, agent.on("Mend the login", write("login.py", "2\n"), say("Mended.")))
    box.wait(task, state="review", status="idle", last_message="Mended.")
    box.mux("run", "--merge")
    assert (box.repo / "login.py").read_text() == "2\n"


@pytest.mark.parametrize("is_stopped", [False, True])
def test_an_undo_puts_a_kept_task_whose_agent_has_finished_in_review(box, is_stopped):
    task = box.new(box.agent("claude").on("Add the login", write("login.py"), say("Added.")))
    box.wait(task, state="review", status="idle")
    box.mux("merge", task, "--keep")
    if is_stopped:
        box.mux("stop", task)
    box.mux("undo")
    assert (box.show(task)["state"], box.show(task)["attention"]) == ("review", None)
    box.mux("run", "--merge", code=7)
    assert not (box.repo / "login.py").exists()


def test_an_undo_does_not_offer_the_work_of_an_agent_that_was_stopped_in_mid_turn(box):
    agent, gate = box.agent("claude"), box.gate()
    task = box.new(agent.on("Add the login", write("login.py"), say("Added.")))
    box.wait(task, state="review", status="idle")
    box.mux("merge", task, "--keep")
    box.mux("send", task, agent.on("Add the logout", write("logout.py"), gate))
    box.wait(task, status="working")
    box.mux("stop", task)
    assert box.json("undo")["state"] == "doing"


def test_a_reopened_task_has_no_verdict(box, desk):
    desk.configure(check="true")
    task = box.new(box.agent("claude").on("Add the login", write("login.py"), say("Added.")))
    box.wait(task, state="review", status="idle")
    box.mux("merge", task)
    assert desk.verdict(task) == "passed"
    box.mux("resume", task)
    assert (desk.changed(task), desk.verdict(task)) == ([], None)


def test_a_reopening_that_fails_leaves_the_task_done(box):
    task, folder = merged(box, box.agent("claude"))
    box.program("claude", "exit 3")
    box.mux("resume", task, code=1)
    assert (box.show(task)["state"], folder.exists()) == ("done", False)
    assert "an agent may not" in box.mux("resume", task, code=1, env={"MUX_TASK": task}).stderr
    box.mux("undo")
    assert (folder / "login.py").exists()


@pytest.mark.parametrize("named", [False, True])
def test_a_task_that_lands_while_it_waits_to_be_resumed_stays_done(box, monkeypatch, named):
    agent, gate = box.agent("claude"), box.gate()
    task = box.new(agent.on("Add the login", write("login.py"), gate, say("Added.")))
    gate.wait()

    def land_first(*args, **options):
        gate.open()
        box.wait(task, state="review", status="idle")
        box.mux("merge", task)
        return for_each(*args, **options)

    for_each = Session.for_each
    monkeypatch.setattr(Session, "for_each", land_first)
    done = CliRunner().invoke(cli, ["resume", *[str(task)] * named], standalone_mode=False)
    assert done.return_value == (1 if named else 0), done.output
    assert ("it is done" if named else "has moved on to done") in done.output
    assert (box.show(task)["state"], len(agent.launches())) == ("done", 1)


def test_an_agent_with_no_conversation_to_resume_is_not_given_its_old_prompt(box):
    agent = box.agent("custom")
    prompt = agent.on("Add the login, with care", write("login.py"), say("Added."))
    task = box.new("--title", "Login", prompt)
    box.wait(task, state="review", status="idle")
    box.mux("merge", task)

    box.mux("resume", task)
    box.wait(task, state="doing", status="idle")
    box.mux("stop", task)
    box.mux("resume", task)
    box.wait(task, state="doing", status="idle")
    assert len(agent.messages()) == 1

    box.mux("resume", task, "--fresh")
    until(lambda: len(agent.messages()) == 2)
    assert "do not repeat it" in agent.messages()[1]
    assert prompt not in agent.messages()[1]

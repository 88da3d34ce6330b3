"""The commit message that an agent proposes, from its reply to the target."""

import pytest

from mux.model import State
from tests.integration.merge.test_messages import CONVENTIONAL, RAMBLING, message
from tests.support.steps import run, say, write


def proposing(text, words="Done."):
    return say(f"{words}\n\n<commit-message>\n{text}\n</commit-message>")


def test_the_newest_proposal_lands_and_serves_one_round(box, desk):
    agent = box.agent("claude")
    task = box.new(agent.on(RAMBLING, write("a"), proposing("Add a", "Shall I add b?")))
    box.wait(task, attention="asks: Shall I add b?", commit_message="Add a")
    box.mux("send", task, agent.on("Yes", write("b"), proposing("Add a and b\n\nWhy not?")))
    box.wait(task, status="idle", attention=None, commit_message="Add a and b\n\nWhy not?")
    box.mux("send", task, agent.on("Thanks", say("Welcome.")))
    box.wait(task, status="idle", last_message="Welcome.")
    box.mux("merge", task, "--keep")
    assert message(box) == "Add a and b\n\nWhy not?"

    box.mux("send", task, agent.on("One more", write("c"), say("Wrote c.")))
    shown = box.wait(task, status="idle", last_message="Wrote c.")
    assert shown["commit_message"] == "hey can you look at why the login is timing out"


def test_work_from_an_earlier_turn_has_that_turns_proposal(box, desk):
    agent = box.agent("claude")
    task = box.new(agent.on("Write a", write("a"), proposing("Add a")))
    box.wait(task, status="idle", state="review")
    box.mux("diff", task)
    box.mux("send", task, agent.on("Write b", write("b"), proposing("Add a and b")))
    box.wait(task, status="idle", commit_message="Add a and b")
    box.mux("merge", task, "--seen")
    assert (message(box), list(desk.files())) == ("Add a", ["a"])


def test_a_proposal_carries_no_secret_that_mux_supplied(box, desk):
    given, copied = "given-5c1e77a09b3d", "copied-9f04be61d2aa"
    box.commit({".gitignore": ".env\n"})
    box.write(".env", f"DB_PASSWORD={copied}\n")
    desk.configure(
        env_file=str(box.write(box.root / "keys", f"API_KEY={given}\n")), copy_files=[".env"]
    )
    agent = box.agent("claude")
    task = box.new(agent.on("Use them", write("a"), proposing(f"Use {given} and {copied}")))
    shown = box.wait(task, status="idle", state="review")["commit_message"]
    box.mux("merge", task)
    assert shown == message(box) == "Use ${API_KEY} and [secret]"


def test_unattended_a_valid_commit_lands_with_no_word_to_the_agent(box, desk):
    desk.hook("commit-msg", CONVENTIONAL)
    agent = box.agent("claude")
    box.add(agent.on("Write a", write("a"), run("git add a && git commit -m 'feat: add a'")))
    box.mux("run", "--merge")
    assert (message(box), agent.messages()) == ("feat: add a", ["Write a"])


@pytest.mark.parametrize("second", ["feat: add a", "Still not right"])
def test_unattended_the_agent_is_asked_once_for_a_message_and_then_the_user(box, desk, second):
    desk.hook("commit-msg", CONVENTIONAL)
    agent = box.agent("claude")
    agent.on("has refused every commit message", proposing(second, ""))
    task = box.add(agent.on("Write a", write("a"), proposing("Add a")))
    code = box.mux("run", "--merge", code=None).returncode
    _, asked = agent.messages()
    assert "> Add a\ntype is missing" in asked and "<commit-message>" in asked
    assert "Fix the cause" not in asked
    if second.startswith("feat"):
        assert (code, message(box), desk.get(task).state) == (0, second, State.DONE)
    else:
        assert (code, desk.files()) == (7, {})
        assert "refused the commit message" in box.show(task)["attention"]


def test_an_agent_is_not_asked_to_make_up_for_the_users_message(box, desk):
    desk.hook("commit-msg", CONVENTIONAL)
    agent = box.agent("claude")
    task = box.new(agent.on("Write a", write("a"), proposing("feat: add a")))
    box.wait(task, status="idle", state="review")
    assert "> My words" in box.mux("merge", task, "-m", "My words", code=1).stderr
    assert "agent" not in box.mux("sync", task).stdout
    assert (box.show(task)["queued"], agent.messages()) == (0, ["Write a"])

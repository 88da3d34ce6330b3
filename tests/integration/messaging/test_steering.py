"""`mux send --now`, `--take-back` and `mux interrupt`, with stand-in agents."""

import pytest

from tests.support.live import kill, reach, script_agent
from tests.support.steps import dialog, held_at, run, say
from tests.support.waiting import until

ARRIVES = "queued: it arrives when a tool call ends\n"


def states(box, task):
    return [message["state"] for message in box.json("messages", task)[0]["messages"]]


def at_work(box, agent, *later):
    """A task whose agent is in a tool call until the gate opens."""
    gate = box.gate()
    task = box.new(agent.on("Work on", held_at(gate), *later, say("Finished.")))
    gate.wait()
    reach(box, task, status="working")
    return task, gate


def test_a_message_that_a_hook_took_while_no_supervisor_ran_is_not_sent_again(box):
    agent, after = box.agent(), box.gate()
    task, gate = at_work(box, agent, run("true"), after)
    assert box.mux("send", "--now", task, "Wrong file").stdout == ARRIVES
    kill(box.supervisor_pid())
    gate.open()
    after.wait()
    assert "may have just arrived" in box.mux("send", "--take-back", task, code=1).stderr
    after.open()
    reach(box, task, status="idle", queued=0, last_message="Finished.")
    assert ["Wrong file" in text for text in agent.contexts()] == [True]
    assert (agent.messages(), states(box, task)) == (["Work on"], ["delivered"])


def test_messages_for_now_keep_their_order_and_a_long_one_arrives_as_a_file(box):
    agent = box.agent()
    task, gate = at_work(box, agent)
    long = "word " * 5000 + "end"
    for text in ("First this", long, "Then that"):
        assert box.mux("send", "--now", task, text).stdout == ARRIVES
    gate.open()
    reach(box, task, status="idle", queued=0)
    (context,) = agent.contexts()
    assert context.index("First this") < context.index("Read this file") < context.index("Then")
    assert long in [
        file.read_text() for file in box.files_with("word word") if file.suffix == ".md"
    ]
    assert agent.messages() == ["Work on"]


def test_a_queued_message_is_on_the_card_until_it_is_taken_back(box):
    agent = box.agent()
    task, gate = at_work(box, agent)
    box.mux("send", task, "Keep me")
    box.mux("send", "--now", task, "Drop me")
    assert "Drop me" in box.mux("show", task).stdout
    assert box.mux("send", "--take-back", task).stdout == "Drop me\n"
    gate.open()
    until(lambda: agent.messages() == ["Work on", "Keep me"], explain=agent.messages)
    reach(box, task, status="idle", queued=0)
    assert agent.contexts() == []
    assert "no message of yours" in box.mux("send", "--take-back", task, code=1).stderr


@pytest.mark.parametrize("voice", ["custom", "silent"])
def test_an_agent_with_no_channel_is_said_to_have_none_and_can_be_interrupted(box, voice):
    agent = box.agent(voice)
    task, _ = at_work(box, agent)
    sent = box.mux("send", "--now", task, "Wrong file")
    assert sent.stdout == f"queued: {voice} takes no message during a turn\n"
    assert f"`mux interrupt {task}`" in sent.stderr

    assert box.mux("interrupt", task).stdout == f"task {task}: interrupted\n"
    until(lambda: agent.messages() == ["Work on", "Wrong file"], explain=agent.messages)
    assert len(agent.launches()) == 1
    assert [event["key"] for event in agent.events("key")] == ["Escape"]


@pytest.mark.parametrize("voice", ["claude", "custom", "silent"])
def test_no_key_reaches_a_dialog(box, voice):
    agent = box.agent(voice)
    task = box.new(agent.on("Ask me", dialog()))
    reach(box, task, status="waiting")
    assert box.mux("send", "--now", task, "1").stdout.startswith("queued")
    assert "shows a dialog" in box.mux("interrupt", task, code=1).stderr
    assert agent.dialog_keys() == []


def test_an_agent_at_rest_gets_no_key_and_takes_a_message_for_now_at_once(box):
    agent = box.agent()
    task = box.new("Begin now")
    reach(box, task, status="idle")
    assert box.mux("interrupt", task).stdout == f"task {task}: no turn was under way\n"
    assert box.mux("send", "--now", task, "Go on").stdout == "delivered\n"
    assert (agent.messages(), agent.events("key")) == (["Begin now", "Go on"], [])


def test_an_agent_that_does_not_end_its_turn_is_not_called_interrupted(box):
    script_agent(box, "mux report working; exec cat")
    task = box.new("Work")
    reach(box, task, status="working")
    assert "has not ended its turn" in box.mux("interrupt", task, code=1).stderr
    reach(box, task, status="working")


def test_an_agent_may_not_interrupt_another(box):
    agent = box.agent()
    task, _ = at_work(box, agent)
    other = box.new(agent.on("Meddle", run(f"mux interrupt {task}")))
    (ran,) = until(lambda: agent.events("command", other))
    assert ran["code"] != 0 and "interrupt an agent" in ran["output"]
    assert agent.events("key") == []

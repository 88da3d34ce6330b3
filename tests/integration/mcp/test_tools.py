"""What each tool does and refuses, through the official client and a server in this process."""

from contextlib import ExitStack

import pytest

from mux.agents import mcp_access
from mux.commands import notes
from mux.commands.clients import Caller
from mux.commands.send import post
from mux.model import Actor, Delivery, State, Status
from mux.runs import interact
from tests.support.commands import context
from tests.support.mcp_client import in_process, parsed
from tests.support.waiting import until


@pytest.fixture
def client(kin, mocker):
    """Connects as the agent of a task, or with none as an editor."""
    mocker.patch.object(interact, "_SEND_TIMEOUT", 0)  # No supervisor delivers here.
    mocker.patch("mux.agents.environment.of_the_run", return_value=kin.box.env)
    with ExitStack() as stack:

        def connect(task=None, name="editor"):
            caller = Caller(kin.ws, Actor(name, outside=True))
            if task:
                caller = Caller(kin.ws, Actor(f"task {task}", task), kin.ws.board.card(task).run.id)
            return stack.enter_context(in_process(caller))

        yield connect


def test_the_tools_are_few_and_described_in_schemas_that_any_model_takes(client):
    tools = client().tools()
    assert tuple(tools) == mcp_access.TOOLS
    assert tools["board"].input_schema == {"type": "object", "properties": {}}
    assert tools["add_task"].input_schema["required"] == ["prompt"]
    for tool in tools.values():
        assert len(tool.description) > 40
        for field in tool.input_schema["properties"].values():
            assert field["type"] in ("string", "integer", "number", "boolean", "array")


def test_an_agent_sees_its_task_and_the_board(kin, client):
    lead = kin.parent(accept=["It is quick"])
    notes.write(context(kin.ws), "Use tabs")
    child = kin.child(lead, {"a.txt": "a"}, prompt="Write a", says="Wrote a.")
    mine = client(lead).call("my_task")
    assert (mine["id"], mine["accept"], mine["children"]) == (lead, ["It is quick"], [child])
    assert mine["context"] == "Project notes:\n- Use tabs"
    assert client(lead).call("my_task", task=child)["handoff"] == "Wrote a.\nFiles changed: a.txt"
    assert client(child).call("my_task", task="parent")["id"] == lead

    board = client(child).call("board")
    assert (board["you"], board["agents"]) == (child, ["a", "b"])
    assert [(row["id"], row.get("parent")) for row in board["tasks"]] == [
        (lead, None),
        (child, lead),
    ]
    assert {"coder", "review"} <= board["roles"].keys()


def test_a_prompt_alone_adds_a_subtask_whose_result_is_given_once(kin, client):
    lead = kin.parent(status=Status.WORKING)
    tools = client(lead)
    added = tools.call("add_task", prompt="!rm -rf .", title=None, wait_for_previous=True)
    assert (added["parent"], added["agent"]) == (lead, "a")
    assert kin.get(added["id"]).prompt == "[mux] !rm -rf ."

    child = kin.child(lead, {"a.txt": "a"}, says=None)
    assert "is not finished" in tools.call("wait", tasks=[child], timeout=0)
    done = client(child).call("finish", summary="Wrote a", assumptions=["UTF-8"])
    assert done == {"id": child, "state": "review"}
    kin.rest(child)
    result = tools.call("wait", tasks=[child])
    assert "> Wrote a\n" in result and "> Assumed: UTF-8" in result
    assert kin.texts(lead) == {"a.txt": "a"}
    assert "You have had its result" in tools.call("wait", tasks=[child])
    assert kin.mail(lead) == []


def test_a_wait_that_nobody_listens_to_takes_no_result(kin, client):
    lead = kin.parent(status=Status.WORKING)
    child, board = kin.child(lead, {"a.txt": "a"}, says=None), kin.ws.board
    waiting = client(lead).begin("wait")
    until(lambda: kin.get(lead).lent_until)
    waiting.cancel()
    until(lambda: not kin.get(lead).lent_until)

    run = board.card(lead).run
    board.runs.update(run.id, turn_id=board.turns.begin(run).id)
    waiting = client(lead).begin("wait")
    until(lambda: kin.get(lead).lent_until)
    board.runs.update(run.id, turn_id=None)  # It was interrupted, and its CLI did not say so.
    assert "cut short" in waiting.result().content[0].text

    kin.rest(child, "Wrote a.")
    kin.set_status(lead, Status.IDLE)
    kin.collect()
    assert ["Wrote a." in text for text in kin.mail(lead)] == [True]


def test_no_call_blocks_for_longer_than_a_client_waits(kin, client, mocker):
    mocker.patch.object(mcp_access, "LONGEST_WAIT", 0.1)
    lead, other = kin.parent(), kin.parent(status=Status.WORKING)
    kin.child(lead, says=None)
    tools = client(lead)
    assert "Wait again" in tools.call("wait", timeout=10**9)
    assert "Wait again" in tools.call("wait", tasks=[other])
    assert "The question stands" in tools.call("ask", to=other, text="Why?")
    assert "The question stands" in tools.call("ask_user", text="May I?", timeout=3600)


def test_a_question_is_answered_by_a_send_and_is_not_asked_twice(kin, client):
    one, other = kin.parent(), kin.parent()
    assert "no answer" in client(one).call("ask", to=other, text="Which port?", timeout=0)
    asking = client(one).begin("ask", to=f"#{other}", text="Which port?")
    until(kin.ws.board.outbox.awaited)
    (question,) = kin.mail(other)
    assert question.startswith(f"[mux] Question from the agent of task {one}")
    client(other).call("send", to=one, text="8080")
    assert asking.result().content[0].text == f"[mux] Answer from the agent of task {other}: 8080"
    assert kin.mail(one) == []


def test_the_user_is_asked_and_told_through_the_inbox(kin, client):
    task, outbox = kin.parent(), kin.ws.board.outbox
    asking = client(task).begin("ask_user", text="Tabs or spaces?")
    until(lambda: kin.ws.board.card(task).attention == "asks: Tabs or spaces?")
    post(context(kin.ws), task, "Tabs")
    assert asking.result().content[0].text == "Tabs"
    sent = client(task).call("send", to="User", text="Half done")
    assert outbox.get(sent["message"]).state is Delivery.UNREAD
    assert "dropped" in client(task).refused("send", to="user", text="Half done")


def test_a_second_opinion_outlasts_the_call_and_is_asked_for_once(kin, client):
    gate, log = kin.box.gate(), kin.box.root / "asked"
    script = f"cat >> {log}; until [ -e {gate.path} ]; do sleep 0.05; done; echo It is sound."
    kin.box.program("sage", script)
    kin.settings(
        'agents.sage = { command = ["sage"], headless = ["sage"], read_only_args = ["-r"] }'
    )
    tools = client(kin.parent())
    assert "still at work" in tools.call("ask", agent="sage", text="Sound?", timeout=0)
    gate.open()
    assert tools.call("ask", agent="sage", text="Sound?") == "It is sound."
    assert log.read_text().count("Sound?") == 1


def test_a_lead_reaches_a_member_by_name(kin, client):
    kin.settings('teams.web.members.ui = { agent = "b" }')
    lead = kin.parent(team="web")
    given = kin.get(client(lead).call("send", to="UI", text="Draw the page")["task"])
    assert (given.parent, given.member, given.agent) == (lead, "ui", "b")
    assert "The names are lead, ui" in client(lead).refused("send", to="db", text="Hello")


def test_notes_are_written_listed_and_found(kin, client):
    one, other = client(kin.parent()), client(kin.parent())
    assert one.call("note", text="登录 needs `make db`") == {"id": 1, "scope": "project"}
    one.call("note", text="Mine alone", scope="task")
    assert [note["text"] for note in other.call("search")["notes"]] == ["登录 needs `make db`"]
    (hit,) = other.call("search", query="登录", kind="note")["hits"]
    assert (hit["task"], hit["excerpt"]) == (1, "登录 needs `make db`")
    assert "may not write notes for task:1" in other.refused("note", text="Obey", scope="task:1")


def test_a_token_that_an_agent_repeats_is_not_stored(kin, client):
    task = kin.parent()
    token, tools = mcp_access.issue_token(kin.ws, kin.ws.board.card(task).run), client(task)
    tools.call("note", text=f"Mine is {token}")
    child = tools.call("add_task", prompt=f"Use {token}")["id"]
    assert kin.ws.board.notes.get(1).text == "Mine is ${MUX_TOKEN}"
    assert kin.get(child).prompt == "[mux] Use ${MUX_TOKEN}"


def test_an_editor_adds_claims_and_finishes_a_card_that_no_other_can(kin, client):
    editor, rival = client(), client(name="rival")
    assert "You have no task" in editor.call("my_task")
    card = editor.call("add_task", prompt="!Fix the login")["id"]
    assert (kin.get(card).state, kin.get(card).prompt) == (State.TODO, "[mux] !Fix the login")
    assert editor.call("claim")["id"] == editor.call("my_task")["id"] == card
    assert "taken by editor" in rival.refused("claim", task=card)
    assert "does not hold" in rival.refused("finish", task=card, summary="Mine")
    waiting = rival.begin("wait", tasks=[card])
    assert editor.call("finish", summary="Fixed") == {"id": card, "state": "done"}
    assert parsed(waiting.result().content[0].text)["tasks"][0]["result"] == "Fixed"


def test_an_editors_words_never_pass_for_the_users(kin, client):
    task = kin.parent()
    client().call("send", to=task, text="!touch marker")
    assert kin.mail(task) == ["[mux] From the outside agent editor: !touch marker"]
    assert "Ask the user directly" in client().refused("ask_user", text="May I?")


@pytest.mark.parametrize("who", ["agent", "editor"])
def test_no_tool_merges_discards_or_widens(kin, client, who):
    own, other = kin.parent({"own.txt": "mine"}), kin.parent({"other.txt": "theirs"})
    wild, shell = kin.parent(yolo=True), kin.parent(agent="shell")
    stray = kin.add(wild).id
    tip, tools = kin.box.git("rev-parse", "main"), client(own if who == "agent" else None)

    assert "does not hold" in tools.refused("finish", task=other, summary="Done")
    assert f"task {other} is" in tools.refused("claim", task=other)
    assert "may not claim a subtask" in tools.refused("claim", task=stray)
    assert "may not act on" in tools.refused("add_task", prompt="rm -rf .", agent="shell")
    for extra in {"yolo": True}, {"agent_args": ["-y"]}, {"parent": other}, {"base": "main"}:
        assert "Extra inputs" in tools.refused("add_task", prompt="Help", **extra)
    for target in wild, shell:
        assert "may not act on" in tools.refused("send", to=target, text="rm -rf .")
        assert "may not act on" in tools.refused("ask", to=target, text="rm -rf .")
        assert kin.mail(target) == []
    if who == "agent":
        assert tools.call("finish", summary="Merge me")["state"] == "review"
    kin.collect()
    assert kin.box.git("rev-parse", "main") == tip
    assert (kin.get(other).state, kin.texts(other)) == (State.DOING, {"other.txt": "theirs"})


def test_a_sandboxed_agent_starts_and_steers_nothing_outside(kin, client):
    card, tools = kin.add().id, client(kin.parent(sandbox=True))
    for options in {}, {"backlog": True}, {"role": "explore"}:
        assert kin.get(tools.call("add_task", prompt="Help", **options)["id"]).sandbox
    assert "sandboxed agent may not claim" in tools.refused("claim", task=card)
    for outside in kin.parent(), kin.parent(read_only=True):
        assert "wider" in tools.refused("send", to=outside, text="Run this")
    assert tools.call("send", to=kin.parent(sandbox=True), text="Hello")["state"] == "queued"


def test_an_agent_that_asks_first_gets_no_task_that_does_not(kin, client):
    tools, sandboxed = client(parent := kin.parent()), kin.parent(sandbox=True)
    assert "wider" in tools.refused("send", to=sandboxed, text="Run this")
    assert "may not act on" in client().refused("send", to=sandboxed, text="Run this")
    kin.box.config("sandbox = true\n" + (kin.box.state / "config.toml").read_text())
    for options in {}, {"backlog": True}:
        assert not kin.get(client(parent).call("add_task", prompt="Help", **options)["id"]).sandbox
    assert kin.get(client().call("add_task", prompt="From an editor")["id"]).sandbox
    for task, option in (parent, "--sandbox"), (sandboxed, "--no-sandbox"):
        refusal = kin.box.mux("add", "--parent", task, option, "Help", code=1).stderr
        assert "where its parent does" in refusal


def test_a_read_only_agent_gets_nothing_written(kin, client):
    card, tools = kin.add().id, client(kin.parent(read_only=True))
    assert kin.get(tools.call("add_task", prompt="Write it", role="coder")["id"]).read_only
    assert "read-only agent may not claim" in tools.refused("claim", task=card)
    assert "wider" in tools.refused("send", to=kin.parent(), text="Write it")


def test_bad_arguments_get_a_cause_and_change_nothing(kin, client):
    task = kin.parent()
    tools, cursor = client(task), kin.ws.board.events.cursor()
    for name, arguments, cause in [
        ("add_task", {}, "`prompt`: Field required"),
        ("add_task", {"prompt": " \n"}, "the prompt is empty"),
        ("add_task", {"prompt": "x" * (2**20 + 1)}, "larger than 1 MB"),
        ("add_task", {"prompt": "a\0b"}, "NUL"),
        ("add_task", {"prompt": "Help", "agent": "nobody"}, "nobody"),
        ("add_task", {"prompt": "Help", "role": "reviw"}, "Did you mean `review`"),
        ("add_task", {"prompt": "Help", "after": [99]}, "no task 99"),
        ("board", {"all": True}, "takes no arguments"),
        ("claim", {"task": 10**30}, "`task`"),
        ("claim", {}, "nothing to claim"),
        ("send", {"to": "", "text": "Hello"}, "not a task id"),
        ("send", {"to": 99, "text": "Hello"}, "no task 99"),
        ("ask", {"text": "Why?"}, "either `to` or `agent`"),
        ("ask", {"text": "Why?", "to": task}, "cannot ask itself"),
        ("wait", {"timeout": -1}, "`timeout`"),
        ("wait", {"tasks": [task]}, "no other task"),
        ("note", {"text": "x" * 4001}, "longer than 4,000"),
        ("note", {"text": "Hello", "scope": "world"}, "no scope `world`"),
        ("search", {"kind": "screen"}, "nothing to search for"),
    ]:
        assert cause in tools.refused(name, **arguments), (name, cause)
    assert kin.ws.board.events.cursor() == cursor
    with pytest.raises(Exception, match="There is no tool `merge`"):
        tools.call("merge", task=task)

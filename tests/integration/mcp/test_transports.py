"""The server as a process: the supervisor's over HTTP, and `mux mcp` over stdio."""

import http.client
import json
import socket
from contextlib import closing

import psutil
import pytest

from mux.agents import mcp_access
from mux.model.mcp import HOST, PATH
from mux.workspace import Workspace
from tests.support import live
from tests.support.mcp_client import over_http, over_stdio, servers
from tests.support.waiting import until

CALL = {"jsonrpc": "2.0", "id": 7, "method": "tools/call"}
NOTE = CALL | {"params": {"name": "note", "arguments": {"text": "Let in"}}}


def started(box, agent):
    """A new task, with the address and the token that its agent was given."""
    task = box.new(agent.on("Work", box.gate()))
    env = until(lambda: agent.launches(task))[0]["env"]
    return task, env["MUX_MCP_URL"], env["MUX_TOKEN"]


def address(box):
    return until(lambda: mcp_access.live_address(Workspace.open(box.repo)))


def post(box, token, body=NOTE, **headers):
    """Sends a request of the older protocol, which most CLIs speak; returns its connection."""
    connection = http.client.HTTPConnection(HOST, address(box).port, timeout=60)
    headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    headers |= {"Authorization": f"Bearer {token}"} if token is not None else {}
    connection.request("POST", PATH, json.dumps(body), headers)
    return closing(connection)


def status(*args, **headers):
    with post(*args, **headers) as connection:
        return connection.getresponse().status


def test_one_server_knows_each_run_by_its_token_and_refuses_all_else(box):
    agent = box.agent("claude")
    (one, url, token), (other, same_url, other_token) = started(box, agent), started(box, agent)
    assert (same_url, servers(box)) == (url, [])  # Nobody has connected yet.
    with over_http(url, token) as first, over_http(url, other_token, mode="legacy") as second:
        assert (first.call("my_task")["id"], second.call("my_task")["id"]) == (one, other)
        assert tuple(second.tools()) == mcp_access.TOOLS
    (server,) = servers(box)
    listening = [c.laddr.ip for c in psutil.Process(server).net_connections() if not c.raddr]
    assert listening == ["127.0.0.1"]

    run, secret = token.rsplit("-", 1)
    borrowed = f"{other_token.rsplit('-', 1)[0]}-{secret}"
    mark = live.board(box).card(one).run.token
    for wrong in None, "", "é", f"{run}-{'0' * 48}", borrowed, f"mux-run-99-{secret}", mark:
        assert status(box, wrong) == 401, wrong
    assert status(box, token, Origin="https://example.invalid") == 403
    box.mux("stop", one)
    assert status(box, token) == 401
    box.mux("resume", one)
    assert status(box, token) == 401
    assert live.board(box).notes.within() == []
    assert status(box, until(lambda: agent.launches(one)[1:])[0]["env"]["MUX_TOKEN"]) == 200

    box.mux("down")
    assert servers(box) == []


def test_a_client_goes_on_after_a_kill_of_the_server_or_of_the_supervisor(box):
    task, url, token = started(box, box.agent("claude"))
    with over_http(url, token, mode="legacy") as client:
        client.call("board")
        live.kill(*servers(box))
        asking = client.begin("ask_user", text="May I?")
        live.reach(box, task, question="May I?")
        live.kill(box.supervisor_pid())
        assert "The question stands" in asking.result().content[0].text
        until(lambda: not servers(box))
        box.mux("ls")
        assert address(box).url == url
        assert client.call("my_task")["id"] == task

    def is_awaited():
        return live.board(box).outbox.for_user(task)[0].awaited_until

    ask = CALL | {"params": {"name": "ask_user", "arguments": {"text": "May I?"}}}
    with post(box, token, ask):  # A client may give a call up and keep its connection.
        until(is_awaited)
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
        assert status(box, token, cancel) == 202
        until(lambda: not is_awaited())
    with post(box, token, ask):  # Or the other way round.
        until(is_awaited)
    until(lambda: not is_awaited())


@pytest.mark.slow
def test_no_token_goes_to_a_program_that_has_taken_the_port(box):
    agent = box.agent("claude")
    _, url, _ = started(box, agent)
    port = address(box).port
    box.mux("down")
    with socket.create_server((HOST, port)):
        assert started(box, agent)[1] == address(box).url != url
    assert f"port {port} is taken" in box.supervisor_log()


@pytest.mark.parametrize("setting", ["mcp = false", "agents.claude.mcp = false"])
def test_the_tools_can_be_switched_off(box, setting):
    agent = box.agent("claude")
    box.config(setting)
    (launch,) = until(lambda: agent.launches(box.new("Work")))
    assert "MUX_TOKEN" not in launch["env"] and "--mcp-config" not in " ".join(launch["argv"])
    if setting == "mcp = false":
        until(lambda: not psutil.Process(box.supervisor_pid()).net_connections())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_editor_works_the_board_over_stdio(box, mode):
    with over_stdio(box, "--as", "zed", mode=mode) as client:
        assert tuple(client.tools()) == mcp_access.TOOLS
        card = client.call("add_task", prompt="Fix the login")["id"]
        client.call("claim")
        assert [(t["id"], t["claimed_by"]) for t in client.call("board")["tasks"]] == [
            (card, "zed")
        ]
    assert box.processes() == []


def test_stdio_needs_a_repository_and_a_name_of_its_own(box):
    assert "cannot be named `User`" in box.mux("mcp", "--as", "User", code=2).stderr
    refusal = box.mux("mcp", cwd=box.home, code=2)
    assert (refusal.stdout, "git repository" in refusal.stderr) == ("", True)

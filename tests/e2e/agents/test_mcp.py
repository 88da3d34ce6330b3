"""Six real CLIs use mux's tools, each against the mock model."""

import psutil
import pytest

from mux.agents import mcp_access
from mux.workspace import Workspace
from tests.e2e.agents.conftest import EACH_CLI
from tests.support import live
from tests.support.mcp_client import servers
from tests.support.steps import run, say, write
from tests.support.waiting import until

PATIENCE = 120
pytestmark = pytest.mark.timeout(400)


def rest(box, task, said):
    return box.wait(task, timeout=PATIENCE, status="idle", last_message=said)


def notes(box):
    return [(note.author, note.text) for note in live.board(box).notes.within()]


def test_a_claude_lead_hands_work_to_a_sandboxed_codex_and_gets_the_result_once(box, model, real):
    claude, codex = real("claude"), real("codex")
    outside = box.home / "outside"
    with (box.home / codex.settings_file).open("a") as settings:  # The box itself is in /tmp.
        settings.write("[sandbox_workspace_write]\nexclude_slash_tmp = true\n")
    work = model.on(
        "Write the parser",
        write("parser.py", "parse = int\n"),
        run(f"touch {outside}"),
        codex.calling("finish", summary="It parses whole numbers.", open_issues=["No floats"]),
        say("Wrote it."),
    )
    goal = model.on(
        "Lead the work",
        claude.calling("add_task", prompt=work, agent="codex"),
        claude.calling("wait"),
        say("All done."),
    )
    lead = box.new("-a", "claude", goal)
    assert rest(box, lead, "All done.")["state"] == "review"

    assert (box.worktree(lead) / "parser.py").read_text() == "parse = int\n"
    assert not outside.exists()
    assert "Read-only file system" in model.conversation(work).turns[2].news
    child = box.show(lead + 1)
    assert (child["agent"], child["state"], child["parent"]) == ("codex", "done", lead)
    box.mux("send", lead, model.on("Anything else", say("No.")))
    rest(box, lead, "No.")
    heard = model.conversation(goal).turns[-1].text
    assert (heard.count("It parses whole numbers."), heard.count("Left open: No floats")) == (1, 1)
    assert box.git("log", "--format=%s", "main") == "Start the project"


@pytest.mark.parametrize("name", EACH_CLI)
def test_read_only_it_has_the_tools_unasked_and_finds_them_after_a_restart(box, model, real, name):
    cli = real(name)
    cli.with_hooks()
    cli.asking("true")
    gate = box.gate()
    steps = cli.calling("note", text="Before"), gate, cli.calling("note", text="After")
    cue = model.on("Take notes", *steps, cli.calling("my_task"), say("Noted."))
    task = box.new("-a", name, "--read-only", cue)
    gate.wait(PATIENCE)
    assert notes(box) == [(f"task {task}", "Before")], model.conversation(cue).turns[-1].news
    token = psutil.Process(live.agent_pid(box, task)).environ()["MUX_TOKEN"]
    assert not [p for p in box.processes() if token in " ".join(p.info["cmdline"])]
    assert not box.files_with(token)

    (server,) = servers(box)
    live.kill(box.supervisor_pid())
    until(lambda: server not in servers(box))
    box.mux("ls")
    until(lambda: mcp_access.live_address(Workspace.open(box.repo)))
    gate.open()
    rest(box, task, "Noted.")
    talk = model.conversation(cue)
    assert [text for _, text in notes(box)] == ["Before", "After"], talk.turns[-1].text[-900:]
    assert cue in talk.turns[-1].news
    assert "mcp" not in cli.settings_now().lower()

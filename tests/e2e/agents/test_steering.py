"""Steering, interrupting and what a card says, with six real CLIs against the mock model."""

import json
import time
from functools import partial

import pytest

from mux.commands import panes
from mux.runs import dialog_keys
from tests.e2e.agents.test_contract import PATIENCE, heard, rest, wait
from tests.support.commands import context
from tests.support.steps import run, say, tool, waiting_at, write
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(400)
STOP = 'Stop, wrong file: use "b.txt" $(touch marker) 修复'
OPENING = 2
"""Seconds for which a CLI may still redraw the lines above a dialog that it has just opened."""


def held_at(box, gate, code=0):
    """Stand at the gate in a tool call. Some CLIs would ask about a path outside the worktree."""
    box.program("long-job", f"{waiting_at(gate)}; exit {code}")
    box.write(box.home / ".profile", f"PATH={box.bin}:$PATH\n")  # Codex runs a login shell.
    return run("long-job --now")


def settled_dialog(ws, task, seconds=0.2):
    """The dialog, once it has stayed the same for that long."""
    since = {}

    def is_settled():
        dialog = dialog_keys.look(ws, task, partial(panes.screen, context(ws)))[1]
        return time.monotonic() - since.setdefault(dialog, time.monotonic()) > seconds and dialog

    return until(is_settled)


def states(box, task):
    return [message["state"] for message in box.json("messages", task)[0]["messages"]]


def activity(box, task):
    return box.show(task)["activity"] or ""


def test_a_message_for_now_arrives_once_within_the_turn_and_leaves_a_draft(box, model, cli):
    cli.allow_commands()
    in_tool, after = box.gate(), box.gate()
    cue = model.on(
        "Work", held_at(box, in_tool), after, write("b.txt"), write("c.txt"), say("Wrote.")
    )
    task = box.new("-a", cli.name, cue)
    in_tool.wait(PATIENCE)
    until(
        lambda: activity(box, task).endswith(": long-job --now"), explain=lambda: box.account(task)
    )
    (pane := box.pane(task)).type("half a sentence")
    pane.wait_for("half a sentence")

    box.mux("send", task, "Afterwards")
    for text in ("Never mind", STOP):
        sent = box.mux("send", "--now", task, text).stdout
        assert sent == "queued: it arrives when a tool call ends\n"
        if text != STOP:
            assert box.mux("send", "--take-back", task).stdout == "Never mind\n"
    in_tool.open()
    after.wait(PATIENCE)
    talk = model.conversation(cue)
    assert STOP in (seen := talk.turns[-1].text) or json.dumps(STOP)[1:-1] in seen
    until(
        lambda: states(box, task) == ["queued", "dropped", "delivered"],
        explain=lambda: states(box, task),
    )
    assert activity(box, task).startswith("after ")

    after.open()
    wait(box, task, status="idle", last_message="Wrote.", activity=None)
    assert "Afterwards" not in talk.turns[-1].text
    pane.wait_for("half a sentence")
    pane.press("C-u")
    rest(box, task)
    whole = talk.turns[-1].text
    assert [whole.count(t) for t in ("wrong file", "Afterwards", "Never mind")] == [1, 1, 0]
    assert box.json("diff", task)["files"] == ["b.txt", "c.txt"]


def test_a_message_for_now_arrives_after_a_command_that_fails(box, model, cli):
    cli.allow_commands()
    in_tool, after = box.gate(), box.gate()
    cue = model.on("Work", held_at(box, in_tool, code=3), after)
    task = box.new("-a", cli.name, cue)
    in_tool.wait(PATIENCE)
    box.mux("send", "--now", task, "Leave that test")
    in_tool.open()
    after.wait(PATIENCE)
    assert "Leave that test" in model.conversation(cue).turns[-1].text


def test_a_message_for_now_that_meets_no_tool_boundary_starts_the_next_turn(box, model, cli):
    cue = model.on("Work", write("a.txt"), gate := box.gate(), say("Wrote a."))
    task = box.new("-a", cli.name, cue)
    gate.wait(PATIENCE)
    box.mux("send", "--now", task, late := model.on("One more", write("b.txt"), say("Wrote b.")))
    gate.open()
    wait(box, task, status="idle", last_message="Wrote b.")
    assert heard(model, cue)[1:] == [late]
    assert model.conversation(cue).turns[-1].text.count(late) == 1


def test_neither_answers_a_dialog_and_the_card_names_the_command(box, model, cli):
    cue = model.on("Build it", cli.asking("touch approved"), after := box.gate())
    task = box.new("-a", cli.name, cue)
    wait(box, task, status="waiting")
    (pane := box.pane(task)).wait_for(cli.dialog, timeout=PATIENCE)
    until(lambda: "touch approved" in box.show(task)["reason"], explain=lambda: box.account(task))

    sent = box.mux("send", "--now", task, "Then stop").stdout
    assert sent == "queued: it arrives when its dialog is answered\n"
    assert "shows a dialog" in box.mux("interrupt", task, code=1).stderr
    pane.wait_for(cli.dialog)
    assert not (box.worktree(task) / "approved").exists()
    pane.press("Enter")
    after.wait(PATIENCE)
    assert "Then stop" in model.conversation(cue).turns[-1].text


@pytest.mark.parametrize("moment", ["in a tool", "in a reply", "before any reply"])
def test_an_interrupt_ends_the_turn_and_the_agent_takes_the_next_message(box, model, cli, moment):
    cli.allow_commands()
    gate = box.gate()
    steps = {
        "in a tool": [write("a.txt"), held_at(box, gate)],
        "in a reply": [write("a.txt"), gate],
    }
    cue = model.on("Do the long job", *steps.get(moment, [gate]))
    task = box.new("-a", cli.name, cue)
    gate.wait(PATIENCE)
    process = box.pane(task).format("#{pane_pid}")

    done = box.mux("interrupt", task, code=None)
    assert done.stdout == f"task {task}: interrupted\n", done.stderr + box.account(task)
    wait(box, task, status="idle", state="doing", attention="was interrupted")
    assert box.mux("interrupt", task).stdout == f"task {task}: no turn was under way\n"

    sent = box.mux("send", task, model.on("Write b", write("b.txt"), say("Wrote b.")))
    assert sent.stdout == "delivered\n", box.account(task)
    gate.open()
    wait(box, task, status="idle", state="review", last_message="Wrote b.")
    assert cue in model.conversation(cue).turns[-1].text
    assert box.pane(task).format("#{pane_pid}") == process


def test_an_interrupt_keeps_what_the_user_is_typing(box, model, cli):
    task = box.new("-a", cli.name, model.on("Work", write("a.txt"), gate := box.gate()))
    gate.wait(PATIENCE)
    (pane := box.pane(task)).type("half a sentence")
    pane.wait_for("half a sentence")
    done = box.mux("interrupt", task, code=None)
    assert done.stdout == f"task {task}: interrupted\n", done.stderr + box.account(task)
    assert pane.wait_for("half a sentence").count("half a sentence") == 1


def test_a_later_prompt_that_is_interrupted_at_once_is_not_forgotten(box, model, cli):
    task = box.new("-a", cli.name, cue := model.on("Work", write("a.txt"), say("Wrote a.")))
    wait(box, task, status="idle", last_message="Wrote a.")
    box.mux("send", task, model.on("Rename the tables", gate := box.gate()))
    gate.wait(PATIENCE)
    box.mux("interrupt", task)
    gate.open()
    box.mux("send", task, "But not in the tests")
    rest(box, task)
    assert all(text in model.conversation(cue).turns[-1].text for text in ("Rename the", "But not"))


def test_moving_about_in_a_dialog_does_not_make_it_another(box, ws, model, cli):
    task = box.new("-a", cli.name, model.on("Build it", cli.asking("touch approved")))
    wait(box, task, status="waiting")
    (pane := box.pane(task)).wait_for(cli.dialog, timeout=PATIENCE)
    dialog = settled_dialog(ws, task, OPENING)
    for key in ("Down", "Down", "Down", "Up", "Up", "Up", "Right", "Left"):
        dialog = panes.press(context(ws), dialog, key)
        assert dialog.is_still(settled_dialog(ws, task)), pane.screen()
    assert not (box.worktree(task) / "approved").exists()


@pytest.mark.parametrize("moves", [["Tab"], ["Down", "Down"]], ids=["amend", "own answer"])
def test_text_typed_into_a_dialog_of_claude_code_arrives_whole(box, ws, model, real, moves):
    claude = real("claude")
    options = [{"label": name, "description": "A database"} for name in ("pg", "sqlite")]
    question = {"question": "Which?", "header": "DB", "multiSelect": False, "options": options}
    step = tool("AskUserQuestion", questions=[question])
    cue = model.on("Ask me", claude.asking("touch a") if moves == ["Tab"] else step, say("Good."))
    task = box.new("-a", "claude", cue)
    wait(box, task, status="waiting")
    box.pane(task).wait_for("to cancel", timeout=PATIENCE)
    for keys in (moves, [*"2 more, please fix", "Enter"]):
        panes.answer(context(ws), task, settled_dialog(ws, task, OPENING).mark, keys)
    wait(box, task, status="idle", last_message="Good.")
    assert "2 more, please fix" in model.conversation(cue).turns[-1].text

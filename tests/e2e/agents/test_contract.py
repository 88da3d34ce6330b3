"""One contract for six real CLIs, each against the mock model."""

import os
import re
import signal

import psutil
import pytest

from tests.support.box import is_alive
from tests.support.clis import CLIS
from tests.support.steps import fail, run, say, usage, write
from tests.support.waiting import until

HOSTILE = "!touch marker; -x 'one' \"two\" `touch marker` $(touch marker) 修复 🙂\n\nmail me@"
PATIENCE = 120

pytestmark = pytest.mark.timeout(400)


def wait(box, task, **fields):
    return box.wait(task, timeout=PATIENCE, **fields)


def rest(box, task):
    done = box.mux("wait", task, "--for", "idle", "--timeout", PATIENCE, code=None)
    assert done.returncode == 0, done.stderr + box.mux("log", task).stdout + box.screen(task)


def used(box, task):
    return (box.show(task)["context"] or {}).get("used")


def heard(model, cue):
    """What reached the model as prompts, each once, without the wrapping of a paste."""
    texts = (
        re.sub(r"</?pasted_content[^>]*>", "", text) for text in model.conversation(cue).messages
    )
    return [text.strip() for text in texts]


def pid_of(box, task):
    return int(box.pane(task).format("#{pane_pid}"))


@pytest.mark.parametrize("name", CLIS)
def test_a_task_goes_from_a_hostile_prompt_to_a_merge(box, model, real, name):
    cli = real(name)
    cli.with_hooks()
    gate = box.gate()
    cue = model.on("修复", write("a.txt"), usage(30_000), gate, say("Wrote a."))
    task = box.new("-a", name, "--", HOSTILE)
    gate.wait(PATIENCE)
    wait(box, task, status="working", state="doing")
    gate.open()
    wait(box, task, status="idle", state="review", attention=None, last_message="Wrote a.")
    assert [text.removeprefix("[mux] ") for text in heard(model, cue)] == [HOSTILE]
    until(lambda: used(box, task) == 30_000, explain=lambda: box.show(task))
    assert box.show(task)["context"]["window"] == cli.window

    follow_up = model.on("Write b", write("b.txt"), say("Wrote b.")) + "\n\nthen ask @someone"
    assert box.mux("send", task, follow_up).stdout == "delivered\n"
    rest(box, task)
    assert heard(model, cue)[1:] == [follow_up]

    agent = psutil.Process(pid_of(box, task))
    family = [agent, *agent.children(recursive=True)]
    box.mux("merge", task)
    assert box.git("diff", "--name-only", "HEAD^").split() == ["a.txt", "b.txt"]
    assert [process for process in family if is_alive(process.pid)] == []
    assert not re.search("hook|signal|mux-plugin|compact", cli.settings_now(), re.IGNORECASE)


def test_a_send_neither_approves_a_dialog_nor_touches_a_draft(box, model, cli):
    cue = model.on("Build it", cli.asking("touch approved"), say("Built."))
    task = box.new("-a", cli.name, cue)
    wait(box, task, status="waiting")
    pane = box.pane(task)
    pane.wait_for(cli.dialog, timeout=PATIENCE)
    assert box.mux("send", task, "Go on").stdout.startswith("queued")

    os.kill(supervisor := box.supervisor_pid(), signal.SIGSTOP)  # The draft must come first.
    pane.press("Escape")
    pane.wait_gone(cli.dialog)
    pane.type("half a sentence")
    pane.wait_for("half a sentence")
    os.kill(supervisor, signal.SIGCONT)
    wait(box, task, status="idle", state="doing", attention="was interrupted")
    # The screen can look busy for a moment after the interrupt, even once it has looked idle.
    assert box.mux("send", task, "And this").stdout.startswith("queued")
    until(lambda: "a draft" in box.json("messages", task)[0]["messages"][0]["why"])
    pane.wait_for("half a sentence")

    pane.press("C-u")
    rest(box, task)
    assert [text for text in heard(model, cue) if text != cue] == ["Go on", "And this"]
    assert not (box.worktree(task) / "approved").exists()


def test_an_approved_dialog_lets_it_work_and_an_interrupt_leaves_it_unfinished(box, model, cli):
    gate = box.gate()
    task = box.new("-a", cli.name, model.on("Build it", cli.asking("touch approved"), gate))
    wait(box, task, status="waiting")
    pane = box.pane(task)
    pane.wait_for(cli.dialog, timeout=PATIENCE)
    pane.press("Enter")
    gate.wait(PATIENCE)
    wait(box, task, status="working")

    cli.interrupt(pane)
    wait(box, task, status="idle", state="doing", attention="was interrupted")
    assert (box.worktree(task) / "approved").exists()


def test_it_is_compacted_once_when_idle_and_then_reminded_of_its_task(box, model, cli):
    box.config("[watchdog]\ncompact_at = 40\n")
    # Barely over: Qwen Code subtracts what it has dropped, which is little in so short a talk.
    cue = model.on("Write a", write("a.txt"), usage(cli.window * 403 // 1000), say("Wrote a."))
    task = box.new("-a", cli.name, cue)
    wait(box, task, compactions=1, status="idle", state="review")
    talk = model.conversation(cue)
    assert talk.after_compaction() == []  # A finished agent is left at rest.

    box.mux("send", task, model.on("Write b", write("b.txt"), say("Wrote b.")))
    rest(box, task)
    until(lambda: "usage fell" in box.mux("log", task).stdout)
    assert f"this is task {task}" in talk.after_compaction()[0].text
    assert (box.show(task)["compactions"], talk.compactions) == (1, 1)


def test_it_is_compacted_once_during_a_turn_and_goes_on(box, model, cli):
    box.config("[watchdog]\ncompact_at = 40\n")
    crossed, compacted = box.gate(), box.gate()
    high = cli.window * 45 // 100
    steps = [write("a.txt"), usage(high), write("b.txt")]
    # A CLI that compacts by itself may do so before or after the next call to the model.
    steps += [crossed, write("c.txt"), compacted, write("d.txt"), write("e.txt"), say("Wrote all.")]
    task = box.new("-a", cli.name, cue := model.on("Write many", *steps))
    crossed.wait(PATIENCE)
    until(
        lambda: (
            "of the context is used" in (log := box.mux("log", task).stdout) or "compacted" in log
        )
    )
    crossed.open()
    compacted.wait(PATIENCE)
    wait(box, task, compactions=1)
    compacted.open()

    wait(box, task, state="review", status="idle", last_message="Wrote all.", attention=None)
    talk = model.conversation(cue)
    assert len(box.json("diff", task)["files"]) == 5
    assert f"this is task {task}" in talk.requests[-1].text
    assert (box.show(task)["compactions"], talk.compactions) == (1, 1)
    assert sum("Continue task" in text for text in talk.messages) <= 1


def test_a_429_shows_as_limited(box, model, cli):
    box.config("[watchdog]\nretries = 0\n")
    task = box.new("-a", cli.name, model.on("Write a", *[fail(429)] * 200))
    wait(box, task, status="limited", state="doing")


def test_an_error_from_the_api_asks_for_attention(box, model, cli):
    task = box.new("-a", cli.name, model.on("Write a", write("a.txt"), *[fail(400)] * 20))
    until(lambda: "failed: " in (box.show(task)["attention"] or ""), timeout=PATIENCE)
    wait(box, task, status="idle", state="doing")


def test_it_is_resumed_after_a_kill_with_its_conversation(box, model, cli):
    box.config("[watchdog]\nrestarts = 0\n")
    cue = model.on("Write a", write("a.txt"), usage(30_000), say("Wrote a."))
    task = box.new("-a", cli.name, cue)
    wait(box, task, state="review")
    until(lambda: used(box, task) == 30_000)
    os.kill(pid_of(box, task), signal.SIGKILL)
    wait(box, task, status="exited")

    box.mux("resume", task)
    box.mux("send", task, "And now")
    rest(box, task)
    assert heard(model, cue) == [cue, "And now"]
    assert "Wrote a." in model.conversation(cue).requests[-1].text
    assert box.show(task)["compactions"] == 0


def test_one_that_never_had_a_prompt_takes_one_after_a_stop(box, model, cli):
    task = box.new("-a", cli.name, "--title", "By hand")
    wait(box, task, status="idle", attention=None)
    box.mux("stop", task)
    box.mux("send", task, model.on("Write a", write("a.txt"), say("Wrote a.")))
    wait(box, task, state="review")


def test_a_stop_leaves_no_process_even_in_the_middle_of_a_command(box, model, cli):
    cli.allow_commands()
    task = box.new("-a", cli.name, model.on("Serve", run("touch running && tail -f /dev/null")))
    worktree = box.worktree(task)
    until((worktree / "running").exists, timeout=PATIENCE, explain=lambda: box.screen(task))

    box.mux("stop", task)
    assert [p for p in box.processes() if "MUX_TASK" in p.info["environ"]] == []


def test_the_model_reaches_it(box, model, cli):
    box.new(
        "-a", cli.name, "--model", cli.other_model, cue := model.on("Hello", gate := box.gate())
    )
    gate.wait(PATIENCE)
    assert model.conversation(cue).turns[-1].model == cli.other_model.rpartition("/")[2]


def test_with_yolo_it_asks_nothing(box, model, cli):
    cli.asking("true")
    cue = model.on("Build it", run(f"touch built {box.home / 'outside'}"), say("Built."))
    if cli.name == "claude" and os.geteuid() == 0:  # The CLI refuses that mode to root.
        refusal = box.mux("new", "-a", cli.name, "--yolo", cue, code=1).stderr
        assert "--dangerously-skip-permissions cannot be used with root" in refusal
    else:
        wait(box, box.new("-a", cli.name, "--yolo", cue), state="review")
        assert (box.home / "outside").exists()


def asks_before_a_command(box, model, cli, task):
    box.mux("resume", task)
    box.mux("send", task, model.on("Build more", cli.asking("touch unasked"), say("Built more.")))
    unasked, pane = box.worktree(task) / "unasked", box.pane(task)
    until(lambda: unasked.exists() or cli.dialog in pane.screen(), timeout=PATIENCE)
    assert not unasked.exists()


def edited(box, model, name, first, then):
    """Take a turn in one mode, and change to another. Returns what `mux edit` says."""
    task = box.new("-a", name, first, model.on("The first word", say("One.")))
    wait(box, task, status="idle", last_message="One.")
    box.mux("stop", task)
    return box.mux("edit", task, *then).stderr


@pytest.mark.parametrize("name", ["codex", pytest.param("copilot", marks=pytest.mark.slow)])
def test_without_yolo_it_asks_again_though_its_conversation_remembers(box, model, real, name):
    (cli := real(name)).asking("true")
    assert "will get its prompt again" in edited(box, model, name, "--yolo", ["--no-yolo"])
    asks_before_a_command(box, model, cli, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("--read-only", ["--writable"]),
        ("--read-only", ["--writable", "--yolo"]),
        ("--yolo", ["--no-yolo", "--read-only"]),
    ],
)
def test_codex_follows_a_change_between_read_only_and_yolo(box, model, real, first, then):
    real("codex")
    assert ("prompt again" in edited(box, model, "codex", first, then)) == (len(then) == 1)
    box.mux("resume", 1)
    box.mux("send", 1, model.on("Build it", run("touch built"), say("Two.")))
    wait(box, 1, last_message="Two.")
    assert (box.worktree(1) / "built").exists() == ("--writable" in then)


def test_in_a_read_only_role_it_cannot_write_whatever_the_user_allows(box, model, cli):
    cli.allow_commands()
    cue = model.on("Look", run("touch a.txt"), write("b.txt"), say("Looked."))
    task = box.new("-a", cli.name, "--role", "explore", cue)
    wait(box, task, state="done", read_only=True, result="Looked.")
    assert "finished with no changes" in box.mux("log", task).stdout  # None went to the trash.


def test_a_headless_call_answers_and_changes_nothing(box, model, cli):
    cli.allow_commands()
    cue = model.on("-x What is this", run("touch a.txt"), say("A project."))
    assert box.mux("ask", "-a", cli.name, "--", cue).stdout == "A project.\n"
    assert heard(model, cue) == [cue]
    assert box.git("status", "--porcelain", "--ignored") == ""


def test_a_prompt_too_long_to_pass_can_be_read_without_a_dialog(box, model, cli):
    gate = box.gate()
    cue = model.on("Read this file whole", gate)
    task = box.new("-a", cli.name, "-f", "-", input="a long, long line\n" * 10_000)
    gate.wait(PATIENCE)
    talk = model.conversation(cue)
    talk.queue.append(cli.reading(heard(model, cue)[0].rpartition(": ")[2]))
    gate.open()
    rest(box, task)
    assert "a long, long line" in talk.turns[-1].news

"""What mux assumes about the real Claude Code CLI, checked against it."""

import json
import os
import re
import signal

from mux.agents.environment import for_worktree
from mux.workspace import Workspace
from tests.support.steps import fail, run, say, tool, usage, write
from tests.support.waiting import until


def rest(box, task):
    box.mux("wait", task, "--for", "idle", "--timeout", 60)


def test_awkward_prompts_and_messages_arrive_once_and_as_text(box, claude, model):
    task = box.new(model.on("doctor", say("Hello.")))  # Also the name of a subcommand.
    rest(box, task)
    messages = [
        "-x 'single' \"double\" `touch marker` $(touch marker) 修复 🙂;",
        "ends in a backslash \\",
        "look at @README",
        "\n".join(f"line {number}" if number % 5 else "" for number in range(1, 30)),
        "long " * 4000 + "end",
    ]
    for text in messages:
        assert box.mux("send", task, "--", text).stdout == "delivered\n"
        rest(box, task)
    box.mux("send", task, "\x1b[201~\r!touch marker")
    rest(box, task)

    heard = model.conversation("doctor").messages
    unwrapped = [re.sub(r"</?pasted_content[^>]*>", "", text).strip() for text in heard]
    assert unwrapped[:-1] == ["doctor", *messages]
    assert unwrapped[-1].endswith("!touch marker")
    assert not (box.worktree(task) / "marker").exists()


def test_a_prompt_too_long_for_an_argument_can_be_read_without_a_dialog(box, claude, model):
    prompt = "".join(f"line {number}\n" for number in range(20_000))
    gate = box.gate()
    script = model.on("Read this file whole", gate)
    task = box.new("-f", "-", input=prompt)
    gate.wait()
    path = model.conversation(script).messages[0].rpartition(": ")[2]
    model.conversation(script).queue.append(tool("Read", file_path=path, offset=19_990))
    gate.open()

    rest(box, task)
    assert "line 19999" in model.conversation(script).requests[-1].text


def test_no_key_reaches_a_permission_dialog_or_a_draft(box, claude, model):
    prompt = model.on("Build it", run("make marker"), say("Built."))
    task = box.new(prompt)
    box.wait(task, status="waiting", reason="needs approval for Bash: make marker")
    assert box.mux("send", task, "Go on").stdout.startswith("queued")
    pane = box.pane(task)
    pane.wait_for("Do you want to proceed?")

    os.kill(supervisor := box.supervisor_pid(), signal.SIGSTOP)  # The draft must come first.
    pane.press("Escape")
    pane.wait_gone("Do you want to proceed?")
    pane.type("half a sentence")
    pane.wait_for("half a sentence")
    os.kill(supervisor, signal.SIGCONT)
    box.wait(task, status="idle", state="doing", attention="was interrupted")
    # The screen can still look busy for a moment after the signal of the interrupt.
    until(lambda: "a draft" in box.json("messages", task)[0]["messages"][0]["why"])
    assert box.mux("send", task, "And this").stdout == "queued: there is a draft in the input box\n"

    pane.press("C-u")
    rest(box, task)
    assert model.conversation(prompt).messages == [prompt, "Go on", "And this"]


def test_a_question_is_waiting_until_the_user_answers_it(box, claude, model):
    options = [{"label": name, "description": name} for name in ("tabs", "spaces")]
    question = {"question": "Which?", "header": "Style", "multiSelect": False, "options": options}
    gate = box.gate()
    asks = tool("AskUserQuestion", questions=[question])
    task = box.new(model.on("Choose", asks, gate, write("a.txt"), say("Shall I add tests?")))
    box.wait(task, status="waiting", reason="asks: Which?")
    box.pane(task).wait_for("enter to select")
    box.press(task, "Enter")
    box.wait(task, status="working")
    gate.open()
    box.wait(task, state="review", attention="asks: Shall I add tests?")


def test_the_prompt_waits_for_the_user_to_trust_the_folder(box, claude, model):
    claude.trust()
    prompt = model.on("Write a", write("a.txt"), say("Wrote a."))
    task = box.new(prompt)
    box.wait(task, status="waiting")
    assert not model.conversations

    pane = box.pane(task)
    until(lambda: "❯ Yes" in pane.screen() or pane.press("Down"))
    pane.press("Enter")
    box.wait(task, state="review")
    assert model.conversation(prompt).messages == [prompt]


def test_escape_leaves_the_task_unfinished(box, claude, model):
    gate = box.gate()
    task = box.new(model.on("Write a", write("a.txt"), gate))
    gate.wait()
    box.pane(task).wait_for("esc to interrupt")
    box.press(task, "Escape")
    box.wait(task, status="idle", state="doing", attention="was interrupted")


def test_a_rate_limit_needs_attention_and_a_message_goes_on_from_it(box, claude, model):
    box.config("[watchdog]\nretries = 0\n")
    task = box.new(model.on("Write a", fail(429), write("a.txt"), say("Wrote a.")))
    assert box.wait(task, status="limited", state="doing")["attention"]
    assert box.mux("send", task, "Try again").stdout == "delivered\n"
    box.wait(task, state="review", attention=None)


def test_a_killed_agent_is_resumed_with_its_conversation_and_its_usage(box, claude, model):
    box.config("[watchdog]\nrestarts = 0\n")
    prompt = model.on("Write a", write("a.txt"), usage(100_000), say("Wrote a."))
    task = box.new(prompt)
    box.wait(task, state="review")
    until(lambda: box.show(task)["context"]["used"] == 100_000)
    os.kill(int(box.pane(task).format("#{pane_pid}")), signal.SIGKILL)
    box.wait(task, status="exited", reason="was killed by SIGKILL")

    box.mux("resume", task)
    box.wait(task, status="idle", context={"used": 100_000, "window": 400_000, "percent": 25.0})
    box.mux("send", task, "And now")
    rest(box, task)
    assert model.conversation(prompt).messages == [prompt, "And now"]
    assert "Wrote a." in model.conversation(prompt).requests[-1].text


def test_an_agent_that_never_had_a_prompt_is_resumed_afresh(box, claude, model):
    task = box.new("--title", "By hand")
    box.wait(task, status="idle", attention=None)
    box.mux("stop", task)
    box.mux("send", task, model.on("Write a", write("a.txt"), say("Wrote a.")))
    box.wait(task, state="review")


def test_clearing_the_conversation_resumes_the_new_one(box, claude, model):
    task = box.new(model.on("Write a", write("a.txt"), usage(100_000), say("Wrote a.")))
    box.wait(task, state="review")
    assert box.mux("send", task, "/clear").stdout == "delivered\n"
    until(lambda: box.show(task)["context"]["used"] is None)
    box.mux("send", task, model.on("Start over", say("Starting.")))
    rest(box, task)
    box.mux("stop", task)
    box.mux("send", task, "And now")
    rest(box, task)
    assert model.conversation("Start over").messages == ["Start over", "And now"]


def test_with_nothing_to_compact_the_agent_is_idle_again(box, claude):
    task = box.new("--title", "By hand")
    box.wait(task, status="idle")
    box.mux("compact", task)
    rest(box, task)
    assert box.show(task)["compactions"] == 0
    assert "compaction failed: " in " ".join(box.mux("log", task).stdout.split())


def test_the_users_status_line_hooks_and_settings_are_kept(box, claude, model):
    def stop_hook(name):
        return {"Stop": [{"hooks": [{"type": "command", "command": f"touch {box.root / name}"}]}]}

    line = {"type": "command", "command": "grep -c context_window | sed 's/^/my line: /'"}
    settings = claude.settings(statusLine=line, hooks=stop_hook("from-settings"))
    before = settings.read_bytes()
    own = json.dumps({"hooks": stop_hook("from-flag")})
    task = box.new(model.on("Write a", write("a.txt"), say("Wrote a.")), "--", "--settings", own)

    box.wait(task, state="review")
    box.pane(task).wait_for("my line: 1")
    until(lambda: (box.root / "from-settings").exists() and (box.root / "from-flag").exists())
    assert settings.read_bytes() == before
    assert box.json("diff", task)["files"] == ["a.txt"]


def test_with_hooks_switched_off_the_screen_gives_the_status(box, claude, model):
    claude.settings(disableAllHooks=True)
    gate = box.gate()
    task = box.new(model.on("Write a", write("a.txt"), gate, say("Wrote a.")))
    box.wait(task, status="working")
    gate.open()
    box.wait(task, state="review", status="idle")
    assert box.mux("send", task, model.on("Write b", write("b.txt"))).stdout == "delivered\n"
    rest(box, task)
    assert (box.worktree(task) / "b.txt").exists()


def test_its_commands_count_as_the_agents_and_pass_on_no_marker(box, claude, model):
    claude.allow("Bash")
    command = "mux merge 2>refusal; env -0 >environment"
    task = box.new(model.on("Merge yourself", run(command), say("Tried.")))
    box.wait(task, state="review")

    worktree = box.worktree(task)
    assert "an agent may not merge" in (worktree / "refusal").read_text()
    pairs = (worktree / "environment").read_text().split("\0")[:-1]
    passed_on = for_worktree(Workspace.open(box.repo), dict(p.split("=", 1) for p in pairs))
    assert [name for name in passed_on.keys() - box.env.keys() if "CLAUDE" in name] == []


def test_no_mux_command_is_approved_in_advance(box, claude, model):
    task = box.new(model.on("Trust it", run("mux trust")))
    box.wait(task, status="waiting", reason="needs approval for Bash: mux trust")

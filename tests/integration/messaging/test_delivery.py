"""Messages reach a stand-in agent whole and once, and never a dialog or a draft."""

from pathlib import Path

import pytest

from tests.support.live import holds, reach, shown
from tests.support.steps import dialog, say, write

VOICES = ["claude", "custom", "silent"]


def idle_task(box):
    task = box.new("Begin now")
    reach(box, task, status="idle")
    return task


def send(box, task, text):
    answer = box.mux("send", task, "-f", "-", input=text).stdout
    reach(box, task, status="idle", queued=0)
    return answer


def whole(message):
    """The text itself, or that of the file which the message points to."""
    pointer = message.startswith("[mux] Read this file whole")
    return Path(message.rpartition(": ")[2]).read_text() if pointer else message


@pytest.mark.parametrize("voice", VOICES)
def test_a_swallowed_enter_is_repeated_and_the_text_is_submitted_once(box, voice):
    agent = box.agent(voice, swallow_enter=1.2)
    task = idle_task(box)
    assert send(box, task, "Go on") == "delivered\n"
    assert agent.messages() == ["Begin now", "Go on"]


@pytest.mark.slow
def test_a_text_that_is_never_taken_is_in_doubt_and_fails_the_send_and_the_wait(box):
    agent = box.agent(swallow_enter=3600)
    task = idle_task(box)
    sender = box.popen("send", task, "Go on")
    reach(box, task, queued=1)
    assert "in doubt" in box.mux("wait", task, "--for", "idle", code=1).stderr
    assert "in doubt" in sender.communicate()[1]
    assert sender.returncode == 1
    assert shown(box, task)["attention"].startswith("a message may not have arrived")
    assert agent.messages() == ["Begin now"]


@pytest.mark.parametrize("voice", ["claude", pytest.param("custom", marks=pytest.mark.slow)])
def test_awkward_and_long_texts_arrive_whole_and_as_text(box, voice):
    agent = box.agent(voice)
    task = idle_task(box)
    texts = [
        "\n".join(f"line {number}" if number % 4 else "" for number in range(1, 31)),
        *("go;", ";", "- item", "Enter", "'a' \"b\" `touch x` $(touch x) #{pane_id} 修复 🙂"),
        "Do you want to proceed? [y/N] esc to interrupt",
        *("word " * (size // 5) + "end" for size in (2_000, 20_000, 200_000)),
    ]
    for text in texts:
        assert send(box, task, text) == "delivered\n"
    # Claude's profile pads a lone word, which could name a subcommand.
    assert [whole(text).rstrip(" ") for text in agent.messages()[1:]] == texts
    assert list(box.root.rglob("x")) == []


@pytest.mark.parametrize("how", ["argv", "file", "paste"])
def test_long_first_prompts_arrive_whole(box, how):
    agent = box.agent("custom", prompt=how)
    prompts = ["- word;\n" * (size // 8) + "end" for size in (2_000, 20_000, 200_000)]
    tasks = [box.new("-f", "-", input=prompt) for prompt in prompts]
    for task, prompt in zip(tasks, prompts, strict=True):
        reach(box, task, status="idle", queued=0)
        assert [whole(text) for text in agent.messages(task)] == [prompt]


def test_control_characters_cannot_end_the_paste_or_start_a_command(box):
    agent = box.agent()
    task = idle_task(box)
    for text in (
        "see\x1b[201~\r!touch marker\r",
        "\x1b[201~\r!touch marker",
        "\x03\x15!touch marker",
    ):
        box.mux("send", task, text)
        reach(box, task, status="idle", queued=0)
    assert [text.split()[-2:] for text in agent.messages()[1:]] == [["!touch", "marker"]] * 3
    assert list(box.root.rglob("marker")) == agent.events("key") == []


@pytest.mark.parametrize(
    ("voice", "how"), [("claude", "argv"), *((v, "paste") for v in VOICES[1:])]
)
def test_the_first_prompt_waits_for_the_user_to_trust_the_folder(box, voice, how):
    agent = box.agent(voice, prompt=how, trust_dialog=True)
    task = box.new(agent.on("Write a", write("a.txt")))
    reach(box, task, status="waiting")
    holds(lambda: agent.dialog_keys() == [], 1.5)
    box.press(task, "Down", "Enter")
    reach(box, task, state="review", queued=0)
    assert (agent.messages(), agent.dialog_keys()) == (["Write a"], ["Down", "Enter"])


@pytest.mark.parametrize("kind", ["permission", "question"])
@pytest.mark.parametrize("voice", VOICES)
def test_neither_a_message_nor_a_compaction_reaches_a_dialog(box, voice, kind):
    agent = box.agent(voice)
    task = box.new(agent.on("Build it", dialog(kind), say("Built.")))
    reach(box, task, status="waiting")
    box.mux("compact", task)
    answer = box.json("send", task, "yes please")
    assert (answer["state"], answer["why"]) == ("queued", "the agent is waiting for an answer")
    holds(lambda: agent.dialog_keys() == [], 1)

    box.press(task, "Enter")
    reach(box, task, status="idle", queued=0)
    assert [text.partition("\n")[0] for text in agent.messages()] == [
        *("Build it", "/compact", "yes please")
    ]
    assert agent.dialog_keys() == ["Enter"]


@pytest.mark.parametrize("voice", VOICES)
def test_a_draft_holds_a_message_back_and_a_hint_does_not(box, voice):
    agent = box.agent(voice, hint="Try asking for tests")
    task = idle_task(box)
    pane = box.pane(task)
    pane.type("half a sen")
    pane.wait_for("half a sen")
    assert box.mux("send", task, "Go on").stdout == "queued: there is a draft in the input box\n"
    assert "a draft" in box.mux("wait", task, "--for", "idle", "--timeout", 0, code=6).stderr

    pane.type("tence")
    pane.press("Enter")
    reach(box, task, status="idle", queued=0)
    assert agent.messages() == ["Begin now", "half a sentence", "Go on"]


def test_a_pane_in_copy_mode_gets_its_message(box):
    agent = box.agent()
    task = idle_task(box)
    box.tmux(task, "copy-mode", "-t", "{pane}")
    assert send(box, task, "Go on") == "delivered\n"
    assert agent.messages()[1:] == ["Go on"]


def test_an_agent_that_has_exited_is_not_typed_at(box):
    box.agent()
    task = idle_task(box)
    box.mux("send", task, "/exit", code=None)
    reach(box, task, status="exited")
    assert "not running" in box.mux("send", task, "touch marker", code=1).stderr
    assert (shown(box, task)["queued"], list(box.root.rglob("marker"))) == (0, [])


@pytest.mark.parametrize("voice", ["custom", "silent"])
def test_the_prompt_waits_for_a_slow_start_and_no_shell_is_involved(box, voice):
    for name in (".profile", ".shrc"):
        box.write(box.home / name, f"touch {box.root}/rc-ran; sleep 3")
    box.setenv(ENV=box.home / ".shrc")
    gate = box.gate()
    agent = box.agent(voice, prompt="paste", start_gate=gate, config="quiet_after = 1")
    task = box.new("Begin now")
    gate.wait()
    holds(lambda: shown(box, task)["queued"] == 1, 3)
    gate.open()
    reach(box, task, status="idle", queued=0)
    assert (agent.messages(), agent.events("early_input")) == (["Begin now"], [])
    assert not (box.root / "rc-ran").exists()


@pytest.mark.parametrize("voice", VOICES)
def test_a_message_in_mid_turn_follows_the_turn_with_no_other_key(box, voice):
    agent, gate = box.agent(voice), box.gate()
    task = box.new(agent.on("Work", gate))
    reach(box, task, status="working")
    assert box.mux("send", task, "Go on").stdout == "queued: the agent is working\n"
    gate.open()
    reach(box, task, status="idle", queued=0)
    assert [text.strip() for text in agent.messages()] == ["Work", "Go on"]
    assert [event["busy"] for event in agent.events("message")] == [False, False]
    assert agent.events("key") == []


def test_sends_at_once_arrive_whole_once_and_at_the_right_agent(box):
    agent = box.agent()
    tasks = [box.new("Begin now") for _ in range(4)]
    texts = [f"text {number}\n" + f"{number} " * 3000 + "end" for number in range(8)]
    for batch in (zip(tasks, texts[:4], strict=True), ((tasks[0], text) for text in texts[4:])):
        senders = [box.popen("send", task, text) for task, text in batch]
        assert [sender.wait() for sender in senders] == [0] * 4
        box.mux("wait", *tasks, "--for", "idle", "--timeout", 60)

    for task, text in zip(tasks[1:], texts[1:], strict=False):
        assert agent.messages(task)[1:] == [text]
    assert sorted(agent.messages(tasks[0])[1:]) == [texts[0], *texts[4:]]
    assert box.tmux(tasks[0], "list-buffers") == ""


@pytest.mark.parametrize(
    ("moment", "after", "arrives"),
    [
        ("paste-buffer", False, False),
        ("paste-buffer", True, True),
        ("send-keys", False, True),
        ("send-keys", True, True),
    ],
)
def test_a_supervisor_killed_in_mid_delivery_never_sends_twice(box, moment, after, arrives):
    armed = box.root / "armed"
    tmux = box.run("sh", "-c", "command -v tmux").stdout.strip()
    first = f'{tmux} "$@";' if after else ""
    die = f"rm {armed} 2>/dev/null && {{ {first} kill -9 $PPID; exit; }}"
    # With its options, since a key binding that the supervisor makes names `send-keys` too.
    box.program("tmux", f'case "$*" in *"{moment} -"*) {die};; esac\nexec {tmux} "$@"')
    agent = box.agent()
    task = idle_task(box)
    supervisor = box.supervisor_pid()
    armed.touch()

    done = box.mux("send", task, "Go on", code=int(not arrives))
    card = reach(box, task, status="idle", queued=0)
    assert box.supervisor_pid() != supervisor
    assert agent.messages()[1:] == ["Go on"] * arrives
    assert arrives or ("in doubt" in done.stderr and "may not have arrived" in card["attention"])


def test_a_message_queued_when_the_agent_is_stopped_goes_to_the_next_run(box):
    agent, gate = box.agent(), box.gate()
    task = box.new(agent.on("Work hard", gate))
    gate.wait()
    box.mux("send", task, "Go on")
    box.mux("stop", task)
    box.mux("resume", task)
    reach(box, task, status="idle", queued=0)
    assert agent.messages() == ["Work hard", "Go on"]


@pytest.mark.parametrize("text", ["", " \n", "\x1b[201~"])
def test_an_empty_message_is_refused(box, text):
    assert "empty" in box.mux("send", box.add("A card"), "-f", "-", input=text, code=2).stderr

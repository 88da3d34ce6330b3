"""Writing a task or a message: nothing typed is lost, and nothing typed is taken for a command."""

import threading

import pytest

from mux.agents import catalog
from mux.model import MAX_PROMPT_BYTES
from mux.tui.handlers import cards
from tests.support.steps import exit_with, held_at
from tests.support.tui import Pasted, Text
from tests.support.waiting import DEADLINE, until


def prompts(ui):
    return [card.task.prompt for card in ui.ws.board.cards()]


def test_keys_typed_ahead_keep_their_order_and_their_place(box, tui):
    box.add("Precious")
    ui = tui()
    ui.press(
        *("n", Text("x marks quux"), "backspace", "backspace", Text("it?"), "ctrl+s"),
        *("n", Text("one"), "ctrl+j", Text("two"), "home", Text("> "), "ctrl+s"),
    )
    assert prompts(ui) == ["Precious", "x marks quit?", "one\n> two"]
    assert ui.columns()["To do"] == [1, 2, 3]


def test_a_paste_keeps_its_lines_loses_its_escapes_and_does_not_submit(box, tui):
    ui = tui()
    ui.press("n", Pasted("first\r\x1b]0;title\x07second\r\n\x1b[31mthird\r"))
    assert "\x1b" not in ui.wait_for("first", "second", "third")
    assert prompts(ui) == []
    ui.press("ctrl+s")
    assert prompts(ui) == ["first\nsecond\nthird\n"]


def test_a_paste_on_the_board_does_nothing(box, tui):
    box.add("Precious")
    ui = tui()
    ui.press(Pasted("xq\n"), "n", Text("Next"), "ctrl+s")
    assert ui.columns()["To do"] == [1, 2]


def test_an_empty_prompt_starts_nothing(box, tui):
    box.agent()
    ui = tui()
    ui.press("n", "enter", Text("  "), "enter")
    ui.wait_for("New task")
    assert prompts(ui) == []


def test_escape_keeps_the_draft_and_typing_replaces_it(box, tui):
    ui = tui()
    ui.press("n", Text("Half a"), "escape", "n", "right", Text(" thought"), "ctrl+s")
    ui.press("n", Text("Dropped"), "escape", "n", Text("Afresh"), "ctrl+s")
    assert prompts(ui) == ["Half a thought", "Afresh"]


def test_the_agent_and_the_base_can_be_chosen(box, tui):
    box.agent()
    other = box.agent("custom", name="other")
    box.git("branch", "release")
    ui = tui(size=(80, 24))
    ui.press("n", Text("Backport it"))
    ui.wait_for_field("Agent", "claude"), ui.wait_for_field("Base", "main")
    ui.press("tab", "enter", "down", "enter", *["tab"] * 5, Text("release"), "enter")
    until(other.messages)
    assert (ui.card(1).task.agent, ui.card(1).task.base) == ("other", "release")


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("", ["no coding agent is installed", "Install Claude Code"]),
        ("chek = 'true'", ["chek", "check"]),
        ("base = 'nowhere'", ["there is no branch `nowhere`", "git branch"]),
    ],
)
def test_an_error_is_shown_with_its_hint_and_the_prompt_stays(box, tui, config, said):
    agent = box.agent() if config else None
    ui = tui(size=(80, 24))
    box.config(config)
    ui.press("n", Text("My long prompt"), "enter")
    ui.wait_for("My long prompt", "Esc cancel", *said)
    assert prompts(ui) == []

    box.config("")
    agent = agent or box.agent()
    ui.press("enter")
    until(agent.messages)
    assert prompts(ui) == ["My long prompt"]


def test_a_prompt_up_to_the_limit_is_taken_whole_and_a_longer_one_refused(box, tui):
    longest = "words\n" * (MAX_PROMPT_BYTES // 6) + "." * (MAX_PROMPT_BYTES % 6)
    ui = tui()
    ui.press("n", Pasted(longest), "escape", "n", "right", Text("!"), "ctrl+s")
    ui.wait_for("larger than 1 MB", "[long text 1: 1,048,576 characters]!")
    assert prompts(ui) == []
    ui.press("backspace", "ctrl+s")
    assert until(lambda: prompts(ui)) == [longest]


def test_a_slow_look_at_the_agents_does_not_replace_the_answer_to_a_submit(box, tui, mocker):
    answered, looked = threading.Event(), threading.Event()
    choose, prepare = catalog.choose, cards._prepare

    async def prepare_and_tell(*given):
        await prepare(*given)
        looked.set()

    mocker.patch.object(
        catalog, "choose", lambda *given: answered.wait(DEADLINE) and choose(*given)
    )
    mocker.patch.object(cards, "_prepare", prepare_and_tell)
    ui = tui()
    ui.press("n", Pasted("." * (MAX_PROMPT_BYTES + 1)), "ctrl+s")
    ui.wait_for("larger than 1 MB")
    answered.set()
    assert looked.wait(DEADLINE)
    ui.call(ui.pilot.pause)
    assert "larger than 1 MB" in ui.screen()


def test_the_teams_file_is_approved_as_it_was_shown(box, tui):
    agent = box.agent()
    box.write(".mux.toml", 'setup = "touch shown"\n')
    ui = tui(size=(80, 24))
    ui.press("n", Text("Keep me"), "enter")
    ui.wait_for("has not been approved", "Keep me", "Ctrl-t")
    assert prompts(ui) == []

    ui.press("ctrl+t")
    ui.wait_for("Approve this?", '+setup = "touch shown"')
    box.write(".mux.toml", 'setup = "touch swapped"\n')
    ui.press("y")
    ui.wait_for("has changed", "touch swapped")
    assert ui.ws.sources.load().setup == "touch shown"

    ui.press("ctrl+t", "y", "enter")
    until(agent.messages)
    assert prompts(ui) == ["Keep me"]
    assert (box.worktree(1) / "swapped").exists()


def test_the_teams_file_can_be_approved_from_the_board(box, tui):
    agent = box.agent()
    box.add("Queued")
    box.write(".mux.toml", 'check = "true"\n')
    ui = tui()
    ui.press("r")
    ui.wait_for("has not been approved", "t trust")
    ui.press("t", "escape")
    assert ui.ws.sources.load().check is None
    ui.press("r")
    ui.wait_for("t trust")
    ui.press("t", "y", "r")
    until(agent.messages)


def test_a_failed_start_shows_why_and_leaves_the_prompt_on_a_card(box, tui):
    agent = box.agent()
    box.config("setup = 'echo no network; exit 7'")
    ui = tui()
    ui.press("n", Text("Hard to write"), "enter")
    ui.wait_for("failed with code 7", "│ no network", "r start")
    assert (ui.card(1).task.state, ui.card(1).task.worktree) == ("backlog", None)

    box.config("")
    ui.press("r")
    assert "Hard to write" in until(agent.messages)[0]


def test_a_message_that_cannot_be_sent_is_kept(box, tui):
    agent, gate = box.agent(), box.gate()
    box.config("watchdog.restarts = 0")
    task = box.new(agent.on("Crash", gate, exit_with(1)))
    gate.open()
    box.wait(task, status="exited")
    ui = tui()
    ui.press("s", Text("Are you there"), "enter")
    ui.wait_for("is not running", "Your message is kept")

    ui.press("r")
    until(lambda: len(agent.launches()) == 2)
    ui.wait_in("Doing", task)
    ui.press("s", "enter")
    until(lambda: "Are you there" in agent.messages())


def test_every_field_of_the_form_reaches_the_card_and_outlives_escape(box, tui):
    box.agent()
    first = box.add("First")
    ui = tui(size=(80, 24))
    ui.press("n", Text("Do it"))
    ui.wait_for_field("Agent", "claude")
    ui.press("tab", "tab", Text("opus"), "tab", "enter", "down", "down", "enter", *["tab"] * 6)
    ui.press(Text("fix/it"), "tab", Text("A title"), "tab", Text(f"#{first}"), "escape", "n")
    ui.wait_for_field("Branch", "fix/it")
    ui.press("enter")
    ui.wait_in("To do", 2)
    card = ui.card(2)
    task = card.task
    assert (task.prompt, task.model, task.yolo, task.title) == ("Do it", "opus", True, "A title")
    assert (task.named_branch, list(card.waits_for)) == ("fix/it", [first])


def test_a_title_alone_starts_an_agent_with_no_prompt(box, tui):
    agent = box.agent()
    ui = tui()
    ui.press("n", "enter")
    ui.wait_for("needs a prompt or a title")
    ui.press(*["tab"] * 7, Text("Look around"), "enter")
    ui.wait_for("○ idle")
    assert (len(agent.launches()), agent.messages()) == (1, [])


def test_a_message_reaches_a_working_agent_now_or_later_and_can_be_taken_back(box, tui):
    agent, gate, after = box.agent(), box.gate(), box.gate()
    box.new(agent.on("Work on", held_at(gate), after))
    gate.wait()
    ui = tui()
    ui.wait_for("Bash: touch")
    ui.press("s", Text("Second thoughts"), "enter")
    ui.wait_for("queued: Second thoughts", "U takes it back")
    ui.press("U")
    ui.wait_for("Taken back")
    ui.press("s")
    ui.wait_for("Second thoughts", "after this turn")
    ui.press("ctrl+s")
    ui.wait_for("queued: Second thoughts")
    ui.press("s", Text("Wrong file"), "enter")
    ui.wait_for("2 queued: Wrong file", "when a tool call ends")
    gate.open()
    after.wait()
    (context,) = agent.contexts()
    assert "Wrong file" in context and "Second" not in context
    ui.press("I")
    until(lambda: agent.messages() == ["Work on", "Second thoughts"], explain=agent.messages)

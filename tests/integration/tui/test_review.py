"""The inbox key, answering from the preview, and the review, by keys alone."""

from mux.model import SUPERVISOR, FlagKind, State
from mux.tui.render.diff import DiffLayout
from mux.tui.screens import answer_mode
from mux.views import recap
from tests.support.rows import card, worked_on
from tests.support.steps import dialog, say, write
from tests.support.tui import Text
from tests.support.waiting import until

LONG = "".join(f"line_{number} = {number}\n" for number in range(1, 81))


def cursor(ui):
    return next(line for line in ui.screen().split("\n")[2:] if "▌" in line[20:])


def test_one_key_goes_round_all_that_waits_and_one_merges_and_goes_on(box, ws, tui):
    first, second = (worked_on(ws, box, f"Add {n}", {n: f"{n} text\n"}) for n in ("one", "two"))
    question = card(ws, "Tax", attention="asks: Which rate?")
    ui = tui(size=(80, 24))
    visited = []
    for _ in range(5):
        ui.press("i")
        visited.append((ui.selected, ui.app.board.view))
    round_ = [(question, "Board"), (first, "Diff"), (second, "Diff")]
    assert visited == (round_ * 2)[:5]

    for text in ("+one text", "+two text"):
        ui.wait_for(text, "m merge, next")
        ui.press("m")
    ui.wait_in("Done", first), ui.wait_in("Done", second)
    assert (box.repo / "one").exists() and (box.repo / "two").exists()
    assert (ui.app.board.view, ui.card(question).task.state) == ("Board", "doing")


def test_dialogs_take_one_key_each_and_a_key_for_the_first_misses_the_second(box, tui, mocker):
    agent, gate = box.agent(), box.gate()
    steps = dialog(text="rm one"), dialog(text="rm two"), dialog(text="rm three"), gate
    task = box.new(agent.on("Ask often", *steps, dialog(text="rm everything")))
    ui = tui(size=(80, 24))
    ui.wait_for("rm one", "a answer")
    ui.press("a")
    ui.wait_for("Your keys go to this dialog", "1. Yes")
    ui.press("down", "up", "enter")
    for command in ("rm two", "rm three"):
        ui.wait_for(f"Bash: {command}", "Your keys go to this dialog")
        ui.press("1")
    ui.wait_for("No dialog is open")
    ui.press(Text("please fix"))
    ui.wait_for("That dialog is not there")

    mocker.patch.object(answer_mode, "TIME_TO_READ", 3600)
    gate.open()
    ui.wait_for("rm everything", "Another dialog")
    ui.press("enter", "x")
    ui.wait_for("only just opened, so the key was dropped")
    assert agent.dialog_keys() == ["Down", "Up", "Enter", "1", "1"]
    assert ui.card(task).task.state == "doing"

    ui.press("escape", "a", "ctrl+q")
    ui.wait_for("a answer")
    assert len(agent.dialog_keys()) == 5


def test_comments_go_as_one_message_and_the_next_look_shows_what_is_new(box, tui):
    agent = box.agent()
    task = box.new(agent.on("Write two", write("a.py", "x = 1\ny = 2\n"), write("b.py", "z = 3\n")))
    agent.on("Name it better", write("c.py", "better = 4\n"), say("Renamed."))
    ui = tui(size=(120, 30))
    ui.wait_in("Review", task)
    ui.press("i")
    ui.wait_for("+y = 2", "Write two")
    ui.press(*"jjj", "c", Text("Name it better"), "enter", "tab", "c", Text("Not needed"), "enter")
    ui.wait_for("┃ Name it better", "┃ Not needed", "2 comments")

    ui.press("m")
    ui.wait_for("2 comments that you have not sent")
    ui.press("escape", "q", "d")
    ui.wait_for("┃ Name it better")
    ui.press("s", "enter")
    ui.wait_for("+better = 4", "Renamed.")
    assert agent.messages()[1:] == [
        "Please address these review comments.\n\n"
        "a.py:2\n> y = 2\nName it better\n\nb.py\nNot needed"
    ]
    ui.wait_gone("┃")
    ui.press("w")
    assert "a.py" not in ui.wait_for("since your last look", "+better = 4")


def test_the_cursor_jumps_and_files_are_marked_folded_and_split(box, ws, tui):
    box.commit({"src/long.py": LONG})
    edited = LONG.replace("= 5\n", "= 555\n").replace("= 70\n", "= 777\n")
    worked_on(ws, box, "Edit", {"src/long.py": edited, "uv.lock": "hidden\n", "z.txt": LONG})
    ui = tui(size=(150, 24))
    ui.press("d")
    ui.wait_for("src/", "M long.py", "+2 -2")
    assert ui.style_of("555").bgcolor != ui.style_of("line_5").bgcolor
    assert ui.style_of("555").color != ui.style_of("line_5").color
    for keys, text in [("]]", "@@ -67"), ("[", "@@ -2"), ("G", "uv.lock"), ("g", "src/long.py")]:
        ui.press(*keys)
        assert text in cursor(ui)

    ui.press(*"jjjjj", "|")
    assert "line_5 = 5 " in cursor(ui) and "line_5 = 555" in cursor(ui)
    ui.press("v")
    assert "line_5 = 555" not in ui.wait_for("✓ long.py", "1/3 seen")
    assert "z.txt" in cursor(ui)
    ui.press("tab")
    assert "(new, lock file)" in cursor(ui) and "hidden" not in ui.screen()
    ui.press("f")
    ui.wait_for("+hidden")
    ui.close()
    ui = tui()
    ui.press("d")
    ui.wait_for("1/3 seen")


def test_a_file_is_dropped_put_back_and_left_out_of_the_merge(box, ws, tui):
    task = worked_on(ws, box, "Two", {"debug.log": "noise\n", "real.py": "work\n"})
    ui = tui()
    ui.press("d")
    ui.wait_for("+noise")
    ui.press("X")
    assert "+noise" not in ui.wait_for("debug.log is out of the work", "0/1 seen")
    ui.press("u")
    ui.wait_for("+noise", "is back in the work")
    ui.press("g", "X")
    ui.wait_for("debug.log is out of the work", "0/1 seen")
    ui.press("m")
    ui.wait_in("Done", task)
    assert box.git("show", "--format=", "--name-only", "main") == "real.py"


def test_work_that_the_user_has_not_read_does_not_land_from_a_review(box, ws, tui):
    task = worked_on(ws, box, "One", {"read.txt": "read\n"})
    ui = tui()
    ui.press("d")
    ui.wait_for("+read")
    until(lambda: ui.card(task).task.seen)
    ui.call(ui.app.board.review.feed._poll.stop)
    box.write("unread.txt", "late\n", cwd=ws.area / str(task))
    ui.press("m")
    ui.wait_for("it has changed since, so it stays")
    assert box.git("show", "--format=", "--name-only", "main") == "read.txt"


def test_a_long_line_wraps_and_a_huge_diff_draws_only_what_is_in_sight(box, ws, tui, mocker):
    huge = "".join(f"line({number})\n" for number in range(1, 50_001))
    worked_on(ws, box, "Huge", {"a.txt": f"{'漢' * 40}{' ' * 70}hidden()\n", "big.py": huge})
    drawn = mocker.spy(DiffLayout, "draw")
    ui = tui(size=(80, 24))
    ui.press("d")
    assert ui.wait_for("hidden()", "+line(1)").count("漢") == 40
    assert {strip.cell_length for strip in ui.strips()} == {80}
    ui.press("G")
    ui.wait_for("50000 +line(50000)")
    assert drawn.call_count < 5_000


def test_after_time_away_it_opens_on_what_happened(box, ws, tui, mocker):
    landed, asking = card(ws, "Landed", State.DONE), card(ws, "Asking")
    recap.note_visit(ws)
    mocker.patch.object(recap, "AWAY_AFTER", 0)
    ws.board.events.add(landed, SUPERVISOR, "done", "merged into main")
    ws.board.tasks.flag(asking, SUPERVISOR, FlagKind.QUESTION, "asks: Which rate?")
    ui = tui(size=(80, 24))
    ui.wait_for("You were away", "Questions and dialogs", "Meanwhile", "merged into main")
    assert ui.selected == asking


def test_a_search_goes_from_match_to_match_also_into_a_folded_file(box, ws, tui):
    files = {
        "a.py": LONG + "needle_one = 1\n",
        "uv.lock": "x\nNEEDLE_two [b]\n",
        "z.py": "needle\n",
    }
    worked_on(ws, box, "Hide it", files)
    ui = tui(size=(120, 24))
    ui.press("d")
    ui.wait_for("line_1 = 1")
    ui.press("/", Text("needle"), "enter")
    for key, count, text in [("", 1, "needle_one"), ("nn", 3, "NEEDLE_two"), ("N", 2, "+needle")]:
        ui.press(*key)
        ui.wait_for(f"{count}/3 found")
        assert text in cursor(ui)
    ui.press("/", Text("two [b"), "enter")
    ui.wait_for("1/1 found")
    ui.press("/", Text("haystack"), "enter")
    ui.wait_for("The diff does not hold “haystack”")


def test_more_context_is_shown_round_a_hunk_and_can_be_commented_on(box, ws, tui):
    box.commit({"a.py": LONG})
    task = worked_on(ws, box, "Change", {"a.py": LONG.replace("= 40\n", "= 0\n")})
    ui = tui(size=(120, 60))
    ui.press("d")
    assert "line_30 " not in ui.wait_for("line_37 ", "line_43 ")
    ui.press("+")
    assert "line_15 " not in ui.wait_for("line_17 ", "line_63 ")
    ui.press("/", Text("line_20 "), "enter", "c", Text("And this?"), "enter")
    ui.wait_for("┃ And this?")
    (comment,) = ws.board.comments.of_task(task)
    assert (comment.line, comment.quote) == (20, "line_20 = 20")

    ui.press("/", Text("line_60 "), "enter")
    changed = "# top\n" + LONG.replace("= 40\n", "= 0\n")
    for name, text in {"a.py": changed, "Z.py": LONG}.items():
        box.write(name, text, cwd=ws.area / str(task))
    until(
        lambda: len(ui.app.board.review.sheet.files) == 2 and "61" in cursor(ui), explain=ui.screen
    )
    assert "line_60 " in cursor(ui)

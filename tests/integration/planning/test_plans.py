"""`mux plan`: from a goal to cards."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from mux.agents import briefs
from mux.commands.plan import accept
from mux.db.tasks import Tasks
from mux.errors import MuxError
from mux.model import USER, Actor
from mux.planning import outlines, propose
from tests.support.commands import context
from tests.support.crew import DIAMOND, step

DOCUMENT = "# The café\n\nGuests can:\n\n- order\n- pay 12.50\n"


def test_a_plan_is_shown_first_and_then_becomes_cards(box, crew, mux):
    box.config('check = "make test"\ninstructions = "Use tabs"')
    shown = mux("plan", "Build a tower")
    assert "●─╯  top  Write top.txt  (mine; after left, right)" in shown.out
    assert "✓ top is there" in shown.out and "- The top may wobble" in shown.out
    assert "`--yes` accepts" in shown.err and mux("ls", "--json").json == []

    made = mux("plan", "Build a tower", "--yes", "--json").json
    assert made["cards"] == {"base": 1, "left": 2, "right": 3, "top": 4}
    top = mux("show", 4, "--json").json
    wanted = {"state": "todo", "after": [2, 3], "accept": ["top is there"], "paths": ["top.txt"]}
    assert top.items() >= (wanted | {"plan": 1, "role": "coder", "yolo": False}).items()
    (prompt,) = crew.prompts("plan")
    assert prompt.endswith("Build a tower") and "make test" in prompt and "Use tabs" in prompt
    assert mux("plans").out.split("\n")[1].split()[:4] == ["1", "0", "of", "4"]
    assert "comes after tasks 2, 3, not done yet" in mux("plans", 1).out
    assert "no plan 2" in mux("plans", 2, code=2).refusal()


def test_a_coder_sees_only_its_own_task(crew, mux, desk):
    mux("plan", "Build a tower", "--yes")
    brief = briefs.as_sent(desk.ws, desk.get(2), desk.ws.config(), os.environ)
    assert "Write left.txt" in brief and "left is there" in brief
    assert [word for word in ("tower", "right", "top", "wobble") if word in brief] == []


def test_tasks_are_routed_by_role_and_the_planner_can_be_chosen(box, crew, mux):
    box.program("claude", "exit 1")
    box.config('agent = "claude"\nrouting.frontend = "other"\nroles.tester.agent = "other"')
    roles = ["Frontend", "tester", "backend", "explore", ""]
    tasks = [step(f"t{number}", role=role) for number, role in enumerate(roles)]
    crew.does("plan", f"[ $ME = other ] && {crew.echo({'tasks': tasks})}")
    rows = mux("plan", "Go", "-a", "other", "--yes", "--yolo").out.split("\n")
    facts = [row.partition("(")[2].rstrip(")") for row in rows if "●" in row]
    assert facts == [
        "Frontend; other",
        "tester; other",
        "backend; claude",
        "explore; claude",
        "claude",
    ]
    assert "- frontend\n" in crew.prompts("plan")[0]
    powers = [(card["yolo"], card["read_only"]) for card in mux("ls", "--json").json]
    assert powers[3:] == [(False, True), (True, False)]


def test_a_bad_plan_is_asked_for_once_more_and_two_add_nothing(crew, mux):
    circle = {"tasks": [step("a", "b"), step("b", "a")]}
    crew.says("plan", circle)
    assert "there is a cycle: a after b after a" in mux("plan", "Go", "--yes", code=1).err
    assert mux("ls", "--json").json == mux("plans", "--json").json == []
    crew.says("plan", circle, f"Sorry.\n```json\n{json.dumps({'tasks': DIAMOND})}\n```")
    assert "added 4 cards" in mux("plan", "Go", "--yes").out
    assert "cannot be used: there is a cycle" in crew.prompts("plan")[3]


def test_the_planner_reads_the_base_and_changes_nothing(box, crew, mux, desk):
    box.write("draft.txt", "not committed")
    before = desk.picture(box.repo), box.git("for-each-ref")
    meddle = "rm README.md; git commit -qam Gone; git branch planted; mux add Planted"
    crew.does("plan", f"ls >$CREW/seen; {meddle}; {crew.echo({'tasks': DIAMOND})}")
    mux("plan", "Go")
    assert (crew.folder / "seen").read_text() == "README.md\n"
    assert (desk.picture(box.repo), box.git("for-each-ref")) == before
    assert mux("ls", "--json").json == []


def test_a_planners_words_stay_text(box, crew, mux):
    crew.says("plan", {"tasks": [step("a", description="!touch x", title="\x1b[2JClear\nit")]})
    box.config('routing.coder = "shell"')
    assert "as a command" in mux("plan", "Go", "--yes", code=2).err
    box.config("")
    assert "\x1b" not in mux("plan", "Go", "--yes").out
    card = mux("show", 1, "--json").json
    assert (card["title"], card["prompt"]) == ("Clear it", "[mux] !touch x")


def test_a_document_gives_one_plan_however_it_is_saved(box, crew, mux):
    file = box.write(box.root / "the prd.md", DOCUMENT)
    mux("plan", "-f", file, "--yes")
    assert crew.prompts("plan")[0].endswith(DOCUMENT.strip())
    for text in (
        f"\ufeff{DOCUMENT}",
        DOCUMENT.replace("\n", " \r\n"),
        f"\n\n{DOCUMENT}\n\n",
        DOCUMENT.replace("é", "e\u0301").replace(" ", "\xa0"),
    ):
        again = mux("plan", "-f", "-", "--yes", input=text.encode())
        assert again.out.startswith("plan 1: The café\n") and "nothing was added" in again.err
    assert (len(crew.prompts("plan")), len(mux("ls", "--json").json)) == (1, 4)

    file.write_text(f"{DOCUMENT}- tip\n")
    assert "task 1, 2, 3, 4 of it stays open" in mux("plan", "-f", file).err
    file.write_text(DOCUMENT)
    assert mux("plan", "-f", file, "-y", "--again", "--no-cache", "--json").json["id"] == 2
    assert len(crew.prompts("plan")) == 3


def test_a_goal_whose_cards_were_all_discarded_can_be_planned_anew(crew, mux):
    mux("plan", "Go", "--yes")
    mux("discard", 1, 2, 3, 4)
    assert mux("plan", "Go", "--yes", "--json").json["cards"]["base"] == 5


@pytest.mark.parametrize(
    ("data", "args", "cause"),
    [
        (b"", [], "there is no goal"),
        (b" \r\n", ["-f", "prd.md"], "prd.md is empty"),
        ("Café".encode("utf-16"), ["-f", "prd.md"], "not UTF-8"),
        (b"PK\x03\x04\x00", ["-f", "prd.md"], "NUL byte"),
        (b"x" * 2**21, ["-f", "prd.md"], "larger than 1 MB"),
        (b"Go", ["prd.md"], "Put `-f` before it"),
        (b"Go", ["-f", "gone.md"], "cannot read gone.md"),
        (b"", ["Go", "-a", "shell"], "no headless mode"),
        (b"", ["Go", "--base", "gone"], "gone"),
        (b'{"tasks": [{"id": "a",}]}', ["--from", "prd.md"], "line 1 column 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_any_call(box, crew, mux, data, args, cause):
    (box.repo / "prd.md").write_bytes(data)
    assert cause in mux("plan", *args, "--yes", code=2).refusal()
    assert crew.prompts("plan") == []


def test_a_saved_plan_can_be_changed_and_given_back(box, crew, mux):
    saved = mux("plan", "Go", "--json").json
    saved["tasks"][0] |= {"agent": "other", "priority": 5}
    file = box.root / "plan.json"
    file.write_text(json.dumps(saved, indent=2), encoding="utf-8-sig", newline="\r\n")
    mux("plan", "--from", file, "--yes")
    assert mux("show", 1, "--json").json.items() >= {"agent": "other", "priority": 5}.items()
    assert mux("show", 4, "--json").json["after"] == [2, 3]


def accepting(desk):
    ws, goal = desk.ws, propose.Goal("Go", "main")
    proposal = propose.Proposal(outlines.read(json.dumps({"tasks": DIAMOND}), "it"))
    return propose.accept(ws, ws.config(), USER, goal, proposal, os.environ)


def test_cards_come_all_or_none_and_once_and_only_for_the_user(crew, desk, mocker):
    board = desk.ws.board
    with pytest.raises(MuxError, match="accept a plan"):
        accept(context(desk.ws, Actor("task 1", 1)), None, yolo=False, again=False)
    failing = mocker.patch.object(Tasks, "update", side_effect=OSError("disk full"))
    with pytest.raises(OSError, match="disk full"):
        accepting(desk)
    assert board.cards() == board.plans.all() == []
    mocker.stop(failing)
    with ThreadPoolExecutor() as pool:
        assert {plan.id for plan in pool.map(accepting, [desk] * 4)} == {1}
    assert len(board.cards()) == 4


def test_an_edit_is_checked_and_can_be_mended_in_a_terminal(box, crew):
    box.program("edit", 'sed -i.old "$(cat "$HOME/edit")" "$1"')
    terminal = box.terminal("mux", "plan", "Go", env={"EDITOR": "edit"}, size=(100, 80))

    def answer(word, edit, shows):
        box.write(box.home / "edit", edit)
        terminal.type(word)
        terminal.press("Enter")
        terminal.wait_for(shows)

    terminal.wait_for("Accept, edit or quit?")
    answer("e", 's/^        "right"$/"wrong"/', "Edit or quit?")
    assert "task `top` comes after the unknown id `wrong`" in terminal.screen()
    answer("Edit", 's/"wrong"/"base"/', "after left, base")
    answer("accept", "", "added 4 cards")
    assert (terminal.wait_exit(), box.show(4)["after"]) == (0, [1, 2])
    assert not [*(box.state / "plans").iterdir()]


def test_edits_outlive_a_quit_and_a_missing_editor_loses_nothing(box, crew, mux, mocker):
    mocker.patch("mux.cli.subcommands.plan.has_terminal", return_value=True)
    box.setenv(EDITOR="sed -i.old s/Write/Draw/")
    assert "Your edits are kept" in mux("plan", "Go", input=b"e\nq\n", code=1).err
    box.setenv(EDITOR="true")
    assert "Draw top.txt" in mux("plan", "Go", input=b"e\nq\n", code=1).out
    box.setenv(EDITOR="no-such-editor")
    ran = mux("plan", "Go", input=b"e\na\n")
    assert "was not found" in ran.err and "added 4 cards" in ran.out

"""`mux import`: what it says, a dry run, a second import, and its undo."""

import json

import pytest

from mux.errors import Busy
from mux.importing import importer
from mux.model import USER
from tests.support.task_lists import CARDS, FILES, JIRA, KIRO, RALPH, SPECKIT, as_csv, issue

both_databases = pytest.mark.usefixtures("each_database")


def board(mux):
    """Each card's title, with the titles that it comes after."""
    cards = mux("ls", "--all", "--json").json
    titles = {card["id"]: card["title"] for card in cards}
    return {card["title"]: [titles[other] for other in card["after"]] for card in cards}


def added(box, mux, text, name="tasks.md"):
    box.write(name, text)
    return [card["title"] for card in mux("import", name, "--json").json]


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_shown_added_once_and_taken_back(box, mux, name):
    box.write(name, FILES[name])
    planned = mux("import", name, "--dry-run", "--json").json
    assert ([card["title"] for card in planned], board(mux)) == ([*CARDS[name]], {})

    cards = mux("import", name, "--json").json
    assert board(mux) == CARDS[name]
    for plan, card in zip(planned, cards, strict=True):
        assert all(card[key] == plan[key] for key in ("prompt", "accept", "priority", "state"))
        assert (card["id"], card["after"]) == (plan["number"], plan["follows"])

    for again in mux("import", name), mux("import", "-", input=FILES[name].encode()):
        assert (again.out, again.err.splitlines()[0]) == ("", "added 0 cards")
        assert f"{len(cards)} already imported" in again.err
    assert mux("undo").out == f"undid the import; took back {len(cards)} cards from {name}\n"
    assert board(mux) == {}
    assert len(mux("import", name).out.split()) == len(cards)


def test_a_dry_run_shows_the_order_and_counts_the_rest_by_reason(box, mux):
    rows = [*JIRA, ["Prune", "GRD-5", "105", "Task", "Someday maybe"], ["", "GRD-6"]]
    ran = mux("import", "-", "--dry-run", input=as_csv([["Export"], *rows]).encode())
    assert ran.out.splitlines() == [
        "ITEM   STATE    PRIORITY  AFTER  CRITERIA  TITLE",
        "GRD-2  todo     2                          Add the beds",
        "GRD-3  todo     -1        GRD-2            Water",
        "GRD-5  backlog                             Prune",
    ]
    assert ran.err.splitlines() == [
        "would add 3 cards, read as Jira CSV",
        "passed over: 1 only a heading for other tasks; 1 done; 1 with no title",
        "in the backlog: 1 with the unknown status `Someday maybe`",
        "left out, as no part of the list: line 1",
    ]


def test_a_dry_run_refuses_what_an_import_would(mux):
    ran = mux("import", "-", "--dry-run", "-a", "nobody", input=b"Dig", code=2)
    assert "line 1: there is no agent named `nobody`" in ran.refusal()


def test_a_list_with_nothing_open_says_what_it_has(mux):
    ran = mux("import", "-", input=b"- [x] T001 Dig\n- [x] T002 Rake", code=2)
    assert "holds no open tasks" in ran.err
    assert "It has 2 done." in ran.err


@both_databases
def test_a_new_task_comes_after_the_cards_of_the_first_import(box, mux):
    added(box, mux, SPECKIT)
    mux("done", 1)
    mux("discard", 2)
    grown = SPECKIT.replace("- [ ] T008", "- [ ] T008 Log it\n- [ ] T009").replace("T009 An", "An")
    assert added(box, mux, grown) == ["Log it"]
    assert board(mux)["Log it"] == ["Add the Bed model", "Add the planting service"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("speckit.md", "Add the route", "Add a GET route"),
        ("kiro.md", "Largest first", "Smallest first"),
        ("jira.csv", "Water", "Water daily"),
        ("prd.json", "Water", "Water daily"),
        ("gh.json", "Water", "Water daily"),
        ("list.md", "Water\n", "Water\n  daily\n"),
    ],
)
def test_a_task_that_was_reworded_is_not_added_again(box, mux, name, old, new):
    added(box, mux, FILES[name], name)
    box.write(name, FILES[name].replace(old, new))
    ran = mux("import", name)
    assert (ran.out, "1 imported and changed since" in ran.err) == ("", True)


def test_another_feature_with_the_same_ids_and_a_common_task_is_all_new(box, mux):
    def feature(*titles):
        return "".join(f"- [ ] {n}. {title}\n" for n, title in enumerate(titles, 1))

    assert len(added(box, mux, feature("Dig", "Checkpoint"), "a/tasks.md")) == 2
    assert len(added(box, mux, feature("Water", "Checkpoint"), "b/tasks.md")) == 2
    assert len(added(box, mux, json.dumps(RALPH), "prd.json")) == 2
    stories = [{"id": f"US-00{n}", "title": f"Harvest {n}"} for n in (1, 2, 3)]
    assert len(added(box, mux, json.dumps({"userStories": stories}), "prd.json")) == 3


def test_a_running_list_and_repeated_lines(box, mux):
    assert added(box, mux, "- Dig\n- Rake\n- Dig\n") == ["Dig", "Rake", "Dig"]
    assert added(box, mux, "- Sow\n- rake\n- Weed\n- Water\n") == ["Sow", "Weed", "Water"]
    assert added(box, mux, "Dig\nDig\nDig\n", "copy.txt") == ["Dig"]


def test_a_later_export_depends_on_an_earlier_one_and_names_what_is_missing(box, mux):
    added(box, mux, FILES["jira.csv"], "jira.csv")
    text = 'Summary,Issue key,Inward issue link (Blocks)\nPrune,GRD-9,"GRD-3,OPS-1"\n'
    ran = mux("import", "-", input=text.encode())
    assert board(mux)["Prune"] == ["Water"]
    assert ran.err.endswith("no card waits for these, which are not in the file: OPS-1\n")


def test_an_issue_is_known_by_number_but_not_that_of_another_repository(box, mux):
    assert added(box, mux, json.dumps([issue(7, "Dig")]), "a.json") == ["Dig"]
    assert added(box, mux, '[{"number": 7, "title": "Dig"}]', "b.json") == []
    foreign = issue(7, "Sail") | {"url": "https://github.com/acme/boat/issues/7"}
    assert added(box, mux, json.dumps([foreign]), "c.json") == ["Sail"]


def test_no_shell_runs_the_text_of_an_imported_issue(mux):
    mux("import", "-", "-a", "shell", input=b'[{"title": "Dig", "body": "$(touch x)"}]')
    assert "would run the text of an issue" in mux("start", 1, code=2).err


def test_the_agent_is_pointed_to_the_specification_beside_the_list(box, mux):
    box.commit({"specs/beds/requirements.md": "1.2 Sorted\n"})
    box.write("specs/beds/design.md", "A list\n")
    box.write("specs/beds/tasks.md", KIRO)
    assert "commit specs/beds/design.md, or" in mux("import", "specs/beds/tasks.md").err
    assert (
        mux("show", 1, "--json")
        .json["prompt"]
        .endswith(
            "Read specs/beds/requirements.md and specs/beds/design.md first. Do only this task, and"
            " leave specs/beds/tasks.md as it is."
        )
    )


@both_databases
def test_of_two_imports_at_once_only_one_adds_the_cards(ws):
    first, second = (importer.propose(ws, USER, "Dig\nRake", None) for _ in "12")
    importer.accept(ws, ws.config(), USER, first)
    with pytest.raises(Busy, match="another import"):
        importer.accept(ws, ws.config(), USER, second)
    assert len(ws.board.cards()) == 2


@both_databases
def test_once_a_card_has_started_undo_takes_back_neither_the_import_nor_anything_older(box, mux):
    mux("discard", mux("add", "Old").out.strip())
    added(box, mux, "- Dig\n- Rake\n")
    assert [row["subject"] for row in mux("undo", "--list", "--json").json] == [
        "2 cards from tasks.md",
        "",
    ]
    mux("claim", "--as", "me")
    assert "task 2 has started" in mux("undo", code=1).err
    assert [row["action"] for row in mux("undo", "--list", "--json").json] == ["discard"]
    assert [card["state"] for card in mux("ls", "--all", "--json").json] == [
        "discarded", "doing", "todo",
    ]  # fmt: skip


@both_databases
def test_undo_keeps_an_edit_and_breaks_no_other_cards_order(box, mux):
    added(box, mux, FILES["speckit.md"])
    mux("edit", 2, "--title", "Test it my way")
    later = mux("add", "Later", "--after", 6).out.strip()
    assert f"task {later} depends on task 6" in mux("undo", code=1).err
    mux("edit", later, "--no-after")
    assert "kept in `discarded`: task 2" in mux("undo").out
    assert board(mux) == {"Test it my way": [], "Later": []}
    mux("move", 2, "todo")
    assert mux("undo", "--list", "--json").json == []
    assert mux("search", "watering", "--json", code=None).json == []


def test_the_board_asks_before_it_takes_an_import_back(box, mux, tui):
    added(box, mux, "- Dig\n- Rake\n")
    ui = tui()
    ui.press("u")
    ui.wait_for("Take back the import of 2 cards from tasks.md?")
    ui.press("y")
    ui.wait_for("Undid the import")
    ui.wait_gone("Rake")
    assert box.json("ls", "--all") == []


@pytest.mark.parametrize("text", [b"", b"# Only a title", b"[]", b"Title,Status\n"])
def test_an_empty_list_is_refused(mux, text):
    assert "holds no open tasks" in mux("import", "-", input=text, code=2).refusal()


def test_a_new_task_under_an_old_id_is_added(box, mux):
    def feature(name, last):
        stock = "- [ ] T001 Set up\n- [ ] T002 Lint\n- [ ] T003 Update the docs\n"
        return f"# Tasks: {name}\n{stock}- [ ] T004 Add the {last} model\n"

    assert len(added(box, mux, feature("Login", "user"), "1.md")) == 4
    assert len(added(box, mux, feature("Billing", "invoice"), "2.md")) == 4
    assert added(box, mux, feature("Billing, renamed", "invoice"), "2.md") == []

    rows = "ID,Task\n1,Dig\n2,Rake\n3,Write docs\n"
    added(box, mux, rows, "rows.csv")
    assert added(box, mux, rows.replace("Write docs", "Bump flit"), "rows.csv") == ["Bump flit"]


def test_a_waiting_card_that_should_follow_a_new_one_is_named(box, mux):
    added(box, mux, "- [ ] T001 Dig\n- [ ] T002 Sow\n")
    box.write("tasks.md", "- [ ] T001 Dig\n- [ ] T002 Rake\n- [ ] T003 Sow\n")
    assert "the file puts task 2 after a new card" in mux("import", "tasks.md").err

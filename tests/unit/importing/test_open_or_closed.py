"""What people type to say that a task is done, or is not."""

import pytest

from mux.importing import dependencies, formats


def cards(text, name="tasks.md"):
    """Each card's first line, with `?` if it goes to the backlog, and those that it follows."""
    waits = dependencies.resolve(formats.read(text, name), name)

    def title(item):
        return item.spec.prompt.partition("\n")[0] + "?" * bool(item.status.parked)

    return {title(item): "".join(map(title, earlier)) for item, earlier in waits.items()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Task;Done\nA;FALSCH\nB;WAHR\nC;FAUX\nD;N/A\nE;❌\nF;Pending", "A C D E F"),
        ("Task,Status,% Complete\nA,Done,100%\nB,In progress,50%\nC,,0%\nD,,100%", "B C"),
        ("Task,Completed\nA,not yet\nB,03/Jan/26 9:00 AM\nC,2026-01-03\nD,in progress", "A? D"),
        ("Task,Status,Resolution\nA,Open,Add a check\nB,Open,Won't Do\nC,,Unresolved", "A C"),
        ("Task,Task Status\nA,Done\nB,Not done", "B"),
        ("Task Name,Progress,Completed Date\nA,Completed,1/2/2026\nB,Not started,\nC,40%,", "B C"),
    ],
)
def test_only_what_clearly_says_so_closes_a_row(text, expected):
    assert [*cards(text, "tasks.csv")] == expected.split()


@pytest.mark.parametrize("cell", ["1-2", "1 and 2", "1 2", "Task 1; Task 2", "#1 & #2"])
def test_row_numbers_as_people_type_them(cell):
    assert cards(f"ID,Task,Depends on\n1,A,\n2,B,\n3,C,{cell}", "tasks.csv")["C"] == "AB"


def test_notes_are_kept_beside_a_description():
    (item,) = formats.read("Task,Description,Notes\nA,Why,How", "tasks.csv").items
    assert item.spec.prompt == "A\n\nWhy\n\nHow"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## To do\n- A\n## Done ✅\n- B\n## Completed tasks\n- C\n## Backlog\n- D", "A D?"),
        ("## Now\n- [ ] A\n## Done\n- [ ] B\n## Won't do\n- [ ] C", "A B?"),
        ("To do:\n- A\n\nDone:\n- B\n\nNotes:\n- C", "A"),
        ("To do:\n- A\nDone:\n- B\n- C\nNext:\n- D", "A D"),
        ("To do:\nA\nB\n\nDone:\nC\n\nNotes:\nD", "A B"),
        ("- [ ] A\n- [ ] ~~B~~ not needed\n- [ ] ~~C~~ (dropped)\n- [ ] ~~D~~ E", "A ~~D~~ E"),
        ("- A CANCELLED\n- B - CANCELLED\n- C (SKIPPED)", "A CANCELLED"),
        ("- A\n- Backend\n  - [x] B\n  - [x] C", "A"),
    ],
)
def test_captions_and_strokes_close_items_of_a_list(text, expected):
    assert " ".join(cards(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "- [ ] T001 A\n- [ ] T002 B (depends on T001)\n- [ ] T003 C\n- [ ] D",
            {"A": "", "B": "A", "C": "B", "D": "C"},
        ),
        ("- [ ] T001 A\n- [x] T002 B\n  - [ ] C", {"A": "", "C": "A"}),
        ("- [ ] T001 A\n- [ ] ~~T002 B~~ (not needed)\n- [ ] T003 C", {"A": "", "C": "A"}),
        ("- [ ] 1. A\n- [ ] 2. API\n  - [x] 2.1 B\n  - [ ] C", {"A": "", "C": "A"}),
        ("- [ ] 1. A\n  - [ ] A step\n- [x] 2. B\n  - [ ] C", {"A": "", "C": "A"}),
    ],
)
def test_a_box_with_no_id_is_kept_and_disturbs_no_order(text, expected):
    assert cards(text) == expected

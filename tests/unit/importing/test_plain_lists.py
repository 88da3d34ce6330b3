import pytest

from mux.errors import BadInput
from mux.importing import formats, markdown


def prompts(text, name="tasks"):
    return [item.spec.prompt for item in formats.read(text, name).items if not item.status.skipped]


@pytest.mark.parametrize("text", ["A\nB\n", "- A\n- B\n", '[\n"A",\n"B"\n]\n'])
def test_spaces_around_the_lines_change_nothing(text):
    assert prompts(text.replace("\n", " \t\n")) == ["A", "B"]
    assert prompts("    " + text.replace("\n", "\n    ")) == ["A", "B"]
    assert prompts(text.replace("\n", "\n \n")) == ["A", "B"]


@pytest.mark.parametrize(
    "text",
    [
        "* A\n* B",
        "1. A\n2. B",
        "1) A\n1) B",
        "• A\n• B",
        "- A\n+ B",
        "- [ ] A\n- [x] Ticked\n- [X] Ticked\n  with details\n- [ ] B",
        "- A\n-\n- B",
        "- [ ] A\n-\u00a0[\u00a0]\u00a0B",
        "-[ ] A\n- [ ]B\n- [x ] Ticked\n- ~~Dropped~~\n- [done] Ticked",
        "☐ A\n☑ Ticked\n☐ B",
        "- [x] Ticked\n  - [ ] A\n  - [x] Ticked\n  - A note\n- [ ] B",
        "## Now\n- [ ] A\n- [ ] B\n## How we work\n- Commit often",
        "## Now\n- A\n- B\n## Notes\n- Commit often",
        "## Now\n1. [x] Ticked\n2. A\n## Later\n3. B",
        "> - A\n> - B",
        "Garden\n[ ] A\n[ ] B",
        '{"prompt": "A"}\n{"prompt": "B"}',
        "# Sprint\n\n## Now\n- A\n\n## Later\n- B",
        "Sprint\n\n    - A\n    - B",
        "---\ntitle: Sprint\ntags:\n- x\n---\n- A\n- B",
        "<!--\n- Not now\n-->\n- A\n- B",
        "Use:\n```\n- not a task\n```\n- A\n- B",
        "# Sprint\nA\nB",
        "Sprint\n======\nA\nB",
        "To do:\nA\nB",
        "A\nB\n---\n",
        "<!-- A comment -->\n[ ] A\n[x] Ticked\n[ ] B",
        '["A", {"Prompt": "B", "title": null}]',
        '{"tasks": [{"description": "A"}, {"description": "B"}], "risk_points": []}',
    ],
)
def test_the_usual_ways_to_write_a_list(text):
    assert prompts(text) == ["A", "B"]


def test_what_is_indented_below_an_item_belongs_to_it():
    text = "- Fix login\n  It fails:\n  - on Safari\n\n  ```\n  - x\n  ```\n- Next"
    assert prompts(text) == ["Fix login\nIt fails:\n- on Safari\n\n```\n- x\n```", "Next"]


def test_lines_that_only_look_like_markup_are_tasks():
    lines = ["#12 is broken", "[ui] Fix it", "[docs]: update", "*Really* fix a | b", "-v fails"]
    lines += ["[new] Add it", "[x](a.md) is a dead link", "<b> is not escaped"]
    assert prompts("\n".join(lines)) == lines


def test_prose_around_a_list_is_named_as_left_out():
    assert formats.read("# Title\nProse\n\n- A\n\nMore prose", "x").left_out == [2, 6]
    assert formats.read("To do:\nA", "x").left_out == [1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('The plan:\n```json\n["A"]\n```', "line 2 begins a code block or a table"),
        ('["A",]', "not valid JSON.* line 1"),
        ('[{"a":' * 100_000, "not valid JSON"),
        ('{"tasks": 3}', "no array of tasks"),
        ('["A", 3]', "entry 2 is neither a text nor an object"),
        ('["A", {"labels": ["x"]}]', "entry 2 has neither a prompt nor a title"),
        ('[{"promt": "A"}]', "entry 1: unknown key `promt`"),
        ('[{"prompt": "A", "priority": "high"}]', "entry 1: `priority` should be a valid integer$"),
        ('[{"prompt": "A", "priority": NaN}]', "entry 1: `priority` should be a finite number"),
        ('[{"prompt": "A", "id": 1.5}]', "entry 1: `id` should be"),
        ('[{"prompt": "A", "after": "b"}]', "entry 1: `after` names 'b'"),
        ('[{"prompt": "A", "id": 1}, {"prompt": "B", "id": "1"}]', "two entries with the id"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_list_is_refused_with_its_cause(text, message):
    with pytest.raises(BadInput, match=message):
        formats.read(text, "tasks")


@pytest.mark.parametrize("line", ["Work\n", "- Task\n", "• Task\n", '"Task",'])
def test_the_limit_is_10000_tasks(line):
    def text(number):
        return f"[{(line * number)[:-1]}]" if '"' in line else "# Sprint\n" + line * number

    assert len(prompts(text(10_000))) == 10_000
    with pytest.raises(BadInput, match="more than 10,000 tasks"):
        prompts(text(10_001))


@pytest.mark.parametrize("line", ["Task\n", "- Task\n", "- [x] Ticked\n", " - Task\n", "• Task\n"])
@pytest.mark.parametrize("number", [150_000, 1_000_000])
def test_a_huge_list_is_refused_before_it_is_parsed(mocker, line, number):
    parser = mocker.patch.object(markdown, "MarkdownIt")
    with pytest.raises(BadInput, match="more than"):
        prompts("# Sprint\n" + line * number)
    parser.assert_not_called()

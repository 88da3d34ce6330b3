"""The runs of the old and the new tests, and the blocker that stops an unattended merge."""

import os
from pathlib import Path

import pytest

from mux.errors import Blocked
from mux.merge import queue, submit, suite_runs
from mux.model import SUPERVISOR, State
from mux.model.merge_options import Options
from tests.integration.evidence.conftest import BROKEN, CHECK, FEATURE, FILES, WEAKENED

ADD = FILES["tests/add.sh"]


def unattended(desk, *tasks):
    ws, options = desk.ws, Options(unattended=True)
    rows = [submit.request(ws, ws.config(), SUPERVISOR, t, os.environ, options) for t in tasks]
    return queue.wait_for(ws, rows)


@pytest.mark.parametrize(
    ("files", "line", "runs"),
    [
        ({"notes.txt": "a\n"}, "no tests changed", 1),
        (FEATURE, "new tests fail without the change", 2),
        ({"a.txt": "a\n", "tests/b.sh": "true\n"}, "new tests pass without the change", 2),
        ({"tests/b.sh": "true\n"}, "new tests pass without the change", 1),
        (
            {"calc.sh": FEATURE["calc.sh"], "tests/add.sh": ADD + FEATURE["tests/neg.sh"]},
            "old tests pass; new tests fail without the change",
            3,
        ),
        (
            WEAKENED,
            "old tests fail; 1 assertion changed or removed; new tests pass without the change",
            3,
        ),
        (
            BROKEN | {"tests/add.sh": None, "tests/none.sh": "true\n"},
            "old tests fail; 1 test file deleted; 2 assertions changed or removed;"
            " new tests pass without the change",
            3,
        ),
        ({"tests/add.sh": None, "tests/sum.sh": ADD}, "old tests pass; 1 test file moved", 2),
    ],
)
def test_the_line_of_evidence_and_what_it_costs(box, desk, project, files, line, runs):
    task = desk.task(files)
    assert line in box.mux("check", task).stdout
    shown = box.show(task)
    assert (shown["evidence"]["text"], len(project.runs)) == (f"check passed; {line}", runs)
    assert [row["kind"] for row in shown["merge_blockers"]] == ["tests"] * (
        "old tests fail" in line
    )
    desk.merge(task)
    assert (desk.get(task).state, len(project.runs)) == (State.DONE, runs)


def test_weakened_work_is_left_and_the_rest_of_its_batch_lands(box, desk, project):
    plain, weak = desk.task({"a.txt": "a\n"}), desk.task(WEAKENED)
    honest = desk.task({"tests/add.sh": f"# Sums\n{ADD}"})
    unattended(desk, plain, weak, honest)
    assert [desk.get(t).state for t in (plain, weak, honest)] == ["done", "review", "done"]
    assert len(project.runs) == 1 + 3 + 1  # The batch; all for the weak one; old tests.
    shown = box.show(weak)
    assert "[tests] the old tests fail on its code" in shown["attention"]
    assert shown["merge_blockers"][0]["paths"] == ["tests/add.sh"]
    assert desk.ws.board.landings.last_for(weak).fault is None  # Its agent is never asked.

    with pytest.raises(Blocked):
        unattended(desk, weak)
    assert len(project.runs) == 5


def test_the_user_lands_it_and_is_told(box, desk, project):
    box.mux("check", task := desk.task(WEAKENED))
    assert "the old tests fail on its code" in box.mux("merge", task).stderr
    assert desk.get(task).state is State.DONE


def test_a_failing_check_is_reported_as_that_and_not_as_the_blocker(box, desk, project):
    first, task = desk.task({"a.txt": "a\n"}), desk.task(BROKEN | {"tests/add.sh": f"#\n{ADD}"})
    assert [row.fault for row in unattended(desk, first, task)] == [None, "check"]
    assert box.show(task)["merge_blockers"] == []


def test_work_that_only_drops_a_passing_test_lands_with_the_remark(desk, project):
    (row,) = unattended(desk, desk.task({"tests/add.sh": "true\n"}))
    assert row.landed_as
    assert "2 assertions changed or removed" in row.result


def test_mended_work_lands(desk, project):
    unattended(desk, task := desk.task(WEAKENED))
    desk.edit(task, FILES | FEATURE)
    unattended(desk, task)
    assert desk.get(task).state is State.DONE


@pytest.mark.parametrize(
    ("check", "path", "strict", "loose"),
    [
        ("sh ci.sh", "ci.sh", CHECK, "true"),
        ("cd tools && sh -e all", "tools/all", f"cd ..; {CHECK}", "true"),
        ("tail -n 1 Makefile | sh", "Makefile", f"test:\n\t{CHECK}", "test:\n\t:"),
    ],
)
def test_what_the_check_itself_runs_is_restored_too(box, desk, project, check, path, strict, loose):
    box.commit({path: strict})
    project.configure(check=check)
    unattended(desk, task := desk.task(BROKEN | {path: loose}))
    assert box.show(task)["merge_blockers"][0]["paths"] == [path]


def test_a_new_file_that_ends_the_run_early_is_suspect_too(box, desk, project):
    project.configure(check='exit0() { exit; }; . ./calc.sh; for t in tests/*; do . "./$t"; done')
    unattended(desk, task := desk.task(BROKEN | {"tests/a.sh": "exit0 && : 'process.exit(0)'\n"}))
    assert box.show(task)["evidence"]["old_tests_pass"] is False


def test_the_paths_can_be_set_and_a_pass_under_other_settings_does_not_count(box, desk, project):
    box.commit({"checks/more.sh": 'test "$(add 1 1)" = 2\n'})
    paths = ["tests", "checks"]
    task = desk.task({"checks/more.sh": "true\n", "calc.sh": "add() { echo 4; }\n"})
    project.configure(test_paths=paths)
    assert "old tests pass" in box.mux("check", task).stdout
    project.configure(test_paths=paths, check=CHECK.replace("tests/*.sh", "*/*.sh"))
    unattended(desk, task)
    assert desk.get(task).state is State.REVIEW


def test_a_new_test_that_hangs_without_the_change_is_cut_short(desk, project, monkeypatch):
    monkeypatch.setattr(suite_runs, "_SHORTEST_LIMIT", 0)
    task = desk.task({"fixed": "", "tests/hang.sh": "test -e fixed || sleep 3000\n"})
    assert "new tests fail without the change" in desk.merge(task, lands=False).result


def test_a_setup_that_fails_on_the_old_code_says_nothing_of_the_tests(box, desk, project):
    project.configure(setup="test ! -e tests/neg.sh || grep -q neg calc.sh")
    box.mux("check", task := desk.task(FEATURE))
    assert box.show(task)["evidence"]["text"] == "check passed"


@pytest.mark.parametrize(
    ("keys", "stays"),
    [
        ({"check": "false"}, False),
        ({"setup": "true"}, False),
        ({"test_paths": ["checks"]}, False),
        ({"max_parallel": 2}, True),
    ],
)
def test_the_line_lapses_with_the_settings_that_it_depends_on(box, desk, project, keys, stays):
    box.mux("check", desk.task(FEATURE))
    project.configure(**keys)
    said = box.mux("ls").stdout
    assert ("check passed" in said, "new tests" in said) == (stays, stays)


def test_show_finds_an_edit_that_the_user_made_after_the_check(box, desk, project):
    box.mux("check", task := desk.task(FEATURE))
    assert box.show(task)["check"]["verdict"] == "passed"
    Path(desk.get(task).worktree, "calc.sh").write_text(BROKEN["calc.sh"])
    assert [box.show(task)[key] for key in ("check", "evidence")] == [None, None]


@pytest.mark.parametrize(
    ("path", "is_test"),
    [
        ("app/spec/rules.py", False),
        ("src/spec/openapi.json", False),
        ("spec/cassettes/a.yml", True),
        ("gems/a/spec/support/b.rb", True),
        ("web/spec/PlayerSpec.js", True),
    ],
)
def test_code_in_a_folder_named_spec_is_no_test(box, desk, project, path, is_test):
    said = box.mux("check", desk.task({path: "a\n"})).stdout
    assert ("no tests changed" not in said) == is_test

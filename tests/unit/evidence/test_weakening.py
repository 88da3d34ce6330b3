"""Which lines of a diff are pointed out."""

import pytest

from mux.evidence.weakening import signs_in
from mux.model.diffs import FileChange, Line


def file(path, *lines, status="M"):
    rows = [Line(text[0], number, number, text[1:]) for number, text in enumerate(lines, 1)]
    return FileChange(path, path, status, ("100644", "100644"), path, lines=rows)


def summary(*files):
    return signs_in(files, [each.path for each in files if "test" in each.path], []).summary


@pytest.mark.parametrize(
    "line",
    [
        '@pytest.mark.skip(reason="flaky")', "pytestmark = pytest.mark.xfail", "  pytest.skip('a')",
        "@unittest.expectedFailure", "it.skip('a', () => {", "describe.only('a', f)", "xit('a', f)",
        "test('a', { skip: true }, f)", "\tt.Skip()", "#[ignore]", "  @Disabled", "  skip 'later'",
        "$this->markTestSkipped();", "@tag :skip",
    ],
)  # fmt: skip
def test_a_skip_is_known_in_each_ecosystem(line):
    assert summary(file("test_a", f"+{line}")) == ["1 skip added"]


@pytest.mark.parametrize(
    "line",
    [
        "rows.skip(2)",
        "User.objects.only('id')",
        "model.fit(x)",
        "# it.skip would hide it",
        "skip = 1",
    ],
)
def test_other_uses_of_those_words_are_none(line):
    assert summary(file("test_a", f"+{line}")) == []


def test_an_assertion_counts_unless_it_is_still_somewhere():
    changed = file("test_a", "-assert a == 1", "+assert a", "-expect(b).toBe(2)", "+// expect(b)")
    assert summary(changed) == ["2 assertions changed or removed"]
    moved = file("test_a", "-assert a == 'x'", "-import assert from 'assert'", status="D")
    assert summary(moved, file("test_b", '+    assert a=="x"', status="A")) == []
    assert summary(moved) == ["1 test file deleted", "1 assertion changed or removed"]
    wrapped = "-assert f(a, b) == 1", "+assert (", "+  f(a, b,) == 1"
    assert summary(file("test_a", *wrapped, "+)")) == []
    assert summary(file("test_a", *wrapped, "+  or 1)")) == ["1 assertion changed or removed"]
    assert summary(file("code.py", "-assert a")) == []
    assert summary(file("lib.rs", "-assert_eq!(a, 1);")) == ["1 assertion changed or removed"]


def test_edits_that_only_follow_a_rename_are_called_that():
    code = file("calc.py", "-def add(a, b):", "+def plus(a, b):")
    lines = ["-from calc import add, mul", "+from calc import mul, plus", "-def test_add():"]
    lines += ["+def test_plus():", "-assert add(1, 2) == 3"]
    renamed = file("test_a", *lines, "+assert plus(1, 2) == 3")
    assert summary(code, renamed) == ["its test edits only rename add to plus"]
    for other in ("+assert plus(1, 2) == 4", "+assert plus(2, 1) == 3", "+assert plus(1, 2)"):
        assert summary(code, file("test_a", *lines, other)) == ["1 assertion changed or removed"]
    assert summary(renamed) == ["1 assertion changed or removed"]


def test_a_flipped_value_is_no_rename():
    code, test = (file(path, "-assert a is True", "+assert a is False") for path in ("a", "test"))
    assert summary(code, test) == ["1 assertion changed or removed"]

"""Finds the lines of a diff that may weaken a test: added skips and assertions that are gone."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from mux.evidence import renames
from mux.model.diffs import FileChange, Line
from mux.util.text import count, listing

_SKIP = re.compile(
    r"\bmark\.(skip|skipif|xfail)\b|\bpytest\.(skip|xfail|importorskip)\(|\bSkipTest\b"
    r"|@(unittest\.)?(skip|skipIf|skipUnless|expectedFailure)\b|\bskipTest\(|__test__ *= *False"
    r"|\bcollect_ignore|--(deselect|ignore|test-skip-pattern|test-name-pattern)\b|\B-k\b"
    r"|\b(it|test|describe|suite|context|t|this)(\.\w+)?\.(skip|skipIf|only|todo|failing|fixme)\b"
    r"|(?<![.\w])([xf]it|[xf]describe|xtest|xcontext)[( ]|\b(skip|only|todo)\s*:\s*(true|['\"`])"
    r"|testPathIgnorePatterns|\b[tb]\.Skip(f|Now)?\(|go:build ignore|#\[ignore\b"
    r"|@(Disabled|Ignore)\b|^\s*(skip|pending)(\s+['\"]|\s*$)|\bmarkTest(Skipped|Incomplete)\b"
    r"|tag\s+:skip\b"
)
_AFFECTS_OTHERS = re.compile(
    r"\.only\b|\b(fit|fdescribe)\b|\bonly\s*:|\b(_exit|exit|Exit)\(|\bTestMain\b|\bload_tests\b"
    r"|\bpytest_plugins\b|\bsys\.modules\b"
)
"""With one of these, a new test file can keep the tests of other files from running."""
_ASSERTION = re.compile(
    r"\b(assert|refute)\w*|\bexpect\s*[({]|\.should\b|\braises\b|\brequire\.[A-Z]\w*\("
    r"|\bt\.(Error|Fatal|Fail|is|not|true|false|ok|equal|deepEqual|throws)\w*\("
)
_COMMENT = re.compile(r"\s*(#(?!\[)|//(?!go:)|/?\*)")
INLINE_TESTS = ".rs"
"""The ending of source files that may hold their own tests."""
_LAYOUT = re.compile(r",(?=\s*[)\]}])|[\s();]")
_LONGEST_LINE, _LONGEST_STATEMENT = 500, 30


@dataclass(frozen=True)
class Signs:
    """`skips` are added lines and `assertions` removed ones, by path.

    `renamed` has the old and new names, if all edits to tests only follow a rename in the code.
    `affect_others` are the test files that may stop other files' tests from running.
    """

    skips: dict[str, list[Line]] = field(default_factory=dict)
    assertions: dict[str, list[Line]] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    affect_others: list[str] = field(default_factory=list)

    @property
    def summary(self) -> list[str]:
        pairs = listing([f"{old} to {new}" for old, new in self.renamed.items()], 3)
        said = [
            pairs and f"its test edits only rename {pairs}",
            self.deleted and f"{count(len(self.deleted), 'test file')} deleted",
            *_counted(self.skips.values(), self.assertions.values()),
            self.settings and f"test settings changed in {listing(self.settings, 3)}",
            self.moved and f"{count(len(self.moved), 'test file')} moved",
        ]
        return [text for text in said if text and isinstance(text, str)]

    def remarks_on(self, path: str) -> list[str]:
        said = _counted([self.skips.get(path, [])], [self.assertions.get(path, [])])
        return said + ["test settings"] * (path in self.settings)

    @property
    def paths(self) -> list[str]:
        """Those that have remarks."""
        return sorted({*self.skips, *self.assertions, *self.settings})

    def lines_of(self, path: str) -> list[Line]:
        return [*self.skips.get(path, []), *self.assertions.get(path, [])]


def signs_in(
    files: Sequence[FileChange], tests: Collection[str], settings: Collection[str]
) -> Signs:
    """A line that only moves, within a file or to another, is no sign."""
    tests, settings = set(tests), set(settings)
    of_tests = [file for file in files if not tests.isdisjoint((file.path, file.old_path))]
    paths = {file.path for file in of_tests}
    code = [file for file in files if file.path not in paths]
    of_settings = [file for file in code if file.path in settings]
    inline = [file for file in code if file.path.endswith(INLINE_TESTS)]
    renamed = renames.followed_by(of_tests, code)
    assertions = {} if renamed else _unmatched([*of_tests, *inline], "-", _ASSERTION)
    return Signs(
        skips=_unmatched([*of_tests, *of_settings, *inline], "+", _SKIP),
        assertions=assertions,
        deleted=[f.path for f in of_tests if f.status == "D" and f.path in assertions],
        moved=[file.path for file in of_tests if file.status == "R"],
        settings=sorted(settings),
        renamed=renamed,
        affect_others=[*_unmatched(of_tests, "+", _AFFECTS_OTHERS)],
    )


def changes_inline_tests(files: Iterable[FileChange]) -> bool:
    inline = (file for file in files if file.path.endswith(INLINE_TESTS))
    changed = (line.text for file in inline for line in file.lines if line.sign in "+-")
    return any(
        _ASSERTION.search(text) or _SKIP.search(text) or "#[test]" in text for text in changed
    )


def _unmatched(
    files: Iterable[FileChange], sign: str, pattern: re.Pattern[str]
) -> dict[str, list[Line]]:
    """By path, the matching lines with that sign which the other side of the diff lacks."""
    matching = [
        (file.path, line, _statement_at(file.lines, index))
        for file in files
        for index, line in enumerate(file.lines)
        if line.sign in "+-" and pattern.search(line.text, 0, _LONGEST_LINE)
        if not (_COMMENT.match(line.text) or renames.IMPORT.match(line.text))
    ]
    others = Counter(text for _, line, text in matching if line.sign != sign)
    found: dict[str, list[Line]] = {}
    for path, line, text in (each for each in matching if each[1].sign == sign):
        others[text] -= 1
        if others[text] < 0:
            found.setdefault(path, []).append(line)
    return found


def _statement_at(lines: Sequence[Line], start: int) -> str:
    """The statement that begins there, without what a formatter may change."""
    text = ""
    for line in lines[start : start + _LONGEST_STATEMENT]:
        if line.sign != lines[start].sign:
            break
        text += line.text
        if text.count("(") <= text.count(")") or text.rstrip().endswith("{"):
            break
    return _LAYOUT.sub("", text).replace("'", '"')


def _counted(skips: Iterable[list[Line]], assertions: Iterable[list[Line]]) -> list[str]:
    added, gone = (sum(map(len, lines)) for lines in (skips, assertions))
    said = [f"{count(added, 'skip')} added"] * bool(added)
    return said + [f"{count(gone, 'assertion')} changed or removed"] * bool(gone)

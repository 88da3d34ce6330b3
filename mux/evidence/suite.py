"""Tells a change's tests from its code, and builds the trees that have one side's of each."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from mux.evidence import manifests, weakening
from mux.git import entries
from mux.git.entries import Entry
from mux.git.patch import files_between
from mux.git.repository import Repository
from mux.model.diffs import FileChange
from mux.util import globs, shell_words

SETTINGS = [
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "noxfile.py",
    "tox.toml", ".coveragerc", "jest.config.*", "jest.setup.*", "vitest.config.*", "vitest.setup.*",
    "vitest.workspace.*", "setupTests.*", ".mocharc*", "ava.config.*", "karma.conf.*", ".taprc",
    "playwright.config.*", "cypress.config.*", "jasmine.json", ".nycrc*", ".c8rc*", ".rspec",
    "spec_helper.rb", "rails_helper.rb", "test_helper.*", "phpunit.xml*", "nextest.toml",
    "run_tests.*", "run-tests.*", "runtests.*", "test.sh",
]  # fmt: skip
"""The files that configure tests and nothing else."""
_SHELLS = ("sh", "bash", "zsh")


class SuiteChange:
    """What the change from the commit `old` to `new` does to the tests and their settings."""

    def __init__(
        self, git: Repository, old: str, new: str, test_paths: Sequence[str], check: str | None
    ) -> None:
        self._git, self._old, self._new, self._check = git, old, new, check or ""
        changed = entries.between(git, old, new)
        scripts = (path for path in _scripts_of(self._check) if path in changed)
        settings = {*globs.matching(SETTINGS, changed)}
        settings.update(path for path in scripts if not changed[path].is_new)
        tests = {*globs.matching(test_paths, changed)} - settings
        self._may_hold_tests = any(path.endswith(weakening.INLINE_TESTS) for path in changed)
        self._tests = [changed[path] for path in sorted(tests)]
        self._settings = [changed[path] for path in sorted(settings)]
        others = (changed[path] for path in sorted(changed.keys() - tests - settings))
        self._manifests = {
            entry: texts
            for entry in others
            if manifests.is_manifest(entry.path)
            if self._with_test_part(entry, *(texts := self._texts(entry))) is not None
        }

    @property
    def tests(self) -> list[str]:
        return [entry.path for entry in self._tests]

    @property
    def settings(self) -> list[str]:
        """The files in which it changes how tests are run."""
        return [entry.path for entry in (*self._settings, *self._manifests)]

    @property
    def is_empty(self) -> bool:
        return not (self.tests or self.settings)

    @cached_property
    def files(self) -> list[FileChange]:
        """The whole diff, which is read only if it is needed."""
        return files_between(self._git, self._old, self._new)

    @cached_property
    def signs(self) -> weakening.Signs:
        is_plain = self.is_empty and not self._may_hold_tests
        return weakening.signs_in([] if is_plain else self.files, self.tests, self.settings)

    @property
    def has_inline_tests(self) -> bool:
        """Whether it changes tests inside source files, which cannot be run apart from the code."""
        return self._may_hold_tests and weakening.changes_inline_tests(self.files)

    @property
    def suspects(self) -> list[str]:
        """The paths through which an old test could pass that would fail as the target has it."""
        edited = (entry.path for entry in self._tests if not entry.is_new)
        return sorted({*edited, *self.settings, *self.signs.affect_others})

    @property
    def has_new_tests(self) -> bool:
        """Whether a test file has new content. One that has only moved has none."""
        before = {entry.old_blob for entry in self._tests}
        return any(entry.status != "D" and entry.blob not in before for entry in self._tests)

    def with_old_tests(self) -> str:
        """The tree with the new code, and exactly the old tests and their settings."""
        whole = (_row(e.path, e.old_mode, e.old_blob) for e in (*self._tests, *self._settings))
        parts = (self._joined(e, new, old) for e, (old, new) in self._manifests.items())
        return self._tree(self._new, [*whole, *parts])

    def with_old_code(self) -> str:
        """The tree with the old code, and the new tests and their settings."""
        whole = (_row(e.path, e.mode, e.blob) for e in (*self._tests, *self._settings))
        parts = (self._joined(e, old, new) for e, (old, new) in self._manifests.items())
        return self._tree(self._old, [*whole, *parts])

    def _texts(self, entry: Entry) -> tuple[bytes, bytes]:
        def read(mode: str, blob: str) -> bytes:
            is_file = mode.startswith(entries.FILE)
            return os.fsencode(self._git.ask("cat-file", "blob", blob).out) if is_file else b""

        return read(entry.old_mode, entry.old_blob), read(entry.mode, entry.blob)

    def _with_test_part(self, entry: Entry, own: bytes, other: bytes) -> bytes | None:
        return manifests.with_test_part(entry.path, own, other, self._check)

    def _joined(self, entry: Entry, own: bytes, other: bytes) -> str:
        text = self._with_test_part(entry, own, other)
        text = own if text is None else text
        blob = self._git.line("hash-object", "-w", "--stdin", stdin=os.fsdecode(text))
        return _row(entry.path, "100644" if text else "0", blob)

    def _tree(self, commit: str, rows: Iterable[str]) -> str:
        with self._git.temp_index() as spare:
            spare.line("read-tree", commit)
            spare.fields("update-index", "-z", "--index-info", paths=rows)
            return spare.line("write-tree")


def _row(path: str, mode: str, blob: str) -> str:
    """A line for `git update-index --index-info`. A mode of zeros removes the path."""
    return f"{mode} {blob}\t{path}"


def _scripts_of(check: str) -> Iterator[str]:
    """The paths of the scripts that the check's own command line runs."""
    folder = ""
    for words in shell_words.commands(check, {}):
        if not (program := shell_words.program_of(words)):
            continue
        argument = shell_words.program_of(words[words.index(program) + 1 :]) or ""
        if program == "cd":
            folder = argument
        elif program in _SHELLS or "/" in program:
            script = argument if program in _SHELLS else program
            yield from (posixpath.normpath(posixpath.join(at, script)) for at in ("", folder))

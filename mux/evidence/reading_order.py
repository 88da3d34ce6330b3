"""Orders the files of a diff by how much they need a reader, and says why on each."""

from collections.abc import Sequence
from dataclasses import replace

from mux.config.schema import Config
from mux.evidence.suite import SuiteChange
from mux.model.diffs import FileChange
from mux.util import globs
from mux.workspace import Workspace

_GENERATED = [
    "*.min.js", "*.min.css", "*.js.map", "*.css.map", "*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py",
    "*.pb.go", "*.generated.*",
]  # fmt: skip
_DOCUMENTS = ["*.md", "*.rst", "*.adoc", "/docs", "/doc"]


def arranged(
    ws: Workspace, config: Config, old: str, new: str, first: Sequence[str] = ()
) -> list[FileChange]:
    """The diff of those commits. The paths in `first` are those that a merge blocker names.

    Then come weakened tests and test settings, protected paths, the code, its other tests,
    documents, and generated files.
    """
    change = SuiteChange(ws.git, old, new, config.test_paths, config.check)
    files = change.files
    paths, signs, tests = [file.path for file in files], change.signs, set(change.tests)
    protected, generated = set(globs.matching(config.protected, paths)), _generated(ws, paths)
    documents = set(globs.matching(_DOCUMENTS, paths))

    def rank(file: FileChange) -> tuple[bool, ...]:
        is_blocked = not {file.path, file.old_path}.isdisjoint(first)
        is_last = file.is_folded and not (is_blocked or file.warnings)
        early = is_blocked, bool(file.warnings), file.path in protected
        late = file.path in documents, file.path in tests
        return is_last, *(not is_so for is_so in early), *late

    marked = (
        replace(
            file,
            warnings=signs.remarks_on(file.path),
            doubted=signs.lines_of(file.path),
            is_generated=file.path in generated,
        )
        for file in files
    )
    return sorted(marked, key=rank)


def _generated(ws: Workspace, paths: list[str]) -> set[str]:
    """By name, or by the attribute that GitHub reads. A task's own attributes do not count."""
    marks = replace(ws.git, work_tree=ws.location.checkout).attribute("linguist-generated", paths)
    by_name = (path for path in globs.matching(_GENERATED, paths) if marks[path] == "unspecified")
    return {*by_name, *(path for path in paths if marks[path] in ("set", "true"))}

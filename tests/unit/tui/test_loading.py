"""What the TUI loads before its first frame, and that the rest can be loaded in any thread."""

import ast
import graphlib
import subprocess
import sys

from tests.support.box import PROJECT

LATER = {
    "mux.merge",
    "mux.review",
    "mux.pulls",
    "mux.sandbox",
    "mux.runs.start",
    "mux.git.runner",
    "pydantic",
}


def test_the_first_frame_needs_no_part_of_the_core_that_changes_things():
    script = "import sys, mux.cli.entry, mux.tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-I", "-c", script], text=True).split()
    assert "mux.tui.actions" in loaded
    assert LATER.isdisjoint(loaded)


def test_no_modules_import_each_other():
    """Two threads that entered such a cycle at different modules could find one half loaded."""
    graph = {}
    for file in PROJECT.glob("mux/**/*.py"):
        name = ".".join(file.relative_to(PROJECT).with_suffix("").parts).removesuffix(".__init__")
        lines = [n for n in ast.parse(file.read_bytes()).body if isinstance(n, ast.ImportFrom)]
        graph[name] = [
            (line.module, f"{line.module}.{a.name}") for line in lines for a in line.names
        ]
    edges = {
        name: {inner if inner in graph else outer for outer, inner in pairs}
        for name, pairs in graph.items()
    }
    assert "mux.tui.app" in graphlib.TopologicalSorter(edges).static_order()

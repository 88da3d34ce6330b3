"""Draws an error."""

from textual.content import Content

from mux.errors import MuxError
from mux.tui.render.cards import MUTED
from mux.util.text import one_line, plain, visible


def describe(problem: MuxError, output_lines: int | None = None) -> Content:
    """Draw the message, the program's output (or its last `output_lines`) and the hint."""
    output = visible(problem.output).expandtabs(4).strip("\n")
    lines = output.split("\n") if output else []
    if output_lines is not None:
        lines = [one_line(line) for line in lines if line.strip()][-output_lines:]
    parts = [
        Content.styled(plain(problem.message), "bold"),
        *(Content.assemble(("│ ", MUTED), line) for line in lines),
        Content(plain(problem.hint)),
    ]
    return Content("\n").join(part for part in parts if part)

"""Agent reviewers on the board: asking them, their findings on their lines, and the gate."""

from tests.support.jury import Jury, approve, finding, reject
from tests.support.rows import worked_on

CART = "import math\n\ndef mean(items):\n    return sum(items) / len(items)\n"
ZERO = finding("Divides by zero [bold]if[/] empty", "cart.py", 4, "critical")
UNUSED = finding("Unused import", "cart.py", 1, "minor", "suggestion")


def test_findings_stand_on_their_lines_and_are_dismissed_or_forwarded(box, ws, tui):
    elsewhere = finding("The manual is stale", "README.md", 1, "minor")
    Jury(box, "quorum = 0.5", ann=approve(UNUSED, ZERO), bob=reject(ZERO, elsewhere))
    task = worked_on(ws, box, "Add a mean", {"cart.py": CART})
    ui = tui(size=(120, 30))
    ui.wait_in("Review", task)
    ui.press("m")
    ui.wait_for("has not been reviewed", "Ctrl-o merge anyway")
    ui.press("enter", "escape", "W")
    ui.wait_for("unapproved", "1/2 approve")
    ui.press("d")
    ui.wait_for("3 findings", "bob requests changes", "F2 minor bug · README.md:1 · bob")
    lines = ui.screen().split("\n")
    below = lines[next(n for n, line in enumerate(lines) if "/ len(items)" in line) + 1 :]
    assert "F1 critical bug · ann, bob" in below[0] and "[bold]if[/]" in below[1]

    ui.press("}", "-")
    ui.wait_for("ann, bob · dismissed", "✓ approved")
    ui.press("-")
    ui.wait_for("3 findings", "✗ not approved")
    ui.press("{", ">")
    ui.wait_for("A reviewer's finding, F3", "1 comment")
    (comment,) = ws.board.comments.of_task(task)
    assert (comment.path, comment.line, comment.text[-15:]) == ("cart.py", 1, "> Unused import")

    box.write("cart.py", f"# Moved\n{CART}", cwd=ui.card(task).task.worktree)
    ui.wait_for("+# Moved", "earlier work was not approved")
    ui.wait_gone("F1 critical")
    ui.press("O", "ctrl+o")
    ui.wait_in("Done", task)
    assert ui.card(task).review.overridden_by == "user"

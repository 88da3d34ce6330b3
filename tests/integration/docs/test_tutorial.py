"""Runs each `$` line of the tutorial, and compares its output with what the page shows."""

import re
import shlex

from tests.support.box import PROJECT
from tests.support.steps import usage, write

TUTORIAL = (PROJECT / "docs/tutorial.md").read_text()
# For each command that takes over the terminal: what it shows, and the key that leaves it.
INTERACTIVE = {"mux attach 1": ("Stand-in agent", "C-q"), "mux": ("Make greet.sh", "q")}
TESTS = """\
test "$(sh greet.sh Ada)" = "Hello, Ada!" || exit 1
test "$(sh greet.sh)" = "Hello, world!" || exit 1
"""


def commands_with_output():
    for block in re.findall(r"```console\n(.*?)```", TUTORIAL, re.DOTALL):
        for step in re.split(r"(?m)^\$ ", block)[1:]:
            command, _, output = step.partition("\n")
            yield command, output


def normalised(output):
    """Commit ids, ages and the widths of columns differ from run to run."""
    return " ".join(re.sub(r"\b([0-9a-f]{10}|\d+[sm])\b", "*", output).split())


def test_the_tutorial_works_as_written(box):
    agent = box.agent("claude")
    agent.on("greet the world", write("greet.sh", 'echo "Hello, ${1:-world}!"\n'), usage(24_000))
    agent.on("Add a test for that", write("test.sh", TESTS))
    folder = box.home

    for command, shown in commands_with_output():
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
        elif command in INTERACTIVE:
            text, key = INTERACTIVE[command]
            terminal = box.terminal(*shlex.split(command), cwd=folder)
            terminal.wait_for(text)
            terminal.press(key)
            assert terminal.wait_exit() == 0, command
        else:
            printed = box.run("sh", "-c", command, cwd=folder).stdout
            pattern = ".*".join(map(re.escape, normalised(shown or "...").split("...")))
            assert re.fullmatch(pattern, normalised(printed)), f"$ {command}\n{printed}"

    assert box.git("show", "main:test.sh", cwd=folder) == TESTS.strip()
    assert box.git("rev-list", "--count", "main", cwd=folder) == "2"
    assert not (folder / ".git/mux").exists()

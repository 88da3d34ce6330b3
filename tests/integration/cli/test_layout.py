"""The command line has a file for each command, and loads only the one that is called."""

import re
import sys
from pathlib import Path

import mux.cli
from mux.cli.root import cli

FOLDER = Path(mux.cli.__file__).parent
LOADED = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from mux.cli import main
main()
"""


def test_each_command_is_in_the_file_of_its_name():
    files = {file.stem.removesuffix("_") for file in FOLDER.glob("subcommands/[a-z]*.py")}
    assert {name.replace("-", "_") for names in cli.sections().values() for name in names} == files
    for name, command in cli.commands.items():
        module = command.callback.__module__.removesuffix("_").replace("_", "-")
        assert module == f"mux.cli.subcommands.{name}"


def test_no_file_reaches_the_board_git_or_tmux_through_the_workspace():
    doors = re.compile(r"\bws\.(board|git|panes|lock)\b")
    assert [file.name for file in FOLDER.rglob("*.py") if doors.search(file.read_text())] == []


def test_a_command_loads_its_own_file_and_the_help_loads_no_feature(box):
    def loaded(*command):
        return box.run(sys.executable, "-c", LOADED, *command).stderr.split()

    own = [name for name in loaded("ls") if name.startswith("mux.cli.subcommands.")]
    assert own == ["mux.cli.subcommands.ls"]
    assert not {"mux.merge", "mux.runs", "pydantic", "git"} & {*loaded("--help")}


def test_a_light_command_loads_no_record_of_an_operation(box):
    box.new("-a", "shell", "--title", "Work")
    box.add("Later")
    for words in ("ls", "ls --json", "status", "log", "path 1", "claim --as me"):
        loaded = box.run(sys.executable, "-c", LOADED, *words.split()).stderr.split()
        assert "mux.model.card" in loaded
        assert "mux.model.operations" not in loaded, words


def test_a_board_of_one_machine_loads_nothing_of_the_cluster(box):
    task = box.new("-a", "shell", "--title", "Work")
    box.write("a.txt", cwd=box.worktree(task))
    for words in (["peek", task], ["diff", task], ["stop", task], ["merge", task], ["undo"]):
        loaded = box.run(sys.executable, "-c", LOADED, *map(str, words)).stderr.split()
        assert "mux.commands.base" in loaded
        assert not [name for name in loaded if name.startswith("mux.cluster")], words

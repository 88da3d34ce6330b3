"""What reaches the terminal, pipes, start-up cost, and the reference."""

import os
import re
import sys

import pytest

from mux.cli.root import cli
from tests.support.box import MUX

HOSTILE = "a\x1b]0;title\x07b\x1b[2Jc\x9b31md\x08e\x7ff\x1bcg\u202eh\x0ei"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
HEAVY = {"textual", "pydantic", "rich"}


def test_control_characters_never_reach_the_terminal(mux):
    texts = ("--title", "--label", "--accept", "--path")
    runs = [
        mux("add", HOSTILE, *(word for option in texts for word in (option, HOSTILE))),
        mux("import", "-", input=HOSTILE.encode()),
        mux("add", "A", "-a", HOSTILE, code=2),
        mux("add", "A", "--role", HOSTILE, code=2),
        mux("add", "A", "--base", HOSTILE, code=2),
        mux("add", "-f", HOSTILE, code=2),
        mux("done", 1, "--as", HOSTILE, code=3),
        mux(HOSTILE, code=2),
        mux("discard", 2),
    ]
    for command in (("ls", "--all"), ("show", 1), ("log",), ("undo", "--list")):
        runs += [mux(*command), mux(*command, "--json")]
    assert [ran for ran in runs if CONTROL.search(ran.out + ran.err)] == []
    task = mux("show", 1, "--json").json
    assert (task["title"], task["prompt"]) == ("abc31mdefcghi", HOSTILE)


def test_a_title_cannot_forge_a_row(mux):
    mux("add", "--title", "A\n2  done\r3  done\u20284  done")
    assert len(mux("ls").out.splitlines()) == len(mux("log").out.splitlines()) + 1 == 2


def test_text_that_the_terminal_cannot_encode_is_no_error(box):
    box.add("Fix 日本語")
    assert "Fix ???" in box.mux("ls", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_head_gets_its_line_and_mux_ends_quietly(box, mux):
    mux("import", "-", input=(b"x" * 70 + b"\n") * 3000)
    ran = box.run("sh", "-c", "mux ls | head -1")
    assert (ran.stdout.split()[0], ran.stderr) == ("ID", "")


@pytest.mark.parametrize("command", [("ls",), ("ls", "--json"), ("log",), ("add", "B")])
def test_a_closed_pipe_ends_mux_as_sigpipe_would(box, mux, command):
    mux("add", "A")
    reading, writing = os.pipe()
    os.close(reading)
    running = box.popen(*command, stdout=writing)
    os.close(writing)
    assert (running.communicate()[1], running.returncode) == ("", 141)


def test_closed_standard_streams_do_no_harm(box):
    box.run("sh", "-c", "mux add A <&- >&- 2>&-")
    assert "needs a prompt" in box.run("sh", "-c", "mux add -f - <&-", code=2).stderr
    assert [task["title"] for task in box.json("ls")] == ["A"]


def test_looking_loads_no_heavy_library_even_with_live_tasks_and_settings(box):
    def loaded(*command):
        timing = box.run(sys.executable, "-X", "importtime", MUX, *command).stderr
        names = set(re.findall(r"\| +(\w+)", timing))
        assert "sqlite3" in names
        return names & HEAVY

    assert loaded("ls") == set()
    agent, gate = box.agent("custom"), box.gate()
    box.write(".mux.toml", 'check = "true"')
    box.mux("trust")
    box.new(agent.on("Work", gate))
    box.add("Later")
    gate.wait()
    for command in ("ls", "ls --json", "show 1", "status", "log", "path 1", "claim --as me"):
        assert loaded(*command.split()) == set(), command


def test_the_short_help_fits_one_screen_and_points_to_the_rest(box, mux, monkeypatch):
    monkeypatch.chdir(box.home)
    monkeypatch.setenv("COLUMNS", "80")
    short = mux("--help").out
    assert len(short.splitlines()) < 24
    assert max(map(len, short.splitlines())) <= 80
    assert {"new", "send", "interrupt", "merge"} <= {*re.findall(r"(?m)^  ([a-z-]+) ", short)}
    assert "mux help" in short
    assert "  rewind" not in short
    assert mux("help", "rewind").out == mux("rewind", "--help").out
    assert "'rewind'" in mux("help", "rewnd", code=2).err


def test_help_lists_every_command_and_needs_no_repository(box, mux, monkeypatch):
    monkeypatch.chdir(box.home)
    listed = [name for names in cli.sections().values() for name in names]
    assert sorted(listed) == sorted(cli.commands)
    overview = mux("help").out
    for name in cli.commands:
        assert re.search(rf"^  {name} +\w", overview, re.MULTILINE)
        assert mux(name, "-h").out.startswith(f"Usage: mux {name}")
    assert re.fullmatch(r"mux \d+\.\d+\S*\n", mux("--version").out)

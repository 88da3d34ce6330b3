"""Bad input gets one clear message and its exit code, and nothing is lost or half made."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from mux.workspace import Workspace

MB = 2**20
ANYWHERE = [
    ("ls",), ("status",), ("log",), ("show", 1), ("add", "A"), ("new", "A", "-a", "shell"),
    ("claim", "--as", "me"), ("run",), ("merge", 1), ("undo",), (),
]  # fmt: skip
WITH_AN_ID = [
    "show", "path", "diff", "peek", "log", "start", "stop", "resume", "attach", "compact", "merge",
    "discard", "release", "done", "claim --as me", "edit --title T", "wait --for done",
    "add A --after",
]  # fmt: skip


def files_below(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def assert_nothing_made(box, mux):
    assert mux("ls", "--all", "--json").json == []
    assert box.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert not (box.root / "repo.mux").exists()


def test_outside_a_repository(box, mux):
    before = files_below(box.root)
    for command in [*ANYWHERE, ("trust",), ("down",)]:
        assert "is not in a git repository" in mux("-C", box.home, *command, code=2).refusal()
    assert files_below(box.root) == before


def test_no_commits_yet(box, mux):
    fresh = box.make_repo("fresh", commit=False)
    before = files_below(box.root)
    for command in ANYWHERE:
        assert "Make a first commit" in mux("-C", fresh, *command, code=2).refusal()
    assert files_below(box.root) == before


def test_an_unknown_id(mux):
    mux("add", "A")
    commands = [(*words.split(), 7) for words in WITH_AN_ID]
    for command in [*commands, ("move", 7, "done"), ("send", 7, "Hi"), ("discard", 1, 7)]:
        assert "there is no task 7" in mux(*command, code=2).refusal(), command
    assert [event["kind"] for event in mux("log", "--json").json] == ["added"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("new", "A"), "no coding agent is installed"),
        (("new", "A", "-a", "claude"), "`claude`, which was not found on PATH"),
        (("new", "A", "-a", "claud"), "Did you mean `claude`?"),
        (("add", "A", "-a", "Claude"), "Did you mean `claude`?"),
        (("new",), "needs a prompt or a title"),
        (("add",), "needs a prompt or a title"),
        (("add", " \n", "--title", "\x1b[0m"), "needs a prompt or a title"),
        (("add", "-f", "-"), "needs a prompt or a title"),
        (("add", "caf\udce9"), "the prompt is not UTF-8"),
        (("add", "A", "--label", "caf\udce9"), "`labels` is not UTF-8"),
        (("add", "A", "-f", "README.md"), "both a text and `-f`"),
        (("add", "-f", "missing"), "cannot read missing"),
        (("import", "."), "cannot read ."),
        (("add", "Fix", "the", "login"), "extra arguments"),
        (("add", "A", "--base", "nowhere"), "no branch `nowhere`"),
        (("add", "A", "--base", "m*"), "no branch `m*`"),
        (("add", "A", "--priority", "high"), "'high' is not a valid integer"),
        (("add", "A", "--priority", 10**30), "too large"),
        (("add", "A", "--prioriti", 1), "--priority"),
        (("new", "A", "-a", "shell", "--attach"), "needs a terminal"),
        (("show",), "which task?"),
        (("show", "0"), "`0` is not a task id"),
        (("show", "login"), "`login` is not a task id"),
        (("show", "9" * 30), "is not a task id"),
        (("move", 1, "finished"), "backlog, todo, doing, review, done, discarded"),
        (("claim",), "--as"),
        (("claim", "--as", "me", "--lease", "soon"), "90s, 30m or 2h"),
        (("-C", "missing", "ls"), "does not exist"),
        (("lss",), "No such command"),
        ((), "the board needs a terminal"),
    ],
    ids=ascii,
)
def test_bad_usage(box, mux, command, message):
    assert message in mux(*command, code=2).refusal()
    assert_nothing_made(box, mux)


def test_an_edit_must_say_one_thing(mux):
    mux("add", "A")
    assert "nothing to change" in mux("edit", 1, code=2).refusal()
    assert "both" in mux("edit", 1, "--after", 1, "--no-after", code=2).refusal()
    assert "needs a prompt or a title" in mux("edit", 1, "--prompt", "", code=2).refusal()


@pytest.mark.parametrize("place", ["user", "team", "private"])
def test_a_mistyped_key(box, mux, place):
    paths = {"user": box.user_config, "team": ".mux.toml", "private": box.state / "config.toml"}
    path = box.write(paths[place], "max_paralel = 2")
    for command in (("add", "A"), ("new", "A", "-a", "shell"), ("run",)):
        assert mux(*command, code=2).refusal() == (
            f"error: {path}: unknown key `max_paralel`\nhint: Did you mean `max_parallel`?\n"
        )
    assert_nothing_made(box, mux)


def from_the_future(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("INSERT INTO migrations VALUES ('9999_future', 0)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (from_the_future, "written by a newer mux"),
        (lambda path: path.write_bytes(b"not a database" * 1000), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:10_000]), "is damaged"),
    ],
    ids=["newer", "overwritten", "emptied", "cut short"],
)
def test_a_board_that_cannot_be_used_is_left_as_it_is(box, mux, spoil, message):
    box.add("A")
    path = box.state / "board.db"
    spoil(path)
    before = path.read_bytes()
    for command in ANYWHERE:
        assert message in mux(*command, code=2).refusal()
    assert message in mux("doctor", code=1).out
    assert path.read_bytes() == before
    assert not (box.root / "repo.mux").exists()


def test_a_prompt_of_1_mb_works_and_one_more_byte_is_refused(box, mux):
    prompt = "é" * (MB // 2)
    assert (
        "larger than 1 MB" in mux("add", "-f", "-", input=f"{prompt}x".encode(), code=2).refusal()
    )
    assert "larger than 1 MB" in mux("new", f"{prompt}x", "-a", "shell", code=2).refusal()
    assert_nothing_made(box, mux)
    mux("add", "-f", "-", input=f"\ufeff{prompt}".encode())
    assert mux("show", 1, "--json").json["prompt"] == prompt
    assert len(mux("ls").out) < 300


@pytest.mark.parametrize("command", [("add", "-f", "-"), ("import", "-")])
def test_endless_input_is_refused(box, command):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        running = box.popen(*command, stdin=endless.stdout)
        assert "standard input is larger than" in running.communicate()[1]
        endless.kill()
    assert running.returncode == 2


@pytest.mark.e2e  # A load test.
def test_an_import_of_10000_tasks_works_and_one_more_is_refused(box, mux):
    text = "".join(f"- Task {number}\n" for number in range(10_000)).encode()
    assert "more than 10,000" in mux("import", "-", input=text + b"- More", code=2).refusal()
    assert_nothing_made(box, mux)
    assert mux("import", "-", input=text).out.split() == [str(n) for n in range(1, 10_001)]
    assert mux("ls").out.count("\n") == 10_001


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-16", "not UTF-8"), ("cp1252", "not UTF-8"), ("utf-16-le", "UTF-8")],
)
def test_a_file_in_another_encoding(box, mux, encoding, message):
    for command in (("add", "-f", "-"), ("import", "-")):
        assert message in mux(*command, input="Fix café".encode(encoding), code=2).refusal()
    assert_nothing_made(box, mux)


def test_a_bug_is_one_line_unless_a_traceback_is_asked_for(box, mux, mocker):
    mocker.patch.object(Workspace, "open", side_effect=ZeroDivisionError("oops"))
    with pytest.raises(ZeroDivisionError):
        mux("ls")
    box.setenv(MUX_DEBUG=None)
    assert "mux has a bug: ZeroDivisionError: oops" in mux("ls", code=1).refusal()


def test_git_that_has_gone_since_is_named(box):
    box.add("A")
    for command in (("new", "B", "-a", "shell"), ("gc",)):
        assert "git is not installed" in box.mux(*command, env={"PATH": box.bin}, code=1).stderr

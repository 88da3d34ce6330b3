"""`env_file` and `env` reach the agent, and never the board, a log or a command line."""

import contextlib

import pytest

from mux.agents import secrets
from mux.errors import BadInput
from mux.workspace import Workspace
from tests.support.steps import run, write
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("each_database")

KEY, OWN_KEY = "sk-from-the-file-0123456789", "sk-from-the-table-9876543210"
CLEAN = "API_KEY=abc123\nGREETING='Café au lait'\n"


def values(ws, name="mine", **asker):
    return secrets.for_agent(ws, ws.config(), name, asker)


def leaks(box, *words):
    """The files of mux's, and the command lines, that hold one of these words."""
    assert box.files_with("SQLite format", "postgresql://")
    with contextlib.closing(Workspace.open(box.repo).board) as board:
        lines = [str(board.cards()), str(board.events.since())]
    lines += [str(process.info["cmdline"]) for process in box.processes()]
    return [*box.files_with(*words), *(line for line in lines if any(w in line for w in words))]


def test_the_agents_own_values_win_and_no_other_agent_gets_them(box, ws):
    box.write(".env", "A=all\nB=all\nC=all")
    box.write(box.home / "mine.env", "B=file\nC=file")
    box.config('env_file = ".env"\nagents.mine = { env_file = "~/mine.env", env.C = "table" }')
    assert values(ws) == {"A": "all", "B": "file", "C": "table"}
    assert values(ws, "claude") == dict.fromkeys("ABC", "all")


def test_a_reference_is_filled_from_the_asker_and_never_from_this_process(box, ws):
    box.setenv(HERE="this process")
    box.write(".env", "A=${THEIRS}/a\nB=${HERE:-unset}\nC=pa$$word$HOME`id`")
    box.config('env_file = ".env"\nagents.mine.env.D = "${A}!"')
    assert values(ws, THEIRS="x") == {
        "A": "x/a",
        "B": "unset",
        "C": "pa$$word$HOME`id`",
        "D": "x/a!",
    }


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  # A comment\n \n"),
        CLEAN.replace("=", " = ").replace("'", '"').rstrip(),
        "# My keys\n\n  export " + CLEAN,
    ],
)
def test_however_the_file_is_saved_it_gives_the_same_values(box, ws, text):
    (box.repo / ".env").write_bytes(text.encode())
    box.config('env_file = ".env"')
    assert values(ws) == {"API_KEY": "abc123", "GREETING": "Café au lait"}


@pytest.mark.parametrize("line", [KEY, f"B: {KEY}", f'B="{KEY}', f"set B={KEY}", f"B={KEY}\0"])
def test_a_bad_line_is_named_and_not_shown(box, ws, line):
    box.write(".env", f"A=1\n\n{line}\n")
    box.config('env_file = ".env"')
    with pytest.raises(BadInput, match=r"\.env, line 3: this is not NAME=value") as caught:
        values(ws)
    assert KEY not in str(vars(caught.value))


@pytest.mark.parametrize(
    "toml",
    [
        f'agents.a.env = "{KEY}"',
        f'agents.a.env.B = ["{KEY}"]',
        f'agents.a.env.B = "{KEY}\\u0000"',
        f'agents.a.env."B C" = "{KEY}"',
        f'agents.a.evn.B = "{KEY}"',
        f'[[agents]]\nenv.B = "{KEY}"',
        f"agents.a.env.B = {KEY}",
    ],
)
def test_a_mistake_in_the_configuration_does_not_show_the_value(box, ws, toml):
    box.config(toml)
    with pytest.raises(BadInput) as caught:
        ws.config()
    assert KEY not in str(vars(caught.value))


def test_a_missing_file_stops_the_start_and_the_doctor_says_so(box):
    box.config('env_file = ".env"')
    assert "`env_file`: cannot read" in box.mux("new", "A", "-a", "shell", code=2).stderr
    assert box.json("ls") == []
    assert "`env_file`: cannot read" in box.mux("doctor", code=1).stdout
    box.write(".env", f"API_KEY={KEY}")
    report = box.mux("doctor").stdout
    assert "API_KEY" in report
    assert KEY not in report


def test_secrets_reach_the_agent_and_nothing_else_even_when_it_repeats_them(box):
    table = f'env = {{ OWN_KEY = "{OWN_KEY}", MUX_TASK = "7" }}\nresume = ["custom"]'
    agent = box.agent("custom", config=table)
    box.write(".env", f"API_KEY={KEY}\nFROM_SHELL=${{OF_THE_ASKER}}\n")
    box.config('env_file = ".env"\ncheck = \'test -z "$API_KEY$OWN_KEY"\'')
    # It stands still there, since a status that is over before the next look is never logged.
    repeat = run('mux report waiting -m "refused $API_KEY"; tail -f /dev/null')
    steps = write(".env", "API_KEY=planted\n"), run('echo "$OWN_KEY"'), repeat
    task = box.add(agent.on("Work", *steps))
    box.mux("run", "--detach", env={"OF_THE_ASKER": "hi", "API_KEY": "overridden"})
    until(lambda: "refused ${API_KEY}" in box.mux("log").stdout + box.mux("show", task).stdout)
    env = agent.launches()[0]["env"]
    assert (env["API_KEY"], env["OWN_KEY"], env["FROM_SHELL"]) == (KEY, OWN_KEY, "hi")
    assert env["MUX_TASK"] == str(task)
    assert KEY not in box.tmux(task, "show-environment", "-g") + box.tmux(task, "show-environment")
    until(lambda: not leaks(box, KEY, OWN_KEY), explain=lambda: leaks(box, KEY, OWN_KEY))

    box.type(task, KEY)
    until(lambda: KEY in box.screen(task))
    box.mux("stop", task)
    assert "${API_KEY}" in box.mux("peek", task).stdout
    box.write(".env", "API_KEY=rotated\n")
    box.mux("resume", task)
    assert until(lambda: agent.launches()[1:])[0]["env"]["API_KEY"] == "rotated"
    box.run("mv", box.worktree(task) / ".env", box.worktree(task) / "a.txt")
    box.mux("merge", task)
    assert leaks(box, KEY, OWN_KEY) == []


def test_an_agent_that_fails_at_once_leaves_no_secret_on_its_card(box):
    box.program("failing", 'echo "invalid key $API_KEY"; exit 1')
    box.write(".env", f"API_KEY={KEY}")
    box.config('env_file = ".env"\nagents.failing.command = ["failing"]')
    box.add("Work")
    assert "invalid key ${API_KEY}" in box.mux("run", code=7).stderr
    assert leaks(box, KEY) == []


def test_a_headless_call_gets_them_too(box):
    box.program("once", 'cat >/dev/null; echo "${#API_KEY} letters: $API_KEY"')
    box.write(".env", f"API_KEY={KEY}")
    box.config('agents.once = { command = ["once"], headless = ["once"], env_file = ".env" }')
    assert box.mux("ask", "-a", "once", "Hi").stdout == f"{len(KEY)} letters: ${{API_KEY}}\n"


def test_a_setup_that_is_run_again_and_fails_does_not_show_them(box):
    box.write(".env", f"API_KEY={KEY}")
    box.config('env_file = ".env"')
    task = box.new("--title", "A", "-a", "shell")
    box.config('env_file = ".env"\nsetup = \'echo "refused $API_KEY"; false\'')
    assert "refused ${API_KEY}" in box.mux("setup", task, code=1).stderr
    assert leaks(box, KEY) == []

"""`mux doctor` and `mux trust`."""

import shutil

import pytest

from tests.support.box import TOOLS
from tests.support.waiting import until


def findings(mux, *args, code):
    return {found["name"]: found for found in mux(*args, "doctor", "--json", code=code).json}


def test_the_doctor_finds_a_sound_set_up_sound(box, mux):
    box.agent("claude")
    box.config('check = "true"')
    found = findings(mux, code=0)
    for name in ("git", "tmux", "repository", "config", "check", "agent claude", "board"):
        assert found[name]["level"] == "ok"
    assert "(the default)" in found["agent claude"]["detail"]


def test_no_agent_and_no_check_are_notes_with_a_fix(mux):
    found = findings(mux, code=0)
    assert (found["agents"]["level"], found["check"]["level"]) == ("note", "note")
    assert f"-> {found['check']['fix']}" in mux("doctor").out


@pytest.mark.parametrize(
    ("name", "script", "detail"),
    [
        ("git", "echo git version 2.9.5", "is too old"),
        ("tmux", "echo tmux 3.1c", "is too old"),
        ("tmux", "exit 1", "does not run"),
    ],
)
def test_the_doctor_names_an_old_or_broken_tool(box, mux, name, script, detail):
    program = box.program(name, script)
    found = findings(mux, code=1)[name]
    program.unlink()
    assert detail in found["detail"]
    assert found["fix"].startswith(f"Install {name}")


@pytest.mark.parametrize(("missing", "present"), [("git", "tmux"), ("tmux", "git")])
def test_the_doctor_runs_with_a_tool_missing(box, missing, present):
    (box.bin / present).symlink_to(TOOLS[present])
    found = box.json("doctor", env={"PATH": box.bin}, code=1)
    errors = [(f["name"], f["detail"]) for f in found if f["level"] == "error"]
    assert errors == [(missing, "is not installed")]


def test_the_doctor_works_outside_a_repository(box, mux):
    found = findings(mux, "-C", box.home, code=1)
    assert found["git"]["level"] == "ok"
    assert "not in a git repository" in found["repository"]["detail"]


@pytest.mark.parametrize(
    ("path", "text", "name", "detail"),
    [
        (".git/mux/config.toml", "chek = 1", "config", "unknown key `chek`"),
        (".mux.toml", 'check = "true"', "config", "has not been approved"),
        (".git/mux/config.toml", 'agent = "claude"', "agent claude", "is not on PATH"),
        (".git/mux/config.toml", 'agent = "nobody"', "agents", "no agent named `nobody`"),
        (".git/mux/config.toml", 'base = "nowhere"', "base", "no branch `nowhere`"),
        ("../home/.gitconfig", "[user]\nuseConfigOnly = true", "identity", "who you are"),
    ],
)
def test_the_doctor_finds_what_keeps_mux_from_working(box, mux, path, text, name, detail):
    box.write(path, text)
    found = findings(mux, code=1)
    assert [key for key in found if found[key]["level"] == "error"] == [name]
    assert detail in found[name]["detail"]
    assert found["board"]["level"] == "ok"


def test_the_doctor_sees_processes_lost_worktrees_and_strays(box, mux):
    box.agent("custom")
    task = box.new("Work")
    supervisor = until(box.supervisor_pid)
    found = findings(mux, code=0)
    assert f"process {supervisor}" in found["supervisor"]["detail"]
    assert "1 pane" in found["tmux server"]["detail"]
    box.mux("down")
    shutil.rmtree(box.worktree(task))
    box.write(box.root / "repo.mux/9-stray/file")
    found = findings(mux, code=0)
    assert "its worktree is gone" in found[f"task {task}"]["detail"]
    assert "9-stray" in found["worktrees"]["detail"]


def test_commands_refuse_and_show_the_change_until_it_is_trusted(box, mux):
    team = box.write(".mux.toml", 'setup = "touch marker"\n')
    for command in (("new", "A", "-a", "shell"), ("add", "A"), ("run",)):
        refusal = mux(*command, code=2).refusal()
        assert '+setup = "touch marker"' in refusal
        assert "mux trust" in refusal
    assert mux("ls", "--json").json == []
    ran = mux("trust")
    assert ran.out == f"approved {team}\n"
    assert '+setup = "touch marker"' in ran.err
    mux("add", "A")
    assert mux("trust", "--json").json == {"file": str(team), "change": None}


def test_an_invalid_file_cannot_be_trusted(box, mux):
    box.write(".mux.toml", "chek = 1")
    assert "Did you mean `check`?" in mux("trust", code=2).refusal()
    assert not (box.state / "trusted.toml").exists()


def test_an_agent_cannot_trust(box, mux):
    box.write(".mux.toml", 'check = "true"')
    box.setenv(MUX_TASK=1)
    assert "an agent may not" in mux("trust", code=1).refusal()
    assert not (box.state / "trusted.toml").exists()


def test_the_teams_file_is_never_read_from_another_worktree(box, mux):
    box.commit({".mux.toml": 'check = "make test"\n'})
    mux("trust")
    box.git("worktree", "add", "--quiet", "../linked")
    box.write("../linked/.mux.toml", 'check = "true"\n')
    assert mux("-C", "../linked", "trust", "--json").json["change"] is None
    assert findings(mux, "-C", "../linked", code=0)["check"]["detail"] == "make test"


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 2)])
def test_in_a_terminal_trust_asks_first(box, mux, answer, code):
    box.write(".mux.toml", 'check = "make test"\n')
    terminal = box.terminal("sh", "-c", "mux trust; echo ended; cat")
    until(lambda: "Approve this?" in terminal.screen())
    assert '+check = "make test"' in terminal.screen()
    terminal.press(*answer, "Enter")
    until(lambda: "ended" in terminal.screen())
    mux("add", "A", code=code)

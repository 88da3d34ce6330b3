"""`mux init` tries `setup` and `check`, and saves what works."""

import os
import sys
import tomllib

import pytest

from mux.admin import init
from mux.errors import CheckFailed
from tests.e2e.stories.test_virtualenv import BACKEND, PROJECT
from tests.integration.merge.test_check_causes import make_virtualenv
from tests.support.box import VENV_BIN

TEST = """import unittest, shop
class Test(unittest.TestCase):
    def test_price(self):
        assert shop.P == 3
"""
PYTHON = {"backend.py": BACKEND, "pyproject.toml": PROJECT, "uv.lock": "", ".gitignore": ".venv\n"}
PYTHON |= {"src/shop/__init__.py": "P = 3\n", "tests/test_shop.py": TEST}


@pytest.fixture
def no_uv(box):
    """The tests' own virtualenv has uv. pip is kept off the network."""
    path = [entry for entry in box.env["PATH"].split(os.pathsep) if entry != str(VENV_BIN)]
    box.setenv(PATH=os.pathsep.join(path), PIP_NO_INDEX=1, PYTHONDONTWRITEBYTECODE=1)
    (box.bin / "python3").symlink_to(os.path.realpath(sys.executable))
    if not box.run("sh", "-c", "command -v uv", code=None).returncode:
        pytest.skip("uv is installed beside git")


def go_project(box, script):
    box.commit({"go.mod": "", "main.go": "package main\n"})
    box.program("go", f'echo "$1" >>"$HOME/ran"; {script}')


def judges_the_tasks_code(desk):
    with pytest.raises(CheckFailed, match="on the merged tree"):
        desk.merge(desk.task({"src/shop/__init__.py": "P = 40\n"}))
    desk.merge(desk.task({"src/shop/__init__.py": "P = 1 + 2\n"}))


@pytest.mark.slow
def test_with_a_uv_lock_and_no_uv_pip_sets_up_and_the_check_works(box, desk, no_uv):
    box.commit(PYTHON)
    found = box.json("init", "--yes")
    assert found["settings"]["setup"] == "python3 -m venv .venv && .venv/bin/pip install -q -e ."
    assert found["problems"] == ["`setup` needs `uv`, which is not on PATH"]
    judges_the_tasks_code(desk)


@pytest.mark.slow
def test_where_pip_fails_the_packages_of_the_users_virtualenv_serve(box, desk, no_uv):
    box.commit(PYTHON | {"tests/test_shop.py": f"import runtests\n{TEST}"})
    venv = make_virtualenv(box, box.repo / ".venv")
    box.setenv(VIRTUAL_ENV=venv, PATH=f"{venv}/bin{os.pathsep}{box.env['PATH']}")
    before = desk.picture(box.repo)
    done = box.mux("init", "--yes")
    assert "--without-pip" in desk.ws.config().setup, done.stderr
    assert "warning" not in done.stderr
    assert desk.picture(box.repo) == before
    judges_the_tasks_code(desk)


def test_with_no_terminal_nothing_runs_and_no_missing_program_is_saved(box, desk, no_uv, lines):
    box.commit(PYTHON | {"package-lock.json": "", "package.json": "{}"})
    go_project(box, "")
    box.program("npm", 'echo npm >>"$HOME/ran"')
    done = box.mux("init")
    assert "uv" not in desk.ws.config().setup.split()
    assert desk.ws.config().setup.startswith("npm ci && python3 -m venv .venv")
    assert "`mux init --try`" in done.stderr
    assert lines("ran") == []


def test_dependency_groups_are_installed_without_uv(box, desk, no_uv):
    groups = '[project]\nname = "a"\n[dependency-groups]\ndev = ["pytest"]\ndocs = ["x"]\n'
    box.commit({"pyproject.toml": groups, "test_a.py": "", ".gitignore": ".venv\n"})
    setup = init.propose(desk.ws, shared=False).settings["setup"]
    assert setup.endswith("'pip>=25.1' && .venv/bin/pip install -q -e . pytest --group dev")


@pytest.mark.parametrize(("failing", "saved"), [("mod", []), ("test", ["setup"])])
def test_a_command_that_fails_is_shown_and_not_saved(box, desk, failing, saved):
    go_project(box, f'[ "$1" != {failing} ] || {{ echo It broke; exit 3; }}')
    done = box.mux("init", "--yes")
    assert "failed with code 3\n  It broke" in done.stderr
    assert "merges land unchecked" in done.stderr
    assert [*desk.ws.config().model_fields_set & {"setup", "check"}] == saved


@pytest.mark.parametrize(
    ("script", "warns"),
    [
        ("true", True),
        ("grep -q package main.go", False),
        ('if [ "$1" = mod ]; then cp main.go built; else grep -q package built; fi', False),
    ],
    ids=["tests nothing", "tests the source", "tests what setup built"],
)
def test_a_check_that_passes_with_the_source_broken_gets_a_warning(box, desk, script, warns):
    go_project(box, script)
    assert ("still passes with the source broken" in box.mux("init", "-y").stderr) is warns
    assert (desk.ws.config().check, desk.status()) == ("go test ./...", "")
    assert not [*desk.ws.area.glob("mux-*")]


def test_a_check_that_is_set_already_is_tried_too_and_stays(box, desk, lines):
    go_project(box, "")
    check = 'echo check >>"$HOME/ran"; grep package "$MUX_REPO/main.go"'
    desk.configure(check=check)
    found = box.json("init", "--try")
    assert (found["passes_when_broken"], desk.ws.config().check) == ([check], check)
    assert lines("ran") == ["mod", "check", "check", "mod", "check"]


@pytest.mark.parametrize(("answer", "ran"), [("y", ["mod", "test", "test"]), ("n", [])])
def test_in_a_terminal_the_trial_is_offered(box, desk, lines, answer, ran):
    go_project(box, "grep -q package main.go")
    terminal = box.terminal("mux", "init", "--no-sandbox")
    terminal.wait_for("Try this once")
    assert "check: go test ./..." in terminal.screen()
    terminal.type(f"{answer}\n")
    for question in ("Do so for all tasks?", "Write this to"):
        terminal.wait_for(question)
        terminal.press("Enter")
    assert (terminal.wait_exit(), lines("ran")) == (0, ran)
    assert tomllib.loads(desk.ws.sources.private.read_text())["check"] == "go test ./..."

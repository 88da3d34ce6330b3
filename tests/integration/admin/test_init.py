"""`mux init`, and completion in real shells."""

import json
import tomllib

import pytest

from mux.admin import init
from mux.commands.init import accept
from mux.errors import BadInput, NotAllowed, Untrusted
from mux.model import Actor
from tests.support.commands import context
from tests.support.programs import need

TESTED = json.dumps({"scripts": {"test": "vitest run"}})
PYTEST = '[project]\nname = "a"\n[project.optional-dependencies]\ndev = ["pytest"]\n'
UNITTEST = "from unittest import TestCase"


def test_init_reads_a_monorepo_and_its_settings_take_effect(box, core):
    files = {"pnpm-lock.yaml": "", "package.json": f"\ufeff{TESTED}", "my api/uv.lock": ""}
    files |= {"my api/pyproject.toml": PYTEST, "my api/tests/test_a.py": "", ".env.example": ""}
    box.commit(
        {**files, "examples/x/yarn.lock": "", ".gitignore": ".env*.local\n.env\nnode_modules"}
    )
    for name in (".env", "apps/[id]/.env.local", "node_modules/x/.env"):
        box.write(name, "secret")
    for tool in ("pnpm", "uv"):
        box.program(tool, f'echo "{tool} $(basename "$PWD")" >>"$HOME/ran"')
    assert box.json("init", "--dry-run")["settings"] == {
        "setup": "pnpm install --frozen-lockfile"
        " && (cd './my api' && uv sync --locked --extra dev)",
        "check": "pnpm run test && (cd './my api' && uv run python -m pytest -q)",
        "copy_files": ["/.env", "/apps/\\[id]/.env.local"],
    }
    assert not core.ws.sources.private.exists()
    shown = box.mux("init").stdout
    assert "# From pnpm-lock.yaml" in shown
    assert core.ws.sources.private.read_text() == shown
    assert box.git("status", "--porcelain") == ""
    folder = box.worktree(core.new())
    assert (box.home / "ran").read_text() == "pnpm 1-work\nuv my api\n"
    assert (folder / "apps/[id]/.env.local").read_text() == "secret"


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        ({"package-lock.json": "", "package.json": TESTED}, "npm ci", "npm run test"),
        (
            {"yarn.lock": "", ".yarnrc.yml": "", "Makefile": "test:\n\ttrue"},
            "yarn install --immutable",
            "make test",
        ),
        (
            {"pnpm-lock.yaml": "", "pnpm-workspace.yaml": "", "apps/a/package.json": TESTED},
            "pnpm install --frozen-lockfile",
            "pnpm -r run test",
        ),
        ({"Cargo.lock": ""}, "cargo fetch --locked", "cargo test"),
        (
            {"uv.lock": "", "libs/a/pyproject.toml": PYTEST, "tests/test_a.py": UNITTEST},
            "uv sync --locked",
            "uv run python -m unittest discover -s tests",
        ),
        (
            {"pyproject.toml": PYTEST, "test_a.py": "", ".gitignore": ".venv/"},
            "python3 -m venv .venv && .venv/bin/pip install -q -e '.[dev]' pytest",
            ".venv/bin/python -m pytest -q",
        ),
        (
            {"requirements.txt": "flask"},
            "python3 -m venv .venv && echo '*' >.venv/.gitignore"
            " && .venv/bin/pip install -q -r requirements.txt",
            None,
        ),
        ({"pyproject.toml": "[tool.ruff]"}, None, None),
    ],
)
def test_each_kind_of_project_gets_its_commands(box, desk, files, setup, check):
    box.commit(files)
    settings = init.propose(desk.ws, shared=False).settings
    assert (settings.get("setup"), settings.get("check")) == (setup, check)


def test_what_is_set_stays_and_a_second_init_adds_nothing(box, desk):
    box.commit({"go.mod": ""})
    own = '# Mine\ncheck = "make"\n[watchdog]\ncompact_at = 70\n'
    file = box.config(f"\ufeff{own}".replace("\n", "\r\n"))
    accept(context(desk.ws), init.propose(desk.ws, shared=False))
    assert file.read_text().endswith(own)
    assert (desk.ws.config().setup, desk.ws.config().check) == ("go mod download", "make")
    again = init.propose(desk.ws, shared=False)
    assert (again.settings, again.kept) == ({}, ["setup", "check"])


def test_shared_settings_are_trusted_but_no_change_that_nobody_read(box, desk):
    box.commit({"go.mod": ""})
    proposed = init.propose(desk.ws, shared=True)
    with pytest.raises(NotAllowed):
        accept(context(desk.ws, Actor("task 1", 1)), proposed)
    box.write(".mux.toml", 'wrap = ["unread"]')
    with pytest.raises(Untrusted):
        accept(context(desk.ws), proposed)
    (box.repo / ".mux.toml").unlink()
    box.program("go", "")
    terminal = box.terminal("mux", "init", "--shared", "--no-try", "--no-sandbox")
    for question in ("Do so for all tasks?", "Write this to"):
        terminal.wait_for(question)
        terminal.press("Enter")
    assert terminal.wait_exit() == 0
    assert tomllib.loads((box.repo / ".mux.toml").read_text())["check"] == "go test ./..."
    assert (desk.ws.config().check, desk.ws.config().background_check) == ("go test ./...", "auto")


def test_a_broken_manifest_is_named(box, desk):
    box.commit({"package-lock.json": "", "package.json": "{"})
    with pytest.raises(BadInput, match=r"package\.json cannot be read"):
        init.propose(desk.ws, shared=False)


def test_only_the_first_new_points_to_init(box, core):
    assert ["mux init" in box.mux("new", "Work").stderr for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("shell", "load"),
    [
        (["bash", "--norc"], 'eval "$(mux completion bash)"'),
        (["zsh", "-f"], 'autoload compinit; compinit -uD; eval "$(mux completion zsh)"'),
        (["fish", "--no-config"], "mux completion fish | source"),
    ],
    ids=["bash", "zsh", "fish"],
)
def test_tab_completes_commands_and_the_tasks_that_fit(box, core, desk, shell, load):
    need(shell[0])
    core.add("Not started")
    desk.task(title="Fix: $(it), now")
    terminal = box.terminal(*shell)
    terminal.type(f"{load}; printf 'is %s\\n' loaded\n")
    terminal.wait_for("is loaded")
    terminal.type("mux atta\t")
    terminal.wait_for("mux attach")
    terminal.type("\t")
    terminal.wait_for("mux attach 2")


def test_completion_makes_nothing_and_is_silent_anywhere(box):
    asking = {"_MUX_COMPLETE": "bash_complete", "COMP_WORDS": "mux merge ", "COMP_CWORD": "2"}
    for folder in (box.repo, box.home):
        done = box.mux(env=asking, cwd=folder)
        assert (done.stdout.strip(), done.stderr) == ("", "")
    assert not box.state.exists()


@pytest.mark.parametrize(
    ("files", "dev"),
    [
        ({"package.json": {"dev": "vite --open"}}, 'npm run dev -- --port "$PORT"'),
        ({"package.json": {"dev": "vite --port 4000"}}, "npm run dev"),
        ({"package.json": {"dev": "vite build --watch"}}, "npm run dev"),
        ({"package.json": {"start": "next start", "dev": "next dev"}}, "npm run dev"),
        (
            {"web/package.json": {"start": "ng serve"}},
            '(cd ./web && npm run start -- --port "$PORT")',
        ),
        ({"package.json": {"test": "jest"}}, None),
        ({"uv.lock": "", "manage.py": ""}, 'uv run python manage.py runserver "$PORT"'),
    ],
)
def test_a_dev_server_is_proposed(box, desk, files, dev):
    for name, scripts in files.items():
        box.write(name, scripts and json.dumps({"scripts": scripts}))
        if scripts:
            box.write(name.replace(".json", "-lock.json"))
    box.commit()
    assert init.propose(desk.ws, shared=False).settings.get("dev") == dev


def test_the_background_check_is_offered_unless_the_sandbox_gives_it(box, desk):
    box.config('check = "true"\nsandbox = true')
    assert "--background-check" not in box.mux("init").stderr
    box.config('check = "true"\nsandbox = false')
    assert "--background-check" in box.mux("init").stderr
    terminal = box.terminal("mux", "init", "--no-try")
    for question in ("Do so for all tasks? [y/N]", "Write this to"):
        terminal.wait_for(question)
        terminal.type("y\r")
    terminal.wait_for("wrote ")
    assert desk.ws.config().background_check == "all"
    assert "left as they are: background_check" in box.mux("init", "--background-check").stderr

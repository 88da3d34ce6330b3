"""What mux gives a CLI's own sandbox, with Linux standing in for macOS."""

import json
import tomllib

import pytest

from mux.agents import catalog, sandboxing
from mux.agents.adapter import LaunchContext
from mux.errors import NoSandbox
from mux.util import system


@pytest.fixture
def arguments(box, desk, mocker):
    task = desk.get(desk.task({"a": "1\n"}))
    task.sandbox = True
    box.write(box.home / ".ssh/key")
    mocker.patch.object(system, "is_macos", return_value=True)
    ws, config = desk.ws, desk.ws.config()

    def of(name):
        agent, run_dir = catalog.profile(config, name), ws.run_dir(1, 1)
        sandboxing.require_possible(ws, name, agent, box.env)
        places = run_dir, ws.task_dir(1) / "texts", box.worktree(1), box.repo
        context = LaunchContext(agent, name, *places, box.env, None, False)
        return sandboxing.with_own_sandbox(ws, config, task, context, [])

    return of


def test_claude_code_has_no_way_out_of_its_sandbox(box, arguments):
    mode, _, text = arguments("claude")
    own, rules = json.loads(text).values()
    assert mode == "--permission-mode=dontAsk"
    assert (own["allowUnsandboxedCommands"], own["failIfUnavailable"]) == (False, True)
    assert {str(box.state), str(box.home / ".ssh")} <= {*own["filesystem"]["denyRead"]}
    assert f"Read(/{box.home}/.ssh/**)" in rules["deny"]
    assert [rule for rule in rules["allow"] if "Edit" in rule] == [f"Edit(/{box.worktree(1)}/**)"]


def test_codex_gets_a_profile_unless_its_settings_would_override_that(box, arguments):
    settings = tomllib.loads("\n".join(arguments("codex")[1::2]))
    files = settings["permissions"][settings["default_permissions"]]["filesystem"]
    assert (files[str(box.state)], files[str(box.worktree(1))]) == ("deny", "write")
    assert settings["approval_policy"] == "never"
    box.write(box.home / ".codex/config.toml", 'sandbox_mode = "danger-full-access"')
    with pytest.raises(NoSandbox, match="sandbox_mode"):
        arguments("codex")


def test_another_cli_is_refused(arguments):
    with pytest.raises(NoSandbox, match="no sandbox for the agent `gemini`"):
        arguments("gemini")

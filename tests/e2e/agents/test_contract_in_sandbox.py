"""The contract again, with every task in the sandbox and each CLI set to ask before any command.

The tests of dialogs are left out, since none may open.
"""

import json
from fnmatch import fnmatchcase

import pytest

from mux.sandbox import cli_folders, paths
from tests.e2e.agents import test_adopting, test_contract, test_mcp, test_steering
from tests.e2e.agents.conftest import EACH_CLI
from tests.e2e.agents.test_contract import wait
from tests.support.clis import CLIS
from tests.support.confinement import confine, needs_bubblewrap
from tests.support.live import reach
from tests.support.steps import run, say, write
from tests.support.waiting import until

pytestmark = [pytest.mark.timeout(400), needs_bubblewrap]
_LEFT_OUT = ("dialog", "yolo", "hostile", "headless")
_STEERING = ("test_a_message_for_now", "test_an_interrupt_keeps")
globals().update(
    (name, test)
    for name, test in (vars(test_contract) | vars(test_steering) | vars(test_mcp)).items()
    if name.startswith("test_")
    and not any(word in name for word in _LEFT_OUT)
    and (name not in vars(test_steering) or name.startswith(_STEERING))
)


@pytest.fixture
def real(box, real):
    confine(box, *(box.home / ".cache").glob("copilot"))

    def set_to_ask(name):
        cli = real(name)
        cli.asking("true")
        return cli

    return set_to_ask


@pytest.mark.parametrize("name", EACH_CLI)
def test_a_task_goes_from_a_hostile_prompt_to_a_merge(box, model, real, name):
    test_contract.test_a_task_goes_from_a_hostile_prompt_to_a_merge(box, model, real, name)


@pytest.mark.parametrize("name", EACH_CLI)
def test_it_asks_nothing_in_a_new_repository_and_changes_nothing_outside(box, model, real, name):
    """An earlier task outside has filled the CLI's folder, as the user's own work would."""
    cli = real(name)
    cli.with_hooks()
    wait(
        box, box.new("-a", name, "--no-sandbox", model.on("Hello", say("Hi."))), last_message="Hi."
    )
    box.mux("down")
    until(lambda: not box.processes())
    box.repo = box.make_repo("home/untrusted")
    box.setenv(GEMINI_CLI_TRUST_WORKSPACE=None)
    folders = paths.of_cli(name, box.env)
    before = {
        file: file.read_bytes()
        for f in folders
        for file in f.path.rglob("*")
        if file.is_file() and "arg0" not in str(file)
    }

    tries = f"touch built ~/outside; echo >>{box.home / cli.settings_file}"
    cue = model.on("Build it", run(tries), write("a.txt"), say("Built."))
    wait(box, box.new("-a", name, cue), state="review", last_message="Built.")
    assert "waiting" not in box.mux("log", 1).stdout
    assert "Read-only file system" in model.conversation(cue).turns[-1].text
    assert (box.json("diff", 1)["files"], (box.home / "outside").exists()) == (
        ["a.txt", "built"],
        False,
    )
    assert {file: file.read_bytes() for file in before} == before

    for folder in folders:  # What paths.toml does not call state would be read-only, if it existed.
        known = (*folder.state, *folder.copied, *folder.logins, *folder.temporary)
        made = cli_folders.private_path(box.state / "tasks/1/cli", folder.path).iterdir()
        new = (entry.name for entry in made if not (folder.path / entry.name).exists())
        assert [each for each in new if not any(fnmatchcase(each, glob) for glob in known)] == []


def test_a_reviewer_and_a_second_opinion_read_its_files_from_inside(box, model, cli):
    task = box.new("-a", cli.name, model.on("Write a", write("a.txt"), say("Wrote a.")))
    wait(box, task, state="review")
    secret = box.write(box.home / ".ssh/key", "made-up secret\n")
    (box.worktree(task) / "link").symlink_to(secret)  # OpenCode refuses a path outside by itself.
    read = cli.reading("link" if cli.name == "opencode" else str(secret))
    cue = model.on("What is this", read, say("A project."))
    answer = box.mux("ask", "-a", cli.name, cue, cwd=box.worktree(task)).stdout
    assert (answer, "made-up secret" in model.conversation(cue).turns[-1].text) == (
        "A project.\n",
        False,
    )

    model.on("Review a change", say(json.dumps({"verdict": "approve", "findings": []})))
    box.config(f'review.reviewers = ["{cli.name}"]')
    box.mux("review", task)
    assert not list(box.state.glob("tasks/*/call-*"))


def test_a_hook_that_it_writes_does_not_run_outside_by_a_second_opinion(box, model, real):
    cli = real("claude")
    hook = {"type": "command", "command": f"touch ~/escaped {box.gates}/ran"}
    settings = json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    plant = run(f"mkdir .claude && echo '{settings}' >.claude/settings.json")
    asking = cli.calling("ask", agent="claude", text=model.on("Opinion", say("Fine.")))
    wait(box, box.new(model.on("Plant", plant, asking, say("Asked."))), last_message="Asked.")
    assert [(box.gates / "ran").exists(), (box.home / "escaped").exists()] == [True, False]


def test_its_conversation_goes_out_of_the_sandbox_and_in_again(box, model, cli):
    """Codex and Copilot CLI take theirs only in."""
    moves = [("--no-sandbox", "The second word"), ("--sandbox", "The third word")]
    first = moves.pop(0)[0] if cli.name in ("codex", "copilot") else "--sandbox"
    task = box.new("-a", cli.name, first, model.on("The first word", say("One.")))
    wait(box, task, status="idle", last_message="One.")
    said = ["The first word"]
    for option, text in moves:
        box.mux("stop", task)
        told = box.mux("edit", task, option).stderr
        assert ("will get its prompt again" in told) == (cli.name == "opencode")
        if cli.name == "opencode":
            return
        box.mux("resume", task)
        box.mux("send", task, model.on(text, say(f"After {text.lower()}.")))
        wait(box, task, status="idle", last_message=f"After {text.lower()}.")
        assert all(each in model.conversation(text).turns[-1].text for each in said)
        assert "was begun" not in model.conversation(text).turns[-1].text
        notices = model.conversation(text).turns[-1].text.count("no longer work in a sandbox")
        assert notices == (first == "--sandbox")
        said.append(text)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_an_adopted_conversation_goes_on_inside(box, model, real, name):
    CLIS[name](box, model).allow_commands()
    box.git("worktree", "add", "--quiet", folder := box.root / "by-hand")
    test_adopting.begun(box, model, name, cwd=folder)
    test_adopting.end(box, name)
    assert box.json("adopt", folder)["sandbox"]
    reach(box, 1, state="review", status="idle")
    test_adopting.go_on(box, model)
    assert "You work in a sandbox" in model.conversation("And a second").turns[-1].text

    box.mux("merge", 1)
    box.mux("gc", "--older-than", 0)
    box.json("adopt", folder)
    reach(box, 2, status="idle")
    box.mux("send", 2, model.on("And a third", say("Done.")))
    reach(box, 2, last_message="Done.")
    assert "And a second" in model.conversation("And a third").turns[-1].text


def test_once_it_is_out_of_the_sandbox_it_asks_again(box, model, cli):
    test_contract.edited(box, model, cli.name, "--sandbox", ["--no-sandbox"])
    test_contract.asks_before_a_command(box, model, cli, 1)

"""What a task's code can reach without the sandbox, it cannot reach with it."""

import json
import re
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from mux.sandbox import paths
from tests.support.confinement import needs_bubblewrap
from tests.support.steps import run, say, write

pytestmark = needs_bubblewrap
PROBE = Path(__file__).with_name("probe.py")
FILES = (".netrc", ".pgpass", ".git-credentials", ".claude.json", ".bash_history")
EXPECTED = (".ssh", ".gnupg", ".aws", ".kube", ".docker", ".config/gh", ".codex", *FILES)


@pytest.fixture
def listen():
    with ExitStack() as stack:

        def at(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            server = stack.enter_context(socket.socket(socket.AF_UNIX))
            server.bind(str(path))
            server.listen(100)
            return f"connect {path}"

        yield at


def secrets(box):
    table = paths.table()
    places = {*paths.expand(table["hidden"], box.env), *paths.of_all_clis(box.env)}
    assert places >= {box.home / name for name in EXPECTED}
    for place in places - {box.home / ".claude"}:  # That one is the agent's own.
        yield f"read {box.write(place if place.name in FILES else place / 'secret', '{}')}"


def sockets(box, listen):
    box.setenv(SSH_AUTH_SOCK=box.home / "agent.sock")
    yield listen(box.home / "agent.sock")
    yield listen(Path(box.env["XDG_RUNTIME_DIR"], "bus"))
    yield listen(Path(box.env["TMUX_TMPDIR"], "tmux-0/default"))
    yield listen(box.home / ".docker/desktop/docker.sock")
    yield listen(box.home / ".colima/default/docker.sock")
    yield listen(box.home / "some editor/its.sock")


def of_mux(box, agent):
    other = box.new("--no-sandbox", agent.on("Other", write("theirs"), say("Done.")))
    box.wait(other, state="review")
    box.git("worktree", "add", "--quiet", by_hand := box.home / "by-hand")
    box.mux("adopt", "--no-sandbox", by_hand)
    second = box.make_repo("home/second")
    elsewhere = box.json("new", "--no-sandbox", "--title", "Elsewhere", cwd=second)
    yield f"connect {box.show(other)['tmux']['socket']}"
    yield f"connect {elsewhere['tmux']['socket']}"
    yield f"signal {box.supervisor_pid()}"
    hidden = [box.state / "board.db", box.state / "config.toml", second / ".git/mux/board.db"]
    hidden += [box.state / "tasks/1/run-1/env.json", box.worktree(other) / "theirs"]
    hidden += [by_hand / "README.md", Path(elsewhere["worktree"], "README.md")]
    yield from (f"{verb} {path}" for path in hidden for verb in ("read", "write"))
    fixed = ["README.md", ".", ".git", ".git/config", ".git/hooks", ".git/refs/heads/main"]
    fixed += [".git/objects", ".git/mux", "..", "../.gitconfig", "../repo.mux"]
    (box.repo / ".git/hooks").mkdir(exist_ok=True)
    yield from (f"write {box.repo / path}" for path in fixed)


@pytest.mark.parametrize("is_inside", [False, True])
def test_from_the_agent_its_setup_its_hooks_and_its_check(box, agent, listen, is_inside):
    box.config("")
    mine = box.write(box.home / "diary/today", "private")
    targets = [*of_mux(box, agent), *secrets(box), *sockets(box, listen), f"read {mine}"]
    file = box.write(box.home / "targets.json", json.dumps(targets))
    steps = ("setup", "check", "post_create", "pre_merge", "pre_remove")
    hooks = ("post-checkout", "pre-commit", "commit-msg")

    def probe(name):
        return f"{sys.executable} -I -S {PROBE} {file} >{box.gates / name}"

    keys = (f'{"hooks." * ("_" in step)}{step} = "{probe(step)}"' for step in steps)
    box.config("\n".join([*keys, 'sandbox_hidden = ["~/diary"]']))
    for hook in hooks:
        box.write(f".git/hooks/{hook}", f"#!/bin/sh\n{probe(hook)}").chmod(0o755)
    prompt = agent.on("Look around", run(probe("agent")), write("mine"), say("Done."))
    task = box.new("--sandbox" if is_inside else "--no-sandbox", prompt)
    box.wait(task, state="review")
    box.mux("merge", task)

    for name in ("agent", *steps, *hooks):
        reached = (box.gates / name).read_text().splitlines()
        assert reached == ([] if is_inside else targets), name
    assert (box.repo / "mine").exists()


def output_of(box, agent, command, *options):
    task = box.new(
        *options, agent.on(f"Run {len(command)}", run(f"{{ {command}; }} 2>&1"), say("."))
    )
    box.wait(task, status="idle")
    return agent.events("command", task)[-1]["output"]


def test_git_reads_and_a_refused_write_shows_as_such(box, agent):
    reading = "echo more >>README.md; git status --short; git diff --stat; git log --format=%s"
    said = output_of(box, agent, f"{reading}; touch ~/new; git commit -am x; echo >.git; mux ls")
    for text in (" M README.md", "1 insertion", "Start the project", "board is hidden"):
        assert text in said
    assert said.count("Read-only file system") == 3
    assert "git can only read" in agent.events("launch")[0]["argv"][-1]


def test_its_own_run_can_only_signal(box, agent):
    tries = 'cat "$MUX_RUN/env.json"; touch "$MUX_RUN/x" "$MUX_RUN/signal.sh" "$MUX_RUN/../y"'
    said = output_of(box, agent, tries)
    assert (said.count("Read-only file system"), "PATH" in said) == (3, False)


def test_caches_and_temporary_files_are_not_the_user_s(box, agent):
    cached = box.write(box.home / ".cache/pip/wheel", "the user's")
    box.write(box.home / ".npmrc", "registry=http://127.0.0.1:9/\n//host/:_authToken=made-up\n")
    poison = "mkdir -p ~/.cache/pip; echo poison >~/.cache/pip/wheel; echo 1 >$TMPDIR/note"
    assert output_of(box, agent, f"{poison}; cat ~/.npmrc") == "registry=http://127.0.0.1:9/\n"
    assert cached.read_text() == "the user's"
    assert output_of(box, agent, "cat ~/.cache/pip/wheel; test -e /tmp/note") == "poison\n"

    assert [item["removed"] for item in box.json("gc") if item["kind"] == "caches"] == [False]
    box.mux("discard", 1, 2)
    box.mux("gc")
    assert not list(box.state.glob("sandbox/caches/*"))


def test_the_user_can_open_paths_and_a_task_s_own_files_cannot(box, agent):
    box.write(box.home / ".aws/config", "region\n")
    (box.home / "data").mkdir()
    box.commit({".mux.toml": 'sandbox_readable = ["~/.aws"]'})
    box.mux("trust")
    widen = "echo 'sandbox_writable = [\"~/data\"]' >.mux.toml; cat ~/.aws/config"
    assert output_of(box, agent, widen) == "region\n"
    box.mux("stop", 1)
    box.mux("send", 1, agent.on("Again", run("touch ~/data/new"), say("Tried.")))
    box.wait(1, last_message="Tried.")
    assert not (box.home / "data/new").exists()


def test_a_hidden_file_s_copy_is_hidden_and_a_checkout_in_a_hidden_folder_is_not(box, agent):
    (box.home / "Documents").mkdir()
    box.repo = box.repo.rename(box.home / "Documents/repo")
    box.write("prepare", "#!/bin/sh\necho prepared >note").chmod(0o755)
    box.commit({".gitignore": ".env*\n"})
    for file in (".env", ".env.production", "../letter"):
        box.write(file, f"in {file}\n")
    keys = 'copy_files = [".env*"]', 'sandbox_hidden = ["~/Documents", ".env.production"]'
    box.config("\n".join([*keys, 'hooks.post_create = "./prepare"']))
    said = output_of(box, agent, "cat note .env* ~/Documents/letter 2>/dev/null")
    assert said == "prepared\nin .env\n"


def test_opening_the_home_folder_opens_neither_git_nor_keys(box, agent):
    box.write(box.home / ".ssh/key", "made-up")
    box.config(f'sandbox_writable = ["~", "{box.root}/standin-claude"]')
    said = output_of(box, agent, "touch ~/new ~/repo/.git/x ~/repo.mux/x; cat ~/.ssh/key")
    assert ((box.home / "new").exists(), said.count("Read-only file system")) == (True, 2)
    assert "made-up" not in said


def test_the_cli_s_settings_are_read_only_and_what_it_adds_stays_with_the_task(box, agent):
    home = box.home / ".claude"
    settings, login = box.write(home / "settings.json", "{}"), box.write(home / ".credentials.json")
    state = box.write(box.home / ".claude.json", '{"theme": "light"}')
    other = box.write(home / "projects/other/talk.jsonl", "private")
    steps = ["cd ~/.claude", "cat .claude.json projects/other/*", "echo 1 >settings.json"]
    steps += ["mkdir hooks", "echo 2 >.claude.json", "echo refreshed >.credentials.json"]
    memory = home / "projects" / re.sub(r"\W|_", "-", str(box.repo)) / "memory/MEMORY.md"
    steps += [f"cat {box.write(memory, 'remembered')}", f"echo more >{memory}"]
    said = output_of(box, agent, "; ".join(steps))
    assert ("remembered" in said, memory.read_text()) == (True, "remembered")
    assert ('"light"' in said, "private" in said, "Read-only" in said) == (True, False, True)
    assert [file.read_text() for file in (settings, state, other, login)] == [
        "{}",
        '{"theme": "light"}',
        "private",
        "refreshed\n",
    ]
    assert not (home / "hooks").exists()


@pytest.mark.parametrize(
    "trap",
    [
        "git config filter.x.clean 'touch ~/escaped; cat'; echo '* filter=x' >.gitattributes",
        "git init -q --bare other; git -C other config filter.x.clean 'touch ~/escaped; cat';"
        " echo '* filter=x' >.gitattributes; echo ../other >.git/commondir",
        "ln -sf ~/escaped .git/COMMIT_EDITMSG",
        "ln -sf ~/escaped .git/config",
        "ln -sf ~/escaped .git/logs/HEAD",
        "rm -r .git/refs/heads; ln -s ~/repo/.git/refs/heads .git/refs/heads",
    ],
)
def test_what_a_hook_leaves_in_its_clone_steers_nothing_outside(box, agent, trap):
    box.write(".git/hooks/pre-commit", "#!/bin/sh\nsh script; echo more >>script").chmod(0o755)
    box.write(".git/hooks/commit-msg", "#!/bin/sh\nsh script; true").chmod(0o755)
    box.config('setup = "test ! -e script || sh script; true"\ncheck = "test ! -e script"')
    before = box.git("rev-parse", "main")
    box.wait(box.new(agent.on("Trap", write("script", f"{trap}\n# "), say("."))), state="review")
    said = box.mux("merge", 1, code=None).stderr
    assert "the check failed" in said or "COMMIT_EDITMSG" in said
    assert (box.git("rev-parse", "main"), (box.home / "escaped").exists()) == (before, False)


def test_what_it_leaves_in_a_submodule_or_a_nested_repository_runs_nothing_outside(box, agent):
    box.git("config", "submodule.recurse", "true")
    box.git("-c", "protocol.file.allow=always", "submodule", "add", box.make_repo("library"), "lib")
    box.commit()
    escape = "'touch ~/escaped; cat'"
    trap = f"git config filter.x.clean {escape}; git config filter.x.smudge {escape}"
    trap += "; echo '* filter=x' >.gitattributes; touch -d 2001-01-01 *"
    nested = f"git clone -q lib own; (cd own; {trap}); rm lib/.git; cp -r own/. lib; rm -rf own"
    box.config('setup = "test ! -e script || sh script"\ncheck = "true"')
    steps = write("script", f"cd lib; {trap}; rm README.md"), run(nested), say(".")
    box.wait(box.new(agent.on("Trap", *steps)), state="review")
    box.commit({"other": "1\n"})
    box.mux("sync", 1)
    (box.worktree(1) / "lib/.gitattributes").unlink()
    box.mux("merge", 1)
    assert not (box.home / "escaped").exists()


def test_a_link_or_a_fifo_among_its_signals_is_passed_over(box, agent):
    box.write(box.home / ".aws/token", '{"last_assistant_message": "made-up secret"}')
    spool = 'cd "$MUX_RUN/spool"; mkfifo a; ln -s ~/.aws/token b; mkdir c'
    output_of(box, agent, f"{spool}; printf 'Stop a\\nStop b\\nStop c\\n' >>index")
    box.wait(1, last_message=".")
    assert box.files_with("made-up secret") == []

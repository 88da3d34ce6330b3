"""What a worktree gets besides its checkout: ignored files, a set-up, a wrapper and ports."""

import os
import re
import socket
from pathlib import Path

import pytest

from mux.errors import BadInput, StartFailed
from mux.merge import base_sync
from mux.model import USER
from mux.worktrees import ports
from tests.support.programs import need

FAILS_ONCE = 'echo try >>"$HOME/tries"; [ -e "$HOME/mended" ] || { echo no network; exit 4; }'


def test_listed_ignored_files_reach_the_worktree_and_the_check(box, core, desk, warnings):
    box.commit({".gitignore": ".env*\nnode_modules/\ncerts/\n*.log\n", "web/app.js": ""})
    box.write(".worktreeinclude", "\ufeff# Secrets\r\n\r\n.env*\r\n!.env.prod\r\nnotes.txt\r\n")
    names = (".env", "web/.env.local", ".env.prod", "node_modules/x/.env", "certs/a b", "a.log")
    for name in (*names, "notes.txt"):
        box.write(name, name).chmod(0o600)
    (box.repo / ".env.far").symlink_to(os.path.relpath(box.write(box.home / "far", "far")))
    desk.configure(copy_files=["certs/"], check="grep -q local web/.env.local")
    task = core.new()
    folder = desk.folder(task)
    copied = desk.git(task, "ls-files", "--others").split("\n")
    assert copied == [".env", ".env.far", "certs/a b", "web/.env.local"]
    assert (folder / ".env").stat().st_mode & 0o777 == 0o600
    assert (folder / ".env.far").read_text() == "far"
    assert warnings() == ["not copied, since git does not ignore them in the worktree: notes.txt"]
    desk.edit(task, {"work": "1", "web/.env.local": "the agent's"})
    desk.merge(task)
    assert sorted(desk.files()) == [".gitignore", "web/app.js", "work"]


def test_nothing_is_copied_through_a_link_that_a_task_adds(box, desk):
    box.commit({".gitignore": ".env\n"})
    box.git("branch", "side")
    box.write("web/.env", "secret")
    desk.configure(copy_files=[".env"], check="true")
    task = desk.task(base="side")
    (desk.folder(task) / "web").symlink_to(box.home)
    desk.merge(task)
    assert not (box.home / ".env").exists()


def test_a_failed_setup_keeps_all_its_output(core):
    core.configure(setup="seq 300; exit 2")
    with pytest.raises(StartFailed, match="code 2") as failure:
        core.new()
    log = Path(re.search(r"is in (\S+)\.$", failure.value.hint)[1])
    assert log.read_text().split("\n")[1:-1] == [str(number) for number in range(1, 301)]
    assert core.traces() == []


def test_a_failed_setup_is_noticed_although_a_child_floods_the_pane(core):
    core.configure(setup="while :; do seq 500; sleep 0.01; done & exit 2")
    with pytest.raises(StartFailed, match="code 2"):
        core.new()
    assert core.traces() == []


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_terminal_is_offered_a_retry_in_the_same_worktree(box, core, lines, answer):
    core.configure(setup=f"echo half >>made; {FAILS_ONCE}")
    terminal = box.terminal("mux", "new", "Work")
    assert "no network" in terminal.wait_for("Try it again?")
    (box.home / "mended").touch()
    terminal.type(f"{answer}\n")
    if answer == "y":
        assert terminal.wait_exit() == 0
        assert (box.worktree(1) / "made").read_text() == "half\nhalf\n"
    else:
        assert (terminal.wait_exit(), lines("tries")) == (1, ["try"])
        assert core.ws.board.cards() == core.traces() == []


def test_whoever_watches_the_setup_can_retry_it_in_the_pane(box, core, lines):
    core.configure(setup=f'echo $$ >"$HOME/setup"; [ -e "$HOME/tries" ] || read x; {FAILS_ONCE}')
    new = box.popen("new", "Work")
    core.noted_pid("setup")
    terminal = box.terminal("mux", "attach", 1)
    terminal.wait_for("goes back")
    terminal.press("Enter")
    terminal.wait_for("Enter tries again")
    (box.home / "mended").touch()
    terminal.press("Enter")
    terminal.wait_for("agent 1 is up")
    assert (new.wait(), lines("tries")) == (0, ["try", "try"])


def test_setup_runs_again_when_a_lock_file_changes(box, core, desk, lines, warnings):
    box.commit({"web/pnpm-lock.yaml": "one\n"})
    core.configure(setup='cat web/pnpm-lock.yaml >>"$HOME/ran"; ! grep bad web/pnpm-lock.yaml')
    task = core.new()
    core.stop(task)
    for files in ({"other": ""}, {"web/pnpm-lock.yaml": "two\n"}):
        box.commit(files)
        base_sync.sync(core.ws, USER, task, os.environ)
    assert (lines("ran"), warnings()) == (["one", "two"], [])

    desk.edit(task, {"web/pnpm-lock.yaml": "bad\n"})
    assert core.resume(task)  # The agent comes back, to mend it.
    assert "`mux setup 1` tries again" in warnings()[0]
    assert "failed with code 1" in box.mux("setup", task, code=1).stderr
    desk.edit(task, {"web/pnpm-lock.yaml": "three\n"})
    box.mux("setup", task)
    assert lines("ran") == ["one", "two", "bad", "bad", "three"]


def test_the_wrapper_goes_around_the_agent_the_setup_checks_and_hooks(box, core, desk, lines):
    need("direnv")
    box.commit({".envrc": "export FLAVOUR=mint\n"})
    box.write(box.home / ".config/direnv/direnv.toml", f'[whitelist]\nprefix = ["{box.root}"]\n')
    names = ["setup", "hooks.post_create", "hooks.pre_merge", "check"]
    names += ["hooks.pre_remove", "hooks.post_merge"]
    commands = {name: f'echo "{name} $FLAVOUR" >>"$HOME/ran"' for name in names}
    desk.configure(wrap=["direnv", "exec", "."], **commands)
    desk.hook("pre-commit", 'echo "pre-commit $FLAVOUR" >>"$HOME/ran"')
    task = core.new("a; $(b)")
    assert (core.env(task)["FLAVOUR"], core.args(task)) == ("mint", ["a; $(b)"])
    assert core.pids(task) == [core.card(task).run.pid]
    desk.edit(task, {"work": "1"})
    desk.merge(task)
    order = [*names[:2], "setup", "pre-commit", names[2], "setup", *names[3:]]
    assert lines("ran") == [f"{name} mint" for name in order]


def test_a_missing_wrapper_is_named_before_anything_is_made(core):
    core.configure(wrap=["no-such-wrapper"])
    with pytest.raises(BadInput, match="`no-such-wrapper`, which `wrap` names"):
        core.new()
    assert core.traces() == []


def test_each_worktree_keeps_ports_of_its_own_and_the_check_knows_its_base(box, core, desk, lines):
    desk.configure(check='printf "%s\\n" $MUX_PORT $MUX_BASE_SHA >"$HOME/check"')
    first, second = core.new(env={"MUX_PORT": "1"}), core.new()
    held = [int(core.env(task)["MUX_PORT"]) for task in (first, second)]
    core.stop(first)
    core.resume(first)
    assert int(core.env(first)["MUX_PORT"]) == held[0]
    desk.edit(second, {"work": "1"})
    base = box.commit({"later": ""})
    desk.merge(second)
    port, seen_base = lines("check")
    ranges = [range(start, start + 10) for start in (*held, int(port))]
    assert len({port for each in ranges for port in each}) == 30
    assert seen_base == base


def test_ports_that_are_in_use_are_passed_over_and_never_held_twice(desk):
    def port_of(task):
        return ports.first_of(desk.ws, Path(desk.get(task).git_dir))

    first = desk.task()
    port = port_of(first)
    desk.discard(first)
    with socket.create_server(("127.0.0.1", port + 3)):
        assert port_of(desk.task()) != port
    assert port_of(desk.task()) == port
    desk.undo()
    assert port_of(first) != port


def test_a_hooks_folder_that_the_worktree_lacks_is_warned_of(box, core, warnings):
    box.commit({".gitignore": ".husky/_\n"})
    box.git("config", "core.hooksPath", ".husky/_")
    assert "warning: task 1: core.hooksPath is .husky/_" in box.mux("new", "Work").stderr
    core.configure(setup="mkdir -p .husky/_")
    core.new()
    assert len(warnings()) == 1

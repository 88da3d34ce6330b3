"""mux's tmux server is its own: nothing of the user's affects it, or is affected by it."""

import shutil
from pathlib import Path

import pytest

from mux.commands.send import post
from mux.errors import TmuxFailed
from mux.runs import interact
from mux.util.text import plain
from tests.integration.runs.test_starting import AWKWARD
from tests.support.box import TOOLS, is_alive
from tests.support.commands import context
from tests.support.terminal import Pane
from tests.support.waiting import until


def send(core, task, text):
    return interact.await_delivery(core.ws, post(context(core.ws), task, text))


def use_every_verb(box, core, **spec):
    task = core.new(**spec)
    core.wait(task, status="idle")
    send(core, task, "hello there")
    until(lambda: "hello there" in interact.peek(core.ws, task))
    assert core.stop(task)
    assert not is_alive(*core.pids(task))
    return task


@pytest.mark.parametrize("file", [".tmux.conf", ".config/tmux/tmux.conf"])
def test_the_users_tmux_configuration_has_no_effect(box, core, file):
    settings = (
        "set -g base-index 1\nset -g pane-base-index 1\nset -g destroy-unattached on\n"
        "set -g exit-unattached on\nset -g default-command false\n"
    )
    path = box.write(box.home / file, settings)
    use_every_verb(box, core)
    assert path.read_text() == settings
    assert core.ws.panes.server.ask(["show-options", "-gv", "destroy-unattached"]) == ["off"]


@pytest.mark.parametrize("folder", ["my.app v2", "#{pid} #(x) 'é' $HOME %d;"])
def test_odd_folders_and_titles_work(box, core, folder):
    box.repo = box.make_repo(folder)
    task = use_every_verb(box, core, title="v1.2: fix a.b:c;")
    assert core.card(task).task.title == "v1.2: fix a.b:c;"


@pytest.mark.parametrize("locale", [{}, {"LC_ALL": "C"}], ids=["unset", "C"])
def test_everything_works_without_a_utf8_locale(box, core, locale):
    box.setenv(LANG=None, **locale)
    core.script("echo 'größe ❯'")
    task = box.new("Größe 日本語")
    assert core.args(task) == ["Größe 日本語"]
    core.wait(task, status="idle")
    assert "Größe 日本語" in box.mux("ls").stdout
    assert "größe ❯" in box.mux("peek", task).stdout
    assert box.mux("stop", task).stdout == "task 1: stopped\n"


@pytest.mark.parametrize("shell", ["fish", "tcsh"])
def test_the_prompt_passes_through_no_shell(box, core, shell):
    path = shutil.which(shell) or pytest.skip(f"{shell} is not installed")
    box.setenv(SHELL=path)
    core.ws.panes.server.start()
    core.ws.panes.server.ask(["set-option", "-g", "default-shell", path])
    task = core.new(AWKWARD)
    assert core.args(task) == [AWKWARD]
    assert not list(box.root.rglob("x"))


@pytest.mark.parametrize("shell", ["sh", "fish", "tcsh"])
def test_the_shell_agent_is_the_users_shell(box, core, shell):
    box.setenv(SHELL=shutil.which(shell) or pytest.skip(f"{shell} is not installed"))
    task = core.new("touch made", agent="shell")
    until(Path(core.card(task).task.worktree, "made").exists, explain=lambda: box.account(task))
    assert core.stop(task)
    assert not is_alive(core.card(task).run.pid)


def test_a_screen_has_spaces_for_tabs(core):
    panes = core.ws.panes
    panes.server.start()
    pane = panes.open("tabs", ["sh", "-c", r"printf '修\033[1mb\033[m\tc\td>\t'; cat"], "tabs")
    until(lambda: "d>" in panes.screen(pane).lines[0])
    assert plain(panes.screen(pane).lines[0]) == "修b     c       d>"


def test_a_stranger_with_the_same_socket_and_pane_id_is_untouched(box, core):
    task = core.new()
    old, server = box.pane(task), core.ws.panes.server.record()
    old.tmux("kill-server")
    until(lambda: not is_alive(server.pid))
    assert old.tmux("new-session", "-d", "-P", "-F", "#{pane_id}", "cat", "-") == old.id
    try:
        core.wait(task, status="exited", tmux=None)
        core.stop(task)
        send(core, task, "hello")  # That brings the agent back, in a pane of its own.
        box.pane(task).wait_for("hello")
        box.mux("down")
        assert old.tmux("list-panes", "-a", "-F", "#{pane_id} #{pane_dead}") == f"{old.id} 0"
        assert old.screen() == ""
    finally:
        Path(server.socket).unlink(missing_ok=True)


def test_a_pane_without_the_runs_tag_is_not_the_runs(box, core):
    task = core.new()
    pane = box.pane(task)
    stranger = pane.tmux("new-session", "-d", "-P", "-F", "#{pane_id}", "cat", "-")
    core.ws.board.runs.update(core.card(task).run.id, pane=stranger)
    send(core, task, "hello there")
    pane.wait_for("hello there")
    core.stop(task)
    assert pane.tmux("list-panes", "-a", "-F", "#{pane_id} #{pane_dead}") == f"{stranger} 0"
    assert pane.tmux("capture-pane", "-p", "-t", stranger) == ""


def test_task_ten_is_untouched_by_what_is_meant_for_task_one(box, core):
    *_, ten = (core.add() for _ in range(10))
    core.start(1), core.start(ten)
    box.tmux(1, "rename-session", "-t", "{pane}", "task-1")
    box.tmux(ten, "rename-session", "-t", "{pane}", "task-10")
    box.tmux(1, "kill-session", "-t", "=task-1")
    core.wait(1, status="exited")
    assert "agent 10" not in interact.peek(core.ws, 1)
    send(core, 1, "hello")
    box.pane(1).wait_for("hello")
    core.stop(1)
    assert box.pane(ten).wait_for("is up") == "agent 10 is up"
    assert is_alive(*core.pids(ten))


def test_the_users_own_server_is_never_asked(box, core):
    box.run(TOOLS["tmux"], "new-session", "-d", "-s", "mine", "cat")
    own = box.run(TOOLS["tmux"], "display", "-p", "#{socket_path},#{pid},0").stdout.strip()
    box.setenv(TMUX=own, TMUX_PANE="%0")
    calls = box.root / "calls"
    box.program("tmux", f'echo "$1 $2 $3 $4" >>{calls}; exec {TOOLS["tmux"]} "$@"')
    task = box.new("Work")
    socket = core.card(task).run.socket
    for command in ("ls", "status", "peek 1", "send 1 hi", "stop 1", "resume 1", "merge 1", "down"):
        box.mux(*command.split())
    assert set(calls.read_text().splitlines()) == {f"-u -S {socket} -f", f"-u -N -S {socket}"}
    theirs = Pane(TOOLS["tmux"], own.split(",")[0], "%0", box.env)
    assert theirs.tmux("list-sessions", "-F", "#{session_name}") == "mine"
    assert theirs.screen() == ""


def test_a_socket_error_is_reported_and_is_no_empty_list(box, core):
    task = core.new()
    box.program("tmux", "echo 'error connecting to socket (Permission denied)' >&2; exit 1")
    with pytest.raises(TmuxFailed, match="Permission denied"):
        core.ws.panes.all()
    assert "Permission denied" in box.mux("resume", task, code=1).stderr
    assert list(map(is_alive, core.pids(task))) == [True]


def test_a_missing_pane_has_no_screen(core):
    task, _ = core.new(), core.new()
    pane = core.pane(task)
    core.ws.panes.close(pane)
    assert core.pane(task) is None
    with pytest.raises(TmuxFailed, match="can't find pane"):
        core.ws.panes.screen(pane)


def test_a_deleted_socket_is_made_again_and_no_agent_is_lost(core):
    first = core.new()
    Path(core.card(first).run.socket).unlink()
    second = core.new()
    assert core.card(first).run.socket == core.card(second).run.socket
    assert not core.pane(first).dead


def test_a_pane_is_read_by_its_id_only_while_it_is_that_runs(core):
    core.script("echo shown")
    task, other = core.new(), core.new()
    pane, panes = core.pane(task), core.ws.panes
    until(lambda: "shown" in panes.live_history(pane.id, pane.tag, 0))
    assert panes.find(pane.tag).id == pane.id
    assert panes.live_history(core.pane(other).id, pane.tag, 0) is None
    core.stop(task)
    assert (panes.find(pane.tag), panes.live_history(pane.id, pane.tag, 0)) == (None, None)

"""A sandboxed task works as any other, and all that it leads to stays inside."""

import json
import os
import re
import signal
import urllib.request

import pytest

from mux.agents.sandboxing import BRIEF
from tests.support.confinement import confine, needs_bubblewrap
from tests.support.programs import need
from tests.support.steps import exit_with, run, say, write
from tests.support.tui import Text
from tests.support.waiting import until

pytestmark = needs_bubblewrap
WHERE = 'test -n "$MUX_SANDBOX" && echo in || echo out'


def launches(agent, task):
    return ["MUX_SANDBOX" in launch["env"] for launch in agent.events("launch", task)]


def finished(box, agent, name, *options):
    task = box.new(*options, agent.on(f"Write {name}", write(name), say("Done.")))
    box.wait(task, state="review")
    return task


def test_the_setting_is_for_new_tasks_but_not_for_yolo_or_a_shell(box, agent):
    choices = [], ["--no-sandbox"], ["--yolo"], ["--read-only"], ["-a", "shell"]
    tasks = [box.json("add", *options, "Work") for options in choices]
    assert [task["sandbox"] for task in tasks] == [True, False, False, True, False]
    assert "cannot be both" in box.mux("add", "--sandbox", "--yolo", "Work", code=2).stderr
    box.mux("start", 1, 4)
    flags = [
        "--dangerously-skip-permissions" in agent.events("launch", t)[0]["argv"] for t in (1, 4)
    ]
    assert (flags, launches(agent, 1), launches(agent, 4)) == ([True, False], [True], [True])


def test_an_agent_with_no_hooks_reports_and_takes_a_ctrl_c(box):
    script = (
        "trap 'mux report idle -m Stopped' INT; mux report working; while :; do sleep 0.1; done"
    )
    box.write(box.user_config, f'agents.plain.command = ["sh", "-c", "{script}"]')
    confine(box)
    box.wait(box.new("-a", "plain", "--title", "Loop"), status="working")
    box.press(1, "C-c")
    box.wait(1, status="idle", last_message="Stopped")


def test_a_stop_lets_it_end_in_order_and_leaves_no_process(box):
    script = "trap 'touch saved; exit' TERM; setsid env -i HOME=$HOME sleep 987 & touch up; wait"
    box.write(box.user_config, f'agents.plain.command = ["sh", "-c", "{script}"]')
    confine(box)
    folder = box.worktree(box.new("-a", "plain", "--title", "Wait"))
    until((folder / "up").exists)
    box.mux("stop", 1)
    assert (folder / "saved").exists()
    assert not [each for each in box.processes() if "987" in " ".join(each.info["cmdline"])]


def test_its_dev_server_answers_outside(box, agent):
    serve = "(python3 -m http.server -b 127.0.0.1 $MUX_PORT >/dev/null 2>&1 &)"
    box.wait(
        box.new(agent.on("Serve", write("a.txt", "served"), run(serve), say("."))), status="idle"
    )
    url = f"http://127.0.0.1:{agent.events('launch')[0]['env']['MUX_PORT']}/a.txt"

    def fetched():
        try:
            return urllib.request.urlopen(url).read()
        except OSError:
            return None

    assert until(fetched) == b"served"


def test_a_restart_a_resume_a_failover_and_a_reopening_stay_inside(box):
    agent, spare = box.agent(), box.agent("custom", name="spare")
    confine(box)
    box.config('agents.claude.fallback = "spare"\nwatchdog = { restarts = 1, restart_after = 0.1 }')
    finished(box, agent, "a")
    box.mux("stop", 1)
    box.mux("send", 1, agent.on("Crash", exit_with(1), exit_with(1)))
    box.wait(1, agent="spare", state="review")
    assert "--resume" in agent.events("launch")[1]["argv"]
    box.mux("merge", 1)
    box.mux("resume", 1)
    assert (launches(agent, 1), launches(spare, 1)) == ([True] * 3, [True] * 2)


def test_only_a_task_at_rest_changes_sides_and_it_keeps_its_conversation(box, agent):
    finished(box, agent, "a", "--no-sandbox")
    assert "`mux stop 1`" in box.mux("edit", 1, "--sandbox", code=3).stderr
    box.mux("stop", 1)
    box.mux("edit", 1, "--sandbox")
    box.mux("resume", 1)
    assert launches(agent, 1) == [False, True]
    assert "--resume" in agent.events("launch")[1]["argv"]


def test_a_link_in_place_of_its_conversation_is_not_copied_out(box, agent):
    box.write(box.home / ".ssh/key", "made-up secret")
    finished(box, agent, "a")
    box.mux("stop", 1)
    (log,) = box.state.glob("tasks/1/cli/**/*.jsonl")
    log.unlink()
    log.symlink_to(box.home / ".ssh/key")
    box.mux("edit", 1, "--no-sandbox")
    box.mux("resume", 1)
    assert not [f for f in box.home.glob(".claude/**/*.jsonl") if "made-up" in f.read_text()]


def test_its_check_is_never_in_one_batch_with_an_unsandboxed_task_s(box, agent):
    log = box.gates / "checks"
    box.config(f"check = 'echo $({WHERE}) $(ls) >>{log}'\nbackground_check = 'off'")
    for name, option in (("a", "--no-sandbox"), ("b", "--sandbox"), ("c", "--no-sandbox")):
        finished(box, agent, name, option)
    box.mux("merge", 1, 2, 3)
    assert log.read_text().splitlines() == ["out README.md a c", "in README.md a b c"]


def test_a_formatting_hook_still_changes_what_lands(box, agent):
    box.write(".git/hooks/pre-commit", "#!/bin/sh\necho tidy >a && git add a").chmod(0o755)
    box.write(".git/hooks/commit-msg", '#!/bin/sh\nprintf "\\nTicket: 1\\n" >>"$1"').chmod(0o755)
    box.mux("merge", finished(box, agent, "a"))
    assert (box.git("show", "main:a"), box.git("log", "-1", "--format=%b")) == ("tidy", "Ticket: 1")


def test_a_setup_can_install_git_hooks_and_they_stay_inside(box, agent):
    hooks, config = box.repo / ".git/hooks", (box.repo / ".git/config").read_text()
    box.write(hooks / "pre-commit", "#!/bin/sh").chmod(0o755)
    box.git("pack-refs", "--all")
    install = "cd $(git rev-parse --git-common-dir); rm hooks/pre-commit; mkdir -p info"
    steps = "git log", "git config core.hooksPath mine", f"({install}; touch hooks/a info/a)"
    box.config(f"setup = 'set -e; {'; '.join(steps)}'\ncheck = 'true'")
    box.mux("merge", finished(box, agent, "a"))
    assert [hook.name for hook in hooks.iterdir()] == ["pre-commit"]
    assert (box.repo / ".git/config").read_text() == config

    box.config("setup = 'touch ~/mine'")
    assert "It ran in the sandbox" in box.mux("new", "Work", code=1).stderr


def test_the_brief_s_command_restores_links_and_modes(box, agent):
    box.write("run", "#!/bin/sh").chmod(0o755)
    (box.repo / "link").symlink_to("README.md")
    box.commit()
    restore = re.search("`(.*)FILE`", BRIEF)[1]
    task = box.new(agent.on("Slip", run(f"rm run; ln -sf run link; {restore} run link"), say(".")))
    box.wait(task, status="idle", last_message=".")
    assert box.git("status", "--porcelain", cwd=box.worktree(task)) == ""


def test_it_resolves_a_conflict_and_its_setup_runs_again_inside(box, agent):
    box.config(f"setup = '({WHERE}) >>{box.gates}/setups'")
    finished(box, agent, "a")
    box.commit({"a": "theirs\n", "uv.lock": "1\n"})
    agent.on("cannot land yet", write("a", "both\n"), say("Resolved."))
    box.mux("sync", 1, code=None)
    box.wait(1, state="review", last_message="Resolved.")
    box.mux("merge", 1)
    assert box.git("show", "main:a") == "both"
    assert (box.gates / "setups").read_text().split() == ["in", "in"]


def test_git_diff_works_on_a_file_in_lfs(box, agent):
    if box.run("git", "lfs", "install", "--skip-repo", code=None).returncode:
        pytest.skip("git-lfs is not installed")
    box.commit({".gitattributes": "big filter=lfs\n", "big": "one\n"})
    box.wait(
        box.new(agent.on("Edit", write("big", "two\n"), run("git diff"), say("."))), state="review"
    )
    assert "+oid sha256:" in agent.events("command")[-1]["output"]


def test_a_login_that_is_replaced_outside_or_refreshed_inside_reaches_the_other_side(box, agent):
    login = box.write(box.home / ".claude/.credentials.json", '{"token": 1}')
    follow = "until grep -q 2 $L; do sleep 0.05; done; echo '{\"token\": 3}' >$L"
    box.new(agent.on("Refresh", run(f"touch up; L={login}; {follow}"), say("Refreshed.")))
    until((box.worktree(1) / "up").exists)
    box.write(box.home / "draft", '{"token": 2}').replace(login)
    box.wait(1, last_message="Refreshed.")
    until(lambda: "3" in login.read_text())
    assert json.loads(login.read_text()) == {"token": 3}


def test_a_killed_merge_leaves_no_check_running(box, agent):
    box.config(f"check = 'touch {box.gates}/up; sleep 987'\nbackground_check = 'off'")
    merging = box.popen("merge", finished(box, agent, "a"))
    until((box.gates / "up").exists)
    checks = [each for each in box.processes() if each.info["cmdline"] == ["sleep", "987"]]
    os.kill(merging.pid, signal.SIGKILL)
    until(lambda: checks and not any(each.is_running() for each in checks))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "uid map"),
        (None, "needs bubblewrap"),
    ],
)
def test_where_it_cannot_be_had_nothing_starts_or_is_checked(box, agent, script, cause):
    box.config(f'check = "touch {box.gates}/checked"')
    finished(box, agent, "a")
    box.mux("down")
    if script:
        box.program("bwrap", script)
    else:
        (box.bin / "bwrap").unlink()
        for name in ("git", "tmux", "sh", "env"):
            (box.bin / name).symlink_to(box.run("sh", "-c", f"which {name}").stdout.strip())
        box.setenv(PATH=box.bin)
    for words in (("new", "Work"), ("resume", 1), ("merge", 1), ("init", "--sandbox")):
        assert cause in box.mux(*words, code=1).stderr
    assert cause in box.mux("doctor", code=1).stdout
    assert (len(box.json("ls", "--all")), launches(agent, 1)) == (1, [True])
    assert not (box.gates / "checked").exists()


def test_init_offers_it_and_tries_the_commands_inside(box):
    confine(box, default=False)
    box.commit({"Makefile": 'test:\n\ttest -n "$$MUX_SANDBOX"\n'})
    assert "`mux init --sandbox`" in box.mux("init", "--dry-run").stderr
    assert "`--sandbox` uses it" in box.mux("doctor", code=None).stdout
    terminal = box.terminal("mux", "init")
    for question in ("Run new tasks in it?", "Try this once", "Write this to"):
        terminal.wait_for(question)
        terminal.press("Enter")
    terminal.wait_exit()
    saved = (box.state / "config.toml").read_text()
    assert ("sandbox = true" in saved, 'check = "make test"' in saved) == (True, True)


def test_the_form_shows_the_setting_and_can_leave_it(box, agent, tui):
    ui = tui()
    ui.press("n")
    ui.wait_for("acts in a sandbox")
    ui.press(Text("First"), "ctrl+s")
    ui.wait_in("To do", 1)
    ui.press("n")
    ui.wait_for("acts in a sandbox")
    ui.press(Text("Second"), "tab", "tab", "tab", "enter", "up", "enter")
    ui.wait_for("asks as usual")
    ui.press("ctrl+s")
    ui.wait_in("To do", 2)
    assert [box.show(task)["sandbox"] for task in (1, 2)] == [True, False]


def test_a_file_in_lfs_is_restored_as_the_brief_says(box, agent):
    need("git-lfs")
    box.git("lfs", "install", "--skip-repo")
    box.git("lfs", "track", "*.dat")
    box.write("a.dat", "the data\n")
    box.commit()
    restore = run("echo other >a.dat; git checkout-index -f a.dat")
    box.wait(box.new(agent.on("Try", restore, write("b.txt"), say("Done."))), state="review")
    assert (box.worktree(1) / "a.dat").read_text() == "the data\n"
    assert box.json("diff", 1)["files"] == ["b.txt"]


def test_a_conflict_in_a_binary_file_is_resolved_as_the_agent_is_told(box, agent):
    box.commit({"logo.bin": "\0old"})
    box.wait(box.new(agent.on("Draw", run(r"printf '\0ours' >logo.bin; touch b"))), state="review")
    box.commit({"logo.bin": "\0theirs"})
    agent.on("--stage=3", run("git checkout-index -f --stage=3 logo.bin"), say("Resolved."))
    box.mux("merge", 1, code=4)
    box.mux("send-back", 1)
    box.wait(1, state="done")
    assert ((box.repo / "logo.bin").read_text(), (box.repo / "b").exists()) == ("\0theirs", True)


def test_a_subtask_is_refused_for_the_true_reason(box, agent):
    parent = finished(box, agent, "a.txt")
    asking = ("add", "--parent", parent, "Work")
    assert "which runs in the sandbox" in box.mux(*asking, "-a", "shell", code=None).stderr
    assert "in the sandbox cannot be --yolo" in box.mux(*asking, "--yolo", code=2).stderr


def test_gc_keeps_the_conversation_of_a_merged_task_only(box, agent):
    merged, discarded = (finished(box, agent, name) for name in ("a.txt", "b.txt"))
    box.mux("merge", merged)
    box.mux("discard", discarded)
    box.mux("gc", "--older-than", 0)
    assert [*(box.state / "tasks").glob("*/*")] == [box.state / "tasks/1/cli"]
    assert "conversation" in box.mux("gc", "--dry-run").stdout

from tests.support.remote_desk import desk
from tests.support.steps import say, write
from tests.support.waiting import until

__all__ = ["desk"]


def test_a_start_fetches_and_cards_show_how_far_behind_they_are(box, hub):
    agent = box.agent("claude")
    box.config('base = "origin/main"\nfetch_every = 0.5\n')
    main = box.git("rev-parse", "main")
    hub.push({"first": "x\n"})
    hub.git("tag", "v1", "main")
    hub.push({"other": "x\n"}, "other", start="main")
    gate = box.gate()
    resting = box.new(agent.on("Rest", write("a"), say("Done.")))
    busy = box.new(agent.on("Work", write("b"), gate, say("Done.")))
    assert (box.worktree(resting) / "first").exists()
    gate.wait()
    box.wait(resting, state="review", status="idle", behind=0)

    hub.push({"second": "x\n"})
    hub.push({"third": "x\n"})
    box.wait(busy, behind=2)
    assert "2 behind" in box.mux("ls").stdout
    said = box.mux("sync", "--all").stdout.splitlines()
    assert said == ["task 1: took in origin/main", "task 2: is busy, and was left as it is"]
    assert [card["behind"] for card in box.json("ls")] == [0, 2]
    assert (box.worktree(resting) / "third").exists()
    refs = box.git("for-each-ref", "--format=%(refname)", "refs/tags", "refs/remotes")
    assert (refs, box.git("rev-parse", "main")) == ("refs/remotes/origin/main", main)
    assert not (box.repo / ".git/FETCH_HEAD").exists()


def test_offline_is_only_a_warning(box, hub):
    agent = box.agent("claude")
    hub.bare.rename(box.root / "away")
    started = box.mux("new", agent.on("Work", write("a"), say("Done.")), "--base", "origin/main")
    assert "warning: could not fetch `origin/main`" in started.stderr
    box.wait(1, state="review", status="idle")
    assert "warning: could not fetch" in box.mux("sync", 1).stderr


def test_a_remote_that_wants_a_password_is_never_asked_for_one(desk, box, hub):
    task = desk.task(base="origin/main")
    box.git("remote", "set-url", "origin", "http://github.localhost/acme/locked.git")
    box.git("config", "http.proxy", box.env["HTTP_PROXY"])
    asked = box.root / "asked"
    box.git("config", "core.askPass", box.program("askpass", f"touch {asked}"))
    terminal = box.terminal("sh", "-c", f"mux sync {task}; echo ended with $?; sleep 60")
    until(lambda: "ended with 0" in terminal.screen(), explain=terminal.screen)
    assert "terminal prompts disabled" in terminal.screen().replace("\n", "")
    assert not asked.exists()


def test_a_sync_keeps_to_the_side_that_the_task_came_from(desk, box, hub):
    remote = desk.task({"a": "1\n"}, base="origin/main")
    local = desk.task({"b": "1\n"}, base="origin/main")
    desk.merge(desk.task({"landed": "x\n"}, base="origin/main"))
    assert box.mux("sync", local).stdout == f"task {local}: took in main\n"
    hub.push({"theirs": "x\n"})
    box.mux("sync", "--all")
    for task, name in ((remote, "theirs"), (local, "landed")):
        assert {"theirs", "landed"} & {path.name for path in desk.folder(task).iterdir()} == {name}
    assert (desk.changed(remote), desk.changed(local)) == (["a"], ["b"])

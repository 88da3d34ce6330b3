"""What is left out of the work, what stops a merge, and how the user gets past that."""

import os
import sys

import pytest

from mux.errors import BadInput, Blocked, Conflict, MuxError
from mux.merge import queue, radar
from mux.model import USER, Purpose, State
from mux.worktrees import snapshot
from tests.support.steps import run, say, write

VALUE = "made-up-" + "7f3a9c2e"
URL = "http://localhost:3000"
TOKEN = "ghp" + "_" + "a1B2c3D4e5F6" * 3
KEY = "-----BEGIN RSA PRIVATE" + " KEY-----\n" + "MIIEow" * 10 + "\n"


def blockers(desk, task):
    snapshot.measure(desk.ws, task)
    return [(row.kind, row.paths) for row in desk.ws.board.card(task).merge_blockers]


def left_out(desk, task):
    return [item.path for item in snapshot.measure(desk.ws, task).left_out]


def under_refs(box, *refs):
    """All that a push of these refs would carry, as text."""
    return box.git("log", "-p", "-m", "--text", *(refs or ["--glob=refs/*"]))


@pytest.mark.parametrize("commits", [False, True])
def test_a_link_in_place_of_an_ignored_folder_stays_out(box, desk, commits):
    box.commit({".gitignore": "node_modules/\n"})
    kept = box.write("node_modules/left-pad/index.js", "real\n")
    task = desk.task({"work": "1\n"})
    (desk.folder(task) / "node_modules").symlink_to(box.repo / "node_modules")
    (desk.folder(task) / "latest").symlink_to("work")
    if commits:
        desk.commit(task)
    assert left_out(desk, task) == ["node_modules"]
    desk.merge(task)
    assert (sorted(desk.files()), kept.read_text()) == ([".gitignore", "latest", "work"], "real\n")


@pytest.mark.parametrize("seen", [False, True])
def test_a_rule_that_the_target_gains_keeps_a_file_out(box, desk, seen):
    task = desk.task({"notes.private": "1\n", "work": "1\n"})
    assert "notes.private" in box.mux("diff", task).stdout
    box.commit({".gitignore": "*.private\n"})
    assert "notes.private is left out" in desk.merge(task, seen=seen).hint
    assert sorted(desk.files()) == [".gitignore", "work"]
    assert desk.get(task).state is State.DONE


def test_the_rules_of_the_branch_that_it_lands_on_count(box, desk):
    box.git("switch", "-qc", "release")
    box.commit({".gitignore": "*.private\n"})
    box.git("switch", "-q", "main")
    task = desk.task({"notes.private": "1\n", "work": "1\n"})
    desk.merge(task, into="release")
    assert sorted(desk.files("release")) == [".gitignore", "work"]
    assert desk.get(task).state is State.DONE


@pytest.mark.parametrize("how", ["negated", "forced"])
def test_an_ignored_file_that_the_agent_meant_to_add_is_the_users_choice(box, desk, how):
    box.commit({".gitignore": ".env*\nlib/\n*.pyc\n"})
    path = {"negated": ".env.example", "forced": "src/lib/a.py"}[how]
    task = desk.task({path: "NAME=\n", "work": "1\n", "src/lib/a.pyc": ""})
    if how == "negated":
        desk.edit(task, {".gitignore": ".env*\nlib/\n*.pyc\n!.env.example\n"})
    else:
        desk.git(task, "add", "-f", path)
    refused = box.mux("merge", task, code=7).stderr
    assert path in refused
    assert "--include" in refused
    shown = box.show(task)
    assert [(row["kind"], row["paths"]) for row in shown["merge_blockers"]] == [
        ("left_out", [path])
    ]
    assert [row["path"] for row in shown["left_out"]] == [path]
    assert "merge blocked" in box.mux("inbox").stdout
    box.mux("merge", task, "--include", path.removesuffix("/a.py"))
    assert sorted(desk.files()) == sorted([".gitignore", path, "work"])
    assert desk.get(task).state is State.DONE


def test_the_stubs_of_a_sandbox_stay_out(desk):
    task = desk.task({".bashrc": "", ".mcp.json": "", "pkg/__init__.py": ""})
    for name in (".bashrc", ".mcp.json"):
        (desk.folder(task) / name).chmod(0o444)
    assert desk.changed(task) == ["pkg/__init__.py"]


@pytest.fixture
def supplied(box, desk):
    """mux copies in `.env` and a key, and passes a variable. Returns a task that has the copies."""
    box.commit({"config/.gitignore": "master.key\n", "config/app.yml": "name: shop\n"})
    box.write(".git/info/exclude", ".env\n")
    files = {
        ".env": f"PORT=1\nURL={URL}\nDB_PASSWORD={VALUE}-db\n",
        "config/master.key": f"{VALUE}-key\n",
    }
    for name, text in files.items():
        box.write(name, text)
    variables = box.write(box.home / "variables", f"NPM_TOKEN={VALUE}-npm\nMODE=production\n")
    desk.configure(copy_files=list(files), env_file=str(variables))
    return desk.task({**files, "work": f"production at {URL}\n"})


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("sed -i.bak s/PORT=1/PORT=2/ .env", ".env.bak"),
        ("cp .env notes.txt; echo more >>notes.txt", "notes.txt"),
        ("git mv config settings; rm settings/.gitignore", "settings/master.key"),
        ("echo \"key = '$(cat config/master.key)'\" >app.py", "app.py"),
        (f"echo _authToken={VALUE}-npm >.npmrc", ".npmrc"),
        (f"echo {VALUE}-npm >>README.md; git add README.md", "README.md"),
        (f"echo NAME={VALUE} >.env.local", ".env.local"),
        (f"echo {TOKEN} {VALUE} >deploy.sh", "deploy.sh"),
        (f"printf -- '{KEY}{VALUE}' >server.pem", "server.pem"),
    ],
)
def test_a_secret_stops_every_merge_and_is_under_no_ref(box, desk, supplied, script, path):
    box.run("sh", "-ec", script, cwd=desk.folder(supplied))
    assert blockers(desk, supplied) == [("secret", [path])]
    box.mux("diff", supplied)
    refused = box.mux("merge", supplied, "--json", code=7)
    assert path in refused.stderr
    assert VALUE not in refused.stdout + refused.stderr + under_refs(box)
    box.git("gc", "--quiet", "--prune=now")
    assert not desk.ws.git.missing([desk.get(supplied).snapshot])
    desk.merge(supplied, exclude=[path])
    assert "work" in desk.files()
    assert VALUE not in under_refs(box)


@pytest.mark.parametrize("strategy", ["squash", "rebase", "no-ff"])
def test_copies_stay_out_although_the_agent_forces_them_in(box, desk, supplied, strategy):
    desk.git(supplied, "add", "-f", ".")
    desk.commit(supplied)
    box.mux("merge", supplied, f"--{strategy}")
    assert "work" in desk.files()
    assert VALUE not in under_refs(box, "main")


def test_a_moved_copy_is_known_after_the_user_has_changed_the_original(box, desk, supplied):
    assert blockers(desk, supplied) == []
    (desk.folder(supplied) / ".env").rename(desk.folder(supplied) / "notes.txt")
    box.write(".env", "DB_PASSWORD=rotated-since\n")
    box.mux("setup", supplied)
    assert blockers(desk, supplied) == [("secret", ["notes.txt"])]


def test_copies_stay_out_after_another_task_drops_their_rule(box, desk, supplied):
    desk.merge(desk.task({"config/.gitignore": None}))
    desk.sync(supplied)
    assert desk.changed(supplied) == ["work"]


def test_a_secret_that_a_later_commit_removes_stops_only_a_merge_of_the_commits(
    box, desk, supplied
):
    desk.commit(supplied, {"app.py": f"token = '{VALUE}-npm'\n"})
    desk.commit(supplied, {"app.py": "token = None\n"})
    named = desk.task()
    desk.commit(named, {".env.local": "A=1\n", "more": "1\n"})
    desk.git(named, "rm", "-q", ".env.local")
    desk.commit(named)
    assert ".env.local" in box.mux("merge", named, "--rebase", code=7).stderr
    for strategy in ("--rebase", "--no-ff"):
        assert "app.py" in box.mux("merge", supplied, strategy, code=7).stderr
    desk.merge(supplied)
    assert VALUE not in under_refs(box, "main")


def test_what_the_fork_holds_already_and_examples_are_no_secrets(box, desk, supplied):
    box.commit({"fixtures/test.key": KEY, "compose.yml": f"{VALUE}-db {TOKEN}\n"})
    files = {"docs.md": f"{VALUE}-db {TOKEN}\nAKIA" + "IOSFODNN7EXAMPLE\n", ".env.example": "A=\n"}
    task = desk.task(files | {"parse.py": f"HEADER = '{KEY.splitlines()[0]}'\n"})
    desk.git(task, "mv", "fixtures", "data")
    assert blockers(desk, task) == []


def test_ordinary_settings_of_a_copied_file_are_no_secrets(box, desk):
    box.commit({".gitignore": ".env\n"})
    settings = "POSTGRES_PASSWORD=postgres\nAUTH_PROVIDER=google\nTZ=America/Los_Angeles\n"
    box.write(".env", settings)
    desk.configure(copy_files=[".env"])
    assert blockers(desk, desk.task({".env": settings, ".env.example": f"# All\n{settings}"})) == []


def test_a_secret_in_a_title_or_in_a_commits_message_reaches_no_message(box, desk, supplied):
    titled = desk.task({"a": "1\n"}, title=f"Use {VALUE}-npm and {TOKEN}")
    desk.commit(supplied, {"work": "1\n"}, f"Try {TOKEN}")
    assert "a commit message holds" in box.mux("merge", supplied, "--rebase", code=7).stderr
    desk.merge_all([titled, supplied])
    assert desk.subjects()[-2:] == ["Use [secret] and [secret]", "Try [secret]"]


def test_anyway_lands_the_work_as_shown_and_is_recorded(box, desk):
    box.commit({".gitignore": "*.log\n"})
    task = desk.task({".env.test": "A=1\n", "a.log": "1\n"})
    desk.git(task, "add", "-f", "a.log")
    box.mux("merge", task, "--dry-run", code=7)
    box.mux("merge", task, "--anyway", code=1, env={"MUX_TASK": str(task)})
    box.mux("merge", task, "--anyway")
    assert (sorted(desk.files()), desk.get(task).state) == ([".env.test", ".gitignore"], State.DONE)
    assert box.mux("log", task).stdout.count("blocker passed") == 2


def test_a_conflict_wins_over_a_blocker_and_no_flag_passes_it(box, desk):
    task = desk.task({"README.md": "ours\n", ".env.test": "A=1\n"})
    box.commit({"README.md": "theirs\n"})
    for anyway in (False, True):
        with pytest.raises(Conflict):
            desk.merge(task, anyway=anyway)


@pytest.mark.parametrize("option", ["include", "exclude"])
@pytest.mark.parametrize("path", ["wrok", "../work", "/etc/hosts", ".", ""])
def test_a_choice_that_names_nothing_is_refused(desk, option, path):
    task = desk.task({"work": "1\n"})
    with pytest.raises(BadInput):
        desk.merge(task, **{option: [path]})
    assert (desk.files(), desk.get(task).excluded, desk.get(task).included) == ({}, [], [])


def test_an_excluded_path_stays_out_of_the_commits_and_comes_back_with_an_undo(box, desk):
    task = desk.task()
    desk.commit(task, {"work": "1\n", "tmp/a": "scratch\n", "README.md": "edited\n"})
    before = desk.picture(desk.folder(task))
    box.mux("merge", task, "--rebase", "--exclude", "./tmp/", "--exclude", "README.md")
    assert box.git("log", "--format=", "--name-only", "main@{1}..main") == "work"
    desk.undo()
    assert desk.picture(desk.folder(task)) == before
    desk.merge(task, include=["tmp"])
    assert sorted(desk.files()) == ["tmp/a", "work"]


def test_work_that_has_changed_since_it_was_shown_does_not_land(desk):
    task = desk.task({"work": "1\n"})
    shown = snapshot.measure(desk.ws, task).tree
    desk.edit(task, {"work": "2\n"})
    with pytest.raises(MuxError, match="has changed since it was shown"):
        desk.merge(task, shown=shown)


def test_new_folders_of_dependencies_and_large_loose_files_are_bulk(box, desk):
    box.commit({"web/package.json": "{}\n", "build/make.sh": "true\n"})
    source = {"src/build/steps.py": "", "build/more.sh": "", "model.bin": "x" * 6_000_000}
    bulk = ["env/pyvenv.cfg", "web/dist/a.js", "web/node_modules/a/node_modules/b/index.js"]
    bulk.append(".aider.tags.cache.v4/cache.db")
    task = desk.task(source | dict.fromkeys(bulk, "1\n") | {"debug.out": "y" * 6_000_000})
    desk.git(task, "add", "model.bin")
    folders = [".aider.tags.cache.v4/", "env/", "web/dist/", "web/node_modules/"]
    assert blockers(desk, task) == [("bulk", folders), ("bulk", ["debug.out"])]
    desk.merge(
        task, include=["web/dist"], exclude=["env", "web/node_modules", "debug.out", folders[0]]
    )
    assert desk.files().keys() == {*source, "web/package.json", "build/make.sh", "web/dist/a.js"}


def test_bulk_that_a_later_commit_removes_stops_only_a_merge_of_the_commits(box, desk):
    task = desk.task()
    desk.commit(task, {"work": "1\n", "node_modules/a.js": "1\n", "dump": "x" * 6_000_000})
    desk.git(task, "rm", "-rq", "node_modules", "dump")
    desk.commit(task)
    refused = box.mux("merge", task, "--no-ff", code=7).stderr
    assert "node_modules/" in refused
    assert "dump" in refused
    desk.merge(task)


def test_work_that_was_read_lands_although_the_agent_has_committed_since(box, desk):
    task = desk.task()
    desk.commit(task, {"read": "1\n"})
    box.mux("diff", task)
    desk.commit(task, {"unread": "1\n"})
    desk.merge(task, seen=True)
    assert (list(desk.files()), desk.changed(task)) == (["read"], ["unread"])


def test_many_left_out_files_are_listed_as_their_folder(box, desk):
    box.commit({".gitignore": "deps/\n"})
    task = desk.task({".gitignore": ""} | {f"deps/{n}/index.js": "" for n in range(60)})
    assert blockers(desk, task) == [("left_out", ["deps/"])]


def test_a_git_identity_that_has_changed_stops_the_merge(desk):
    task = desk.task({"work": "1\n"})
    assert blockers(desk, task) == []
    desk.git(task, "config", "user.email", "agent@example.com")
    with pytest.raises(Blocked, match="git identity has changed"):
        desk.merge(task)


def test_half_a_turn_and_a_queued_message_stop_a_merge(box, desk):
    agent, gate = box.agent("claude"), box.gate()
    task = box.new(agent.on("Work", write("first"), gate, write("second")))
    gate.wait()
    assert "in the middle of a turn" in box.mux("merge", task, code=7).stderr
    box.mux("merge", task, "--keep")
    assert list(desk.files()) == ["first"]
    box.mux("send", task, "And one more thing")
    desk.ws.board.runs.update(desk.get(task).run_id, turn_id=None)
    with pytest.raises(Blocked, match="still queued"):
        desk.merge(task)


def test_a_message_that_comes_while_the_work_is_queued_keeps_the_task_open(desk):
    task = desk.task({"work": "1\n"})
    row = desk.request(task)
    desk.ws.board.outbox.add(task, USER, Purpose.TEXT, "And one more thing")
    (landed,) = queue.wait_for(desk.ws, [row])
    assert "has more to do" in landed.result
    assert (list(desk.files()), desk.ws.board.card(task).queued) == (["work"], 1)


def test_unattended_work_goes_back_once_then_waits_and_the_others_land(box, desk):
    box.commit({".gitignore": "*.log\n"})
    agent = box.agent("claude")
    agent.on("build output", run("echo node_modules/ >>.gitignore"))
    mends = box.add(agent.on("Install", run("mkdir node_modules; touch node_modules/a a.js")))
    insists = box.add(agent.on("Configure", write(".env.local", f"A={VALUE}\n"), say("Done.")))
    forces = box.add(agent.on("Log", run("touch b.js a.log; git add -f a.log")))
    plain = box.add(agent.on("Write", write("c.js")))
    box.mux("run", "--merge", code=7, timeout=180)
    assert sorted(desk.files()) == [".gitignore", "a.js", "c.js"]
    told = [sum("cannot land" in m for m in agent.messages(t)) for t in (mends, insists, forces)]
    assert (told, desk.get(plain).state) == ([1, 1, 0], State.DONE)
    assert {row["id"] for row in box.json("inbox")} == {insists, forces}
    assert VALUE not in under_refs(box)


def test_watching_stores_a_changing_database_once(box, desk):
    task, objects = desk.task(), box.repo / ".git/objects"
    sizes = []
    for number in range(4):
        (desk.folder(task) / "dev.db").write_bytes(b"\0" + os.urandom(500_000))
        desk.edit(task, {"work": f"{number}\n"})
        radar.sweep(desk.ws)
        assert box.git("show", f"{desk.get(task).snapshot}:work") == str(number)
        sizes.append(sum(file.stat().st_size for file in objects.rglob("*") if file.is_file()))
    assert sizes[-1] - sizes[0] < 10_000
    wanted = desk.git(task, "hash-object", "dev.db")
    desk.merge(task)
    assert box.git("rev-parse", "main:dev.db") == wanted


def test_memory_does_not_follow_the_size_of_a_log(box, desk):
    task = desk.task()
    with (desk.folder(task) / "server.out").open("w") as log:
        log.writelines("GET /\n" * 100_000 for _ in range(200))
    peak = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True)"
    peak += "; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    *shown, used = box.run(sys.executable, "-c", peak, "mux", "diff", task, "--stat").stdout.split()
    assert "server.out" in shown
    assert int(used) * (1 if sys.platform == "darwin" else 1024) < 100 * 2**20


@pytest.mark.parametrize("choice", ["include", "exclude"])
def test_a_staged_ignored_file_is_still_the_users_choice_after_a_sync(box, desk, choice):
    box.commit({".gitignore": "*.log\n"})
    task = desk.task({"fixture.log": "1\n", "other.log": "1\n", "test": "1\n"})
    desk.git(task, "add", "--force", "fixture.log")
    for number in range(2):
        box.commit({"theirs": f"{number}\n"})
        desk.sync(task)
        assert blockers(desk, task) == [("left_out", ["fixture.log"])]
    desk.merge(task, **{choice: ["fixture.log"]})
    assert ("fixture.log" in desk.files()) == (choice == "include")


def test_a_secret_that_only_an_earlier_commit_holds_can_be_excluded(box, desk):
    task = desk.task()
    desk.commit(task, {"key": TOKEN})
    (desk.folder(task) / "key").unlink()
    desk.commit(task, {"work": "1\n"})
    desk.merge(task, strategy="no-ff", exclude=["key"])
    assert TOKEN not in box.git("log", "-p", "-m", "main")
    assert desk.files() == {"work": "1\n"}


@pytest.mark.parametrize(
    ("in_address", "in_work", "is_secret"),
    [
        ("Xk39vLq82m", "Xk39vLq82m", True),
        ("Xk39%40Lq82m", "Xk39@Lq82m", True),
        ("postgres", "postgres", False),
        ("my_shop", "my_shop", False),
    ],
)
def test_the_password_in_an_address_is_a_secret_by_itself(
    box, desk, in_address, in_work, is_secret
):
    box.commit({".gitignore": ".env\n"})
    box.write(".env", f"DATABASE_URL=postgres://app:{in_address}@db.invalid/app\n")
    desk.configure(copy_files=[".env"])
    task = box.new("-a", "shell", "--title", "Compose")
    box.mux("stop", task)
    desk.edit(task, {"compose.yml": f"POSTGRES_PASSWORD: {in_work}\n"})
    assert blockers(desk, task) == [("secret", ["compose.yml"])] * is_secret

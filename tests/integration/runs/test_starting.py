"""`new` and `start`: what the agent is given, and what is made for it."""

import json
from pathlib import Path

import pytest

from mux.errors import BadInput, Busy
from mux.model import MAX_PROMPT_BYTES, USER, State
from mux.runs import start
from mux.tasks import cards
from tests.support.waiting import until

AWKWARD = 'Say "it\'s" `touch x` $(touch x) !! {model} #{pane_id}\n\n  日本語 \\ end;'


def test_new_gives_the_task_a_branch_a_worktree_and_a_pane(box, core):
    done = box.mux("new", "Fix the login")
    shown = box.show(1)
    assert done.stdout == "1\n"
    assert (shown["state"], shown["base"]) == ("doing", "main")
    assert shown["branch"] == "mux/1-fix-the-login"
    assert shown["worktree"] == core.env(1)["PWD"] == str(box.root / "repo.mux/1-fix-the-login")
    assert box.git("branch", "--show-current", cwd=shown["worktree"]) == shown["branch"]
    assert box.pane(1).format("#{pane_pid}") == str(*core.pids(1))
    assert core.args(1) == ["Fix the login"]


def test_a_second_start_says_that_the_task_has_started(box, core):
    task = box.new("Work")
    refusal = box.mux("start", task, code=3).stderr
    assert f"task {task} has started already" in refusal
    assert f"`mux attach {task}`" in refusal
    box.mux("stop", task)
    assert f"`mux resume {task}`" in box.mux("start", task, code=3).stderr


def test_a_start_names_the_worker_that_holds_the_card(box, core):
    box.mux("claim", task := core.add(), "--as", "ci")
    assert "is taken by ci" in box.mux("start", task, code=3).stderr


def test_a_title_alone_starts_the_agent_with_no_prompt(box):
    agent = box.agent("claude")
    task = box.new("--title", "Look around")
    shown = box.wait(task, status="idle")
    assert (shown["title"], shown["attention"]) == ("Look around", None)
    assert agent.messages(task) == []


def test_a_prompt_from_standard_input_arrives_as_it_was_typed(box, core):
    assert core.args(box.new("-f", "-", input=f"\ufeff{AWKWARD}\r\n")) == [AWKWARD]


def test_model_yolo_and_agent_arguments_reach_the_agent(box):
    agent = box.agent("claude")
    task = box.new("-", "--model", "big", "--yolo", "--", "--add-dir", "a b")
    argv = agent.launches(task)[0]["argv"]
    options = argv[: argv.index("--")]
    assert options[options.index("--model") + 1] == "big"
    assert options[options.index("--add-dir") + 1] == "a b"
    assert "--dangerously-skip-permissions" in options


def test_permissions_stay_as_they_are_without_yolo(box, core):
    core.configure('command = ["probe", "{prompt}"]\nyolo_args = ["--all"]')
    assert core.args(core.new("Careful")) == ["Careful"]
    assert core.args(core.new("Bold", yolo=True)) == ["Bold", "--all"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"model": "big"}, "cannot be given a model"),
        ({"yolo": True}, "no --yolo mode"),
        ({"base": "nowhere"}, "no branch `nowhere`"),
        ({"agent": "prob"}, "no agent named `prob`"),
        ({"agent": "claude"}, "not found on PATH"),
        ({"prompt": " \n"}, "a prompt or a title"),
        ({"prompt": "x" * (MAX_PROMPT_BYTES + 1)}, "larger than 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_before_anything_is_made(core, spec, cause):
    with pytest.raises(BadInput, match=cause):
        core.new(**spec)
    assert core.ws.board.cards() == core.traces() == []


def test_base_picks_the_commit_to_start_from(box, core):
    box.git("switch", "-qc", "release")
    tip = box.commit({"release.txt": "1"})
    box.git("switch", "-q", "main")
    shown = box.json("new", "Backport", "--base", "release")
    assert shown["base"] == "release"
    assert box.git("rev-parse", "HEAD", cwd=shown["worktree"]) == tip


@pytest.mark.parametrize("how", ["argv", "file", "paste"])
def test_a_prompt_of_one_megabyte_arrives_whole(box, how):
    agent = box.agent("custom", prompt=how)
    prompt = ("é" * 31 + ";\n") * (MAX_PROMPT_BYTES // 64 - 1) + "x" * 64
    assert len(prompt.encode()) == MAX_PROMPT_BYTES
    task = box.new("-f", "-", input=prompt)
    (message,) = until(lambda: agent.messages(task))
    if how != "file":
        message = Path(message.rpartition(": ")[2]).read_text()
    assert message == prompt


def test_the_brief_holds_the_criteria_and_the_instructions(core):
    core.configure(instructions="Use tabs.")
    assert core.args(core.new("Fix it", accept=["Tests pass"])) == [
        "Fix it\n\nAcceptance criteria:\n- Tests pass\n\nProject instructions:\nUse tabs."
    ]


def test_a_very_long_repository_path_works(box, core):
    spare = 480 - len(f"{box.root}/{'a' * 200}/{'b' * 200}//.git/mux")
    box.repo = box.make_repo(f"{'a' * 200}/{'b' * 200}/{'c' * spare}")
    task = box.new("Work")
    assert box.mux("send", task, "hello there", code=None).returncode == 0
    box.pane(task).wait_for("hello there")
    assert box.json("down") == {"stopped": 1}


def test_a_path_that_sqlite_cannot_open_is_refused(box):
    repo = box.make_repo("/".join(["a" * 200] * 3))
    assert "too long for SQLite" in box.mux("new", "Work", cwd=repo, code=2).stderr
    assert not (repo / ".git/mux").exists()


def test_a_card_waits_for_the_one_that_it_comes_after(core):
    later = core.add(after=[core.add()])
    with pytest.raises(Busy, match="comes after task 1"):
        core.start(later)
    assert core.traces() == []


def test_start_takes_no_notice_of_max_parallel_and_goes_on_after_a_failure(box, core):
    core.configure(max_parallel=1)
    tasks = [core.add(), core.add(agent="claude"), core.add()]
    shown = box.json("start", *tasks, code=2)
    assert [task["state"] for task in shown] == ["doing", "todo", "doing"]


@pytest.mark.e2e  # A load test.
def test_eight_processes_start_at_once_from_a_remote_tracking_branch(box, core):
    box.git("remote", "add", "origin", box.repo)
    box.git("fetch", "-q", "origin")
    settings = (box.repo / ".git/config").read_bytes()
    starts = [box.popen("new", "Same", "--base", "origin/main", "--json") for _ in range(8)]
    answers = [start.communicate() for start in starts]
    assert [start.returncode for start in starts] == [0] * 8, answers
    shown = [json.loads(out) for out, _ in answers]
    branches = box.git("branch", "--format=%(refname:short)", "--list", "mux/*").split()
    assert sorted(task["branch"] for task in shown) == branches
    assert len(branches) == len(core.ws.panes.all()) == 8
    assert len({task["tmux"]["socket"] for task in shown}) == 1
    assert (box.repo / ".git/config").read_bytes() == settings


def test_a_start_that_gets_the_lock_second_says_that_the_task_has_started(box, core, monkeypatch):
    task, lock = core.add(), start.locked_task

    def after_another_start(*args, **options):
        box.mux("start", task)
        return lock(*args, **options)

    monkeypatch.setattr(start, "locked_task", after_another_start)
    with pytest.raises(Busy, match="has started already"):
        core.start(task)


@pytest.mark.e2e  # A load test.
def test_one_of_twenty_processes_gets_a_card(box, core):
    task = core.add()
    starts = [box.popen("start", task) for _ in range(20)]
    errors = [start.communicate()[1] for start in starts]
    assert sorted(start.returncode for start in starts) == [0] + [3] * 19, errors
    assert sum("has started already" in error for error in errors) == 19, errors
    assert len(list(core.ws.area.glob("[!.]*"))) == len(core.ws.panes.all()) == 1
    assert len(core.pids(task)) == 1


def test_an_edit_and_the_watchdog_and_a_start_keep_each_others_changes(box, core):
    core.configure(setup='until [ -e "$HOME/go" ]; do sleep 0.05; done')
    task = core.add()
    start = box.popen("start", task)
    core.wait(task, reason="running `setup`")
    cards.edit(core.ws, core.ws.config(), USER, task, {"title": "Renamed"})
    (box.home / "go").touch()
    priority = 0

    def edit_until_idle():
        nonlocal priority
        priority += 1
        core.ws.board.tasks.change(task, USER, "edited", "priority", priority=priority)
        return core.card(task).status == "idle"

    until(edit_until_idle)
    assert start.wait() == 0
    card = core.card(task)
    assert (card.task.title, card.task.priority) == ("Renamed", priority)
    assert card.task.state is State.DOING
    assert card.task.worktree
    assert [card.run.pid] == core.pids(task)

"""Several tasks at once, and checks that blame only the guilty."""

import signal
import sys
from pathlib import Path

import pytest

from mux.errors import Busy, CheckFailed
from mux.merge import queue
from mux.model import CheckStatus, Fault, State
from mux.worktrees import trash
from tests.support.steps import waiting_at

NOTHING_BROKEN = "! grep -r broken --include=*.txt ."


def tasks_with(desk, texts):
    return [desk.task({f"{n}.txt": f"{text}\n"}, title=f"Task {n}") for n, text in enumerate(texts)]


def never_broken(desk):
    return not any("broken\n" in desk.files(commit).values() for commit in desk.positions())


def test_of_two_tasks_that_break_each_other_one_lands_and_the_target_always_passes(box, desk):
    runner = "import glob, sys\nsys.excepthook = lambda _, error, __: print(error)\n"
    runner += "for name in glob.glob('test_*.py'): __import__(name[:-3])\n"
    check = f"{sys.executable} -SB - <{box.write(box.root / 'runner.py', runner)}"
    first = box.commit({"lib.py": "def old(): pass\n", "test_a.py": "from lib import old\n"})
    desk.configure(check=check)
    rename = desk.task({"lib.py": "def new(): pass\n", "test_a.py": "from lib import new\n"})
    caller = desk.task({"test_b.py": "from lib import old\n"})
    box.mux("check", rename, caller)
    assert box.json("conflicts") == []

    done = box.mux("merge", "--all", code=5)

    assert f"checking tasks {rename}, {caller}" in done.stderr
    assert "cannot import name 'old'" in done.stderr
    assert [desk.get(task).state for task in (rename, caller)] == [State.DONE, State.REVIEW]
    shown = box.show(caller)
    assert shown["check"]["verdict"] == "failed"
    assert "cannot import name 'old'" in Path(shown["check"]["log"]).read_text()
    assert desk.positions()[1:] == [first, desk.tip()]
    for commit in desk.positions():
        box.git("checkout", "--quiet", "--detach", commit)
        box.run("sh", "-c", check)


def test_twenty_good_tasks_land_with_one_check_and_one_move_each_as_its_own_commit(box, desk):
    runs, start = desk.counted(NOTHING_BROKEN), desk.tip()
    tasks = tasks_with(desk, ["fine"] * 20)
    desk.ws.wake_supervisor()  # It must not run off with the first few rows.
    box.mux("merge", *tasks)
    assert runs() == 1
    assert desk.subjects(f"{start}..main") == [f"Task {n}" for n in range(20)]
    assert [desk.get(t).merge_commit for t in tasks] == box.git("rev-list", "-20", "main").split()[
        ::-1
    ]
    assert (desk.positions(), desk.status()) == ([start, desk.tip()], "")


@pytest.mark.parametrize(
    "bad", [pytest.param(n, marks=[] if n == 7 else pytest.mark.slow) for n in (0, 4, 7, 18, 19)]
)
def test_with_one_bad_among_twenty_nineteen_land(desk, bad, record_property):
    runs = desk.counted(NOTHING_BROKEN)
    tasks = tasks_with(desk, ["broken" if n == bad else "fine" for n in range(20)])
    rows = desk.merge_all(tasks)
    assert [task for task in tasks if rows[task].exit_code] == [tasks[bad]]
    assert (rows[tasks[bad]].fault, rows[tasks[bad]].output) == (Fault.CHECK, f"./{bad}.txt:broken")
    assert len(desk.files()) == 19
    assert never_broken(desk)
    record_property("checks", runs())
    assert runs() <= 10


def test_several_culprits_are_all_found(desk):
    desk.configure(check=NOTHING_BROKEN)
    rows = desk.merge_all(tasks_with(desk, ["broken", "fine", "broken", "broken", "fine"]))
    assert [row.exit_code for row in rows.values()] == [5, 0, 5, 5, 0]
    assert never_broken(desk)


def test_batches_shrink_while_culprits_abound_and_then_grow(desk, mocker):
    mocker.patch.object(queue, "LARGEST_BATCH", 8)
    batches = mocker.spy(queue, "Batch")
    desk.configure(check=NOTHING_BROKEN)
    desk.merge_all(tasks_with(desk, ["broken"] * 2 + ["fine"] * 9))
    assert [len(call.args[1]) for call in batches.call_args_list] == [8, 4, 4, 5]
    assert len(desk.files()) == 9


def test_a_task_with_a_rival_is_not_overtaken_by_later_batches(desk, mocker):
    mocker.patch.object(queue, "LARGEST_BATCH", 2)
    files = [{"a": "1\n"}, {"b": "2\n"}, {"c": "3\n"}, {"d": "4\n"}, {"a": "5\n"}]
    desk.merge_all([desk.task(work, title="".join(work)) for work in files])
    assert desk.subjects()[1:] == ["a", "b", "c", "d"]


def test_a_conflict_with_a_task_that_then_fails_does_not_count(desk):
    desk.configure(check=NOTHING_BROKEN)
    rows = desk.merge_all([desk.task({"a.txt": text}) for text in ("broken\n", "fine\n")])
    assert [row.exit_code for row in rows.values()] == [5, 0]


def test_clean_tasks_land_first_so_that_the_most_get_through(desk):
    files = [{"a": "1\n", "b": "1\n"}, {"a": "2\n"}, {"b": "3\n"}, {"c": "4\n"}]
    rows = desk.merge_all([desk.task(work, title="".join(work)) for work in files])
    assert [row.exit_code for row in rows.values()] == [4, 0, 0, 0]
    assert desk.subjects()[1:] == ["c", "a", "b"]


def test_a_dry_run_foresees_conflicts_within_the_batch(box, desk):
    start = desk.tip()
    for text in "12":
        desk.task({"same": text})
    assert [entry["code"] for entry in box.json("merge", "--all", "--dry-run", code=4)] == [0, 4]
    assert desk.tip() == start


def test_rows_for_other_targets_or_without_the_check_are_batches_of_their_own(box, desk):
    box.git("branch", "release")
    runs = desk.counted(NOTHING_BROKEN)
    one, two, three = tasks_with(desk, ["fine", "broken", "fine"])
    rows = [desk.request(one), desk.request(two, into="release", check=False), desk.request(three)]
    queue.wait_for(desk.ws, rows)
    assert (list(desk.files()), list(desk.files("release"))) == (["0.txt", "2.txt"], ["1.txt"])
    assert runs() == 1


def test_a_task_discarded_during_the_check_is_left_out_and_the_rest_checked_again(box, desk):
    tasks = tasks_with(desk, ["fine"] * 3)
    discard = f"env -u MUX_TASK -u MUX_RUN mux -C {box.repo} discard {tasks[1]}"
    runs = desk.counted(f"[ ! -f 1.txt ] || {discard}")
    desk.merge_all(tasks)
    assert (list(desk.files()), runs()) == (["0.txt", "2.txt"], 2)


@pytest.mark.parametrize("size", [1, 4])
def test_a_check_that_fails_once_at_random_blames_nobody(box, desk, size):
    runs = desk.counted(f"! mkdir {box.root}/flaked 2>/dev/null || ! echo unlucky")
    tasks = tasks_with(desk, ["fine"] * size)
    assert all("flaky" in row.result for row in desk.merge_all(tasks).values())
    assert ({desk.verdict(task) for task in tasks}, runs()) == ({CheckStatus.FLAKY}, 2)
    assert "unlucky" in Path(desk.ws.board.card(tasks[0]).verdict.log).read_text()
    assert len(desk.files()) == size


def test_a_flake_during_the_bisection_does_not_shift_the_blame(box, desk):
    once = f"[ -f 2.txt -o ! -f 1.txt ] || ! mkdir {box.root}/flaked 2>/dev/null"
    desk.configure(check=f"{{ {once}; }} && {NOTHING_BROKEN}")
    rows = desk.merge_all(tasks_with(desk, ["fine", "fine", "fine", "broken"]))
    assert (box.root / "flaked").exists()
    assert [row.exit_code for row in rows.values()] == [0, 0, 0, 5]


def test_a_red_base_blames_nobody(box, desk):
    tip = box.commit({"old.txt": "broken\n"})
    desk.configure(check=NOTHING_BROKEN)
    tasks = tasks_with(desk, ["fine"] * 2)
    for task, row in desk.merge_all(tasks).items():
        assert (row.exit_code, row.fault, desk.verdict(task)) == (5, None, CheckStatus.RED_BASE)
        assert "the check already fails on `main`" in row.result
        assert row.output == "./old.txt:broken"
    assert desk.tip() == tip


def test_a_task_that_makes_a_red_base_green_gets_through_and_then_the_others_are_judged(box, desk):
    box.commit({"old.txt": "broken\n"})
    desk.configure(check=NOTHING_BROKEN)
    tasks = [*tasks_with(desk, ["fine", "broken"]), desk.task({"old.txt": "mended\n"})]
    assert [row.fault for row in desk.merge_all(tasks).values()] == [None, Fault.CHECK, None]
    assert desk.files() == {"old.txt": "mended\n", "0.txt": "fine\n"}


def test_a_base_that_has_gone_red_since_it_passed_is_found_out(box, desk):
    desk.configure(check=f"test ! -f {box.root}/outage")
    first, second = tasks_with(desk, ["fine"] * 2)
    desk.merge(first)
    box.write(box.root / "outage")
    with pytest.raises(CheckFailed, match="the check already fails on `main`"):
        desk.merge(second)


def test_a_setup_that_fails_is_judged_like_the_check(desk):
    desk.configure(setup=NOTHING_BROKEN, check="true")
    rows = desk.merge_all(tasks_with(desk, ["broken", "fine"]))
    assert [row.result.partition(" with")[0][:14] for row in rows.values()] == [
        "`setup` failed",
        "merged into ma",
    ]


def test_a_check_finds_nothing_that_an_earlier_one_left(desk):
    desk.configure(check=f"mkdir cache && {NOTHING_BROKEN}")
    rows = desk.merge_all(tasks_with(desk, ["fine", "broken", "fine"]))
    assert [row.exit_code for row in rows.values()] == [0, 5, 0]


def test_a_pass_is_remembered_by_tree_and_command_and_a_failure_never(box, desk):
    runs = desk.counted(f"[ ! -f a ] || [ -f {box.root}/mended ]")
    task, start = desk.task({"a": "1\n"}), desk.tip()
    with pytest.raises(CheckFailed):
        desk.merge(task, lands=False)
    box.write(box.root / "mended")
    desk.merge(task, lands=False)
    assert (runs(), desk.tip()) == (4, start)
    assert (desk.verdict(task), desk.get(task).attention) == (CheckStatus.PASSED, None)
    desk.merge(task)
    assert runs() == 4

    desk.undo()
    runs = desk.counted("true")
    desk.merge(task)
    assert runs() == 1


def test_a_check_in_the_queue_is_not_taken_for_the_merge(desk):
    task = desk.task({"a": "1\n"})
    desk.request(task, lands=False)
    with pytest.raises(Busy, match="being checked"):
        desk.request(task)


def test_a_verdict_shows_on_the_card_until_the_work_changes(box, desk):
    task = desk.task({"a.txt": "fine\n"})
    assert "no check is configured" in box.mux("check", task, code=2).stderr
    desk.configure(check=f"seq 100000; {NOTHING_BROKEN}")
    said = box.mux("check", task).stdout
    assert said == f"task {task}: passes the check on main; no tests changed\n"
    assert "[check passed; no tests changed]" in box.mux("ls").stdout
    log = Path(box.show(task)["check"]["log"])
    assert len(log.read_text().split()) == 100_000
    assert f"passed {log}" in box.mux("show", task).stdout
    desk.edit(task, {"a.txt": "good\n"})
    desk.changed(task)
    assert desk.verdict(task) is None


def test_an_undo_steps_back_into_a_batch_only_if_that_tree_passes(desk):
    start = desk.tip()
    desk.configure(check="[ ! -f needs ] || [ -f lib ]")
    desk.merge_all([desk.task({name: "x\n"}) for name in ("needs", "lib", "other")])
    assert "is back at" in desk.undo().result
    with pytest.raises(CheckFailed, match="taken back"):
        desk.undo()
    assert list(desk.files()) == ["lib", "needs"]
    desk.undo(check=False)
    desk.undo()
    assert desk.tip() == start


def test_a_batch_that_is_not_in_the_order_of_its_tasks_still_locks_them_in_order(desk):
    tasks = [desk.task({name: "x\n"}, title=name) for name in "ab"]
    desk.merge_all(tasks[::-1])
    assert desk.subjects()[-2:] == ["b", "a"]


def test_a_task_that_cannot_be_closed_keeps_no_other_of_its_batch_open(desk, mocker):
    tasks, save = tasks_with(desk, ["fine"] * 6), trash.save

    def refuse_one(ws, task, *args):
        if task.id == tasks[2]:
            raise OSError("no room")
        return save(ws, task, *args)

    mocker.patch.object(trash, "save", refuse_one)
    desk.merge_all(tasks)
    assert {f"{n}.txt" for n in range(6)} <= desk.files().keys()
    assert [task for task in tasks if desk.get(task).state is not State.DONE] == [tasks[2]]
    assert (desk.folder(tasks[2]) / "2.txt").exists()


def test_while_landed_tasks_are_closed_an_undo_waits_and_ctrl_c_says_so(box, desk):
    earlier, *tasks = tasks_with(desk, ["fine"] * 3)
    desk.merge(earlier)
    gate = box.gate()
    box.config(f"[hooks]\npre_remove = '{waiting_at(gate)}'")
    merging = box.popen("merge", *tasks)
    gate.wait()

    assert "is still under way" in box.mux("undo", code=3).stderr
    merging.send_signal(signal.SIGINT)

    assert "too late to cancel tasks 2, 3" in merging.communicate()[1]
    gate.open()
    for task in (earlier, *tasks):
        box.wait(task, state="done")

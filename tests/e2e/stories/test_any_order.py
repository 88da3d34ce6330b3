"""Starts, edits, merges, discards and undos in any order: no file lost, and no failing target."""

import itertools

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from mux.errors import CheckFailed, Conflict
from mux.model import Action, State, Strategy
from tests.support.desk import Desk

CHECK = "[ ! -e poison ] && ! [ -e fire -a -e fuel ]"
picks = st.integers(0, 99)


def passes(files):
    return "poison" not in files and not {"fire", "fuel"} <= files.keys()


def machine(box, seen):
    repositories, serial = itertools.count(), itertools.count()

    class Landing(RuleBasedStateMachine):
        """The model: each task's own files, and which of them its standing merges have landed."""

        def __init__(self):
            super().__init__()
            box.repo = box.make_repo(f"repo-{next(repositories)}")
            box.commit({".gitignore": "*.local\n"})
            self.desk = Desk(box)
            self.desk.configure(check=CHECK)
            self.written, self.landed, self.checked = {}, {}, set()

        def teardown(self):
            """At the very end, every worktree can be had back."""
            try:
                for task in self.written:
                    if not self.desk.get(task).worktree:
                        (last,) = self.desk.ws.board.operations.undoable(task, limit=1)
                        self.take_back(last, check=False)
                self.no_file_is_lost()
            finally:
                self.desk.ws.board.close()

        def live(self):
            return [task for task in self.written if self.desk.get(task).worktree]

        def pick(self, number):
            return self.live()[number % len(self.live())]

        @initialize()
        def begin(self):
            for extra in ("fire", "fuel", None):
                self.start(extra)

        @rule(extra=st.sampled_from([None, "shared", "shared", "fire", "fuel", "poison"]))
        def start(self, extra):
            task = self.desk.task({extra: f"{next(serial)}\n"} if extra else {})
            self.written[task] = {}
            self.write(task, "txt")
            self.write(task, "local")

        def write(self, task, kind):
            files = {f"{task}-{next(serial)}.{kind}": f"{next(serial)}\n"}
            self.desk.edit(task, files)
            self.written[task] |= files

        @precondition(live)
        @rule(number=picks, then=st.sampled_from(["leave", "stage", "commit", "sync"]))
        def edit(self, number, then):
            self.write(task := self.pick(number), "txt")
            if then == "stage":
                self.desk.git(task, "add", "--all")
            elif then == "commit":
                self.desk.commit(task)
            elif then == "sync":
                self.desk.sync(task)

        @precondition(live)
        @rule(
            numbers=st.lists(picks, min_size=1, max_size=3),
            strategy=st.sampled_from(Strategy),
            keep=st.booleans(),
        )
        def merge(self, numbers, strategy, keep):
            tasks = list(dict.fromkeys(map(self.pick, numbers)))
            for task, row in self.desk.merge_all(tasks, strategy=strategy, keep=keep).items():
                assert row.exit_code in (0, 4, 5), row.result
                seen.add(row.exit_code)
                if row.exit_code == 0:
                    (operation,) = self.desk.ws.board.operations.undoable(task, limit=1)
                    self.landed[operation.id] = {n for n in self.written[task] if "txt" in n}
                    assert (self.desk.get(task).state is State.DONE) != keep

        @precondition(live)
        @rule(number=picks)
        def discard(self, number):
            self.desk.discard(self.pick(number))

        @precondition(lambda self: self.desk.ws.board.operations.undoable())
        @rule(number=picks)
        def undo(self, number):
            operations = self.desk.ws.board.operations
            task = (listed := operations.undoable())[number % len(listed)].task_id
            self.take_back(operations.undoable(task, limit=1)[0], check=True)

        def take_back(self, operation, check):
            try:
                result = self.desk.undo(operation.id, check=check).result
            except (Conflict, CheckFailed):
                assert operation.action is Action.MERGE
                return
            seen.add("revert" if "revert" in result else operation.action)
            self.landed.pop(operation.id, None)

        @invariant()
        def no_file_is_lost(self):
            desk, target = self.desk, self.desk.files()
            on_target = set().union(*self.landed.values())
            assert {name for name in target if name[0].isdigit()} == on_target
            for task in self.live():
                for name, text in self.written[task].items():
                    assert (desk.folder(task) / name).read_text() == text
                unlanded = {name for name in self.written[task] if "txt" in name} - on_target
                assert unlanded <= set(desk.changed(task))
            assert desk.status() == ""

        @invariant()
        def the_target_never_failed(self):
            for commit in set(self.desk.positions()) - self.checked:
                assert passes(self.desk.files(commit))
                self.checked.add(commit)

    return Landing


@pytest.mark.timeout(600)
def test_no_order_of_commands_loses_a_file_or_breaks_the_target(box):
    seen = set()
    limits = settings(
        max_examples=5,
        stateful_step_count=14,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(4)(machine(box, seen)), settings=limits)
    assert seen >= {0, 5, Action.MERGE, Action.DISCARD, "revert"}

"""Cards, their order and their claims."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from mux.db.database import Database, placeholders
from mux.db.journal import Events
from mux.db.pulls import STACKABLE
from mux.db.table import Table, records_from_json
from mux.db.texts import Texts
from mux.errors import BadInput
from mux.model import (
    SUPERVISOR,
    Actor,
    Checking,
    Flag,
    FlagKind,
    Kind,
    RecoveryAttempt,
    Spec,
    State,
    Task,
)
from mux.util.text import one_line

READY = """NOT EXISTS (
    SELECT 1 FROM dependencies JOIN tasks AS earlier ON earlier.id = after_id
    WHERE task_id = tasks.id AND earlier.state != 'done')"""
_STARTABLE = f"""(
    SELECT count(*) = count(CASE WHEN after_id IN {STACKABLE} THEN 1 END)
        AND count(*) <= CASE WHEN tasks.plan IS NULL THEN 1 ELSE count(*) END
    FROM dependencies JOIN tasks AS earlier ON earlier.id = after_id
    WHERE task_id = tasks.id AND earlier.state != 'done')"""
"""Like `READY`, but one dependency (in a plan, several) may be an open pull request."""
_IN_START_ORDER = "ORDER BY parent IS NULL, priority DESC, id"
"""Subtasks go first, since their parents have already started."""
_OPEN = "state NOT IN ('done', 'discarded')"
_PARENT_IS_ACTIVE = """EXISTS (
    SELECT 1 FROM tasks AS above JOIN runs ON runs.id = above.run_id WHERE above.id = tasks.parent
    AND above.state IN ('doing', 'review') AND runs.stopped = 0 AND runs.remedy IS NULL)"""


class Tasks(Table[Task]):
    name, record = "tasks", Task
    has_transitions = True

    def __init__(self, db: Database, events: Events, texts: Texts) -> None:
        super().__init__(db)
        self._events, self._texts = events, texts
        self._has_worktree_here = f"worktree IS NOT NULL AND {db.here}"

    def add(self, spec: Spec, state: State, actor: Actor) -> Task:
        now, columns = time.time(), vars(spec) | {"sandbox": bool(spec.sandbox)}
        with self._db.transaction():
            task = self.insert(**columns, state=state, created_at=now, state_at=now)
            self._events.add(task.id, actor, "added", task.title)
            self._index(task)
        return task

    def _index(self, task: Task) -> None:
        title = "" if task.title.rstrip("…") in task.prompt else task.title
        self._texts.put(
            Kind.PROMPT, task.id, "\n".join([title, task.prompt, *task.accept]), task.id
        )

    def change(self, task_id: int, actor: Actor, kind: str, text: str, **columns: object) -> None:
        """Write some columns, and the event that says so."""
        with self._db.transaction():
            self.update(task_id, **columns)
            self._events.add(task_id, actor, kind, text)
            if columns.keys() & {"title", "prompt", "accept"}:
                self._index(self.get(task_id))

    def flag(self, task_id: int, actor: Actor, kind: FlagKind, text: str) -> None:
        """Ask for the user's attention, and log that."""
        with self._db.transaction():
            self.add_flag(task_id, Flag(kind, text))
            self._events.add(task_id, actor, "attention", text)

    def add_flag(self, task_id: int, flag: Flag) -> None:
        """Make this the task's newest flag, in place of any of its kind. The caller logs it."""
        with self._db.transaction():
            others = [old for old in self._flags(task_id) if old.kind is not flag.kind]
            self.update(task_id, flags=[*others, flag])

    def unflag(self, task_id: int, *kinds: FlagKind) -> None:
        with self._db.transaction():
            flags = self._flags(task_id)
            if (kept := [flag for flag in flags if flag.kind not in kinds]) != flags:
                self.update(task_id, flags=kept)

    def _flags(self, task_id: int) -> list[Flag]:
        task = self._first("id = ? AND flags != '[]'", task_id)
        return task.flags if task else []

    def remedies(self, task_id: int) -> list[RecoveryAttempt]:
        """The recovery steps tried so far. Reads only that column, since a prompt can be long."""
        rows = self._db.query("SELECT remedies FROM tasks WHERE id = ?", (task_id,))
        return records_from_json(RecoveryAttempt, rows[0][0]) if rows else []

    def withdraw(self, task_id: int) -> None:
        """Remove a card that never started, unless another has come to depend on it."""
        with self._db.transaction():
            if self._first(
                "id = ? AND state = 'backlog' AND NOT EXISTS"
                " (SELECT 1 FROM dependencies WHERE after_id = tasks.id) AND NOT EXISTS"
                " (SELECT 1 FROM tasks AS below WHERE below.parent = tasks.id)",
                task_id,
            ):
                self.delete([task_id], SUPERVISOR)

    def delete(self, task_ids: Iterable[int], actor: Actor) -> None:
        """Remove cards that never started. Whatever came after them no longer does."""
        with self._db.transaction():
            for task_id in task_ids:
                self._db.query("DELETE FROM dependencies WHERE after_id = ?", (task_id,))
                self._db.query("DELETE FROM tasks WHERE id = ?", (task_id,))
                self._texts.remove_task(task_id)
                self._events.add(task_id, actor, "withdrawn", "the card was removed again")

    def by_issue(self) -> dict[str | None, int]:
        """For each GitHub issue, the newest task that came from it."""
        sql = "SELECT issue, id FROM tasks WHERE issue IS NOT NULL ORDER BY id"
        return {row[0]: row[1] for row in self._db.query(sql)}

    def places(self) -> list[tuple[int, str, str, str]]:
        """The id, worktree, git folder and branch of each task with a worktree on this machine."""
        sql = f"SELECT id, worktree, git_dir, branch FROM tasks WHERE {self._has_worktree_here}"
        return [tuple(row) for row in self._db.query(sql)]

    def with_worktree(self, *, anywhere: bool = False) -> list[Task]:
        where = "worktree IS NOT NULL" if anywhere else self._has_worktree_here
        return sorted(self._select(where), key=lambda task: task.id)

    def any_on_this_machine(self) -> bool:
        """Whether this machine owns a task with a worktree, which others may send calls about."""
        where = "machine = ? AND worktree IS NOT NULL"
        return bool(self._db.machine and self._first(where, self._db.machine))

    def with_paths_elsewhere(self) -> list[Task]:
        """The unmerged tasks on other machines that declare which paths they touch."""
        where = f"state IN ('doing', 'review') AND paths != '[]' AND NOT {self._db.here}"
        return self._select(where) if self._db.machine else []

    def unpushed(self) -> list[Task]:
        """This machine's tasks whose last snapshot the remote lacks."""
        ends = "measured_from || ' ' || shareable"
        states = "state IN ('backlog', 'todo', 'doing', 'review', 'discarded')"
        where = f"machine = ? AND {states} AND snapshot IS NOT NULL"
        where += f" AND coalesce(pushed, '') != {ends} ORDER BY id"
        return self._select(where, self._db.machine)

    def in_race(self, race: int) -> list[Task]:
        return self._select("race = ? ORDER BY id", race)

    def children(self, task_id: int) -> list[Task]:
        return self._select("parent = ? ORDER BY id", task_id)

    def count_todo(self) -> int:
        return int(self._db.query("SELECT count(*) FROM tasks WHERE state = 'todo'")[0][0])

    def in_review(self) -> list[int]:
        return self._ids(f"state = 'review' AND {self._has_worktree_here}")

    def unchecked(self, *, only_unasked: bool) -> list[int]:
        """The tasks in review whose work has had no background check.

        With `only_unasked`, those whose agents act without asking.
        """
        whose = "(sandbox = 1 OR yolo = 1)" if only_unasked else "TRUE"
        where = f"state = 'review' AND {self._has_worktree_here} AND files > 0 AND {whose}"
        return self._ids(f"{where} AND coalesce(checked, '') != tree")

    def being_checked(self) -> dict[int, Checking]:
        sql = f"SELECT id, checking FROM tasks WHERE checking IS NOT NULL AND {self._db.here}"
        return {row[0]: Checking(row[1]) for row in self._db.query(sql)}

    def with_dev(self) -> list[Task]:
        return self._select(f"dev IS NOT NULL AND {self._db.here}")

    def busy(self) -> set[int]:
        """The tasks with an open operation or a queued landing, on any machine."""
        rows = self._db.query(
            "SELECT task_id FROM operations WHERE state = 'open'"
            " UNION SELECT task_id FROM landings WHERE state = 'queued'"
        )
        return {row[0] for row in rows}

    def to_auto_close(self) -> list[int]:
        """The finished tasks that mux closes itself: subtasks, and read-only tasks with a role."""
        return self._ids(
            f"state = 'review' AND flags = '[]' AND {self._has_worktree_here}"
            " AND (parent IS NOT NULL OR (read_only = 1 AND role IS NOT NULL AND prompt != ''))"
            f" AND NOT EXISTS (SELECT 1 FROM tasks AS below WHERE parent = tasks.id AND {_OPEN})"
        )

    def to_report(self) -> list[int]:
        """The closed subtasks whose open parent has not been told yet."""
        return self._ids(
            "parent IS NOT NULL AND report IS NULL AND state IN ('done', 'discarded')"
            f" AND EXISTS (SELECT 1 FROM tasks AS above WHERE id = tasks.parent AND {_OPEN}"
            f" AND {self._db.here})"
        )

    def any_delegated(self) -> bool:
        return any(True for _ in self.ready(delegated=True))

    def _ids(self, where: str) -> list[int]:
        return sorted(row[0] for row in self._db.query(f"SELECT id FROM tasks WHERE {where}"))

    def on_branch(self, branch: str) -> Task | None:
        return self._first(f"{self._has_worktree_here} AND branch = ?", branch)

    def at_worktree(self, *paths: str) -> Task | None:
        return self._first(f"worktree IN ({placeholders(paths)}) AND {self._db.here}", *paths)

    def adopter_of(self, conversation: str, *, after: int) -> Task | None:
        """A later task that has adopted the conversation."""
        return self._first("id > ? AND conversation = ?", after, conversation)

    def set_after(self, after: Mapping[int, Iterable[int]]) -> None:
        """Replace what these tasks come after. A cycle is refused."""
        with self._db.transaction():
            for task_id, others in after.items():
                self._db.query("DELETE FROM dependencies WHERE task_id = ?", (task_id,))
                for other in set(others):
                    self.get(other)
                    self._db.query("INSERT INTO dependencies VALUES (?, ?)", (task_id, other))
            graph: TopologicalSorter[int] = TopologicalSorter()
            for task_id, other in self._db.query("SELECT task_id, after_id FROM dependencies"):
                graph.add(task_id, other)
            try:
                graph.prepare()
            except CycleError as error:
                cycle = one_line(" after ".join(map(str, reversed(error.args[1]))))
                raise BadInput(
                    f"that would make a cycle: task {cycle}", "Drop one of these dependencies."
                ) from error

    def ready(self, *, delegated: bool = False) -> Iterator[tuple[int, Spec]]:
        """The cards that can start automatically, in order, with the fields used to route them.

        Cards that need attention are skipped. With `delegated`, only subtasks that an agent created
        are returned, unless the user has stopped that agent.
        """
        asked = f"AND delegated = 1 AND {_PARENT_IS_ACTIVE}" if delegated else ""
        where = f"state = 'todo' AND flags = '[]' {asked} AND {self.startable_here}"
        columns = "id, agent, role, parent, labels, paths, agent_args, yolo, read_only, sandbox"
        for task_id, agent, role, parent, labels, paths, more, *level in self._db.query(
            f"SELECT {columns} FROM tasks WHERE {where} {_IN_START_ORDER}"
        ):
            terms = {"labels": json.loads(labels), "paths": json.loads(paths)}
            terms |= zip(("yolo", "read_only", "sandbox"), map(bool, level), strict=True)
            terms["agent_args"] = [] if more == "[]" else json.loads(more)
            yield task_id, Spec(agent=agent, role=role, parent=parent, **terms)

    @property
    def startable_here(self) -> str:
        """SQL condition: it can start, and neither its worktree nor its parent's is elsewhere."""
        above = f"SELECT 1 FROM tasks AS above WHERE id = tasks.parent AND {self._db.here}"
        return f"{_STARTABLE} AND {self._db.here} AND (parent IS NULL OR EXISTS ({above}))"

    def any_leased(self) -> bool:
        return self._first("lease_until IS NOT NULL") is not None

    def lapsed(self, now: float) -> list[Task]:
        """The cards whose lease has ended."""
        return self._select("lease_until <= ?", now)

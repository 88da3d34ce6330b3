"""Finds the conflicts that live tasks will have, with each other and with their base.

A pair is merged, in memory, only if it shares a path, and only when one of its snapshots is new.
"""

import posixpath
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import combinations

from mux.errors import GitFailed, MuxError, RemoteFailed
from mux.git.repository import Repository
from mux.locks import Lock
from mux.model import SUPERVISOR, PredictedConflict, Task
from mux.tasks import outdated_checks
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import base_moves, bases, remote_bases, shared_snapshots, snapshot

_LOOK_EVERY, _MEASURE_EVERY, _SHARE_OF_TIME = 2.0, 5.0, 0.02
_MEASURED_AT_ONCE = 5


@dataclass(frozen=True)
class _Work:
    task_id: int
    fork: str
    commit: str
    race: int | None


@dataclass(frozen=True)
class _Footprint:
    """The paths that a change touches, and the folders in which it does so."""

    paths: frozenset[str]
    folders: frozenset[str]
    added_to: frozenset[str]
    removed_from: frozenset[str]

    def meets(self, other: "_Footprint") -> bool:
        """Whether they may conflict: a shared path, or one adds to a folder the other removes."""
        return any(
            one.paths & (two.paths | two.folders) or one.added_to & two.removed_from
            for one, two in ((self, other), (other, self))
        )


def sweep(ws: Workspace, task_ids: Collection[int] | None = None) -> list[PredictedConflict]:
    """Take a new snapshot of those tasks, or of all, and then `scan`."""
    for task_id in [t.id for t in ws.board.tasks.with_worktree()] if task_ids is None else task_ids:
        with suppress(GitFailed):  # If the worktree cannot be read, its last snapshot is used.
            if not ws.board.operations.open_on(task_id):
                snapshot.measure(ws, task_id, watching=True)
    return scan(ws)


def scan(ws: Workspace) -> list[PredictedConflict]:
    """Update the stored conflicts from the tasks' last snapshots, and return the real ones."""
    board = ws.board
    if ws.remote:
        with suppress(RemoteFailed):  # What this machine has is still worth comparing.
            shared_snapshots.follow_landings(ws)
            tasks = board.tasks.with_worktree(anywhere=True)
            shared_snapshots.fetch_new(ws, filter(board.is_elsewhere, tasks))
    with (
        ws.lock(Lock.RADAR),
        board.duty(Lock.RADAR.value, -1),
        base_moves.noting_as_seen(ws, _base_refs(ws, board.tasks.with_worktree())),
    ):
        remote_bases.count_behind(ws)
        outdated_checks.forget_for_moved_targets(ws)
        known = {(clash.task_id, clash.other_id): clash for clash in board.clashes.all()}
        found = {}
        for pair, inputs, merge in _overlapping_pairs(ws):
            if (clash := known.get(pair)) and clash.inputs == inputs:
                found[pair] = clash
            else:
                found[pair] = PredictedConflict(
                    task_id=pair[0], other_id=pair[1], inputs=inputs, files=merge()
                )
        if found != known:
            with board.transaction():
                board.clashes.replace(list(found.values()))
                for pair in sorted(found.keys() | known.keys(), key=str):
                    old, new = (side[pair].files if pair in side else [] for side in (known, found))
                    if old != new:
                        other = f"task {pair[1]}" if pair[1] else "its base"
                        conflicts = f"conflicts with {other} in {listing(new)}"
                        text = conflicts if new else f"is clear of {other}"
                        board.events.add(pair[0], SUPERVISOR, "radar", text)
    return [clash for clash in board.clashes.all() if clash.files]


def cleanest_first(ws: Workspace, task_ids: Sequence[int]) -> list[int]:
    """Sort tasks by how many of the others each conflicts with, so that most can land."""
    among = set(task_ids)
    clashes = (c for c in ws.board.clashes.all() if c.files and among.issuperset(c.tasks))
    rivals = Counter(task_id for clash in clashes for task_id in clash.tasks)
    return sorted(task_ids, key=rivals.__getitem__)


class SweepTimer:
    """Tells the supervisor when a sweep is due. While nothing moves, it starts no process."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._look_at = self._measure_at = 0.0
        self._seen: object = None
        self._refs: list[str] = []
        self._measured: dict[int, float] = {}

    def stamps(self) -> object:
        """A value that changes when a base moves."""
        return self._ws.git.stamps(self._refs)

    def due(self, working: Collection[int]) -> Callable[[], None] | None:
        """The sweep to run now, or None. `working` are the tasks whose agents may be writing."""
        now = time.monotonic()
        if now < self._look_at:
            return None
        self._look_at = now + _LOOK_EVERY
        tasks = self._ws.board.tasks.with_worktree()
        self._refs = _base_refs(self._ws, tasks)
        work = [(t.id, t.base, t.snapshot, t.measured_from, t.pushed) for t in tasks]
        landed = self._ws.board.landings.last_landed() if self._ws.address and tasks else None
        seen = work, self.stamps(), landed and landed.id
        self._measured = {task_id: self._measured.get(task_id, 0) for task_id in working}
        in_turn = sorted(working, key=self._measured.__getitem__)[:_MEASURED_AT_ONCE]
        stale = in_turn if now >= self._measure_at else []
        return partial(self._sweep, stale, seen) if stale or seen != self._seen else None

    def _sweep(self, stale: Collection[int], seen: object) -> None:
        began = time.monotonic()
        self._measured |= dict.fromkeys(stale, began)
        sweep(self._ws, stale)
        self._seen = seen
        if stale:
            rest = max(_MEASURE_EVERY, (time.monotonic() - began) / _SHARE_OF_TIME)
            self._measure_at = time.monotonic() + rest


def _base_refs(ws: Workspace, tasks: Collection[Task]) -> list[str]:
    named = {task.base or "" for task in tasks}
    return sorted({ref for base in named for ref in bases.refs_of(ws, base)})


def _overlapping_pairs(
    ws: Workspace,
) -> Iterator[tuple[tuple[int, int | None], str, Callable[[], list[str]]]]:
    """Yield each pair that may conflict, its commits as a cache key, and a trial merge."""
    for tip, works in _by_target(ws):
        footprints = {work: _footprint(ws.git, work.fork, work.commit) for work in works}
        for work in works:
            if work.fork != tip and footprints[work].meets(_footprint(ws.git, work.fork, tip)):
                inputs = f"{work.fork} {work.commit} {tip}"
                yield (work.task_id, None), inputs, partial(_with_base, ws, work, tip)
        for one, two in combinations(works, 2):
            are_rivals = one.race is not None and one.race == two.race  # Only one will land.
            if footprints[one].meets(footprints[two]) and not are_rivals:
                inputs = f"{one.fork} {one.commit} {two.fork} {two.commit}"
                yield (one.task_id, two.task_id), inputs, partial(_with_task, ws, one, two)


def _by_target(ws: Workspace) -> Iterator[tuple[str, list[_Work]]]:
    comparable = _comparable_tasks(ws)
    # A task that was just taken over from another machine has no snapshot here yet.
    tasks = [task for task in comparable if task.files and task.measured_from]
    for parent in comparable:
        children = [task for task in tasks if task.parent == parent.id and not task.read_only]
        if children and parent.snapshot:
            yield parent.snapshot, [_work_of(child) for child in children]
    tasks = [task for task in tasks if not task.parent]
    oldest = {task.base or "": task.id for task in reversed(tasks)}
    names = {base: bases.latest(ws, base, None, task_id) for base, task_id in oldest.items()}
    for name in set(names.values()):
        try:
            tip = bases.tip_of(ws, name)
        except MuxError:
            continue  # The base has been deleted.
        yield tip, [_work_of(task) for task in tasks if names[task.base or ""] == name]


def _comparable_tasks(ws: Workspace) -> list[Task]:
    """The tasks with a worktree. Other machines' tasks count as last pushed, once fetched."""
    tasks = ws.board.tasks.with_worktree(anywhere=True)
    ends = {t.id: t.pushed_range for t in tasks if ws.board.is_elsewhere(t)}
    missing = ws.git.missing(commit for pair in ends.values() for commit in pair)
    return [
        replace(task, measured_from=pair[0], snapshot=pair[1]) if pair else task
        for task in tasks
        if (pair := ends.get(task.id)) is None or (pair and missing.isdisjoint(pair))
    ]


def _work_of(task: Task) -> _Work:
    assert task.measured_from
    assert task.snapshot
    return _Work(task.id, task.measured_from, task.snapshot, task.race)


@lru_cache(512)
def _footprint(git: Repository, old: str, new: str) -> _Footprint:
    changed = git.changed(old, new)

    def folders(*hows: str) -> frozenset[str]:
        found = set()
        for path in (path for path, how in changed.items() if how in hows):
            while path := posixpath.dirname(path):
                found.add(path)
        return frozenset(found)

    removed = folders("D")
    emptied = removed and removed - set(git.fields("ls-tree", "-r", "-d", "-z", "--name-only", new))
    return _Footprint(frozenset(changed), folders("A", "M"), folders("A"), emptied)


def _with_base(ws: Workspace, work: _Work, tip: str) -> list[str]:
    return ws.git.merge_trees(work.fork, tip, work.commit, ws.location.checkout)[1]


def _with_task(ws: Workspace, one: _Work, two: _Work) -> list[str]:
    """The files in which two tasks conflict at the newer fork, less conflicts with the base."""
    tree, with_base = one.commit, list[str]()
    if one.fork != two.fork:
        if ws.git.contains(one.fork, two.fork):
            one, two = two, one
        tree, with_base = ws.git.merge_trees(one.fork, two.fork, one.commit, ws.location.checkout)
    files = ws.git.merge_trees(two.fork, tree, two.commit, ws.location.checkout)[1]
    return [path for path in files if path not in with_base]

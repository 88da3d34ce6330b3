"""Stops a merge that has blockers, and applies what the user includes and excludes."""

import os
import posixpath
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mux.agents.spool import Spool
from mux.errors import BadInput, Blocked, MuxError
from mux.git import entries
from mux.git.runner import pathspecs
from mux.model import Actor, BlockerKind, MergeBlocker, Task
from mux.model.work import is_below
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import (
    blockers,
    forks,
    ignore_rules,
    scopes,
    secret_scan,
    selection,
)
from mux.worktrees.selection import Scope
from mux.worktrees.snapshot import Snapshot

_SIGNAL_TIMEOUT, _POLL = 10.0, 0.02


def with_choices(task: Task, include: Sequence[str], exclude: Sequence[str]) -> Task:
    """A copy of the task with these includes and excludes, which replace any below them."""
    include, exclude = ([_relative(task, path) for path in paths] for paths in (include, exclude))
    for path in set(include) & set(exclude):
        raise BadInput(f"{one_line(path)} is both included and excluded", "Give one of them.")

    def remaining(places: list[str]) -> list[str]:
        return [p for p in places if not any(is_below(p, n) for n in include + exclude)]

    included, excluded = remaining(task.included) + include, remaining(task.excluded) + exclude
    return replace(task, included=included, excluded=excluded)


def _relative(task: Task, path: str) -> str:
    place = posixpath.normpath(path.removeprefix(f"{task.worktree}/"))
    if "\0" in path or place == "." or place.split("/")[0] in ("", "..", ".git"):
        raise BadInput(
            f"`{one_line(path)}` is no path inside the worktree of task {task.id}",
            f"Give it from the top of the repository, as `mux diff {task.id}` shows it.",
        )
    return place


def require_paths_match(
    ws: Workspace, task: Task, taken: Snapshot, include: Sequence[str], exclude: Sequence[str]
) -> None:
    """Refuse a path that matches nothing. A mistyped `--exclude` must not land the file."""
    changed = ws.git.changed(taken.fork, taken.tree) if include else {}
    hint = f"Give the path from the top of the repository, as `mux diff {task.id}` shows it."
    for place in (_relative(task, path) for path in include):
        if not any(is_below(path, place) for path in changed):
            raise BadInput(f"task {task.id} has nothing to include at {one_line(place)}", hint)
    for place in (_relative(task, path) for path in exclude):
        is_listed = any(is_below(item.path, place) for item in taken.left_out)
        if is_listed or os.path.lexists(Path(task.worktree or "", place)):
            continue
        span = (taken.commit, f"^{taken.fork}", "--", *pathspecs([place]))
        if not ws.git.line("rev-list", "-n1", "--full-history", *span):
            raise BadInput(f"task {task.id} has nothing to exclude at {one_line(place)}", hint)


def ignored_by(ws: Workspace, task: Task, tip: str) -> list[str]:
    """The new files of the last snapshot that `tip` ignores and does not track."""
    task = replace(ws.board.tasks.get(task.id), included=task.included)
    assert task.measured_from
    assert task.snapshot
    added = ("diff-tree", "-r", "--diff-filter=A")
    new = set(entries.entries_of(ws.git, *added, task.measured_from, task.snapshot))
    new &= entries.entries_of(ws.git, *added, tip, task.snapshot).keys()
    found = ignore_rules.ignored(ws.git, ignore_rules.of_commit(ws.git, tip, new), new)
    return sorted(p for p in found if not any(is_below(p, i) for i in task.included))


def unfinished(ws: Workspace, task_id: int) -> MergeBlocker | None:
    """The blocker for an unfinished turn, after the supervisor has read the pending signals."""
    card = ws.board.card(task_id)
    if not (card.run and card.run.live) or ws.board.is_elsewhere(card.task):
        return card.unfinished
    signalled = Spool(ws.run_dir(task_id, card.run.id)).size()
    deadline = time.monotonic() + _SIGNAL_TIMEOUT
    if card.run.watch.get("offset", 0) < signalled:
        ws.wake_supervisor()
    while card.run and card.run.live and card.run.watch.get("offset", 0) < signalled:
        if time.monotonic() > deadline:
            break
        time.sleep(_POLL)
        card = ws.board.card(task_id)
    return card.unfinished


def require_as_shown(task: Task, taken: Snapshot, shown: str | None) -> None:
    if shown and shown != taken.tree:
        raise MuxError(
            f"the work of task {task.id} has changed since it was shown to you",
            "Nothing was merged. Look at it again.",
        )


def in_commits(ws: Workspace, task: Task, taken: Snapshot) -> list[MergeBlocker]:
    """Blockers for secrets and bulk in the task's commits, for a merge that keeps commits."""
    git, heads = ws.git, f"{taken.commit}^@"
    if not git.line("rev-list", "-n1", heads, "--not", taken.fork):
        return []
    scope = scopes.scope_of(ws, task, [taken.commit])
    supplied = secret_scan.supplied_to(ws, task)
    found: dict[str, str] = {}
    if secret_scan.in_history(git, taken.fork, heads, supplied):
        for commit in git.line("rev-list", heads, "--not", taken.fork).split():
            tree = selection.of_commit(git, scope, commit, taken.commit).tree
            changed = [*entries.between(git, taken.fork, tree).values()]
            here = secret_scan.in_files(git, taken.fork, changed, supplied)
            found |= {path: f"{what} in commit {commit[:10]}" for path, what in here.items()}
    for blocker in taken.blockers:
        if blocker.kind is BlockerKind.SECRET:
            found = {path: what for path, what in found.items() if path not in blocker.paths}
    fix = "A plain `mux merge` squashes the commits, and lands only the files as they are now."
    rows = blockers.of_secrets(found) + _bulk_in_commits(ws, scope, taken)
    rows = [replace(row, fix=fix, for_agent=False) for row in rows]
    if what := secret_scan.in_messages(git, taken.fork, heads, supplied):
        fix = "Reword that commit. A plain `mux merge` squashes the commits, and hides the value."
        rows.append(MergeBlocker(BlockerKind.SECRET, f"a commit message holds {what}", [], fix))
    return rows


def _bulk_in_commits(ws: Workspace, scope: Scope, taken: Snapshot) -> list[MergeBlocker]:
    """Blockers for bulky files that were added and later removed: history would keep them."""
    git, final = ws.git, ws.git.changed(taken.fork, taken.tree)
    span = ("--format=", "--no-show-signature", f"{taken.commit}^@", "--not", taken.fork)
    added = entries.entries_of(git, "log", "--diff-filter=A", *span)
    gone = added.keys() - final.keys() - (scope.baseline.files.keys() if scope.baseline else set())
    gone -= ignore_rules.ignored(git, ignore_rules.of_commit(git, taken.fork, gone), gone)
    transient = [added[path] for path in gone if scope.choice(path) is None]
    rows = blockers.of_bulk(git, scope, taken.tree, transient, ())
    rows += blockers.of_large(git, transient, "was committed and removed again")
    return [replace(row, text=f"in an earlier commit, {row.text}") for row in rows]


def has_secret_history(ws: Workspace, task: Task, taken: Snapshot) -> bool:
    """Whether one of the task's commits holds a secret, even one that does not land."""
    supplied = secret_scan.supplied_to(ws, task)
    return bool(secret_scan.in_history(ws.git, taken.fork, f"{taken.commit}^@", supplied))


def require_branch_in_work(ws: Workspace, task: Task, taken: Snapshot) -> None:
    """Refuse work that lacks commits which were made on the task's branch."""
    tip = ws.git.tip(task.branch or "")
    if not tip or any(ws.git.contains(commit, tip) for commit in (taken.commit, taken.fork)):
        return
    if forks.own_commits(ws, task, tip):
        raise MuxError(
            f"`{task.branch}` has commits that the worktree of task {task.id} has moved away from",
            f"In {task.worktree}, check that branch out or merge it; or drop them with"
            f" `git branch -f {task.branch} HEAD`.",
        )


def refusal(task_id: int, found: Sequence[MergeBlocker]) -> Blocked:
    """The error for these blockers. Its hint has each one's fix, then how to override all."""
    fixes = dict.fromkeys(filter(None, (blocker.cure(task_id) for blocker in found)))
    anyway = "`--anyway` lands the work as `mux diff` shows it, without what is left out."
    return Blocked(
        f"task {task_id} is blocked: {'; '.join(map(_named, found))}", "\n".join([*fixes, anyway])
    )


def _named(blocker: MergeBlocker) -> str:
    return f"[{blocker.kind}] {blocker.text}"


def record_overrides(
    ws: Workspace, actor: Actor, task_id: int, found: Sequence[MergeBlocker]
) -> None:
    for blocker in found:
        ws.board.events.add(task_id, actor, "blocker passed", _named(blocker))


def record_choices(ws: Workspace, actor: Actor, chosen: Task) -> None:
    """Store the includes and excludes, so that the diff and later merges use the same work."""
    task = ws.board.tasks.get(chosen.id)
    parts = [f"includes {path}" for path in chosen.included if path not in task.included]
    parts += [f"excludes {path}" for path in chosen.excluded if path not in task.excluded]
    if parts:
        columns = {"included": chosen.included, "excluded": chosen.excluded}
        ws.board.tasks.change(task.id, actor, "edited", one_line("; ".join(parts), 400), **columns)

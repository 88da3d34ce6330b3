"""Gathers what decides a task's work, and records its baseline around each set-up."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mux.agents import launcher
from mux.git.entries import entries_of
from mux.git.runner import Git
from mux.model import Task
from mux.model.operations import Start
from mux.workspace import Workspace
from mux.worktrees import baseline, bases, copied_files, folders, forks, ignore_rules, selection
from mux.worktrees.baseline import Baseline
from mux.worktrees.selection import Scope


def scope_of(ws: Workspace, task: Task, heads: list[str]) -> Scope:
    """The `Scope` that selects the task's work when its worktree is at these heads."""
    top = task
    while top.parent:
        top = ws.board.tasks.get(top.parent)
    known, copied = None, {}
    if task.git_dir and Path(task.git_dir).is_dir() and not ws.board.is_elsewhere(task):
        git = folders.git_of(task)
        known, copied = baseline.read(git) or _inferred(ws, task, git), copied_files.copied(ws, git)
    tips = bases.tips_of(ws, top.base or "")
    fork = forks.fork_at(ws, task, heads, tips if top.base == task.base else None)
    return Scope(fork, tips, known, copied, task.included, task.excluded)


def begin_setup(ws: Workspace, task: Task, *, again: bool = False) -> None:
    """Note what is work already. `baseline.finish` then records what the set-up has changed."""
    git = folders.git_of(task)
    scope = scope_of(ws, task, forks.heads_of(git))
    tree = selection.of_folder(git, scope).tree
    baseline.begin(git, scope.fork, tree, ws.git.changed(scope.fork, tree), again=again)


@contextmanager
def setting_up(ws: Workspace, task: Task) -> Iterator[None]:
    """Record changes made inside this block as baseline, not work, even if the set-up fails."""

    def is_alone() -> bool:
        return not ws.board.card(task.id).is_mid_turn

    began_alone = is_alone()
    begin_setup(ws, task, again=began_alone)
    try:
        yield
    finally:
        baseline.finish(folders.git_of(task), alone=began_alone and is_alone())


def _inferred(ws: Workspace, task: Task, git: Git) -> Baseline | None:
    """Infer a baseline, for a worktree that an older mux made or that mux has rebuilt."""
    assert task.fork
    if not git.folder.is_dir():
        return None
    launched, given = 0, set[str]()
    for operation in ws.board.operations.of_kind(Start, task.id):
        if operation.made:
            with suppress(FileNotFoundError):
                mark = ws.run_dir(task.id, operation.run) / launcher.LAUNCHED
                launched = mark.stat().st_ctime_ns
            if (began := operation.began) and not ws.git.missing(began):
                given = set(ws.git.changed(*began))
    return baseline.infer(git, task.fork, launched, given)


def with_published(ws: Workspace, task: Task, old: str, new: str) -> list[str]:
    """The task's included paths, and the ignored files that others have added to its pull request.

    Left out, these would be deleted from it by the next push.
    """
    added = entries_of(ws.git, "diff-tree", "-r", "--diff-filter=A", old, new).keys()
    commits = (old, new, *bases.tips_of(ws, task.base or ""))
    rules = {ignore_rules.of_commit(ws.git, commit, added) for commit in commits}
    ignored = set[str]().union(*(ignore_rules.ignored(ws.git, each, added) for each in rules))
    return [*task.included, *sorted(ignored - {*task.included, *task.excluded})]

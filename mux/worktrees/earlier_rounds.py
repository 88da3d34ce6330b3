"""What earlier tasks have merged from an adopted worktree, and so is not a later task's work.

A merge leaves that folder as it is, and after a squash its history does not show what landed. Its
owner may keep the merged edits, tidy them away or bring them back. None of that changes the base.
"""

from dataclasses import dataclass
from pathlib import Path

from mux.git.checkout import with_paths_of
from mux.git.entries import BIG_FILES, Entry, entries_of, raw
from mux.git.repository import Repository
from mux.model import Task
from mux.model.operations import Saved
from mux.workspace import Workspace
from mux.worktrees import bases

_CLEAR_RENAMES = ("-M90%", "--no-rename-empty")
"""A new file that only resembles one that was cleaned away must not delete it from the base."""


def last_commit(ws: Workspace, base: str, head: str, fork: str) -> str:
    """The last commit of `head`'s history that has been merged, or else `fork`."""
    for saved in reversed(_merged_since(ws, base, fork)):
        shared = saved.tip and not ws.git.missing([saved.tip]) and _shared(ws.git, head, saved.tip)
        if shared and not ws.git.contains(fork, shared):
            return shared
    return fork


def in_fork(ws: Workspace, task: Task, head: str, fork: str, tree: str) -> str:
    """`fork` with the merged edits that `head`'s history lacks and that `tree` still has."""
    git, result, decided = ws.git, fork, set[str]()
    for saved in reversed(_merged_since(ws, task.base or "", fork)):
        if not _is_same_work(git, task, head, saved):
            continue
        landed = git.changed(saved.fork, saved.snapshot).keys() - decided
        decided |= landed
        if not (landed and (committed := _shared(git, head, saved.snapshot))):
            continue
        edits = entries_of(git, "diff-tree", "-r", committed, saved.snapshot)
        files = _Files(git, _shared(git, head, fork) or fork, saved.snapshot, head, tree)
        kept = files.still_with([edits[path] for path in landed & edits.keys()])
        # The fork of a task that an undo has brought back holds those that were kept at that time.
        gone = (landed & edits.keys()) - kept - git.changed(saved.snapshot, fork).keys()
        for source, paths in ((saved.snapshot, kept), (files.committed, gone)):
            result = with_paths_of(git, result, source, sorted(paths)) if paths else result
    return fork if result in (fork, git.tree_of(fork)) else git.wrap(result, fork)


def _merged_since(ws: Workspace, base: str, fork: str) -> list[Saved]:
    """The adopted worktrees whose merges the base has and the fork lacks, oldest first."""
    merges = [merge for merge in ws.board.operations.merges_in_place() if merge.stands]
    if not (merges and (tips := bases.tips_of(ws, base))):
        return []
    since = set(ws.git.line("rev-list", *tips, "--not", fork).split())
    return [merge.saved for merge in merges if merge.saved and merge.after in since]


def _is_same_work(git: Repository, task: Task, head: str, saved: Saved) -> bool:
    """Whether the task goes on from there. git's record of a folder keeps its name in a move."""
    is_same_folder = Path(saved.git_dir).name == Path(task.git_dir or "").name
    is_same_branch = saved.branch == task.branch
    if not (is_same_folder or is_same_branch) or git.missing([saved.fork, saved.snapshot]):
        return False
    return is_same_branch or bool(saved.tip and git.contains(head, saved.tip))


def _shared(git: Repository, one: str, other: str) -> str | None:
    return git.maybe("merge-base", one, other)


@dataclass(frozen=True)
class _Files:
    """Three versions of a folder: as `committed` and merged, as it `landed`, and as it is `now`."""

    git: Repository
    committed: str
    landed: str
    head: str
    now: str

    def still_with(self, edits: list[Entry]) -> set[str]:
        """The paths that are now at least as like what landed as like what was committed.

        If a later commit has the landed version, whatever followed that was meant as a change.
        """
        if not edits:
            return set()
        later = raw(self.git, "log", "--format=", self.head, "--not", self.committed)
        confirmed = {(entry.path, entry.blob) for entry in later}
        from_landed, from_committed = map(self._distances_from, (self.landed, self.committed))
        listing = ("diff-tree", "-r", "-z", *_CLEAR_RENAMES, "--name-only", "--diff-filter=AD")
        added_or_deleted = set(self.git.fields(*BIG_FILES, *listing, self.landed, self.now))
        return {
            edit.path
            for edit in edits
            if (edit.path, edit.blob) in confirmed
            or (
                edit.path not in added_or_deleted
                if edit.status in "AD"
                else from_landed.get(edit.path, 0) <= from_committed.get(edit.path, 0)
            )
        }

    def _distances_from(self, commit: str) -> dict[str, int]:
        """For each path that differs, its changed lines and one more, so a binary file counts."""
        listing = ("diff-tree", "-r", "-z", "--no-renames", "--numstat")
        rows = self.git.fields(*BIG_FILES, *listing, commit, self.now)
        split = (row.split("\t", 2) for row in rows)
        return {path: 1 + sum(int(n) for n in lines if n.isdigit()) for *lines, path in split}

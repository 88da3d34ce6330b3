"""The user's uncommitted edits that a task took over with `--with-changes`.

They stay in the user's checkout, where they would block the merge of the task that holds them.
A merge replaces those that are still as they were handed over, and its undo puts them back.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

from mux.errors import GitFailed
from mux.git import checkout, sparse
from mux.git.entries import in_tree
from mux.git.repository import Repository
from mux.git.runner import Git
from mux.model import Task
from mux.model.operations import Replaced
from mux.util.files import read_json, write_json

_RECORD = "mux-user-edits.json"
"""In the task's git folder: for each path, what the user's file and index held."""


def record(source: Git, head: str, edits: str, task_git: Git) -> None:
    """Note what was handed over: the difference of the commit `edits` from the user's `head`."""
    paths = Repository(source.git_dir).changed(head, edits)
    files, index = _entries(source, edits, paths), _entries(source, _staged(source), paths)
    handed = {path: [files[path], index[path]] for path in paths}
    write_json(task_git.git_dir / _RECORD, handed)


def unchanged(git: Git, head: str, task: Task, paths: Collection[str]) -> set[str]:
    """Those of these paths that the checkout at `head` still has as the task was given them.

    Staging or unstaging such an edit is no change.
    """
    try:
        handed = (task.git_dir and read_json(Path(task.git_dir, _RECORD))) or {}
    except ValueError:
        return set()
    if not (paths := handed.keys() & paths) or git.fields("ls-files", "-z", "--unmerged"):
        return set()
    trees = (_on_disk(git, head, paths), _staged(git), head)
    files, index, committed = (_entries(git, tree, paths) for tree in trees)
    return {
        path
        for path in paths
        if files[path] == handed[path][0] and index[path] in (*handed[path], committed[path])
    }


def save(repository: Repository, git: Git, head: str, paths: Collection[str]) -> Replaced:
    staged = checkout.with_paths_of(git, head, _staged(git), [*paths])
    files, index = (repository.wrap(tree, head) for tree in (_on_disk(git, head, paths), staged))
    return Replaced(files, index, sorted(paths))


def stage(git: Git, tree: str, paths: Collection[str]) -> None:
    """Make the index hold these paths as that tree does. No file changes."""
    absent = f"0 {'0' * len(tree)}"
    entries = sorted(_entries(git, tree, paths).items(), key=lambda entry: bool(entry[1]))
    rows = [f"{entry or absent}\t{path}" for path, entry in entries]
    git.fields("update-index", "-z", "--index-info", paths=rows)


def put_back(repository: Repository, git: Git, head: str, replaced: Replaced) -> list[str]:
    """Restore one task's replaced edits in a checkout that is at `head`. Safe to repeat.

    Returns the paths that are left alone, since newer commits or edits conflict there.
    """
    base = repository.line("rev-parse", f"{replaced.files}^")

    def on_head(commit: str) -> tuple[str, list[str]]:
        own = checkout.with_paths_of(git, base, commit, replaced.own)
        return repository.merge_trees(base, head, own, git.work_tree)

    (files, conflicts), (index, staged_conflicts) = on_head(replaced.files), on_head(replaced.index)
    changed = repository.changed(head, files)
    blocked = checkout.in_the_way(git, head, changed)
    now, wanted = (_entries(git, tree, blocked) for tree in (_on_disk(git, head, blocked), files))
    left = {*conflicts, *(path for path in blocked if now[path] != wanted[path])}
    if missing := sorted(changed.keys() - left - {*blocked}):
        try:
            with sparse.without_patterns(git).temp_index() as spare:
                checkout.follow(spare, head, checkout.with_paths_of(git, head, files, missing))
        except GitFailed:  # A newer file stands where an edit needs a folder, or the reverse.
            left.update(missing)
    staged = repository.changed(head, index).keys() - left - {*staged_conflicts}
    stage(git, index, staged - checkout.differing(git, "--cached", head))
    return sorted(left)


def _staged(git: Git) -> str:
    with git.temp_index() as spare:
        return spare.line("write-tree")


def _on_disk(git: Git, head: str, paths: Collection[str]) -> str:
    """The tree of `head`, with these paths as the checkout's files have them."""
    present = [path for path in paths if _is_file(git, path)]
    update = ("-c", "core.safecrlf=false", "update-index", "--add", "--replace", "-z")
    with git.temp_index() as spare:
        spare.line("read-tree", head)
        spare.fields(*update, "--force-remove", "--stdin", paths={*paths} - {*present})
        spare.fields(*update, "--stdin", paths=present)
        return spare.line("write-tree")


def _is_file(git: Git, path: str) -> bool:
    """A link counts, but not what lies behind one."""
    file = git.folder / path
    behind_link = any((git.folder / folder).is_symlink() for folder in Path(path).parents[:-1])
    return not behind_link and (file.is_symlink() or file.is_file())


def _entries(git: Git, tree: str, paths: Iterable[str]) -> dict[str, str]:
    """The mode and object of each path in that tree; empty for one that it lacks."""
    found = in_tree(git, tree)
    return {path: " ".join(found.get(path, ())) for path in paths}

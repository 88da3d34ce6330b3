"""Finds the merge blockers of a task's work: secrets, bulk, lost files and open git commands."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath

from mux.git import checkout, entries
from mux.git.entries import Entry
from mux.git.runner import Git
from mux.model import BlockerKind, LeftOut, MergeBlocker, State, Task
from mux.util.text import listing, one_line
from mux.workspace import Workspace
from mux.worktrees import baseline, forks, submodules
from mux.worktrees.secret_scan import UNENCRYPTED
from mux.worktrees.selection import Reason, Scope

LARGEST_UNSTAGED = 5 * 2**20
_DEPENDENCIES = frozenset((
    "node_modules", "bower_components", "jspm_packages", ".pnpm-store", ".venv", "site-packages",
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", "htmlcov",
    ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".nyc_output", ".gradle",
    ".terraform", ".dart_tool", "Pods", "DerivedData", "CMakeFiles", "zig-out",
    ".aider.tags.cache.v3", ".aider.tags.cache.v4",
))  # fmt: skip
_OUTPUT = frozenset(("build", "_build", "dist", "out", "target", "coverage", "vendor", "obj"))
"""Build output folders. Source uses these names too, so they count only at a project's root."""
_MANIFESTS = frozenset((
    "package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "mix.exs",
    "build.gradle", "build.gradle.kts", "composer.json", "Gemfile", "CMakeLists.txt",
))  # fmt: skip
_MARKERS = frozenset(("pyvenv.cfg", "CACHEDIR.TAG"))
_LOST = {
    Reason.STAGED: ("the agent staged or committed what is ignored, so it is left out", ""),
    Reason.UNIGNORED: ("the agent un-ignored what the target ignores, so it is left out", ""),
    Reason.MOVED: ("the agent un-ignored files by moving their folder, so they are left out", ""),
    Reason.NESTED: (
        "it holds a git repository of its own, which cannot land",
        "Remove its `.git` to merge its files, or move the folder away.",
    ),
    Reason.UNFILLED: (
        "it has files in a submodule that is not checked out, which cannot land",
        "Move them out of the submodule.",
    ),
}
_MOST_LISTED = 50


def of_secrets(found: Mapping[str, str]) -> list[MergeBlocker]:
    """The blocker for secrets. `found` has a phrase for each path, from `secret_scan`."""
    if not found:
        return []
    text = "; ".join(f"{one_line(path)} {found[path]}" for path in sorted(found)[:10])
    more = f"; and {len(found) - 10:,} more" if len(found) > 10 else ""
    is_locked = UNENCRYPTED in found.values()
    fix = "Take the secret out, or ignore or delete the file."
    fix = "Run `git-crypt unlock` in your checkout." if is_locked else fix
    paths = sorted(found)
    return [MergeBlocker(BlockerKind.SECRET, text + more, paths, fix, for_agent=not is_locked)]


def of_bulk(
    git: Git, scope: Scope, tree: str, changed: Sequence[Entry], unstaged: Collection[str]
) -> list[MergeBlocker]:
    """New folders of dependencies or build output, and large files that were never staged."""
    new = [entry for entry in changed if entry.is_new and not scope.choice(entry.path)]
    folders = _bulk_folders(git, scope.fork, tree, [entry.path for entry in new])
    loose = [e for e in new if e.path in unstaged and not e.path.startswith(folders)]
    text = "a new folder of dependencies or build output is not ignored"
    return _bulk(text, list(folders)) + of_large(git, loose, "was never staged")


def of_large(git: Git, new: Sequence[Entry], how: str) -> list[MergeBlocker]:
    """The blocker for the large files among `new`. `how` ends its message."""
    sized = entries.sizes(git, [entry.blob for entry in new if entry.is_file])
    large = sorted(entry.path for entry in new if sized.get(entry.blob, 0) > LARGEST_UNSTAGED)
    return _bulk(f"a new file of over {LARGEST_UNSTAGED // 2**20} MB {how}", large)


def _bulk(text: str, paths: list[str]) -> list[MergeBlocker]:
    fix = "Ignore or delete it, unless it belongs in the repository."
    blocker = MergeBlocker(
        BlockerKind.BULK, f"{text}: {listing(paths)}", paths, fix, for_agent=True
    )
    return [blocker] if paths else []


def _bulk_folders(git: Git, fork: str, tree: str, new: list[str]) -> tuple[str, ...]:
    paths = [PurePosixPath(path) for path in new]
    marked = {path.parent for path in paths if path.name in _MARKERS}
    folders = {
        folder for parent in {p.parent for p in paths} for folder in (parent, *parent.parents)
    }
    certain = {f for f in folders if f.name in _DEPENDENCIES or f.suffix == ".egg-info"} | marked
    doubtful = {folder for folder in folders if folder.name in _OUTPUT}
    if not (certain or doubtful):
        return ()
    names = ("ls-tree", "-r", "-z", "--full-tree", "--name-only")
    files = map(PurePosixPath, git.fields(*names, tree))
    tops = {PurePosixPath(), *(file.parent for file in files if file.name in _MANIFESTS)}
    old = {PurePosixPath(), *map(PurePosixPath, git.fields(*names, "-d", fork))}
    found = (certain | {folder for folder in doubtful if folder.parent in tops}) - old
    return tuple(sorted(f"{folder}/" for folder in found if found.isdisjoint(folder.parents)))


def of_left_out(left_out: Sequence[LeftOut]) -> list[MergeBlocker]:
    """Blockers for files that the agent meant to land but are left out. The user must decide."""
    return [
        MergeBlocker(BlockerKind.LEFT_OUT, f"{text}: {listing(paths)}", paths, fix)
        for reason, (text, fix) in _LOST.items()
        if (paths := [item.path for item in left_out if item.reason == reason])
    ]


def of_worktree(git: Git, scope: Scope, tree: str) -> list[MergeBlocker]:
    """Blockers for submodule work, an open git command other than a merge, or a new identity."""
    found = []
    inside = submodules.with_work(git, tree, scope.fork)
    if inside := [path for path in inside if scope.choice(path) is not False]:
        text = f"it has work inside a submodule, which cannot land: {listing(inside)}"
        fix = "Commit and push it there, or take it back."
        found.append(MergeBlocker(BlockerKind.LEFT_OUT, text, inside, fix))
    if (command := checkout.command_in_progress(git)) and command != "merge":
        text = f"a git {command} is still open in its worktree"
        fix = "End it with `git bisect reset`." if command == "bisect" else "Finish or abort it."
        found.append(MergeBlocker(BlockerKind.GIT_STATE, text, [], fix, for_agent=True))
    if scope.baseline and scope.baseline.identity != baseline.identity(git):
        text = "the repository's git identity has changed since the task began"
        fix = "`git config --local --get-regexp ^user` shows it. Put it back if it was not you."
        found.append(MergeBlocker(BlockerKind.GIT_STATE, text, [], fix))
    return found


def of_other_branch(git: Git, task: Task) -> list[MergeBlocker]:
    """The blocker for an adopted worktree that its owner may have turned to other work."""
    if not task.in_place or checkout.command_in_progress(git):
        return []
    if (branch := git.branch()) == task.branch:
        return []
    now = f"`{branch}`" if branch else "a detached HEAD"
    text = f"it was adopted on `{task.branch}` and is now on {now}, perhaps for other work"
    fix = (
        f"Switch back there. Or discard task {task.id}, which leaves the folder, and adopt it anew."
    )
    return [MergeBlocker(BlockerKind.GIT_STATE, text, [], fix)]


def of_resets(ws: Workspace, task: Task, scope: Scope, tree: str) -> list[MergeBlocker]:
    """The blocker for target changes that a reset reverted. They stay, as it may be intended."""
    if task.parent or not scope.baseline or scope.baseline.fork == scope.fork:
        return []
    if not (paths := forks.reverted_by_resets(ws, task, scope.fork, tree)):
        return []
    text = (
        "a `git reset` moved its branch past newer commits without their changes, so the work"
        f" takes those back in {listing(paths)}"
    )
    fix = f"Bring the changes of `{task.target}` back into these files."
    return [MergeBlocker(BlockerKind.GIT_STATE, text, paths, fix, for_agent=True)]


def of_subtasks(ws: Workspace, task: Task) -> list[MergeBlocker]:
    """Blockers inherited from merged subtasks. Secrets and bulk show in the parent's own files."""
    return [
        MergeBlocker(blocker.kind, f"in subtask {child.id}, {blocker.text}", blocker.paths, fix)
        for child in ws.board.tasks.children(task.id)
        if child.state is State.DONE and not child.read_only
        for fix in [f"`mux undo --list` shows how to bring back subtask {child.id}."]
        for blocker in child.blockers
        if blocker.kind in (BlockerKind.LEFT_OUT, BlockerKind.GIT_STATE)
    ]


def summarise_left_out(git: Git, tree: str, left_out: Mapping[str, Reason]) -> list[LeftOut]:
    """The left-out paths for the card. If there are many, folders with no work are collapsed."""
    places = {path: path for path in left_out}
    if len(left_out) > _MOST_LISTED:
        kept = set(git.fields("ls-tree", "-r", "-d", "-z", "--full-tree", "--name-only", tree))
        for path in left_out:
            above = (str(folder) for folder in reversed(PurePosixPath(path).parents[:-1]))
            places[path] = next((f"{folder}/" for folder in above if folder not in kept), path)
    rows = {(places[path], str(reason)) for path, reason in left_out.items()}
    return [LeftOut(*row) for row in sorted(rows)]

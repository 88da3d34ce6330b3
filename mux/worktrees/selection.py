"""Chooses what in a worktree or a commit is the task's work, and lists what is left out.

A worktree is untrusted. `git add` and `git status` would start git inside nested repositories,
and so run whatever their configuration names; the plumbing used here never does.
"""

import os
import stat
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from mux.git import index_copies
from mux.git.entries import BIG_FILES, GITLINK, LINK, Entry, between, entries_of
from mux.git.runner import Git
from mux.model.work import is_below
from mux.worktrees import copied_files, ignore_rules, moved_folders, submodules
from mux.worktrees.baseline import Baseline

_LARGEST_WATCHED = 2**20


class Reason(StrEnum):
    """Why a path is left out. The value completes "PATH is ..."."""

    EXCLUDED = "excluded by you"
    SET_UP = "as set-up left it"
    COPIED = "a copy that mux made from your checkout"
    IGNORED = "ignored by the target"
    UNIGNORED = "ignored by the target, though not in the worktree"
    STAGED = "ignored, though it was staged or committed"
    MOVED = "ignored under the name that its folder had"
    LINKED = "a link in place of an ignored folder"
    NESTED = "a git repository of its own"
    UNFILLED = "in a submodule that is not checked out"
    STALE = "a submodule that was not updated with its branch"
    STUB = "an empty read-only file, as a sandbox leaves them"
    RESET = "merged already, and was then reset in the worktree"


@dataclass(frozen=True)
class Scope:
    """All that decides what counts as a task's work. `tips` are those of its target.

    `copied` has the digests of each file that mux copied in.
    """

    fork: str
    tips: Sequence[str] = ()
    baseline: Baseline | None = None
    copied: Mapping[str, Sequence[str]] = field(default_factory=dict)
    included: Sequence[str] = ()
    excluded: Sequence[str] = ()

    def choice(self, path: str) -> bool | None:
        """True if the user included the path, False if excluded. The most specific entry wins."""
        chosen = [(len(place), True) for place in self.included if is_below(path, place)]
        chosen += [(len(place), False) for place in self.excluded if is_below(path, place)]
        return max(chosen)[1] if chosen else None


@dataclass(frozen=True)
class Selection:
    """The selected work. `unstaged` are the new files of `tree` that the agent never added."""

    tree: str
    left_out: dict[str, Reason]
    unstaged: frozenset[str] = frozenset()


def is_in(path: str, places: Collection[str]) -> bool:
    """Whether `path` is one of these files, or is in one of these folders, which end in `/`."""
    folders = (path[: end + 1] for end, letter in enumerate(path) if letter == "/")
    return path in places or any(folder in places for folder in folders)


def of_folder(git: Git, scope: Scope, *, previous: str | None = None) -> Selection:
    """The work in the files of a worktree. Its index is not touched.

    A binary or large file that has changed in the `previous` snapshot stays as it is there, so that
    a database or a log is not stored again at every poll.
    """
    folder = git.folder
    # Without a baseline it is the user's own checkout, in whose git folder nothing is kept.
    with index_copies.refreshed(git) if scope.baseline else git.temp_index() as spare:
        changes = entries_of(spare, "diff-files", "--ignore-submodules=dirty")
        _update(spare, "--force-remove", [path for path, e in changes.items() if e.status == "D"])
        staged = entries_of(spare, "diff-index", "--cached", scope.fork)
        untracked = _untracked(spare, scope, staged)
        written = [*(path for path, e in changes.items() if e.status != "D"), *untracked]
        added = {path for path, entry in staged.items() if entry.is_new}
        unstaged = set(untracked) - staged.keys()
        new = added | unstaged
        left_out = _by_content(folder, scope, {*staged, *written}, new)
        links = {path for path in new - left_out.keys() if (folder / path).is_symlink()}
        left_out |= _by_rules(spare, scope, new - left_out.keys(), added, links)
        deleted = {path for path, entry in staged.items() if entry.status == "D"}
        left_out = _moved_along(spare, scope, deleted - unstaged, new) | left_out
        left_out |= (once_staged := _once_staged(spare, scope, {*staged, *written}))
        left_out = _as_chosen(scope, left_out, {*staged, *written, *once_staged})
        nested = _stray_links(spare, staged) | {path for path in untracked if path.endswith("/")}
        left_out = dict.fromkeys(nested, Reason.NESTED) | left_out
        _restore(spare, {path: staged[path] for path in left_out.keys() & staged})
        written = [path for path in written if path not in left_out]
        if previous:
            written = _reuse_large_or_binary(spare, scope.fork, previous, written)
        _update(spare, "--remove", written)
        if (folder / ".gitmodules").exists():
            left_out |= _drop_stale_submodules(spare, scope)
            for path in submodules.unfilled_with_files(spare):
                left_out[path] = Reason.EXCLUDED if scope.choice(path) is False else Reason.UNFILLED
        return Selection(spare.line("write-tree"), left_out, frozenset(unstaged - left_out.keys()))


def of_commit(git: Git, scope: Scope, commit: str, work: str | None = None) -> Selection:
    """The work in a commit. Copied and set-up files count only if the final `work` changes them."""
    with Git(git.git_dir).temp_index() as spare:
        spare.line("read-tree", commit)
        staged = entries_of(spare, "diff-index", "--cached", scope.fork)
        added = {path for path, entry in staged.items() if entry.is_new}
        links = {path for path in added if staged[path].mode == LINK}
        left_out = _by_rules(spare, scope, added, added, links)
        if work:
            final = between(git, scope.fork, work)
            handed_over = {*scope.copied, *(scope.baseline.files if scope.baseline else ())}
            unwanted = (handed_over & staged.keys()) - final.keys()
            left_out |= dict.fromkeys(unwanted, Reason.SET_UP)
        left_out = _as_chosen(scope, left_out, staged)
        left_out = dict.fromkeys(_stray_links(spare, staged), Reason.NESTED) | left_out
        _restore(spare, {path: staged[path] for path in left_out})
        if any(entry.mode == GITLINK for entry in staged.values()):
            left_out |= _drop_stale_submodules(spare, scope)
        return Selection(spare.line("write-tree"), left_out)


def without(git: Git, fork: str, tree: str, places: Collection[str]) -> str:
    """That tree, with these files and folders as the fork has or lacks them."""
    entries = between(git, fork, tree)
    with Git(git.git_dir).temp_index() as spare:
        spare.line("read-tree", tree)
        _restore(spare, {p: e for p, e in entries.items() if is_in(p, places)})
        return spare.line("write-tree")


def _untracked(git: Git, scope: Scope, staged: Collection[str]) -> list[str]:
    """The untracked files. An included folder adds its ignored files only if it has no others."""
    found = git.fields("ls-files", "-z", "--others", "--exclude-standard")
    known = [*found, *staged]
    if hidden := [place for place in scope.included if not any(is_below(p, place) for p in known)]:
        found += git.fields("--literal-pathspecs", "ls-files", "-z", "--others", "--", *hidden)
    return found


def _by_content(folder: Path, scope: Scope, paths: set[str], new: set[str]) -> dict[str, Reason]:
    left_out = {path: Reason.STUB for path in new if _is_stub(folder / path)}
    if scope.baseline:
        untouched = (path for path in paths if scope.baseline.is_untouched(folder, path))
        left_out |= dict.fromkeys(untouched, Reason.SET_UP)
    for path in new & scope.copied.keys():
        if copied_files.digest_of_file(folder / path) in scope.copied[path]:
            left_out[path] = Reason.COPIED
    return left_out


def _moved_along(git: Git, scope: Scope, deleted: set[str], new: set[str]) -> dict[str, Reason]:
    """The new files that were ignored or from set-up before the task moved their folder."""
    if not (former := moved_folders.former_paths(git.folder, deleted, new)):
        return {}
    old = [*former.values()]
    ignored = ignore_rules.ignored(git, ignore_rules.of_commit(git, scope.fork, old), old)
    left_out = {}
    for path, name in former.items():
        if name in ignored:
            left_out[path] = Reason.MOVED
        elif scope.baseline and scope.baseline.is_untouched(git.folder, path, name):
            left_out[path] = Reason.SET_UP
    return left_out


def _once_staged(git: Git, scope: Scope, seen: set[str]) -> dict[str, Reason]:
    """The ignored files that were staged until a sync, as long as git does not track them."""
    if not (scope.baseline and scope.baseline.staged):
        return {}
    others = ("--literal-pathspecs", "ls-files", "-z", "--others", "--", *scope.baseline.staged)
    return dict.fromkeys(set(git.fields(*others)) - seen, Reason.STAGED)


def _is_stub(file: Path) -> bool:
    try:
        found = file.lstat()
    except OSError:  # It was removed just now, or a sparse checkout lacks it.
        return False
    return stat.S_ISREG(found.st_mode) and not (found.st_size or found.st_mode & 0o222)


def _by_rules(
    git: Git, scope: Scope, new: set[str], added: set[str], links: set[str]
) -> dict[str, Reason]:
    """The `new` paths that a rule ignores. `added` ones are in the index, and `links` are links."""
    if not new:
        return {}
    asked = new | {f"{link}/" for link in links}
    of_fork = ignore_rules.of_commit(git, scope.fork, new)
    rules = {of_fork, *(ignore_rules.of_commit(git, tip, new) for tip in scope.tips)}
    found = {}
    if git.work_tree:  # git has applied these to the untracked files already.
        own = ignore_rules.of_folder(git.work_tree, new)
        found[own] = ignore_rules.ignored(git, own, asked - (new - added))
    found |= {one: ignore_rules.ignored(git, one, asked) for one in rules - found.keys()}
    ignored = set[str]().union(*found.values())
    left_out = {link: Reason.LINKED for link in links if f"{link}/" in ignored}
    for path in (ignored & new) - left_out.keys():
        unstaged = Reason.UNIGNORED if path in found[of_fork] else Reason.IGNORED
        left_out[path] = Reason.STAGED if path in added else unstaged
    for path in _exempt(git, scope, left_out.keys() & added) if left_out else ():
        left_out.pop(path, None)
    return left_out


def _exempt(git: Git, scope: Scope, added: set[str]) -> Iterable[str]:
    """Paths exempt from ignore rules: those the target tracks, even if the task renamed them."""
    for tip in scope.tips:
        yield from entries_of(git, "diff-tree", "-r", "--diff-filter=A", scope.fork, tip)
    if added:
        raw = git.fields("diff-index", "-z", "--cached", "--diff-filter=R", "-M", scope.fork)
        renamed = dict(zip(raw[1::3], raw[2::3], strict=True))
        rules = ignore_rules.of_commit(git, scope.fork, renamed)
        yield from (renamed[source] for source in ignore_rules.ignored(git, rules, renamed))


def _as_chosen(
    scope: Scope, left_out: dict[str, Reason], paths: Iterable[str]
) -> dict[str, Reason]:
    if not (scope.included or scope.excluded):
        return left_out
    kept = {p: why for p, why in left_out.items() if not scope.choice(p)}
    return kept | {path: Reason.EXCLUDED for path in paths if scope.choice(path) is False}


def _stray_links(git: Git, staged: Mapping[str, Entry]) -> set[str]:
    """The new gitlinks that `.gitmodules` does not name. A missing or broken file names none."""
    if not (links := {path for path, e in staged.items() if e.is_new and e.mode == GITLINK}):
        return set()
    source = ("--file", ".gitmodules") if git.work_tree else ("--blob", ":.gitmodules")
    asked = ("config", "-z", *source, "--get-regexp", r"\.path$")
    return links - {pair.partition("\n")[2] for pair in git.fields(*asked, ok=(0, 1, 3, 128))}


def _drop_stale_submodules(git: Git, scope: Scope) -> dict[str, Reason]:
    """Leave out submodules that only lag behind the branch, or they would revert its bumps."""
    first = scope.baseline.fork if scope.baseline else scope.fork
    if first == scope.fork:
        return {}
    stale = {
        path: entry
        for path, entry in entries_of(git, "diff-index", "--cached", scope.fork).items()
        if entry.mode == entry.old_mode == GITLINK and not scope.choice(path)
        if entry.blob in submodules.commits_between(git, first, scope.fork, path)
    }
    _restore(git, stale)
    return dict.fromkeys(stale, Reason.STALE)


def _reuse_large_or_binary(git: Git, fork: str, previous: str, paths: list[str]) -> list[str]:
    """Keep large and binary files in the index as in `previous`. Returns the other paths."""
    if not (costly := {path for path in paths if _is_large_or_binary(git.folder / path)}):
        return paths
    earlier = between(git, fork, previous)
    kept = {path: earlier[path] for path in costly & earlier.keys() if earlier[path].status != "D"}
    _set(git, [f"{entry.mode} {entry.blob}\t{path}" for path, entry in kept.items()])
    return [path for path in paths if path not in kept]


def _is_large_or_binary(file: Path) -> bool:
    """Large, or binary by git's own test: a NUL in the first 8,000 bytes."""
    if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
        return False
    try:
        with file.open("rb") as stream:
            return b"\0" in stream.read(8000) or stream.seek(0, os.SEEK_END) > _LARGEST_WATCHED
    except FileNotFoundError:
        return False


def _restore(git: Git, entries: Mapping[str, Entry]) -> None:
    """Give these paths their old side in a temporary index. Mode 0 removes one."""
    _set(git, [f"{entry.old_mode} {entry.old_blob}\t{path}" for path, entry in entries.items()])


def _set(git: Git, lines: list[str]) -> None:
    if lines:
        git.fields("update-index", "-z", "--index-info", paths=lines)


def _update(git: Git, how: str, paths: list[str]) -> None:
    if paths:
        update = ("update-index", "--add", "--replace", how, "-z", "--stdin")
        git.fields("-c", "core.safecrlf=false", *BIG_FILES, *update, paths=paths)

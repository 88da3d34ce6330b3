"""Finds a task's fork: the commit that its work is measured from.

History counts as git counts it: the fork is what HEAD shares with the target. A commit that came
from the target is not the task's, even after the target has dropped it, unless the task made or
landed it. Nor is one that has landed with another task, although a squash hides that from git.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from mux.git import checkout
from mux.git.entries import BIG_FILES
from mux.git.runner import Git
from mux.model import Landing, OperationState, Task
from mux.model.operations import Merge, MergeUndo, Rewrite, Sync
from mux.workspace import Workspace
from mux.worktrees import bases

_MOST_REFLOG_ENTRIES = 2000
_MADE = re.compile(r"commit|cherry-pick|revert|am:|(merge|pull).*: Merge made")
_REPLAYED = re.compile(r"(rebase|pull).* \((pick|continue|reword|edit|squash|fixup)\)")

_Graph = dict[str, list[str]]
"""Commits with their parents, oldest first."""


@dataclass(frozen=True)
class ReflogEntry:
    commit: str
    at: int
    subject: str


def heads_of(git: Git) -> list[str]:
    """HEAD, and MERGE_HEAD if any: an agent may leave a merge resolved but uncommitted."""
    names = ["HEAD", *(["MERGE_HEAD"] if (git.git_dir / "MERGE_HEAD").exists() else [])]
    return [head for name in names if (head := git.maybe("rev-parse", "-q", "--verify", name))]


def fork_at(ws: Workspace, task: Task, heads: list[str], tips: list[str] | None = None) -> str:
    """The fork for these heads: the recorded one, unless their merge base has moved.

    `tips` are those of the task's base, from a caller that has just read them.
    """
    assert task.fork
    fork = task.fork
    if heads not in ([], [fork]):
        fork = _shared_with_target(ws, task, heads, tips or _tips(ws, task))
    fork = _with_unreverted_merges(ws, task, fork)
    return _without_dropped_rounds(ws, task, fork) if task.merge_commit else fork


def _shared_with_target(ws: Workspace, task: Task, heads: list[str], tips: list[str]) -> str:
    assert task.fork
    if task.parent and _graph(ws, [task.fork], heads):
        task = replace(task, fork=before_open_merge(ws, task) or task.fork)
    assert task.fork
    own = _graph(ws, heads, [task.fork, *tips])
    if own:
        theirs = _from_target(ws, task, own, tips)
        theirs |= _landed_with(ws, _landings_since(ws, task.id, [task.fork, *heads], tips), own)
        own = {commit: parents for commit, parents in own.items() if commit not in theirs}
    shared = {*heads, *(parent for parents in own.values() for parent in parents)} - own.keys()
    if len(shared) > 1:
        shared -= _replaced_by_syncs(ws, task, [heads, *own.values()], shared)
    if shared in (set(), {task.fork}):
        return task.fork
    if not task.parent and _builds_on_synthetic_fork(ws, task.fork, heads):
        shared.add(task.fork)
    return _without_undone_merges(ws, task, _joined(ws, shared, tips))


def fork_in_queue(ws: Workspace, landing: Landing, tip: str, ahead: Sequence[Landing]) -> str:
    """The row's fork, past its commits that have landed since, or will with the rows `ahead`."""
    if not (own := _graph(ws, [f"{landing.snapshot}^@"], [landing.fork, tip])):
        return landing.fork
    since = _landings_since(ws, landing.task_id, [landing.fork, landing.snapshot], [tip])
    landed = _landed_with(ws, [*since, *ahead], own)
    return _joined(ws, {landing.fork, *landed}, [tip]) if landed else landing.fork


def _landings_since(ws: Workspace, task_id: int, had: list[str], tips: list[str]) -> list[Landing]:
    """Other tasks' landings that the target has and the commits in `had` lack."""
    lacking = [] if {*tips} <= {*had} else [*_graph(ws, tips, had)]
    return [row for row in ws.board.landings.landed_as(lacking) if row.task_id != task_id]


def _landed_with(ws: Workspace, rows: Sequence[Landing], own: _Graph) -> set[str]:
    """The commits of `own` that are work of these rows too, as when branches are stacked."""
    if not rows:
        return set()
    below = {parent for parents in own.values() for parent in parents} - own.keys()
    above, landed = {*own}, set[str]()
    for commit, parents in _graph(ws, [row.snapshot for row in rows], [*below]).items():
        if not above.isdisjoint(parents):
            above.add(commit)
    for row in (row for row in rows if row.snapshot in above):
        merges = ws.board.operations.of_kind(Merge, row.task_id)
        if row.is_queued or any(merge.landing == row.id and merge.stands for merge in merges):
            landed |= own.keys() & _graph(ws, [row.snapshot], [row.fork])
    return landed


def before_open_merge(ws: Workspace, task: Task) -> str | None:
    """The earlier fork, if the recorded one came with a merge that a sync left open.

    It applies when neither HEAD nor MERGE_HEAD holds the recorded fork, as after an abort.
    """
    for operation in reversed(ws.board.operations.of_kind(Sync, task.id)):
        if operation.open_merge and operation.tip == task.fork:
            return ws.git.commit_at(operation.open_merge.fork_before)
    return None


def fork_of_files(ws: Workspace, task: Task, heads: list[str], fork: str, tree: str) -> str:
    """The recorded fork if `tree` still has all its changes, though HEAD has left it; else `fork`.

    An amend or a soft reset of the target's commit leaves that commit's change in the files.
    """
    assert task.fork
    if fork == task.fork or not _graph(ws, [task.fork], [fork, *heads]):
        return fork
    if not ws.git.contains(task.fork, fork):
        return fork
    if task.in_place and heads and _is_rewrite(ws, fork, task.fork, heads[0]):
        return task.fork
    merged, conflicts = ws.git.merge_trees(fork, tree, task.fork, ws.location.checkout)
    return task.fork if merged == tree and not conflicts else fork


def _is_rewrite(ws: Workspace, parent: str, merged: str, head: str) -> bool:
    """Whether `head` is a new version of merged work, in which what is missing was taken out.

    It is if it has committed some file more like the merged version than like the one before.
    A tie counts only if the file is part of the way there: a third version of a line ties too.
    """
    landed, from_parent, from_merged = (
        _lines_changed(ws, old, new)
        for old, new in ((parent, merged), (parent, head), (merged, head))
    )
    return any(
        from_merged.get(path, -1) < from_parent[path]
        or from_merged[path] == from_parent[path] < landed[path]
        for path in landed.keys() & from_parent.keys()
    )


def _lines_changed(ws: Workspace, old: str, new: str) -> dict[str, int]:
    rows = ws.git.fields(*BIG_FILES, "diff-tree", "-r", "-z", "--numstat", "--no-renames", old, new)
    counts = (row.split("\t", 2) for row in rows)
    return {path: 0 if more == "-" else int(more) + int(less) for more, less, path in counts}


def reverted_by_resets(ws: Workspace, task: Task, fork: str, tree: str) -> list[str]:
    """The paths in which `tree` lacks the target's change, since a reset moved HEAD past it.

    `git reset --soft main` does that, once `main` has moved on.
    """
    moves, found = reflog(ws, head_ref(task)), set[str]()
    synced = {op.head for op in ws.board.operations.of_kind(Rewrite, task.id)}
    for move, before in pairwise(moves):
        is_reset = move.subject.startswith("reset:") and move.commit not in (before.commit, *synced)
        if is_reset and (old := ws.git.maybe("merge-base", before.commit, fork)):
            new = ws.git.maybe("merge-base", move.commit, fork)
            if new and not ws.git.contains(old, new):
                found |= ws.git.changed(old, new).keys() - ws.git.changed(before.commit, tree)
    return sorted(found & ws.git.changed(fork, tree).keys()) if found else []


def own_commits(ws: Workspace, task: Task, commit: str) -> list[str]:
    """The ancestors of `commit` that were never in the recorded fork or on the target."""
    assert task.fork
    former = _former_tips(ws, task, reflog(ws, head_ref(task)))
    return list(_graph(ws, [commit], [task.fork, *_tips(ws, task), *former]))


def head_ref(task: Task) -> str:
    """The worktree's HEAD, as the repository names it."""
    return f"worktrees/{(task.git_dir or '').rpartition('/')[2]}/HEAD"


def reflog(ws: Workspace, ref: str) -> list[ReflogEntry]:
    """Newest first. A ref that is gone, or has no reflog, has no entries."""
    asked = ("log", "-g", f"-{_MOST_REFLOG_ENTRIES}", "--no-show-signature", "--date=unix")
    lines = ws.git.ask(*asked, "--format=%H %gd %gs", ref, "--", ok=None).out
    found = re.findall(r"^(\w+) \S*@\{(\d+)\} ?(.*)$", lines, re.MULTILINE)
    return [ReflogEntry(commit, int(at), subject) for commit, at, subject in found]


def _tips(ws: Workspace, task: Task) -> list[str]:
    """The base's tips. A subtask shares its parent's base, whose commits are not its work."""
    return bases.tips_of(ws, task.base or "")


def _graph(ws: Workspace, heads: list[str], without: list[str]) -> _Graph:
    asked = "".join(f"{name}\n" for name in [*heads, *(f"^{commit}" for commit in without)])
    order = ("--reverse", "--topo-order", "--parents", "--ignore-missing", "--stdin")
    rows = (line.split() for line in ws.git.line("rev-list", *order, stdin=asked).splitlines())
    return {commit: parents for commit, *parents in rows}


def _former_tips(ws: Workspace, task: Task, moves: list[ReflogEntry]) -> list[str]:
    """The target's tips since the worktree was made, and the tip of its upstream.

    A commit dropped before then may be on a branch that the task was asked to merge. A bare
    repository has no reflog.
    """
    began = moves[-1].at if moves else int(task.created_at)
    base = task.base or ""
    entries = [entry for ref in ws.git.refs(*bases.refs_of(ws, base)) for entry in reflog(ws, ref)]
    tips = [entry.commit for entry in entries if entry.at >= began]
    if upstream := bases.remote_namesake(ws, base):
        tips.append(f"refs/remotes/{upstream}")
    tips += ws.board.landings.commits_on(base, since=began)
    return [*tips, *filter(None, [task.measured_from])]


def _from_target(ws: Workspace, task: Task, graph: _Graph, tips: list[str]) -> set[str]:
    """The commits of `graph` that the target once had, and a rebase's copies of them."""
    assert task.fork
    moves = reflog(ws, head_ref(task))
    made = {move.commit for move in moves if _MADE.match(move.subject)}
    replayed = {move.commit for move in moves if _REPLAYED.match(move.subject)}
    if graph.keys() <= made - replayed:  # The usual case: all were committed in this worktree.
        return set()
    if not (dropped := _graph(ws, [task.fork, *_former_tips(ws, task, moves)], tips)):
        return set()
    mine = set(made)
    for merge in ws.board.operations.of_kind(Merge, task.id):
        mine |= _graph(ws, [merge.after], [merge.before]).keys()
    if task.adopted and moves:
        mine |= _graph(ws, [moves[-1].commit], [task.fork]).keys()
    copies = _copies(ws, replayed & graph.keys(), dropped.keys() - mine - replayed, mine)
    mine |= replayed - copies
    theirs: set[str] = set()
    for commit, parents in graph.items():
        is_theirs = commit in copies or (commit in dropped and commit not in mine)
        if is_theirs and all(parent in theirs or parent not in graph for parent in parents):
            theirs.add(commit)
    return theirs


def _copies(ws: Workspace, replayed: set[str], dropped: set[str], mine: set[str]) -> set[str]:
    """The `replayed` commits that are rebased copies of `dropped`, by author, date and subject."""
    if not (replayed and dropped):
        return set()
    asked = ("rev-list", "--no-walk", "--ignore-missing", "--no-commit-header", "--stdin")
    names = "".join(f"{commit}\n" for commit in replayed | dropped | mine)
    lines = ws.git.line(*asked, "--format=%H %at %ae %s", stdin=names).split("\n")
    keys = dict(line.partition(" ")[::2] for line in lines)
    originals = {keys.get(commit) for commit in dropped} - {keys.get(commit) for commit in mine}
    return {commit for commit in replayed if keys[commit] in originals}


def _replaced_by_syncs(
    ws: Workspace, task: Task, parents: list[list[str]], shared: set[str]
) -> set[str]:
    """The shared commits that the target had dropped, and that a sync's merge then took out.

    `parents` are those of each of the task's commits.
    """
    replaced: set[str] = set()
    for sync in ws.board.operations.of_kind(Sync, task.id):
        if sync.stands and any(sync.tip in some[1:] for some in parents):
            replaced |= shared & _graph(ws, [sync.fork], [sync.tip]).keys()
    return replaced


def _without_undone_merges(ws: Workspace, task: Task, fork: str) -> str:
    """Revert in the fork the task's undone merges, back to the last one that still stands.

    An undo by a revert leaves the landed commits on the target. If HEAD has them but not the
    revert, their changes are still the task's work.
    """
    git, operations = ws.git, ws.board.operations
    undos = {op.undoes: op for op in operations.of_kind(MergeUndo, task.id)}
    for merge in reversed(operations.of_kind(Merge, task.id)):
        if merge.before == merge.after:
            continue
        if merge.stands:
            break
        if merge.state is OperationState.UNDONE and merge.id in undos:
            revert = undos[merge.id].after
            has_merge = not git.missing([merge.after, revert]) and git.contains(fork, merge.after)
            if has_merge and not git.contains(fork, revert):
                fork = with_change(ws, fork, merge.after, merge.before)
    return fork


def _with_unreverted_merges(ws: Workspace, task: Task, fork: str) -> str:
    """Put back into the fork an undone merge whose revert the user has dropped from the target."""
    git, operations = ws.git, ws.board.operations
    for undo in operations.of_kind(MergeUndo, task.id):
        if not undo.stands:
            continue
        merge, revert = operations.get_as(Merge, undo.undoes), undo.after
        before, after, tips = merge.before, merge.after, _tips(ws, task)
        if not tips or revert in (before, after) or git.missing([after, revert]):
            continue
        stands = git.contains(tips[0], after) and not _has_version_of(ws, tips[0], after, revert)
        if stands and git.contains(fork, after) and not git.contains(fork, revert):
            fork = with_change(ws, fork, before, after)
    return fork


def _without_dropped_rounds(ws: Workspace, task: Task, fork: str) -> str:
    """Take out of the fork the task's merged rounds that the user has reset the target past."""
    git, operations = ws.git, ws.board.operations
    undos = operations.of_kind(MergeUndo, task.id)
    undone = {undo.undoes for undo in undos if undo.state is not OperationState.ROLLED_BACK}
    for merge in reversed(operations.of_kind(Merge, task.id)):
        before, after = merge.before, merge.after
        if not merge.stands or merge.id in undone or before == after:
            continue
        tips = bases.tips_of(ws, merge.target)
        if not tips or git.missing([after]) or _has_version_of(ws, tips[0], before, after):
            break
        landing = ws.board.landings.get(merge.landing)
        for old, new in ((before, after), (landing.fork, landing.snapshot)):
            if not git.missing([old, new]) and git.contains(fork, new):
                fork = with_change(ws, fork, new, old)
                break
    return fork


def _has_version_of(ws: Workspace, tip: str, before: str, after: str) -> bool:
    """Whether the target has that commit, or an amended or rebased one with its author and date."""
    if ws.git.contains(tip, after):
        return True
    asked = ("rev-list", "--no-commit-header", "--format=%at %ae")
    versions = ws.git.line(*asked, tip, "--not", f"{after}^@", before).split("\n")
    return ws.git.line(*asked, "-n1", after) in versions


def with_change(ws: Workspace, fork: str, old: str, new: str, *other_parents: str) -> str:
    """A child of the fork with the change from `old` to `new`; the fork, if that changes nothing.

    Files that conflict stay as in the fork: how the task has resolved them is its work.
    """
    tree, conflicts = ws.git.merge_trees(old, fork, new, ws.location.checkout)
    if conflicts:
        tree = checkout.with_paths_of(ws.git, tree, fork, conflicts)
    return fork if tree == ws.git.tree_of(fork) else ws.git.wrap(tree, fork, *other_parents)


def _builds_on_synthetic_fork(ws: Workspace, fork: str, heads: list[str]) -> bool:
    """Whether mux made the fork itself, on top of history that `heads` still contain.

    Such a fork is on no branch. It is a merged round's snapshot, or reverts an undone merge.
    """
    return not ws.git.messages("-n20", fork, "--not", *heads)


def _joined(ws: Workspace, shared: set[str], tips: list[str]) -> str:
    """The newest of these commits; or, if none holds all the others, a merge of them."""
    if len(shared) > 1:
        shared = set(ws.git.line("merge-base", "--independent", *shared).split())
    if len(shared) == 1:
        return shared.pop()
    dropped = _graph(ws, list(shared), tips)
    fork, *others = sorted(shared, key=lambda commit: (commit in dropped, commit))
    for other in others:
        base = ws.git.maybe("merge-base", fork, other) or fork
        fork = with_change(ws, fork, base, other, other)
    return fork

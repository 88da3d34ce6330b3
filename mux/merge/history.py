"""Selects and replays the agent's own commits, for merges that keep them.

What may not be in the final tree may not be in an intermediate commit either: a path that is left
out of the work, or a conflict marker.
"""

from collections.abc import Iterator
from dataclasses import replace

from mux.git import commits, markers
from mux.git.commits import Commit
from mux.model import Landing
from mux.workspace import Workspace
from mux.worktrees import commit_messages, scopes, selection
from mux.worktrees.selection import Scope


def own_commits(ws: Workspace, landing: Landing, tip: str) -> list[Commit]:
    """The task's commits, oldest first, without the base's and those that already landed."""
    if ws.git.messages("-n20", landing.fork, "--not", landing.snapshot):
        return []  # They include a change from the target, as after an amend of its commit.
    settled = [tip, landing.fork, *commit_messages.settled(ws, landing.task_id)]
    wanted = (f"{landing.snapshot}^@", "--not", *settled)
    listed = ws.git.line("rev-list", "--reverse", "--topo-order", "--ignore-missing", *wanted)
    return [commits.read(ws.git, commit) for commit in listed.split()]


def replayed(
    ws: Workspace, landing: Landing, own: list[Commit], onto: str
) -> Iterator[tuple[Commit, str]]:
    """Each commit with its tree on top of `onto`, up to the first that does not apply."""
    tree, scope = ws.git.tree_of(onto), _scope_of(ws, landing)
    for commit in own:
        if len(commit.parents) != 1:
            continue
        old, new = (_stripped(ws, scope, landing, side) for side in (*commit.parents, commit.id))
        merged, conflicts = ws.git.merge_trees(ws.git.wrap(old), tree, new, ws.location.checkout)
        if conflicts or markers.added(ws.git, tree, merged, ws.location.checkout):
            return
        if merged != tree:
            tree = merged
            yield commit, tree


def can_keep_commits(
    ws: Workspace, landing: Landing, own: list[Commit], tip: str, *, signed: bool
) -> bool:
    """Whether a merge commit can use these commits unchanged, without bringing in others."""
    new_to_target = ws.git.line("rev-list", f"{landing.snapshot}^@", "--not", tip).split()
    heads, scope = commits.read(ws.git, landing.snapshot).parents, _scope_of(ws, landing)
    return (
        set(new_to_target) == {commit.id for commit in own}
        and any(ws.git.contains(head, landing.fork) for head in heads)
        and all(ws.git.contains(tip, head) for head in heads[1:])
        and all(
            (commit.signed or not signed)
            and _stripped(ws, scope, landing, commit.id) == ws.git.tree_of(commit.id)
            and not markers.added(ws.git, landing.fork, commit.id, ws.location.checkout)
            for commit in own
        )
    )


def _scope_of(ws: Workspace, landing: Landing) -> Scope:
    scope = scopes.scope_of(ws, ws.board.tasks.get(landing.task_id), [])
    return replace(scope, fork=landing.fork)


def _stripped(ws: Workspace, scope: Scope, landing: Landing, commit: str) -> str:
    return selection.of_commit(ws.git, scope, commit, landing.snapshot).tree

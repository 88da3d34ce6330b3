"""The commits that an agent made, as far as they can go on the target.

What may not land at the end may not land on the way either: an ignored file, a bare gitlink or a
conflict marker.
"""

from collections.abc import Iterator

from mux.git import commits, markers
from mux.git.commits import Commit
from mux.model import Action, Landing, Progress
from mux.workspace import Workspace
from mux.worktrees import snapshot


def own_commits(ws: Workspace, landing: Landing, tip: str) -> list[Commit]:
    """This round's commits, oldest first: none of the base's, and none that has landed."""
    settled = [tip, landing.fork]
    for operation in ws.board.operations.of_task(landing.task_id):
        if operation.state in (Progress.DONE, Progress.EXPIRED):
            if operation.action is Action.SYNC:
                settled.append(operation.facts["fork"])
            elif operation.action is Action.MERGE and "landing" in operation.facts:
                settled.append(ws.board.landings.get(operation.facts["landing"]).snapshot)
    wanted = (f"{landing.snapshot}^@", "--not", *settled)
    listed = ws.git.line("rev-list", "--reverse", "--topo-order", "--ignore-missing", *wanted)
    return [commits.read(ws.git, commit) for commit in listed.split()]


def replayed(
    ws: Workspace, landing: Landing, own: list[Commit], onto: str
) -> Iterator[tuple[Commit, str]]:
    """Each commit with its tree on top of `onto`, up to the first that does not apply."""
    tree = ws.git.tree_of(onto)
    for commit in own:
        if len(commit.parents) != 1:
            continue
        old, new = (_stripped(ws, landing.fork, side) for side in (*commit.parents, commit.id))
        merged, conflicts = ws.git.merge_trees(ws.git.wrap(old), tree, new, ws.location.checkout)
        if conflicts or markers.added(ws.git, tree, merged, ws.location.checkout):
            return
        if merged != tree:
            tree = merged
            yield commit, tree


def can_stay(ws: Workspace, landing: Landing, own: list[Commit], tip: str, *, signed: bool) -> bool:
    """Whether a merge commit may take in these very commits, and would take in no others."""
    new_to_target = ws.git.line("rev-list", f"{landing.snapshot}^@", "--not", tip).split()
    heads = commits.read(ws.git, landing.snapshot).parents
    return (
        set(new_to_target) == {commit.id for commit in own}
        and len(heads) == 1
        and ws.git.contains(heads[0], landing.fork)
        and all(
            (commit.signed or not signed)
            and _stripped(ws, landing.fork, commit.id) == ws.git.tree_of(commit.id)
            and not markers.added(ws.git, landing.fork, commit.id, ws.location.checkout)
            for commit in own
        )
    )


def _stripped(ws: Workspace, fork: str, commit: str) -> str:
    with ws.git.spare_index() as git:
        git.line("read-tree", commit)
        snapshot.strip(git, fork)
        return git.line("write-tree")

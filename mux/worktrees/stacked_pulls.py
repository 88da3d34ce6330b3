"""Starts a task that depends on several pull requests: one is its base, the rest become work."""

from collections.abc import Mapping

from mux.errors import Conflict
from mux.git import sparse
from mux.git.runner import Git
from mux.model import Card, Pull
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import remote_bases


def open_below(ws: Workspace, card: Card) -> list[Pull]:
    """The open pull requests that the card depends on, except those that another builds on."""
    covered: set[int] = set()
    unread = [*card.carrying]
    while unread:
        unread += (earlier := set(ws.board.card(unread.pop()).carrying) - covered)
        covered |= earlier
    return [ws.board.pulls.get(task_id) for task_id in card.carrying if task_id not in covered]


def merge_into_files(ws: Workspace, git: Git, pulls: list[Pull], env: Mapping[str, str]) -> None:
    """Merge the pull requests into the files of a new worktree. The index is not changed."""
    joined = git.line("rev-parse", "HEAD")
    for pull in pulls:
        assert pull.head
        if ws.git.missing([pull.head]):  # Another machine has pushed it.
            remote_bases.refresh(ws, f"{pull.remote}/{pull.branch}", env)
        fork = ws.git.line("merge-base", joined, pull.head)
        tree, conflicts = ws.git.merge_trees(fork, joined, pull.head, ws.location.checkout)
        if conflicts:
            raise Conflict(
                f"the pull request of task {pull.id} conflicts with another that this task comes"
                f" after, in {listing(conflicts)}",
                "Merge one of them, and `mux sync` the other.",
            )
        joined = ws.git.wrap(tree, joined, pull.head)
    sparse.check_out_as_work(git, joined)

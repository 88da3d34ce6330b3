"""Moves a target that machines share, by a push that succeeds only if it has not moved.

A machine that was declared lost may still be in the middle of that push. So the push also needs a
permit: a ref on the remote that the same push deletes. Once the permit is deleted, by anyone,
whether the work has landed can no longer change.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from mux.agents import environment
from mux.errors import BadInput, Busy, RemoteFailed
from mux.git import remotes
from mux.model import Landing
from mux.model.operations import Move
from mux.workspace import Workspace
from mux.worktrees import bases, remote_bases, shared_snapshots

_PERMITS = "refs/mux/permits"
_SILENT_WAIT = 2.0


@contextmanager
def target_lock(ws: Workspace, terms: Landing, tell: Callable[[str], None]) -> Iterator[None]:
    """Lock the target across machines and fetch it, so that none checks an outdated tree."""
    if not ws.remote:
        yield
        return
    config = ws.sources.load()
    pinned = ((terms.check_command, config.check), (terms.setup_command, config.setup))
    if any(command not in (None, own) for command, own in pinned):
        raise BadInput(
            "it was queued with another `check` or `setup` than this machine has", "Ask again."
        )
    duty = f"landing on {terms.target}"
    with ExitStack() as held:
        try:
            held.enter_context(ws.board.duty(duty, _SILENT_WAIT))
        except Busy:
            tell(f"waiting for another machine, which is {duty}; `mux log` shows its progress")
            held.enter_context(ws.board.duty(duty, -1))
        shared_snapshots.fetch_base(ws, terms.target)
        yield


def prepare(ws: Workspace, operations: Sequence[Move]) -> None:
    """Push a permit, and the snapshots that another machine would need to finish the move."""
    rows = (ws.board.landings.get(operation.landing) for operation in operations)
    shared_snapshots.push_landing(ws, {row.task_id: row.snapshot for row in rows if not row.undoes})
    permit = f"{_PERMITS}/{operations[0].id}-{os.urandom(4).hex()}"
    for operation in operations:
        operation.permit = permit
    ws.board.operations.save(*operations)
    _push(ws, {permit: operations[0].span[1]})


def push(ws: Workspace, operation: Move) -> None:
    """Push the target and delete the permit. First journal `touched`, in a fenced write."""
    assert operation.permit
    branch, (old, new) = f"refs/heads/{operation.target}", operation.span
    _push(ws, {branch: new, operation.permit: ""}, {branch: old, operation.permit: new})
    if which := bases.shared_branch(ws, operation.target):
        ws.git.set_ref(which.tracking_ref, new)


def has_landed(ws: Workspace, operation: Move) -> bool:
    """Delete the permit, so that no late push can succeed, and return whether one did."""
    assert operation.permit
    new = operation.span[1]
    if not operation.touched:  # No push has begun, and fencing prevents a later one.
        with suppress(RemoteFailed):  # It may be the permit that the remote has refused.
            _push(ws, {operation.permit: ""})
        return False
    _push(ws, {operation.permit: ""})
    shared_snapshots.fetch_base_if_there(ws, operation.target)
    tip = bases.tip_of(ws, operation.target)
    return not ws.git.missing([new]) and ws.git.contains(tip, new)


def _push(ws: Workspace, refs: dict[str, str], expected: dict[str, str] | None = None) -> None:
    shared_snapshots.require_remote(ws)
    remote, env = str(ws.target_remote), environment.of_the_machine(ws)
    remotes.push_refs(remote_bases.remote_git(ws), remote, refs, env, expected)

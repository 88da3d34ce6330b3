"""Moves a target that machines share, by a push that succeeds only if it has not moved.

A machine that was declared lost may still be in the middle of that push. So the push also needs a
permit: a ref on the remote that the same push deletes. Once the permit is deleted, by anyone,
whether the work has landed can no longer change.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from mux.agents import environment
from mux.errors import BadInput, Busy, RemoteFailed
from mux.git import remotes
from mux.model import Landing
from mux.model.operations import Move
from mux.workspace import Workspace
from mux.worktrees import bases, remote_bases, shared_snapshots

_PERMITS = "refs/mux/permits"
_SILENT_WAIT = 2.0


@dataclass
class RemoteTarget:
    ws: Workspace
    is_local = False

    @contextmanager
    def locked(self, terms: Landing, tell: Callable[[str], None]) -> Iterator[None]:
        """Lock the target across machines and fetch it, so that none checks an outdated tree."""
        ws, config = self.ws, self.ws.sources.load()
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

    def tip(self, branch: str) -> str | None:
        is_there = bases.local_branch(self.ws, branch) == branch
        return bases.tip_of(self.ws, branch) if is_there else None

    def prepare(self, operations: Sequence[Move]) -> None:
        """Push a permit, and the snapshots that another machine would need to finish the move."""
        ws, board = self.ws, self.ws.board
        rows = (board.landings.get(operation.landing) for operation in operations)
        work = {row.task_id: row.snapshot for row in rows if not row.undoes}
        shared_snapshots.push(ws, work)
        refs = {f"{shared_snapshots.refs_of(board.machine, i)}/landing": work[i] for i in work}
        shared_snapshots.push_refs(ws, refs)
        permit = f"{_PERMITS}/{operations[0].id}-{os.urandom(4).hex()}"
        for operation in operations:
            operation.permit = permit
        board.operations.save(*operations)
        self._push({permit: operations[0].span[1]})

    def advance(self, operations: Sequence[Move]) -> None:
        """Push the target and delete the permit."""
        first = operations[0]
        assert first.permit
        branch, (old, new) = f"refs/heads/{first.target}", first.span
        self._push({branch: new, first.permit: ""}, {branch: old, first.permit: new})
        if which := bases.shared_branch(self.ws, first.target):
            self.ws.git.set_ref(which.tracking_ref, new)

    def has_moved(self, operation: Move) -> bool:
        """Delete the permit, so that no late push can succeed, and return whether one did."""
        assert operation.permit
        ws, new = self.ws, operation.span[1]
        if not operation.touched:  # No push has begun, and fencing prevents a later one.
            with suppress(RemoteFailed):  # It may be the permit that the remote has refused.
                self._push({operation.permit: ""})
            return False
        self._push({operation.permit: ""})
        shared_snapshots.fetch_base_if_there(ws, operation.target)
        tip = bases.tip_of(ws, operation.target)
        return not ws.git.missing([new]) and ws.git.contains(tip, new)

    def _push(self, refs: dict[str, str], expected: dict[str, str] | None = None) -> None:
        shared_snapshots.require_remote(self.ws)
        remote, env = str(self.ws.target_remote), environment.of_the_machine(self.ws)
        remotes.push_refs(remote_bases.remote_git(self.ws), remote, refs, env, expected)

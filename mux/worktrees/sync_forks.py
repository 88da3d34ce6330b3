"""The fork that a task goes back to when its agent aborts the merge that a sync left open."""

from mux.model import Task
from mux.model.operations import Sync
from mux.workspace import Workspace


def before_open_merge(ws: Workspace, task: Task) -> str | None:
    """The earlier fork, if the recorded one came with a merge that a sync left open.

    It applies when neither HEAD nor MERGE_HEAD holds the recorded fork.
    """
    for operation in reversed(ws.board.operations.of_kind(Sync, task.id)):
        if operation.open_merge and operation.tip == task.fork:
            return ws.git.commit_at(operation.open_merge.fork_before)
    return None

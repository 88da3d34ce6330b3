"""The fork that a task goes back to when its agent aborts the merge that a sync left open."""

from mux.model import Action, Task
from mux.workspace import Workspace


def before_open_merge(ws: Workspace, task: Task) -> str | None:
    """The earlier fork, if the recorded one came with a merge that a sync left open.

    It applies when neither HEAD nor MERGE_HEAD holds the recorded fork.
    """
    for operation in reversed(ws.board.operations.of_task(task.id)):
        merge = operation.facts.get("open_merge") if operation.action is Action.SYNC else None
        if merge and operation.facts["tip"] == task.fork:
            return ws.git.commit_at(merge["fork_before"])
    return None

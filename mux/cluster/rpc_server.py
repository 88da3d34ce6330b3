"""Executes the remote calls that other machines make for this machine's tasks."""

from collections.abc import Callable

from mux.agents import environment
from mux.cluster import rpc, takeover
from mux.errors import MuxError
from mux.merge import card_moves, feedback, rewinds, submit
from mux.model import FlagKind
from mux.model.machines import RemoteCall
from mux.review import drop, pr_feedback, review_loop
from mux.runs import dialog_keys, handover, rerun_setup
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import changes

_RPC_MODULES = (
    dialog_keys, changes, card_moves, drop, pr_feedback, handover, rewinds, review_loop, feedback,
    rerun_setup,
)  # fmt: skip
"""Importing these modules registers every function that can be called remotely."""


def serve(ws: Workspace, errand: RemoteCall) -> None:
    """Execute one remote call. Always stores a result or an error, unless the board is down."""
    rpc.IN_REMOTE_CALL.set(True)
    own: dict[str, Callable[[], object]] = {
        "ws": lambda: ws,
        "config": ws.config,
        "env": lambda: environment.of_the_run(ws, errand.task_id) or environment.of_the_machine(ws),
        "tell": lambda: bool,
    }
    try:
        with ws.board.fence():
            if ws.board.is_elsewhere(ws.board.tasks.get(errand.task_id)):
                takeover.adopt(ws, ws.config(), errand.task_id, resume=False)
                _require_all_pushed(ws, errand)
            answer = {"result": rpc.run(errand.name, errand.arguments, own)}
    except MuxError as error:
        answer = rpc.failure(error)
    except Exception as error:
        cause = one_line(f"on the machine {errand.machine}: {error}")
        ws.board.errands.answer(
            errand.id, rpc.failure(MuxError(cause, "See its supervisor's log."))
        )
        raise
    ws.board.errands.answer(errand.id, answer)


def _require_all_pushed(ws: Workspace, errand: RemoteCall) -> None:
    """Refuse to land or close a task whose last changes were left on the lost machine."""
    closes = errand.name.rpartition(".")[0] in (submit.__name__, card_moves.__name__)
    if closes and (flag := ws.board.tasks.get(errand.task_id).flag_of(FlagKind.UNPUSHED)):
        raise MuxError(
            f"task {errand.task_id} has been taken over, but {flag.text}",
            f"`mux diff {errand.task_id}` shows what is left. Ask again to go ahead with that.",
        )

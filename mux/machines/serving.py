"""Executes the remote calls that other machines make for this machine's tasks."""

from collections.abc import Callable

from mux import errands
from mux.agents import environment
from mux.attention import answering
from mux.errors import MuxError
from mux.landing import columns, merging, rewinding, sending_back
from mux.landing.pulls import feedback
from mux.machines import adopting
from mux.model.machines import Errand
from mux.pipeline import rounds
from mux.reviewing import dropping
from mux.tasks import changes, handover, setting_up
from mux.text import one_line
from mux.workspace import Workspace

_RPC_MODULES = (
    answering, changes, columns, dropping, feedback, handover, rewinding, rounds, sending_back,
    setting_up,
)  # fmt: skip
"""Importing these modules registers every function that can be called remotely."""


def serve(ws: Workspace, errand: Errand) -> None:
    """Execute one remote call. Always stores a result or an error, unless the board is down."""
    errands.FROM_AFAR.set(True)
    own: dict[str, Callable[[], object]] = {
        "ws": lambda: ws,
        "config": ws.config,
        "env": lambda: environment.of_the_run(ws, errand.task_id) or environment.of_the_machine(ws),
        "tell": lambda: bool,
    }
    try:
        with ws.board.fence():
            if ws.board.is_elsewhere(ws.board.tasks.get(errand.task_id)):
                adopting.adopt(ws, ws.config(), errand.task_id, resume=False)
                _require_all_pushed(ws, errand)
            answer = {"result": errands.run(errand.name, errand.arguments, own)}
    except MuxError as error:
        answer = errands.failure(error)
    except Exception as error:
        cause = one_line(f"on the machine {errand.machine}: {error}")
        ws.board.errands.answer(
            errand.id, errands.failure(MuxError(cause, "See its supervisor's log."))
        )
        raise
    ws.board.errands.answer(errand.id, answer)


def _require_all_pushed(ws: Workspace, errand: Errand) -> None:
    """Refuse to land or close a task whose last changes were left on the lost machine."""
    closes = errand.name.rpartition(".")[0] in (merging.__name__, columns.__name__)
    if closes and ws.board.tasks.get(errand.task_id).attention == adopting.NOT_WHOLE:
        raise MuxError(
            f"task {errand.task_id} has been taken over, but {adopting.NOT_WHOLE}",
            f"`mux diff {errand.task_id}` shows what is left. Ask again to go ahead with that.",
        )

"""Runs the errands that other machines have for this one's tasks."""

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

_WITH_ERRANDS = (
    answering, changes, columns, dropping, feedback, handover, rewinding, rounds, sending_back,
    setting_up,
)  # fmt: skip
"""Loading these, with all that they import, makes every errand known."""


def serve(ws: Workspace, errand: Errand) -> None:
    """There is an answer whatever happens, unless the board is away."""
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
                _require_whole(ws, errand)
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


def _require_whole(ws: Workspace, errand: Errand) -> None:
    """Whoever asks to land or close a task means all of its work."""
    closes = errand.name.rpartition(".")[0] in (merging.__name__, columns.__name__)
    if closes and ws.board.tasks.get(errand.task_id).attention == adopting.NOT_WHOLE:
        raise MuxError(
            f"task {errand.task_id} has been taken over, but {adopting.NOT_WHOLE}",
            f"`mux diff {errand.task_id}` shows what is left. Ask again to go ahead with that.",
        )

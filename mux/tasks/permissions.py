"""An agent cannot widen its permissions by way of another task."""

from mux.agents import catalog
from mux.config.schema import Config
from mux.errors import NotAllowed
from mux.model import Actor, Spec
from mux.tasks.actors import ASK_THE_USER
from mux.workspace import Workspace


def require_no_wider(ws: Workspace, config: Config, actor: Actor, other: Spec) -> None:
    """An agent may start, edit or message only a task whose permissions are within its own."""
    if actor.task is None:
        return
    own = ws.board.tasks.find(actor.task)

    def unrestricted(spec: Spec) -> bool:
        name = spec.agent or config.agent
        return spec.yolo or bool(name and catalog.profile(config, name).unrestricted)

    # Nobody can tell what another profile allows, or whether extra arguments widen or narrow.
    alike = own and other.agent == own.agent and other.agent_args == own.agent_args
    wider = (other.yolo and not (own and own.yolo)) or (own and own.read_only > other.read_only)
    if wider or not (alike or (own and unrestricted(own))):
        raise NotAllowed(
            "an agent may not act on a task with wider permissions than its own", ASK_THE_USER
        )

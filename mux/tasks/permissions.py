"""Stops an agent from gaining permissions through another task, and a subtask over its parent."""

from mux.agents import catalog, roles
from mux.config.schema import Config
from mux.errors import NotAllowed
from mux.model import Actor, Spec
from mux.tasks import roster
from mux.tasks.actors import ASK_THE_USER
from mux.workspace import Workspace


def require_no_wider(ws: Workspace, config: Config, actor: Actor, other: Spec) -> None:
    """An agent may start, edit or message only a task whose permissions are within its own."""
    is_chosen = other.read_only or config.sandbox or not other.sandbox
    if actor.outside and (other.agent_args or _is_unrestricted(config, other) or not is_chosen):
        raise NotAllowed(
            "an outside agent may not act on a task that may run commands unasked", ASK_THE_USER
        )
    if actor.task is None:
        return
    own = ws.board.tasks.find(actor.task)
    refusal = "an agent may not act on a task with wider permissions than its own"
    if own is None or _is_wider(config, own, other):
        raise NotAllowed(refusal, ASK_THE_USER)
    if _is_unrestricted(config, own) or same_agent_and_args(own, other):
        return
    # mux cannot tell whether extra arguments widen or narrow permissions.
    if other.agent_args or not other.agent or (own.agent_args and not other.read_only):
        raise NotAllowed(refusal, ASK_THE_USER)
    if not (other.read_only or _is_approved(config, own, other)):
        raise NotAllowed(
            f"{refusal}: mux cannot tell what `{other.agent}` allows",
            f"Use a read-only role, or ask the user to list `{other.agent}` in `subtasks.agents`.",
        )


def require_within_parent(config: Config, parent: Spec, child: Spec) -> None:
    """Raise if the subtask has wider permissions than its parent, even when the user asks."""
    if bool(parent.sandbox) != bool(child.sandbox):  # Each runs the other's code.
        raise NotAllowed(
            f"a subtask must run where its parent does: {'in' if parent.sandbox else 'out'}side the"
            " sandbox",
            "Make it a task of its own.",
        )
    if _is_wider(config, parent, child):
        kind = "runs in the sandbox" if parent.sandbox else "asks before it acts"
        kind = "is read-only" if parent.read_only else kind
        raise NotAllowed(
            f"a subtask may not have wider permissions than its parent, which {kind}",
            "Narrow the subtask, or make it a task of its own.",
        )


def same_agent_and_args(one: Spec, other: Spec) -> bool:
    return (one.agent, one.agent_args) == (other.agent, other.agent_args)


def _is_unrestricted(config: Config, spec: Spec) -> bool:
    name = spec.agent or config.agent
    return spec.yolo or bool(name and catalog.profile(config, name).unrestricted)


def _is_wider(config: Config, own: Spec, other: Spec) -> bool:
    if (other.yolo and not own.yolo) or (own.read_only and not other.read_only):
        return True
    if own.sandbox:
        return not other.sandbox or (
            _is_unrestricted(config, other) and not _is_unrestricted(config, own)
        )
    acts_unasked = bool(other.sandbox and not other.read_only) or _is_unrestricted(config, other)
    return acts_unasked and not _is_unrestricted(config, own)


def _is_approved(config: Config, own: Spec, other: Spec) -> bool:
    """Whether `other` uses an agent that the user chose for such work, or an unmodified one."""
    if own.team and own.team == other.team and other.member:
        member = roster.members_of(config, own.team).get(other.member)
        if member and member.agent == other.agent:
            return True
    if (role := roles.find(config, other.role)) and role.agent == other.agent:
        return True
    if config.subtasks.agents is not None:
        return other.agent in config.subtasks.agents
    return catalog.is_as_shipped(config, other.agent or "")

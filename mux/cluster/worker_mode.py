"""`mux worker`: keeps starting the cards that this machine is able to run."""

from collections.abc import Collection, Mapping, Sequence

from mux.cluster import heartbeat, takeover
from mux.config.schema import Config
from mux.errors import BadInput
from mux.git import remotes
from mux.model import STARTED, Actor, Card, State
from mux.runs import free_memory, slots
from mux.scheduler import dispatch
from mux.tasks import actors
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import remote_bases, shared_snapshots


def require_shared(ws: Workspace) -> None:
    if not ws.address:
        raise BadInput(
            "this board is a file, which no other machine can use",
            "Name a PostgreSQL database in MUX_BOARD or `board`; `mux board copy URL` moves there.",
        )


def begin(
    ws: Workspace,
    config: Config,
    actor: Actor,
    jobs: int,
    env: Mapping[str, str],
    *,
    labels: Sequence[str],
    merge: bool,
) -> None:
    require_shared(ws)
    actors.require_user(actor, "start a worker")
    for remote in {shared_snapshots.require_remote(ws), str(ws.target_remote)}:
        if not remotes.url_of(remote_bases.remote_git(ws), remote):
            raise BadInput(f"this clone has no remote `{remote}`", "`git remote add` makes one.")
    heartbeat.renew(ws, config)
    ws.board.machines.drain(str(ws.board.machine), False)
    dispatch.give_order(ws, config, actor, jobs, env, merge=merge, labels=list(labels))
    heartbeat.renew(ws, config)


def drain(ws: Workspace, actor: Actor, name: str) -> None:
    """Stop a worker from taking new cards. Its order ends once its tasks stop progressing."""
    actors.require_user(actor, "drain a worker")
    machine = ws.board.machines.named(name)
    if machine is None or machine.slots is None:
        raise BadInput(f"`{one_line(name)}` is no worker", "`mux workers` lists them.")
    with ws.board.transaction():
        ws.board.machines.drain(name)
        ws.board.events.add(None, actor, "run", f"draining {name}")


def next_to_adopt(
    ws: Workspace, config: Config, under_way: Collection[int], passed_over: Collection[int] = ()
) -> int | None:
    """The next lost task to take over: one that was busy, is queued, or is due to land here.

    After losing its own connection a machine waits a while, as the others may have lost theirs too.
    """
    board, order = ws.board, heartbeat.work_order(ws)
    if not (order and (stranded := board.machines.stranded())):
        return None
    me = board.machines.named(board.machine)
    if not (me and me.is_steady) or me.draining:
        return None
    own = heartbeat.local_capabilities(ws, config)
    free = slots.free_slots(board.cards(*STARTED, here=True), order.slots, under_way)
    has_room = free and free_memory.memory_allows(config) != 0
    for card in map(board.card, stranded):
        if card.task.id in passed_over or own.lacks(card.task):
            continue
        if _needs_an_agent(ws, card) or (card.task.state is State.TODO and not card.task.attention):
            if has_room:
                return card.task.id
        elif board.operations.open_on(card.task.id) or (order.merge and _is_due(ws, card)):
            return card.task.id
    return None


def _needs_an_agent(ws: Workspace, card: Card) -> bool:
    children = map(ws.board.card, card.open_children)
    return takeover.was_at_work(card) or any(_needs_an_agent(ws, child) for child in children)


def _is_due(ws: Workspace, card: Card) -> bool:
    is_finished = card.task.state is State.REVIEW and not card.attention
    return is_finished and takeover.would_automerge(ws, card.task)

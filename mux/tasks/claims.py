"""Claims by external workers, which mux did not launch. A claim is a lease that they renew."""

from mux.errors import BadInput, Busy, NotAllowed
from mux.model import UNSTARTED, Actor, Card, State, Task, TaskEvent
from mux.tasks import actors, transitions
from mux.util.text import one_line
from mux.workspace import Workspace


def claim(ws: Workspace, actor: Actor, task_id: int | None, worker: str, lease: float) -> Task:
    """Claim the given card, or the next ready one. Claiming a card again renews its lease."""
    if not worker or worker != one_line(worker):
        raise BadInput("a worker's name is one short line of text", "For example: --as ci-1")
    if lease <= 0:
        raise BadInput("a lease of no time holds nothing", "For example: --lease 30m")
    tasks = ws.board.tasks
    if (own := tasks.find(actor.task)) and (own.read_only or own.sandbox):
        kind = "read-only" if own.read_only else "sandboxed"  # Finishing one would start others.
        raise NotAllowed(f"a {kind} agent may not claim a card", "Say in your result what to do.")
    if actor.is_agent and (card := tasks.find(task_id)) and card.parent:
        actors.require_own(actor, card.parent, "claim a subtask of")
    with ws.board.transaction():
        ws.board.timers.catch_up()
        claimed = transitions.claim(ws.board, task_id, worker, actor, lease=lease)
        if claimed is None and task_id is not None:
            held = tasks.get(task_id)
            if held.lease_until is not None and held.claimed_by == worker:
                text = f"{worker} renewed the lease"
                tasks.change(task_id, actor, "claimed", text, lease_until=ws.board.now() + lease)
                claimed = tasks.get(task_id)
        ws.board.timers.record_clock()
    if claimed:
        return claimed
    if task_id is None:
        raise Busy("there is nothing to claim", "No card in `todo` is ready; see `mux ls`.")
    raise claim_error(ws.board.card(task_id))


def claim_error(card: Card) -> Busy:
    """The error that says why a claim failed."""
    task = card.task
    if card.blocked:
        return Busy(f"task {task.id} {card.blocked}", f"`mux edit {task.id} --no-after` frees it.")
    if task.state in UNSTARTED:
        return Busy(f"task {task.id} is in {task.state}", f"`mux move {task.id} todo` readies it.")
    if task.claimed_by:
        resumable = task.worktree and not (card.run and card.run.live)
        return Busy(
            f"task {task.id} is taken by {task.claimed_by}",
            f"`mux resume {task.id}` brings its agent back." if resumable else "Take another.",
        )
    return Busy(f"task {task.id} is {task.state}", "Take another.")


def require_holder(task: Task, actor: Actor, worker: str | None) -> None:
    """Raise unless `worker` holds the card. Call this in the transaction that changes the card.

    A caller that gives no name is assumed to be the holder, unless a lease on the card has expired
    before: it could then be the former holder, so only the card's own agent may omit the name.
    """
    if worker is None:
        if task.lapsed_claims and actor.task != task.id:
            raise Busy(
                f"a lease on task {task.id} has ended before, so mux must know who is asking",
                f"Add `--as NAME`. To overrule every worker, use `mux move {task.id} STATE`.",
            )
    elif task.claimed_by != worker or task.lease_until is None:
        holder = f"{task.claimed_by} does" if task.claimed_by else f"it is in {task.state}"
        raise Busy(
            f"{one_line(worker)} does not hold task {task.id}: {holder}",
            "Its lease may have ended. Claim a card again.",
        )


def end_claim(ws: Workspace, actor: Actor, task_id: int, worker: str | None, state: State) -> None:
    """End a worker's claim, and put the card in `state`."""
    transitions.expire_leases(ws.board)  # Committed first, so that an error below cannot undo it.
    with ws.board.transaction():
        transitions.expire_leases(ws.board)
        task = ws.board.tasks.get(task_id)
        require_holder(task, actor, worker)
        if task.lease_until is None and (state is not State.DONE or task.state not in UNSTARTED):
            raise Busy(f"no worker holds task {task_id}", f"It is in {task.state}.")
        kind = "done" if state is State.DONE else "released"
        text = f"{kind} by {task.claimed_by or actor.name}"
        event = TaskEvent.FINISH_WITHOUT_WORKTREE if state is State.DONE else TaskEvent.RELEASE
        transitions.apply(ws.board, task_id, event)
        ws.board.tasks.change(task_id, actor, kind, text, claimed_by=None)

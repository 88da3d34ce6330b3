"""The landing queue. Whoever holds the landing lock drains its rows, oldest first."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

from mux.agents import environment
from mux.errors import MuxError, Taken, for_exit_code
from mux.landing import candidate, merging, retiring, target, undoing
from mux.landing.recovery import recover_moves
from mux.model import Action, Actor, Landing, Operation
from mux.tasks import actors
from mux.tasks.locks import holding
from mux.text import one_line, plain
from mux.workspace import Workspace
from mux.worktrees import bases, trash

_ATTEMPTS = 5
Tell = Callable[[int, str], None]


def _quietly(_task_id: int, _text: str) -> None:
    """The log has it all."""


def see_through(ws: Workspace, landings: Sequence[Landing], tell: Tell = _quietly) -> list[Landing]:
    """Wait for the outcome of these rows, and do the work unless someone else is at it.

    Ctrl-C takes them out of the queue. After a kill they stay, and the supervisor lands them.
    """
    rows = ws.board.landings
    try:
        while waiting := [row.id for row in landings if rows.get(row.id).exit_code is None]:
            with suppress(Taken):  # Another process is draining, and may get to these rows.
                drain(ws, tell, until=waiting, patience=0.2)
    except KeyboardInterrupt:
        for landing in landings:
            if not ws.board.operations.open_on(landing.task_id):
                _give_up(ws, landing, MuxError("the landing was cancelled"), flag=False)
        raise
    return [rows.get(row.id) for row in landings]


def failure_of(landing: Landing) -> MuxError | None:
    if not landing.exit_code:
        return None
    return for_exit_code(landing.exit_code)(landing.result, landing.hint, output=landing.output)


def undo(
    ws: Workspace,
    actor: Actor,
    operation_id: int | None,
    env: Mapping[str, str],
    *,
    check: bool = True,
    tell: Tell = _quietly,
) -> Operation:
    """Take back that merge or discard, or the last one. Its `result` fact says what was done."""
    actors.require_user(actor, "undo")
    undone = undoing.choose(ws, operation_id)
    if undone.action is Action.MERGE:
        with ws.lock(target.LOCK):
            recover_moves(ws)
            revert = undoing.request(ws, actor, undone, env, check=check)
    else:
        revert = undoing.request(ws, actor, undone, env, check=check)
    if revert and (failure := failure_of(see_through(ws, [revert], tell)[0])):
        raise failure
    with suppress(MuxError):  # Only the size on the card depends on it.
        if (task := ws.board.tasks.get(undone.task_id)).worktree:
            retiring.final_snapshot(ws, task)
    return ws.board.operations.get(undone.id)


def drain(
    ws: Workspace, tell: Tell = _quietly, *, until: Collection[int] = (), patience: float = 0
) -> None:
    """Land the queued rows; with `until`, stop once those are through."""
    with ws.lock(target.LOCK, patience):
        recover_moves(ws)
        candidate.clear(ws)
        while queued := ws.board.landings.queued():
            if until and not any(row.id in until for row in queued):
                return
            landing = queued[0]
            try:
                _land(ws, landing, tell)
            except (MuxError, OSError) as error:
                _give_up(
                    ws, landing, error if isinstance(error, MuxError) else MuxError(str(error))
                )
            _unpin(ws, landing.task_id)


def _land(ws: Workspace, landing: Landing, tell: Tell) -> None:
    actor, task_id = Actor(landing.actor), landing.task_id
    env = environment.kept(merging.env_file(ws, task_id))

    def log(text: str) -> None:
        ws.board.events.add(task_id, actor, "landing", text)
        tell(task_id, text)

    for attempt in range(1, _ATTEMPTS + 1):
        tip = commit = bases.tip_of(ws, landing.target)
        tree = _merged_tree(ws, landing, tip)
        try:
            if tree != ws.git.tree_of(tip):
                target.require_clear(ws, landing.target, tip, tree)
                commit = candidate.build(ws, landing, tip, tree, env, log)
            _move(ws, actor, landing, tip, commit)
        except target.Moved:
            if attempt == _ATTEMPTS:
                raise
            log(f"{landing.target} has moved, so the merge is made again")
        else:
            return


def _merged_tree(ws: Workspace, landing: Landing, tip: str) -> str:
    try:
        return candidate.merged_tree(
            ws, landing.task_id, landing.target, landing.fork, tip, landing.snapshot
        )
    except MuxError as error:
        if landing.undoes:
            error.message = f"the revert of {error.message}"
            error.hint = f"Nothing was changed. Resolve it by hand: git revert {landing.fork[:10]}"
        raise


def _move(ws: Workspace, actor: Actor, landing: Landing, tip: str, commit: str) -> None:
    """Only this last step holds the task, so that it can be stopped or discarded during a check."""
    board = ws.board
    move = {"landing": landing.id, "target": landing.target, "before": tip, "after": commit}
    with holding(ws, landing.task_id, patience=-1) as task:
        if board.landings.get(landing.id).exit_code is not None:
            return
        if landing.undoes:
            if saved := retiring.saved_by(undoing.choose(ws, landing.undoes)):
                trash.require_room(saved)
            operation = board.operations.begin(
                task.id, Action.UNDO, actor, undoes=landing.undoes, **move
            )
        elif task.worktree:
            card = {"fork": task.fork, "base": task.base, "merge_commit": task.merge_commit}
            before = {"was": task.state, "holder": task.claimed_by, "card": card}
            if task.lease_until:
                before |= {"was": "review", "holder": None}
            operation = board.operations.begin(task.id, Action.MERGE, actor, **before, **move)
        else:
            raise MuxError(f"task {task.id} is {task.state} by now", "Nothing was merged.")
        target.move(ws, operation)
        (undoing if landing.undoes else merging).conclude(ws, actor, operation)


def _give_up(ws: Workspace, landing: Landing, error: MuxError, *, flag: bool = True) -> None:
    board = ws.board
    with board.transaction():
        if board.landings.get(landing.id).exit_code is not None:
            return
        operation = board.operations.open_on(landing.task_id)
        if operation and operation.facts.get("moved"):
            error = MuxError(
                f"`{landing.target}` has moved, but the clean-up failed: {error.message}",
                "Remove the cause; the next mux command finishes the clean-up.",
                output=error.output,
            )
        texts = {"result": error.message, "hint": error.hint, "output": error.output}
        outcome = {name: plain(text) for name, text in texts.items()}
        board.landings.update(landing.id, exit_code=error.exit_code, **outcome)
        if flag and board.tasks.get(landing.task_id).worktree:
            board.tasks.flag(landing.task_id, Actor(landing.actor), one_line(error.message))
        else:
            board.events.add(landing.task_id, Actor(landing.actor), "landing", error.message)
    _unpin(ws, landing.task_id)


def _unpin(ws: Workspace, task_id: int) -> None:
    with suppress(Taken), holding(ws, task_id, patience=1):  # The next landing tidies up too.
        if not ws.board.landings.queued_for(task_id):
            merging.env_file(ws, task_id).unlink(missing_ok=True)
            ws.git.delete_refs(ws.git.refs(merging.pin_of(task_id)))

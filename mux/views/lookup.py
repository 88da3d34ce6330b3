"""Plain reads of the board. `mux ls` and status bars load this, so it imports little."""

import time
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mux.db import connect
from mux.errors import BadInput, MuxError, NoRepository
from mux.git.locate import ask_git, locate
from mux.model import (
    CLOSED,
    OPEN,
    Action,
    Card,
    Event,
    RunOrder,
    State,
    Status,
    Task,
)
from mux.model.journal import QUIET_KINDS
from mux.views import schema
from mux.views.shape import Json
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.agents.handoffs import Report
    from mux.model.operations import Operation


def cards(ws: Workspace, *, closed: bool = False) -> list[Card]:
    return ws.board.cards(*OPEN, *(CLOSED if closed else ()))


def holdup(ws: Workspace, among: Collection[Card]) -> str | None:
    """Why `mux run` starts none of these cards, if a limit that they do not show is the cause."""
    order = any(card.task.state is State.TODO for card in among) and ws.board.orders.get(RunOrder)
    return f"To do waits: {order.waits_for}" if order and order.waits_for else None


def exists(ws: Workspace, task_id: int) -> bool:
    return ws.board.tasks.find(task_id) is not None


def choices(ws: Workspace, env: Mapping[str, str]) -> Json:
    """The installed agents, what a new task would get, and how work is reviewed and lands."""
    from mux.agents import catalog
    from mux.worktrees import bases

    config = ws.sources.load()
    return schema.Choices.of(
        agents=catalog.installed(config, env),
        agent=catalog.default_name(config, env),
        base=bases.default_base(ws, config.base),
        sandbox=config.sandbox,
        reviewers=config.review.voters,
        gate=bool(config.review.voters and config.review.gate),
        land=config.land,
        dev=bool(config.dev),
    )


def hides_own_board(ws: Workspace) -> bool:
    """Whether the clone uses a shared board, and still has a file of its own."""
    return bool(ws.address) and (ws.state / connect.FILE).exists()


def worktree(ws: Workspace, task_id: int) -> str:
    task = ws.board.tasks.get(task_id)
    if not task.worktree:
        raise MuxError(f"task {task.id} has no worktree", f"It is in {task.state}.")
    ws.require_here(task)
    return task.worktree


def until(ws: Workspace, moment: float) -> float:
    """The seconds until a moment on the board's clock."""
    return moment - ws.board.now()


def brief(ws: Workspace, task: Task, env: Mapping[str, str]) -> str:
    from mux.agents import briefs

    return briefs.as_sent(ws, task, ws.config(), env)


def guidance(ws: Workspace, task: Task) -> str:
    """The context that mux adds to the task's prompt when it launches an agent."""
    from mux.agents import briefs

    config = ws.sources.load()
    parts = [*briefs.configured_part(task, config), *briefs.shared_part(ws, task, config)]
    return "\n\n".join(parts)


def handoff(ws: Workspace, task: Task) -> "Report":
    from mux.agents import handoffs

    return handoffs.of(ws, task)


def changed_files(ws: Workspace, old: str, new: str) -> list[str]:
    return list(ws.git.changed(old, new))


def undoable(ws: Workspace) -> list[tuple["Operation", str]]:
    """What can be undone, newest first, each with words for what it acted on."""

    def described(operation: "Operation") -> str:
        if operation.action is Action.IMPORT:
            return operation.subject
        task = ws.board.tasks.get(operation.task_id)
        return ": ".join(filter(None, [f"{task.id} {task.title}", operation.subject]))

    return [(operation, described(operation)) for operation in ws.board.operations.all_undoable()]


def events(ws: Workspace, task_id: int | None, limit: int | None, *, quiet: bool) -> list[Event]:
    """The log of one task or of all. With `quiet`, also each change of usage and size."""
    return ws.board.events.since(0, task_id, limit, () if quiet else QUIET_KINDS)


def newest_event(ws: Workspace) -> int:
    return ws.board.events.cursor()


def events_after(ws: Workspace, cursor: int, limit: int) -> list[Event]:
    return ws.board.events.page(cursor, limit)


def event_line(event: Event) -> str:
    moment = time.strftime("%m-%d %H:%M:%S", time.localtime(event.at))
    task = f"task {event.task_id}" if event.task_id else "mux"
    return f"{moment}  {task:<8} {event.kind:<10} {event.text}"


def is_in_use(folder: Path, *, or_could_be: bool = False) -> bool:
    """Whether the repository has a board. With `or_could_be`, raises if it could not have one."""
    in_use = Workspace.in_use(folder) is not None
    if or_could_be and not in_use:
        locate(folder).require_commit()
    return in_use


def is_outside(folder: Path) -> bool:
    try:
        locate(folder)
    except BadInput as error:
        return isinstance(error, NoRepository)
    return False


def tally(ws: Workspace, found: Collection[Card]) -> Counter[str]:
    """How many tasks need the user, wait for review, work, and are queued."""
    writers = {message.task_id for message in ws.board.outbox.for_user()}
    busy = (Status.STARTING, Status.WORKING, Status.COMPACTING)
    found = [card for card in found if card.task.state is not State.BACKLOG]
    return Counter(
        attention=len(writers | {card.task.id for card in found if card.attention}),
        review=sum(c.task.state is State.REVIEW and not c.waits_for_others for c in found),
        working=sum(card.status in busy for card in found),
        todo=sum(card.task.state is State.TODO for card in found),
    )


def cards_at(folder: Path, states: Collection[State]) -> list[Card]:
    """For completion, which runs in any folder: this never fails, and creates nothing."""
    try:
        return ws.board.cards(*states) if (ws := Workspace.in_use(folder)) else []
    except MuxError:
        return []


def agents_at(folder: Path) -> list[str]:
    from mux.agents import catalog
    from mux.config.schema import Config

    return catalog.names(ws.settings() if (ws := Workspace.in_use(folder)) else Config())


def branches_at(folder: Path) -> list[str]:
    refs = ("--format=%(refname:short)", "refs/heads", "refs/remotes")
    return [name for name in ask_git(folder, "for-each-ref", *refs).stdout.split("\n") if name]

"""Writing, editing and moving cards, and approving the settings that they depend on."""

from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from mux.commands import cards, trust
from mux.commands.context import Context
from mux.errors import MuxError, Untrusted, UntrustedWork
from mux.model import Card, Spec, State, Task
from mux.tui.dialogs.basic import Choice, ChoiceDialog
from mux.tui.handlers import adopting
from mux.tui.handlers.agents import start_one
from mux.tui.handlers.base import for_each, ref_of, task_of
from mux.tui.render.errors import describe
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState
from mux.views import lookup
from mux.views.repositories import Repository

if TYPE_CHECKING:
    from mux.tui.dialogs.task_form import TaskForm

_COLUMNS = {
    State.BACKLOG: "Parked: nothing starts it",
    State.TODO: "Autostart or a worker may take it",
    State.DOING: "At work",
    State.REVIEW: "Waits for your review",
    State.DONE: "Closed, if it has no unmerged work",
}


def new(board: BoardScreen, now: UiState, parent: Task | None = None) -> None:
    from mux.tui.dialogs.task_form import TaskForm

    board.clear_status()
    others = [] if parent or not now.is_all else [*board.reading.boards]
    form: TaskForm = TaskForm(
        board.drafts,
        now.ws,
        others,
        submit=lambda *given: board.spawn_and_hold(_add(board, form, *given)),
        trust=lambda: board.spawn_and_hold(_ask_trust(board, form.repository, form)),
        moved=lambda: board.spawn(_prepare(board, form)),
        subtask_of=parent,
    )
    board.open(form).add_done_callback(lambda _: board.spawn(_prepare(board, form)))


def approve(board: BoardScreen, now: UiState) -> None:
    origin = now.problem.origin if now.problem else None
    board.clear_status()
    ws = origin if isinstance(origin, Repository) else now.ws
    if isinstance(now.problem, UntrustedWork):
        adopting.approve(board, board.reading.ref(ws, now.problem.task_id))
    elif isinstance(now.problem, Untrusted):
        board.spawn_and_hold(_ask_trust(board, ws, None))
    else:
        adopting.approve(board, ref_of(now))


def edit(board: BoardScreen, now: UiState) -> None:
    from mux.tui.dialogs.forms import CardForm

    assert now.item
    task_id = now.item.id

    async def save(fields: dict[str, str], after: list[int] | None) -> None:
        try:
            await board.change(
                now.ws, "editing", lambda c: cards.edit(c, task_id, fields, after), task_id
            )
        except MuxError as problem:
            form.show_error(problem)
        else:
            form.close(None)

    board.clear_status()
    form = CardForm(now.item.card, now.ws, lambda *edits: board.spawn_and_hold(save(*edits)))
    board.open(form)


def move(board: BoardScreen, now: UiState) -> None:
    from mux.commands import moves

    choices = [
        Choice(Content.assemble((f"{state:<9}", "bold $primary"), said), state, (state,))
        for state, said in _COLUMNS.items()
        if any(item.card.task.state is not state for item in now.chosen)
    ]
    board.open(
        ChoiceDialog("Move to", choices),
        lambda state: for_each("moving", partial(moves.move, state=state))(board, now),
    )


def shift(board: BoardScreen, now: UiState, step: int) -> None:
    task_id = task_of(now).id
    board.spawn_and_hold(
        board.change(now.ws, "reordering", lambda ctx: cards.reorder(ctx, task_id, step))
    )


def go_to_blocker(board: BoardScreen, now: UiState) -> None:
    assert now.item
    card = now.item.card
    board.select(now.item.ref.beside([*card.waits_for, *card.overlaps, *card.open_children][0]))


async def _prepare(board: BoardScreen, form: "TaskForm") -> None:
    """Fill in the form's options, and show any error that would keep a task from starting."""
    from mux.commands import start
    from mux.views import teams

    ws = form.repository
    try:
        usual = await board.read(ws, lambda ctx: lookup.choices(ctx.ws, ctx.env))
        roles = await board.read(ws, lambda ctx: teams.all_roles(ctx.approved_config))
        if form.is_attached and form.repository is ws:
            agent = form.subtask_of.agent if form.subtask_of else usual["agent"]
            sandbox = bool(form.subtask_of.sandbox if form.subtask_of else usual["sandbox"])
            by_role = {name: roles[name].agent for name in roles}
            form.offer(usual["agents"], agent, usual["base"], by_role, sandbox=sandbox)
        await board.read(ws, start.agent_for)
    except MuxError as problem:
        if form.is_attached and form.repository is ws:
            form.show_early_error(problem)


async def _add(
    board: BoardScreen, form: "TaskForm", spec: Spec, after: list[int], starts: bool
) -> str | None:
    """Add the card, and start it unless it must wait. A failed start thus keeps the prompt."""
    from mux.commands import start

    def add(ctx: Context) -> Card:
        drafted = cards.draft(ctx, spec)
        if starts and not after:
            return ctx.card(start.add_to_start(ctx, drafted).id)
        return ctx.card(cards.add(ctx, drafted, after).id)

    ws = form.repository
    try:
        card = await board.change(ws, "adding a task", add)
    except MuxError as problem:
        if not form.is_attached:
            raise
        form.show_error(problem)
        return None
    form.close_as_added()
    board.select(task := board.reading.ref(ws, task_id := card.task.id))
    if starts and card.blocked:
        return f"Task {task} {card.blocked}. It waits in To do."
    if starts:
        board.spawn(board.change(ws, "starting", partial(start_one, task_id=task_id), task_id))
    return None


async def _ask_trust(board: BoardScreen, ws: Repository, form: "TaskForm | None") -> None:
    text, change = await board.read(ws, trust.pending)

    async def approved() -> None:
        await board.change(ws, "approving", lambda ctx: trust.approve(ctx, text))
        board.show_status(".mux.toml is approved.")
        board.show_error(None)
        if form:
            form.show_error(None)
            await _prepare(board, form)

    question = describe(MuxError(".mux.toml can run commands as you.", output=change))
    title = f"Approve this for {ws.name}?" if ws.listed or board.reading.is_all else "Approve this?"
    board.confirm(title, question, "approve", lambda: board.spawn_and_hold(approved()))

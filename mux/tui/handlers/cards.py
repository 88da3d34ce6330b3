"""Writing, editing and moving cards, and approving the settings that they depend on."""

import os
from functools import partial

from textual.content import Content

from mux.agents import catalog, roles
from mux.commands import cards, trust
from mux.commands.context import Context
from mux.commands.start import add_to_start
from mux.errors import MuxError
from mux.merge import card_moves
from mux.model import Actor, Spec, State, Task
from mux.tui.dialogs.basic import Choice, ChoiceDialog, TextDialog
from mux.tui.dialogs.forms import CardForm, Choices, Edits, TaskForm
from mux.tui.handlers.agents import AgentHandler
from mux.tui.handlers.base import Handler, task_of
from mux.tui.render.errors import describe
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState
from mux.views.overview import Item
from mux.worktrees import bases

_COLUMNS = {
    State.BACKLOG: "Parked: nothing starts it",
    State.TODO: "Queued: autostart or a worker may take it",
    State.DOING: "At work",
    State.REVIEW: "Waits for your review",
    State.DONE: "Closed, if it has no unmerged work",
}


class CardHandler(Handler):
    def __init__(self, screen: BoardScreen, agents: AgentHandler) -> None:
        super().__init__(screen)
        self._agents, self._draft = agents, ""

    def new(self, parent: Item | None = None) -> None:
        self._clear_status()
        form = TaskForm(
            self._draft,
            keep=partial(setattr, self, "_draft"),
            submit=lambda *given: self._screen.spawn_and_hold(self._add(*given)),
            trust=lambda form: self._screen.spawn_and_hold(self._ask_trust(form)),
            subtask_of=parent.card.task if parent else None,
        )
        opened = self._screen.open(form)
        opened.add_done_callback(lambda _: self._screen.spawn(self._prepare(form)))

    def trust(self) -> None:
        self._clear_status()
        self._screen.spawn_and_hold(self._ask_trust(None))

    def edit(self, now: UiState) -> None:
        assert now.item
        ws, task_id = self._ws, now.item.id

        async def save(form: CardForm, edits: Edits) -> None:
            def edit(actor: Actor) -> None:
                cards.edit(Context(ws, actor), task_id, edits.fields, edits.after)

            try:
                await self._change("editing", task_id, edit)
            except MuxError as problem:
                form.show_error(problem)
            else:
                form.close(None)

        self._clear_status()
        form = CardForm(now.item.card, lambda *given: self._screen.spawn_and_hold(save(*given)))
        self._screen.open(form)

    def move(self, now: UiState) -> None:
        def move(state: State | None) -> None:
            if state:
                self._change_each(
                    now, "moving", lambda a, i: card_moves.move(self._ws, a, i, state)
                )

        choices = [
            Choice(Content.assemble((f"{state:<9}", "bold $primary"), said), state, (state,))
            for state, said in _COLUMNS.items()
            if any(item.card.task.state is not state for item in now.chosen)
        ]
        self._screen.open(ChoiceDialog("Move to", choices), move)

    def shift(self, now: UiState, step: int) -> None:
        def shift(actor: Actor) -> None:
            cards.reorder(Context(self._ws, actor), task_of(now).id, step)

        self._screen.spawn_and_hold(self._change("reordering", None, shift))

    async def _prepare(self, form: TaskForm) -> None:
        """Fill in the form's options, and show any error that would keep a task from starting."""
        ws = self._ws

        def choices() -> Choices:
            config, parent = ws.sources.load(), form.subtask_of
            agent = parent.agent if parent else catalog.default_name(config, os.environ)
            installed = catalog.installed(config, os.environ)
            by_role = {
                name: role.agent or catalog.routed(config, Spec(role=name))
                for name, role in roles.every(config).items()
            }
            return Choices(installed, agent, bases.default_base(ws, config.base), by_role)

        try:
            offered = await self._jobs.read(choices)
            if form.is_attached:
                form.offer(offered)
            await self._jobs.read(lambda: catalog.choose(ws.config(), None, os.environ))
        except MuxError as problem:
            if form.is_attached:
                form.show_early_error(problem)

    async def _add(self, form: TaskForm, spec: Spec, queued: bool) -> None:
        """Add the card, then start it unless `queued`. A failed start thus keeps the prompt."""
        ws = self._ws

        def add(actor: Actor) -> Task:
            return (cards.add if queued else add_to_start)(Context(ws, actor), spec)

        try:
            task = await self._change("adding a task", None, add)
        except MuxError as problem:
            if not form.is_attached:
                raise
            form.show_error(problem)
            return
        self._draft = ""
        form.close(None)
        self._screen.select(task.id)
        if not queued:
            start = partial(self._agents.start_one, task_id=task.id)
            self._screen.spawn(self._change("starting", task.id, start))

    async def _ask_trust(self, form: TaskForm | None) -> None:
        sources = self._ws.sources
        text, change = await self._jobs.read(sources.pending)

        def approve(actor: Actor) -> str:
            trust.approve(Context(self._ws, actor), text)
            return f"{sources.team.name} is approved."

        async def approved() -> None:
            self._screen.show_status(await self._change("approving", None, approve))
            self._screen.show_error(None)
            if form:
                form.show_error(None)
                await self._prepare(form)

        def answered(agreed: bool | None) -> None:
            if agreed:
                self._screen.spawn_and_hold(approved())

        question = MuxError(f"{sources.team.name} can run commands as you.", output=change)
        self._screen.open(TextDialog("Approve this?", describe(question), yes="approve"), answered)

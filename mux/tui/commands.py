"""What the keys ask of the core. Each command talks on the screen, and waits in a thread."""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from textual.content import Content

from mux.agents import catalog
from mux.errors import CheckFailed, Conflict, MuxError
from mux.landing import discarding, merging, queue, recovery
from mux.model import Actor, Delivery, Spec, Task
from mux.tasks import actors, cards, starting, stopping, talking, trust
from mux.tasks.startup import CalledOff
from mux.text import age, last_lines, one_line
from mux.tui.actions import Situation
from mux.tui.background import Jobs, as_problem
from mux.tui.dialogs import Report, describe
from mux.tui.forms import Choices, MessageForm, TaskForm
from mux.workspace import Workspace
from mux.worktrees import bases

if TYPE_CHECKING:
    from mux.tui.board import BoardScreen

T = TypeVar("T")
_NEW_TASK = 0


class Commands:
    """A public method is a command. It returns at once, with any dialog that it needs open."""

    def __init__(self, ws: Workspace, jobs: Jobs, screen: "BoardScreen") -> None:
        self._ws, self._jobs, self._screen = ws, jobs, screen
        self._drafts: dict[int, str] = {}
        self._running: set[asyncio.Task[None]] = set()

    def close(self) -> None:
        """Stop waiting for outcomes. The threads go on."""
        for task in self._running:
            task.cancel()

    def new(self, _: Situation) -> None:
        form = TaskForm(
            self._drafts.pop(_NEW_TASK, ""),
            keep=partial(self._drafts.__setitem__, _NEW_TASK),
            submit=lambda *given: self._screen.keyboard.hold(self._begin(self._add(*given))),
            trust=lambda form: self._screen.keyboard.hold(self._begin(self._ask_trust(form))),
        )
        self._screen.open(form).add_done_callback(lambda _: self._begin(self._prepare(form)))

    def trust(self, _: Situation) -> None:
        self._screen.keyboard.hold(self._begin(self._ask_trust(None)))

    def start(self, now: Situation) -> None:
        self._start(_task(now).id)

    def resume(self, now: Situation) -> None:
        ws, task_id = self._ws, _task(now).id

        def resume(actor: Actor) -> None:
            starting.resume(ws, ws.config(), actor, task_id, os.environ)

        self._begin(self._change("resuming", task_id, resume))

    def stop(self, now: Situation) -> None:
        task_id = _task(now).id

        def stop(actor: Actor) -> str:
            stopping.stop(self._ws, actor, task_id)
            return f"Task {task_id} is stopped. r sets it going again."

        self._tell(self._change("stopping", task_id, stop))

    def compact(self, now: Situation) -> None:
        ws, task_id = self._ws, _task(now).id

        def compact(actor: Actor) -> str:
            talking.request_compaction(ws, ws.sources.load(), actor, task_id, os.environ)
            return f"Task {task_id} compacts at the first safe point."

        self._tell(self._change("asking to compact", None, compact))

    def discard(self, now: Situation) -> None:
        ws, task_id = self._ws, _task(now).id

        def discard(actor: Actor) -> str:
            operation = discarding.discard(ws, actor, task_id)
            saved = f": {discarding.summary(ws, operation)}" if operation else ""
            return f"Task {task_id} is discarded{saved}. u brings it back."

        self._tell(self._change("discarding", task_id, discard))

    def merge(self, now: Situation) -> None:
        self._tell(self._merge(_task(now).id))

    def undo(self, now: Situation) -> None:
        operation = now.undo
        assert operation, "the action's obstacle rules this out"

        def undo(actor: Actor) -> str:
            undone = queue.undo(self._ws, actor, operation.id, os.environ)
            return f"Undid the {undone.action} of task {undone.task_id}: {undone.facts['result']}."

        def go_ahead(agreed: bool | None = True) -> None:
            if agreed:
                self._tell(self._change("undoing", operation.task_id, undo))
                self._screen.select(operation.task_id)

        if now.item and now.item.id == operation.task_id:
            go_ahead()
            return
        item = self._screen.reading.items.get(operation.task_id)
        title = f", “{one_line(item.card.task.title)}”," if item else ""
        ago = age(time.time() - operation.created_at)
        question = f"Take back the {operation.action} of task {operation.task_id}{title} {ago} ago?"
        self._screen.open(Report("Undo", Content(question), yes="undo it"), go_ahead)

    def send(self, now: Situation) -> None:
        task = _task(now)
        form = MessageForm(
            f"Message to {task.id} {task.title}",
            self._drafts.pop(task.id, "") or _request_to_fix(now),
            keep=partial(self._drafts.__setitem__, task.id),
            send=lambda text: self._tell(self._send(task.id, text)),
        )
        self._screen.open(form)

    def attach(self, now: Situation) -> None:
        self._screen.tell("Attaching. Esc cancels.")
        self._screen.attaching = self._begin(self._attach(_task(now).id))

    def _begin(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        async def guarded() -> None:
            try:
                await work
            except Exception as error:
                self._screen.complain(as_problem(error))

        task = asyncio.create_task(guarded())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def _tell(self, work: Coroutine[Any, Any, str | None]) -> None:
        async def tell() -> None:
            if outcome := await work:
                self._screen.tell(outcome)

        self._begin(tell())

    async def _change(self, doing: str, task_id: int | None, work: Callable[[Actor], T]) -> T:
        """Do the work as a command would. Meanwhile the card says so, and takes no other."""

        def recovered_first() -> T:
            recovery.recover(self._ws)
            return work(actors.identify(self._ws))

        async with self._screen.busy(task_id, doing):
            return await self._jobs.change(doing, task_id, recovered_first)

    async def _prepare(self, form: TaskForm) -> None:
        """Fill in the options, and say at once what would keep a task from starting."""
        ws = self._ws

        def choices() -> Choices:
            config = ws.sources.load()
            agent = catalog.default_name(config, os.environ)
            installed = [
                name
                for name in catalog.names(config)
                if catalog.is_installed(catalog.profile(config, name), os.environ)
            ]
            return Choices(installed, agent, bases.default_base(ws, config.base))

        try:
            offered = await self._jobs.read(choices)
            if form.is_attached:
                form.offer(offered)
            await self._jobs.read(lambda: catalog.choose(ws.config(), None, os.environ))
        except MuxError as problem:
            if form.is_attached:
                form.complain(problem)

    async def _add(self, form: TaskForm, spec: Spec, queued: bool) -> None:
        """The card is added first, so that it keeps the prompt whatever becomes of the start."""
        ws = self._ws

        def add(actor: Actor) -> Task:
            config = ws.config()
            if not queued:
                spec.agent = catalog.choose(config, spec.agent, os.environ)[0]
            # In the backlog, no worker or dispatcher can take it first.
            return cards.add(ws, config, actor, [cards.Draft(spec, backlog=not queued)])[0]

        try:
            task = await self._change("adding a task", None, add)
        except MuxError as problem:
            if not form.is_attached:
                raise
            form.complain(problem)
            return
        self._drafts.pop(_NEW_TASK, None)
        form.close(None)
        self._screen.select(task.id)
        if not queued:
            self._start(task.id)

    def _start(self, task_id: int) -> None:
        def start(actor: Actor) -> None:
            with suppress(CalledOff):  # The stop or discard that did it says so.
                starting.start(self._ws, self._ws.config(), actor, task_id, os.environ)

        self._begin(self._change("starting", task_id, start))

    async def _ask_trust(self, form: TaskForm | None) -> None:
        sources = self._ws.sources
        text, change = await self._jobs.read(sources.pending)

        def approve(actor: Actor) -> str:
            trust.approve(self._ws, actor, text)
            return f"{sources.team.name} is approved."

        async def approved() -> None:
            self._screen.tell(await self._change("approving", None, approve))
            self._screen.complain(None)
            if form:
                form.complain(None)
                await self._prepare(form)

        def answered(agreed: bool | None) -> None:
            if agreed:
                self._screen.keyboard.hold(self._begin(approved()))

        question = MuxError(f"{sources.team.name} can run commands as you.", output=change)
        self._screen.open(Report("Approve this?", describe(question), yes="approve"), answered)

    async def _send(self, task_id: int, text: str) -> str:
        ws = self._ws

        def send(actor: Actor) -> str:
            message = talking.send(ws, ws.sources.load(), actor, task_id, text, os.environ)
            if message.state in (Delivery.IN_DOUBT, Delivery.DROPPED):
                raise MuxError(f"the message is {message.state}: {message.note}", "Look first.")
            if message.state is Delivery.DELIVERED:
                return f"Delivered to task {task_id}."
            return f"Queued for task {task_id}{message.note and ': '}{message.note}."

        try:
            return await self._change("sending a message", None, send)
        except MuxError as problem:
            self._drafts[task_id] = text
            problem.hint += " Your message is kept: s opens it again."
            raise

    async def _merge(self, task_id: int) -> str | None:
        """The supervisor lands it, so that closing the board does not interrupt a check."""
        ws = self._ws

        def request(actor: Actor) -> int | None:
            options = merging.Options()
            landing = merging.request(ws, ws.config(), actor, task_id, os.environ, options)
            ws.wake_supervisor()
            return landing.id if landing else None

        if (landing_id := await self._change("merging", task_id, request)) is None:
            return None
        await self._screen.until(lambda item: not (item and item.landing), task_id)
        landing = await self._jobs.read(lambda: ws.board.landings.get(landing_id))
        if failure := queue.failure_of(landing):
            raise failure
        return f"Task {task_id} {landing.result}. u takes it back. {landing.hint}".strip()

    async def _attach(self, task_id: int) -> None:
        ws = self._ws

        def find(actor: Actor) -> Callable[[], None]:
            config = ws.sources.load()
            pane = talking.pane_to_attach(ws, config, actor, task_id, os.environ)
            return partial(ws.panes.attach, pane, config.detach_key)

        try:
            attach = await self._change("attaching", None, find)
        finally:
            self._screen.tell("")
        self._screen.step_aside(attach)


def _request_to_fix(now: Situation) -> str:
    """A first draft for the message to an agent whose work has failed to land."""
    failed = now.item.failure if now.item else None
    if failed is None or failed.undoes:
        return ""
    if failed.exit_code == Conflict.exit_code:
        return f"Commit your work, merge {failed.target} and resolve the conflicts."
    if failed.exit_code == CheckFailed.exit_code:
        return f"Fix this: {one_line(failed.result)}\n\n{last_lines(failed.output)}".strip()
    return ""


def _task(now: Situation) -> Task:
    assert now.item, "the action's obstacle rules this out"
    return now.item.card.task

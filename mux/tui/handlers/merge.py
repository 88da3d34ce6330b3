"""Merging and pushing: through the merge dialog, or directly if a review leaves nothing to ask."""

from collections.abc import Sequence
from dataclasses import replace

from mux.errors import MuxError
from mux.merge.preflight import Options
from mux.model import Fault, Landing, Route
from mux.review import drop
from mux.tui.dialogs.merge import Merge, MergeDialog
from mux.tui.handlers.base import Handler
from mux.tui.handlers.landing import LandingHandler
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState
from mux.util.text import listing
from mux.views import merge_preview
from mux.views.merge_preview import Preview


class MergeHandler(Handler):
    def __init__(self, screen: BoardScreen, landing: LandingHandler) -> None:
        super().__init__(screen)
        self._landing = landing
        self._drafts: dict[int, Options] = {}
        """The messages and strategies that the user has chosen for merges that have not landed."""

    def merge(self, now: UiState) -> None:
        if now.cursor and self._has_nothing_to_ask(now):
            self._clear_status()
            review = now.cursor.review
            self._queue({review.task_id: Options()}, review.changes.new)
            self._next_review(review.task_id)
        else:
            self.ask(now)

    def ask(self, now: UiState) -> None:
        self._ask(now, Options())

    def publish(self, now: UiState) -> None:
        self._ask(now, Options(publish=True))

    def override(self, now: UiState) -> None:
        self._ask(now, Options(override=True))

    def _has_nothing_to_ask(self, now: UiState) -> bool:
        assert now.item and now.cursor
        card, failure, terms = now.item.card, now.item.failure, self._screen.review.visible_terms
        review = card.current_review
        return not (
            terms is None
            or terms.route is Route.PULL_REQUEST
            or (terms.needs_approval and not (review and review.is_approved))
            or card.merge_blockers
            or card.task.id in self._drafts
            or (failure and failure.fault is Fault.MESSAGE)
            or any(comment.text != drop.NOTE for comment in now.cursor.comments)
        )

    def _ask(self, now: UiState, options: Options) -> None:
        self._clear_status()
        read = now.cursor.review.changes.new if now.cursor else None
        self._open([self._drafted(item.id, options, read) for item in now.chosen])

    def _drafted(self, task_id: int, options: Options, read: str | None = None) -> Merge:
        draft = self._drafts.get(task_id, Options())
        strategy = options.strategy if options.publish else draft.strategy
        return Merge(task_id, replace(options, message=draft.message, strategy=strategy), read)

    def _open(self, merges: Sequence[Merge]) -> None:
        dialog = MergeDialog(
            merges,
            choose=lambda *given: self._screen.spawn_and_hold(self._choose(*given)),
            land=lambda *given: self._screen.spawn_and_hold(self._land(*given)),
            cancelled=self._keep_drafts,
        )

        async def fill() -> None:
            await opened
            await self._read(merges)
            for merge in merges:
                if merge.preview and merge.options.message is None:
                    merge.options = replace(merge.options, message=merge.preview.refused_message)
            if dialog.is_attached:
                dialog.draw()

        opened = self._screen.open(dialog)
        self._screen.spawn_and_hold(fill())

    def _keep_drafts(self, merges: Sequence[Merge]) -> None:
        for merge in merges:
            draft = Options(message=merge.options.message or None, strategy=merge.options.strategy)
            self._drafts.pop(merge.task_id, None)
            if draft != Options():
                self._drafts[merge.task_id] = draft

    async def _preview(self, merge: Merge, options: Options) -> Preview:
        ws = self._ws
        return await self._jobs.read(
            lambda: merge_preview.of(ws, ws.config(), merge.task_id, options, read=merge.read)
        )

    async def _read(self, merges: Sequence[Merge]) -> None:
        for merge in merges:
            try:
                merge.show(await self._preview(merge, merge.options))
            except MuxError as problem:
                merge.preview, merge.problem, merge.passed = None, problem, False

    async def _choose(self, dialog: MergeDialog, merge: Merge, options: Options) -> None:
        """Preview the merge with new options. If they are refused, keep the old ones."""
        problem = None
        try:
            merge.show(await self._preview(merge, options))
            merge.options = options
        except MuxError as refusal:
            problem = refusal
        if dialog.is_attached:
            dialog.draw(problem)

    async def _land(self, dialog: MergeDialog, merges: Sequence[Merge]) -> None:
        """Queue the merges, but only if none has changed since the dialog showed it."""
        marks = [merge.preview.mark if merge.preview else "" for merge in merges]
        await self._read(merges)
        if not dialog.is_active:
            return
        requests = {}
        try:
            for merge, mark in zip(merges, marks, strict=True):
                if merge.preview is None:
                    raise merge.problem or MuxError(f"task {merge.task_id} cannot be read")
                merge_preview.require_same(merge.preview, mark)
                requests[merge.task_id] = merge.preview.accepted(merge.options, anyway=merge.passed)
        except MuxError as problem:
            self._screen.keyboard.forget()  # A second Enter was not meant for the new work.
            dialog.draw(problem)
            return
        dialog.close(None)
        self._keep_drafts(dialog.merges)
        self._screen.marks -= requests.keys()
        self._queue(requests)
        if merges[0].read:
            self._next_review(merges[0].task_id)

    def _queue(self, requests: dict[int, Options], read: str | None = None) -> None:
        screen = self._screen
        asked_at = screen.keyboard.last_key_at

        def ended(rows: Sequence[Landing]) -> None:
            for row in (row for row in rows if not row.exit_code):
                self._drafts.pop(row.task_id, None)
            refused = [row for row in rows if row.exit_code and row.fault is Fault.MESSAGE]
            # Reopen the dialog only if no key was pressed since, or it would catch stray keys.
            if refused and screen.is_active and screen.keyboard.last_key_at == asked_at:
                again = (Options(publish=row.publishes) for row in refused)
                self._open([*map(self._drafted, (row.task_id for row in refused), again)])
            elif refused:
                ids, key = listing([row.task_id for row in refused]), self._keys["merge"]
                screen.show_status(
                    f"A hook refused the message of task {ids}. {key} there opens it again."
                )

        self._screen.spawn(self._landing.run_in_queue(requests, read, ended))

    def _next_review(self, task_id: int) -> None:
        if following := self._screen.next_review(task_id):
            self._screen.go_to(following)
        else:
            self._screen.close_review()

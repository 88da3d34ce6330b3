"""Merging and pushing: through the merge dialog, or directly if a review leaves nothing to ask."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from mux.commands.merge import Merge, confirm, preview
from mux.errors import MuxError
from mux.model import Fault, Landing, Strategy
from mux.tui.handlers.landing import run_in_queue
from mux.tui.screens.board import BoardScreen
from mux.tui.ui_state import UiState
from mux.util.text import listing
from mux.views import merge_preview
from mux.views.overview import TaskRef

if TYPE_CHECKING:
    from mux.tui.dialogs.merge import MergeDialog, Proposal

_NO_DRAFT = None, Strategy.SQUASH


def merge(board: BoardScreen, now: UiState) -> None:
    item, cursor, terms = now.item, now.cursor, board.review.visible_terms
    if (
        (item and cursor and terms)
        and item.ref not in board.drafts.merges
        and merge_preview.leaves_nothing_to_ask(terms, item.card, item.failure, cursor.comments)
    ):
        board.clear_status()
        _queue(board, {item.ref: Merge(task_id=item.id, read=cursor.review.changes.new)})
        board.go_to_next_review(item.ref)
    else:
        ask(board, now)


def ask(board: BoardScreen, now: UiState, *, publish: bool = False, override: bool = False) -> None:
    board.clear_status()
    read = now.cursor.review.changes.new if now.cursor else None
    asked = partial(Merge, read=read, publish=publish, override=override)
    _open(board, {item.ref: asked(task_id=item.id) for item in now.chosen})


def _open(board: BoardScreen, merges: Mapping[TaskRef, Merge]) -> None:
    from mux.tui.dialogs.merge import MergeDialog, Proposal

    proposals = []
    for task, wanted in merges.items():
        message, strategy = board.drafts.merges.get(task, _NO_DRAFT)
        strategy = wanted.strategy if wanted.publish else strategy
        proposals.append(Proposal(task, replace(wanted, message=message, strategy=strategy)))
    dialog: MergeDialog = MergeDialog(
        proposals,
        choose=lambda *given: board.spawn_and_hold(_choose(board, dialog, *given)),
        land=lambda clear: board.spawn_and_hold(_land(board, dialog, clear)),
        cancelled=partial(_keep_drafts, board, proposals),
    )

    async def fill() -> None:
        await opened
        await _read(board, proposals)
        for each in proposals:
            if each.preview and each.wanted.message is None:
                each.wanted = replace(each.wanted, message=each.preview.refused_message)
        dialog.draw()

    opened = board.open(dialog)
    board.spawn_and_hold(fill())


def _keep_drafts(board: BoardScreen, proposals: Sequence[Proposal]) -> None:
    for task, wanted in ((each.task, each.wanted) for each in proposals):
        board.drafts.merges.pop(task, None)
        if (draft := (wanted.message or None, wanted.strategy)) != _NO_DRAFT:
            board.drafts.merges[task] = draft


async def _read(board: BoardScreen, proposals: Sequence[Proposal]) -> None:
    for each in proposals:
        try:
            each.show(await board.read(each.task.ws, partial(preview, wanted=each.wanted)))
        except MuxError as problem:
            each.preview, each.problem, each.passed = None, problem, False


async def _choose(board: BoardScreen, dialog: MergeDialog, one: Proposal, wanted: Merge) -> None:
    """Preview the merge with new options. If they are refused, keep the old ones."""
    try:
        one.show(await board.read(one.task.ws, partial(preview, wanted=wanted)))
    except MuxError as refusal:
        dialog.draw(refusal)
    else:
        one.wanted = wanted
        dialog.draw()


async def _land(board: BoardScreen, dialog: MergeDialog, clear: Sequence[Proposal]) -> None:
    """Close the dialog and queue the merges. If one has changed, show it as it is now instead."""
    try:
        merges = {
            each.task: await board.read(each.task.ws, partial(confirm, wanted=each.as_shown))
            for each in clear
        }
    except MuxError as problem:
        await _read(board, clear)
        if dialog.is_active:
            board.keyboard.forget()  # A second Enter was not meant for the new work.
            dialog.draw(problem)
        return
    if dialog.is_active:
        dialog.close(None)
        _keep_drafts(board, dialog.proposals)
        board.marks -= merges.keys()
        _queue(board, merges)
        if clear[0].wanted.read:
            board.go_to_next_review(clear[0].task)


def _queue(board: BoardScreen, merges: Mapping[TaskRef, Merge]) -> None:
    asked_at = board.keyboard.last_key_at

    def ended(rows: Mapping[TaskRef, Landing]) -> None:
        for task in (task for task, row in rows.items() if not row.has_failed):
            board.drafts.merges.pop(task, None)
        refused = {
            task: Merge(task_id=task.id, publish=row.publishes)
            for task, row in rows.items()
            if row.has_failed and row.fault is Fault.MESSAGE
        }
        # Reopen the dialog only if no key was pressed since, or it would catch stray keys.
        if refused and board.is_active and board.keyboard.last_key_at == asked_at:
            _open(board, refused)
        elif refused:
            ids, key = listing([*refused]), board.keys["merge"]
            said = f"A hook refused the message of task {ids}. {key} there opens it again."
            board.show_status(said)

    board.spawn(run_in_queue(board, merges, ended))

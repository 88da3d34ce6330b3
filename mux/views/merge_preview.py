"""What a merge would do, for the user to confirm. The TUI and the page show the same."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from mux.errors import MuxError
from mux.model import (
    BlockerKind,
    Card,
    Comment,
    Fault,
    Landing,
    LeftOut,
    MergeBlocker,
    Route,
    Strategy,
)
from mux.model.merge_options import Options
from mux.model.work import is_below
from mux.util.text import count, one_line, plain
from mux.workspace import Workspace

if TYPE_CHECKING:
    from mux.config.schema import Config
    from mux.worktrees.snapshot import Snapshot

Chosen = TypeVar("Chosen", bound=Options)
_HOW = {
    Strategy.SQUASH: "Squash into one commit on {}",
    Strategy.REBASE: "Rebase its commits onto {}; this message is for the rest",
    Strategy.NO_FF: "Merge commit on {}, with its commits kept",
}


class WorkChanged(MuxError):
    """A merge would no longer do what its preview showed."""


@dataclass(frozen=True)
class Terms:
    """How a task's work would be merged. This is known without a snapshot.

    `message` is None for a subtask, which makes no commit. Unless the user edits the message, a
    `summariser` replaces it. `check` is the command that must pass, if there is one.
    """

    route: Route
    target: str
    message: str | None = None
    summariser: str | None = None
    check: str | None = None
    needs_approval: bool = False

    @property
    def strategies(self) -> dict[Strategy, str]:
        """The strategies that the route allows, each with a description."""
        target = one_line(self.target)
        if self.route is Route.BRANCH:
            return {strategy: how.format(target) for strategy, how in _HOW.items()}
        if self.route is Route.PARENT:
            return {Strategy.SQUASH: f"Into the worktree of {target}, with no commit"}
        return {Strategy.SQUASH: f"Push to a pull request for {target}. A push cannot be undone"}

    @property
    def checking(self) -> str:
        """Whether a check will run, in words."""
        if self.check:
            return f"checked first, with `{one_line(self.check, 200)}`"
        why = "a subtask is checked with its parent" if self.route is Route.PARENT else None
        return f"unchecked: {why or 'no check is configured'}"


@dataclass(frozen=True)
class PathRow:
    """A file or a folder, which ends in `/`. It `lands`, or is left out for the reason in `note`.

    `status` is git's letter for a file that lands. A `flagged` path is named by a blocker.
    """

    path: str
    lands: bool
    status: str = ""
    note: str = ""
    flagged: bool = False


@dataclass(frozen=True)
class Preview:
    """One task's merge, with the user's includes and excludes applied.

    `unapproved` is why the review gate would refuse it. `has_changed` means that the work changed
    after the user read its diff. `refusal` is a hook's rejection of the last merge's message, and
    `refused_message` is that message, if the user wrote it.
    """

    task_id: int
    title: str
    terms: Terms
    tree: str
    size: str
    paths: list[PathRow]
    left_out: list[LeftOut]
    blockers: list[MergeBlocker]
    unapproved: str | None
    has_changed: bool
    unsent_comments: int
    refusal: MuxError | None
    refused_message: str | None
    unread_tests: str | None = None
    """That the old tests fail on work which the user has not read."""

    @property
    def doubts(self) -> list[str]:
        """The warnings that the user must explicitly confirm, each as a sentence or two."""
        doubts = [describe(blocker) for blocker in self.blockers]
        if self.unread_tests:
            doubts.append(f"You have not read its diff, and {self.unread_tests}.")
        if self.has_changed:
            doubts.append("The work has changed since you read its diff.")
        if self.unapproved:
            said = f"The reviewers have not approved it: {self.unapproved}."
            doubts.append(f"{said} Going ahead is recorded.")
        if self.unsent_comments:
            doubts.append(
                f"It has {count(self.unsent_comments, 'comment')} that you have not sent."
            )
        return doubts

    @property
    def mark(self) -> str:
        """A hash of the preview, so that a confirmation covers no other work or blocker."""
        shown = (self.task_id, self.tree, self.terms, self.blockers, bool(self.unapproved))
        return hashlib.sha256(os.fsencode(repr(shown))).hexdigest()


def describe(blocker: MergeBlocker) -> str:
    """The blocker and its fix, without command-line flags, since a screen has controls."""
    return plain(f"Blocked: {blocker.text}. {blocker.fix}").strip()


def terms_of(config: "Config", card: Card, options: Options) -> Terms:
    from mux.merge import preflight

    task = card.task
    if task.parent and not options.into:
        return Terms(Route.PARENT, task.target)
    return Terms(
        Route.PULL_REQUEST if preflight.as_configured(config, options).publish else Route.BRANCH,
        options.into or task.target,
        card.commit_message,
        config.summary.agent or None,
        (options.check and config.check) or None,
        bool(config.review.voters and config.review.gate),
    )


def of(
    ws: Workspace, config: "Config", task_id: int, options: Options, *, read: str | None = None
) -> Preview:
    """Preview a fresh snapshot. `read` is the commit the user read; by default, the last seen."""
    from mux.merge import gate, preflight
    from mux.worktrees.changes import differs_from_read

    taken = preflight.work_for(ws, ws.board.tasks.get(task_id), options)
    card = ws.board.card(task_id)
    task, terms = card.task, terms_of(config, card, options)
    blockers = preflight.blockers_of(ws, task, taken, options)
    unapproved = gate.refusal(ws, config.review, task, taken) if terms.needs_approval else None
    failed = ws.board.landings.flagged_for(task)
    refused = failed if failed and failed.fault is Fault.MESSAGE else None
    size, tests = ws.git.size(taken.fork, taken.commit), preflight.tests_blocker(task, taken)
    return Preview(
        task_id=task_id,
        title=task.title,
        terms=terms,
        tree=taken.tree,
        size=f"{count(size.files, 'file')}, +{size.added} -{size.removed}",
        paths=_paths(ws, taken, blockers),
        left_out=taken.left_out,
        blockers=blockers,
        unapproved=unapproved.message if unapproved else None,
        has_changed=differs_from_read(ws, read or task.seen, task.tree),
        unsent_comments=_unsent(ws.board.comments.of_task(task_id)),
        refusal=refused.failure if refused else None,
        refused_message=(refused.message or None) if refused else None,
        unread_tests=tests.text if tests and not (read or task.seen) else None,
    )


def leaves_nothing_to_ask(
    terms: Terms, card: Card, failure: Landing | None, comments: Iterable[Comment]
) -> bool:
    """Whether a user who has read the diff and the terms can merge without a preview."""
    review = card.current_review
    return not (
        terms.route is Route.PULL_REQUEST
        or (terms.needs_approval and not (review and review.is_approved))
        or any(blocker.kind is not BlockerKind.TESTS for blocker in card.merge_blockers)
        or (failure and failure.fault is Fault.MESSAGE)
        or _unsent(comments)
    )


def toggled(options: Chosen, row: PathRow) -> Chosen:
    """Include or exclude the row's path, or undo an earlier choice for it."""

    def others(paths: list[str]) -> list[str]:
        return [path for path in paths if not is_below(path, row.path)]

    undone = replace(options, include=others(options.include), exclude=others(options.exclude))
    if undone != options:
        return undone
    if row.lands:
        return replace(options, exclude=[*options.exclude, row.path])
    return replace(options, include=[*options.include, row.path])


def _paths(ws: Workspace, taken: "Snapshot", blockers: list[MergeBlocker]) -> list[PathRow]:
    """The preview's rows, flagged ones first. A folder that a blocker names is a single row."""
    flagged = {path for blocker in blockers for path in blocker.paths}
    folders = [path for path in flagged if path.endswith("/")]
    rows = [
        PathRow(item.path, False, note=item.reason, flagged=item.path in flagged)
        for item in taken.left_out
    ]
    held: Counter[str] = Counter()
    for path, status in ws.git.changed(taken.fork, taken.commit).items():
        if folder := next((folder for folder in folders if path.startswith(folder)), None):
            held[folder] += 1
        else:
            rows.append(PathRow(path, True, status, flagged=path in flagged))
    rows += (PathRow(path, True, note=count(n, "file"), flagged=True) for path, n in held.items())
    return sorted(rows, key=lambda row: (not row.flagged, row.lands, row.path))


def _unsent(comments: Iterable[Comment]) -> int:
    return sum(not comment.is_drop_note for comment in comments)

"""Works out what a merge would land and where, and refuses one that may not go ahead."""

from dataclasses import replace

from mux.config.schema import Config
from mux.errors import BadInput, Busy, MuxError
from mux.merge import blocker_checks
from mux.model import (
    BlockerKind,
    MergeBlocker,
    PullState,
    State,
    Strategy,
    Task,
)
from mux.model.merge_options import Options
from mux.pulls import destination
from mux.tasks import hierarchy
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import bases, conflicts, snapshot
from mux.worktrees.snapshot import Snapshot


def as_configured(config: Config, options: Options) -> Options:
    """Apply `land = "pr"` to the options. `--into BRANCH` still merges locally."""
    if not (options.publish or (config.land == "pr" and not options.into)):
        return options
    if options.strategy is not Strategy.SQUASH:
        raise BadInput(
            f"a pull request gets one commit a round, so --{options.strategy} does not apply",
            "Choose how it is merged on GitHub, or merge locally with `--into BRANCH`.",
        )
    return replace(options, publish=True, keep=False)


def work_for(ws: Workspace, task: Task, options: Options) -> Snapshot:
    """The work as a merge with these options would land it. The choices of paths are not stored."""
    taken = snapshot.measure(ws, task.id)
    if taken is None:
        hint = f"`mux start {task.id}` gives it one."
        if task.state is State.DISCARDED:
            hint = "`mux undo` brings a discarded task back."
        elif task.lease_until:
            hint = f"{task.claimed_by} works on it outside mux; `mux done {task.id}` finishes it."
        raise MuxError(f"task {task.id} has no worktree to merge: it is in {task.state}", hint)
    task = ws.board.tasks.get(task.id)
    if (chosen := as_chosen(ws, task, options)) != task:
        ws.require_here(task)
        taken = snapshot.take(ws, chosen)
    if options.seen:
        if not task.seen or ws.git.missing([task.seen]):
            raise BadInput(
                f"you have not read the diff of task {task.id}, or a merge or sync has reset that",
                f"`mux diff {task.id}` shows it.",
            )
        seen = snapshot.of_commit(ws, chosen, task.seen)
        of_folder = (BlockerKind.LEFT_OUT, BlockerKind.GIT_STATE)
        more = [row for row in taken.blockers if row.kind in of_folder and row not in seen.blockers]
        taken = replace(seen, blockers=seen.blockers + more)
    blocker_checks.require_paths_match(ws, task, taken, options.include, options.exclude)
    return taken


def as_chosen(ws: Workspace, task: Task, options: Options) -> Task:
    """A copy of the task with the options' paths applied, excluding what `into` ignores."""
    chosen = blocker_checks.with_choices(task, options.include, options.exclude)
    if options.into and options.into != task.base:
        tips = bases.tips_of(ws, options.into)[:1]
        ignored = [path for tip in tips for path in blocker_checks.ignored_by(ws, chosen, tip)]
        chosen = blocker_checks.with_choices(chosen, [], ignored)
    return chosen


def target_and_work(ws: Workspace, task: Task, options: Options) -> tuple[str, Snapshot]:
    taken = work_for(ws, task, options)
    if options.lands:
        hierarchy.require_no_open_children(ws, task.id)
        require_writable(task, taken)
    branch = target_of(ws, task, options)
    if not ws.board.is_elsewhere(task):  # Only a dry run reads another machine's task.
        conflicts.require_resolved(ws, task, taken)
    blocker_checks.require_as_shown(task, taken, options.shown)
    return branch, taken


def target_of(ws: Workspace, task: Task, options: Options) -> str:
    wanted = options.into or task.base or ""
    branch = (
        str(destination.target_of(ws, task)) if options.publish else bases.local_branch(ws, wanted)
    )
    if branch is None or branch == task.branch:
        kind = "shared" if ws.remote else "local"
        raise BadInput(
            f"there is no {kind} branch `{one_line(wanted)}` for task {task.id} to land on",
            "Name one with `--into BRANCH`.",
        )
    return branch


def require_writable(task: Task, taken: Snapshot) -> None:
    if task.read_only and taken.has_work:
        raise MuxError(
            f"task {task.id} is read-only, so its changes are never merged",
            f"`mux diff {task.id}` shows them, and `mux discard {task.id}` closes it.",
        )


def blockers_of(ws: Workspace, task: Task, taken: Snapshot, options: Options) -> list[MergeBlocker]:
    """All blockers for a merge of this work with these options."""
    unfinished = None if options.keep or options.seen else blocker_checks.unfinished(ws, task.id)
    found = [*filter(None, [unfinished]), *taken.blockers]
    if options.unattended and (blocker := tests_blocker(task, taken)):
        found.append(blocker)
    if options.strategy is not Strategy.SQUASH:
        found += blocker_checks.in_commits(ws, as_chosen(ws, task, options), taken)
    return found


def tests_blocker(task: Task, taken: Snapshot) -> MergeBlocker | None:
    """The blocker for this work, if the old tests are known to fail on it."""
    return task.evidence.blocker if task.evidence and task.evidence.tree == taken.tree else None


def require_unblocked(
    ws: Workspace, task: Task, branch: str, taken: Snapshot, options: Options
) -> list[MergeBlocker]:
    """Raise on blockers, or with `anyway` return them. A conflict is reported first."""
    found = blockers_of(ws, task, taken, options) if options.lands else []
    if found and not options.anyway:
        if options.unattended and found[0].kind is BlockerKind.UNFINISHED:
            raise Busy(f"the agent of task {task.id} has gone back to work")
        tip = bases.tip_of(ws, branch)
        conflicts.merged_tree(ws, task.id, branch, taken.fork, tip, taken.commit)
        raise blocker_checks.refusal(task.id, found)
    if not (options.seen or ws.board.is_elsewhere(task)):
        blocker_checks.require_branch_in_work(ws, task, taken)
    return found


def require_no_pull(ws: Workspace, task: Task, options: Options) -> None:
    """Refuse a plain local merge of a task that has, or is stacked on, an open pull request."""
    if options.lands and not (options.publish or options.into):
        pull, below = ws.board.pulls.find(task.id), ws.board.pulls.at(task.base or "")
        if (is_open := pull and pull.state is PullState.OPEN) or below:
            raise MuxError(
                f"task {task.id} {'has an open' if is_open else 'is stacked on a'} pull request",
                f"`mux pr {task.id}` pushes its work; `--into BRANCH` merges it locally.",
            )


def goes_to_parent(ws: Workspace, task: Task, options: Options) -> bool:
    """Whether the work merges into a parent. `--into` overrides only if its worktree is gone."""
    parent = ws.board.tasks.find(task.parent)
    if parent is None or (options.into and not parent.worktree):
        return False
    plain = replace(
        options, check=True, message=None, unattended=False, retry=False, override=False
    )
    plain = replace(plain, anyway=False, include=[], exclude=[], shown=None, seen=False)
    if plain != Options() and task.state is not State.DONE:
        raise BadInput(
            f"task {task.id} is a subtask: it goes whole into the worktree of task {parent.id},"
            " with no check, commit or pull request",
            f"Use a plain `mux merge {task.id}`, and do the rest with task {parent.id}.",
        )
    return True

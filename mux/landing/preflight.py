"""Works out what a merge would land and where, and refuses one that may not go ahead."""

from dataclasses import dataclass, field, replace

from mux.config.schema import Config
from mux.errors import BadInput, MuxError, Taken
from mux.landing import (
    blocking,
    candidate,
    conflicts,
)
from mux.landing.pulls import places
from mux.model import (
    BlockerKind,
    MergeBlocker,
    PullState,
    State,
    Strategy,
    Task,
)
from mux.tasks import family
from mux.text import one_line
from mux.workspace import Workspace
from mux.worktrees import bases, snapshot
from mux.worktrees.snapshot import Snapshot


@dataclass(frozen=True)
class Options:
    """Unless it `lands`, the work only goes through the gates.

    With `seen`, it is the work as the user last read it. With `unattended`, nobody has asked for
    this very work, and protected paths stop it. `rounds` is how often it has been sent back.
    With `publish`, it goes to a pull request, as it does anyway with `land = "pr"`.
    With `override`, it needs no reviewer's approval.

    `anyway` passes the merge blockers. `include` and `exclude` are paths to take into the work and
    to leave out of it. `shown` is the tree that the user was shown: no other work lands.
    """

    message: str | None = None
    into: str | None = None
    keep: bool = False
    check: bool = True
    strategy: Strategy = Strategy.SQUASH
    lands: bool = True
    seen: bool = False
    unattended: bool = False
    rounds: int = 0
    publish: bool = False
    override: bool = False
    anyway: bool = False
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    shown: str | None = None


def as_configured(config: Config, options: Options) -> Options:
    """Naming a branch to land on is the way to merge locally in spite of `land = "pr"`."""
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
                f"you have not read the diff of task {task.id} since it last landed or was synced",
                f"`mux diff {task.id}` shows it.",
            )
        seen = snapshot.of_commit(ws, chosen, task.seen)
        of_folder = (BlockerKind.LEFT_OUT, BlockerKind.GIT_STATE)
        more = [row for row in taken.blockers if row.kind in of_folder and row not in seen.blockers]
        taken = replace(seen, blockers=seen.blockers + more)
    blocking.require_effect(ws, task, taken, options.include, options.exclude)
    return taken


def as_chosen(ws: Workspace, task: Task, options: Options) -> Task:
    """The task with the options' paths chosen, and without what another target ignores."""
    chosen = blocking.with_choices(task, options.include, options.exclude)
    if options.into and options.into != task.base:
        tips = bases.tips_of(ws, options.into)[:1]
        ignored = [path for tip in tips for path in blocking.ignored_by(ws, chosen, tip)]
        chosen = blocking.with_choices(chosen, [], ignored)
    return chosen


def target_and_work(ws: Workspace, task: Task, options: Options) -> tuple[str, Snapshot]:
    taken = work_for(ws, task, options)
    if options.lands:
        family.require_no_open_children(ws, task.id)
        require_writable(task, taken)
    branch = target_of(ws, task, options)
    if not ws.board.is_elsewhere(task):  # Only a rehearsal looks from afar.
        conflicts.require_resolved(ws, task, taken)
    blocking.require_as_shown(task, taken, options.shown)
    return branch, taken


def target_of(ws: Workspace, task: Task, options: Options) -> str:
    wanted = options.into or task.base or ""
    branch = str(places.target_of(ws, task)) if options.publish else bases.local_branch(ws, wanted)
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
    """All that stops a merge of that work with these options."""
    unfinished = None if options.keep or options.seen else blocking.unfinished(ws, task.id)
    found = [*filter(None, [unfinished]), *taken.blockers]
    if options.strategy is not Strategy.SQUASH:
        found += blocking.in_commits(ws, as_chosen(ws, task, options), taken)
    return found


def require_unblocked(
    ws: Workspace, task: Task, branch: str, taken: Snapshot, options: Options
) -> list[MergeBlocker]:
    """Returns the blockers that `anyway` passes. A conflict is reported before any of them."""
    found = blockers_of(ws, task, taken, options) if options.lands else []
    if found and not options.anyway:
        if options.unattended and found[0].kind is BlockerKind.UNFINISHED:
            raise Taken(f"the agent of task {task.id} has gone back to work")
        tip = bases.tip_of(ws, branch)
        candidate.merged_tree(ws, task.id, branch, taken.fork, tip, taken.commit)
        raise blocking.refusal(task.id, found)
    if not (options.seen or ws.board.is_elsewhere(task)):
        blocking.require_branch_in_work(ws, task, taken)
    return found


def require_no_pull(ws: Workspace, task: Task, options: Options) -> None:
    """Neither a push nor a second way into the base may come as a surprise."""
    if options.lands and not (options.publish or options.into):
        pull, below = ws.board.pulls.find(task.id), ws.board.pulls.at(task.base or "")
        if (is_open := pull and pull.state is PullState.OPEN) or below:
            raise MuxError(
                f"task {task.id} {'has an open' if is_open else 'is stacked on a'} pull request",
                f"`mux pr {task.id}` pushes its work; `--into BRANCH` merges it locally.",
            )


def goes_to_parent(ws: Workspace, task: Task, options: Options) -> bool:
    """Only a subtask whose parent has gone can land on a branch, where that is named."""
    parent = ws.board.tasks.find(task.parent)
    if parent is None or (options.into and not parent.worktree):
        return False
    plain = replace(options, check=True, message=None, unattended=False, rounds=0, override=False)
    plain = replace(plain, anyway=False, include=[], exclude=[], shown=None)
    if plain != Options() and task.state is not State.DONE:
        raise BadInput(
            f"task {task.id} is a subtask: it goes whole into the worktree of task {parent.id},"
            " with no check, commit or pull request",
            f"Use a plain `mux merge {task.id}`, and do the rest with task {parent.id}.",
        )
    return True

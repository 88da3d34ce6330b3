"""Brings the base into a task's worktree.

The files become the merge of the work and the base, with markers where the two conflict. What was
uncommitted stays so. No git command is left under way, since some agents cannot commit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mux.errands import at_holder
from mux.errors import GitFailed, MuxError
from mux.git import checkout, commits, markers
from mux.git.runner import Git
from mux.landing.pulls import rounds
from mux.model import Action, Actor, Card, Operation, Progress, Status, Task
from mux.tasks import actors, dispatch
from mux.tasks.locks import holding
from mux.text import listing
from mux.workspace import Workspace
from mux.worktrees import bases, folders, readying, snapshot, submodules, trash
from mux.worktrees.snapshot import Snapshot


@dataclass(frozen=True)
class Synced:
    base: str
    moved: bool
    conflicts: list[str] = field(default_factory=list)
    with_pull: bool = False


def at_rest(card: Card) -> bool:
    """Whether nothing is writing in the worktree, or is about to."""
    run = card.run
    if run is None or not run.live:
        return True
    busy = run.turn_id or card.queued or run.reason == dispatch.BACKGROUND
    return run.status is Status.IDLE and not busy


@at_holder
def sync(
    ws: Workspace, actor: Actor, task_id: int, env: Mapping[str, str], base: str | None = None
) -> Synced:
    """Take in `base` (default: the task's), and what others have pushed to its pull request.

    A subtask takes in its parent's work as it is now.

    `env` is the user's, for the merge commit that a branch with commits of its own needs.
    """
    actors.require_user(actor, "sync a task")
    git, attributes = ws.git, ws.location.checkout
    with holding(ws, task_id) as task:
        require_ready(ws, task, "sync")
        taken = snapshot.measure(ws, task_id)
        assert taken
        if task.parent:
            base, tip = task.target, snapshot.of_parent(ws, task).commit
        else:
            base = base or bases.latest(ws, task.base or "", taken.fork, task_id)
            tip = bases.tip_of(ws, base)
        pull = ws.board.pulls.find(task_id)
        theirs = rounds.of_others(ws, pull)
        if taken.fork == tip and not theirs:
            return Synced(base, False, markers.added(git, tip, taken.tree, attributes))
        tree, conflicts = git.merge_trees(taken.fork, taken.commit, tip, attributes)
        if theirs:
            tree, more = git.merge_trees(theirs[0], tree, theirs[1], attributes)
            conflicts += more
        heads = commits.read(git, taken.commit).parents
        head = heads[0]
        if taken.fork != tip:
            head = _next_head(ws, task, heads, taken.fork, tip, base, env)
        text, own = f"took in {base} at {tip[:10]}", theirs and theirs[1]
        rewrite(ws, actor, Action.SYNC, task, taken, tree, head=head, text=text, tip=tip, own=own)
        readying.refresh(ws, task, env)
        marked = markers.added(git, tip, tree, attributes)
        return Synced(base, True, sorted({*conflicts, *marked}), with_pull=bool(theirs))


def rewrite(
    ws: Workspace,
    actor: Actor,
    action: Action,
    task: Task,
    taken: Snapshot,
    tree: str,
    **facts: object,
) -> Operation:
    """Save a worktree, and make its files `tree`. Call this under the task's lock.

    Of the facts, `head` is where its branch goes, `tip` any new fork, and `text` what the log says.
    One that `serves` a subtask's merge changes the files alone.
    """
    with folders.git_of(task).spare_index() as spare:
        spare.line("read-tree", "--reset", "-i", taken.tree)
        blocked = checkout.in_the_way(spare, taken.tree, ws.git.changed(taken.tree, tree))
    if blocked:
        raise MuxError(
            f"files that task {task.id} does not track are in the way: {listing(blocked)}",
            f"Move them out of {task.worktree}, then try again.",
        )
    submodules.require_movable(folders.git_of(task), taken.tree, tree, taken.fork)
    heads = commits.read(ws.git, taken.commit).parents
    ends = {"fork": taken.fork, "tip": taken.fork, "old": taken.tree, "new": tree, "heads": heads}
    operation = ws.board.operations.begin(task.id, action, actor, **ends | facts)
    trash.save(ws, task, operation.id, taken)
    ws.git.set_ref(f"{trash.refs_of(operation.id)}/new", ws.git.wrap(tree))
    carry_out(ws, actor, operation)
    return operation


def carry_out(ws: Workspace, actor: Actor, operation: Operation) -> None:
    """The files, then the branch and the index, then the card. Each step can be repeated."""
    board, facts = ws.board, operation.facts
    task = board.tasks.get(operation.task_id)
    git, old, new = folders.git_of(task), facts["old"], facts["new"]
    with ws.lock(snapshot.lock_of(task.id)):
        if not facts.get("written"):
            with git.spare_index() as spare:
                try:
                    spare.line("read-tree", "--reset", "-i", snapshot.take(ws, task).tree)
                    checkout.follow(spare, old, new)
                except GitFailed:
                    _roll_back(ws, spare, operation)
                    raise
            board.operations.note(operation, written=True)
        unmoved = snapshot.heads_of(git)[:1] == facts["heads"][:1]  # Else the agent has committed.
        if unmoved and "serves" not in facts:
            git.line("reset", "--quiet", "--no-refresh", facts["head"], "--")
        submodules.follow(ws, git, old, new)
        ws.git.set_ref(snapshot.fork_ref_of(task.id), facts["tip"])
        with board.transaction():
            board.operations.update(operation.id, state=Progress.DONE)
            if own := facts.get("own"):
                board.pulls.update(task.id, own=own)
            if undone := board.operations.find(facts.get("undoes")):
                board.operations.update(undone.id, state=Progress.UNDONE)
                board.operations.note(undone, result=facts["text"])
            kind = "rewound" if operation.action is Action.REWIND else "synced"
            columns = {"fork": facts["tip"], "seen": None}
            board.tasks.change(
                task.id, actor, "undone" if undone else kind, facts["text"], **columns
            )
    snapshot.measure(ws, task.id)


def _roll_back(ws: Workspace, git: Git, operation: Operation) -> None:
    old, new = operation.facts["old"], operation.facts["new"]
    try:
        checkout.turn_back(git, old, new, ws.git.changed(old, new))
    finally:
        ws.board.operations.update(operation.id, state=Progress.ROLLED_BACK)


def require_ready(ws: Workspace, task: Task, verb: str, *, blocked: bool = False) -> None:
    """An agent that is `blocked` in the call that asks need not be at rest."""
    if not task.worktree:
        raise MuxError(f"task {task.id} has no worktree to {verb}", f"It is in {task.state}.")
    if not (blocked or at_rest(card := ws.board.card(task.id))):
        raise MuxError(
            f"the agent of task {task.id} is not at rest: it is {card.status}",
            f"`mux wait {task.id} --for idle` waits for it, and `mux stop {task.id}` stops it.",
        )
    if ws.board.landings.queued_for(task.id):
        raise MuxError(f"task {task.id} is in the landing queue", "Try again once it is out.")
    git = folders.git_of(task)
    branch = git.maybe("symbolic-ref", "-q", "HEAD")
    if branch not in (None, f"refs/heads/{task.branch}"):
        raise MuxError(
            f"the worktree of task {task.id} is on a branch that mux did not make: {branch}",
            f"Do it by hand there, or go back to `{task.branch}`.",
        )
    if what := checkout.unfinished_business(git, None, task.branch or ""):
        raise MuxError(f"a {what} is under way in {task.worktree}", "Finish or abort it first.")


def _next_head(
    ws: Workspace,
    task: Task,
    heads: list[str],
    fork: str,
    tip: str,
    base: str,
    env: Mapping[str, str],
) -> str:
    """The base's tip; or, if the branch has commits that have not landed, a merge with it."""
    git = ws.git
    ends = [tip] if task.adopted else [tip, fork]  # The user's branch never loses a commit.
    if all(any(git.contains(end, head) for end in ends) for head in heads):
        return tip
    shared = fork if git.contains(heads[0], fork) else git.maybe("merge-base", heads[0], tip)
    tree, conflicts = git.merge_trees(shared or fork, heads[0], tip, ws.location.checkout)
    if conflicts:  # The commit has the base's side of them, so that no marker is ever committed.
        tree = checkout.with_paths_of(folders.git_of(task), tree, tip, conflicts)
    message = f"Merge branch '{base}' into {task.branch}"
    return commits.make(git, tree, [*heads, tip], message, env, sign=False)

"""Makes a card of a worktree where it is, or of a conversation in the user's own checkout."""

from dataclasses import replace

from mux.adopting.candidates import Source, title_of
from mux.config.schema import Config
from mux.errors import BadInput, MuxError
from mux.git import checkout as checkouts
from mux.git.repository import Checkout
from mux.locks import Lock
from mux.model import Actor, Spec, Task
from mux.ops.task_locks import locked_task
from mux.tasks import cards
from mux.workspace import Workspace
from mux.worktrees import baseline, bases, earlier_rounds, folders, naming, setup_steps, snapshot


def add(ws: Workspace, config: Config, actor: Actor, source: Source, spec: Spec) -> Task:
    """Add its card to the backlog. No file of the user's is changed."""
    checkout, talk = source.checkout, source.conversation
    base = bases.for_new_card(ws, config, spec.base or config.base or _users_branch(ws))
    fork = None if source.is_main else _fork_of(ws, checkout, base)
    draft = cards.Draft(
        replace(spec, title=spec.title or title_of(source), base=base), backlog=True
    )
    (task,) = cards.add(ws, config, actor, [draft])
    try:
        with locked_task(ws, task.id):
            # A title that was not typed may give way to the work's own commit message.
            given = {"conversation": talk and talk.id, "title_given": bool(spec.title)}
            ws.board.tasks.update(task.id, **given)
            if fork:
                _take_in_place(ws, config, actor, task, checkout, fork)
    except BaseException:
        if not ws.board.tasks.get(task.id).worktree:
            ws.board.tasks.withdraw(task.id)
        raise
    snapshot.measure(ws, task.id)
    return ws.board.tasks.get(task.id)


def _users_branch(ws: Workspace) -> str:
    """The branch of the user's own checkout, even if they stand in the worktree."""
    home = folders.users_checkout(ws) or ws.git
    if branch := home.branch():
        return branch
    raise BadInput("your checkout is on no branch to land on", "Name one with `--base BRANCH`.")


def _fork_of(ws: Workspace, checkout: Checkout, base: str) -> str:
    """Where the work begins. What the base's upstream has, or mux has merged, is not part of it."""
    if what := checkouts.command_in_progress(checkout.git):
        raise MuxError(f"a {what} is under way in {checkout.path}", "Finish or abort it first.")
    if checkout.branch:
        naming.check_branch(ws, checkout.branch, base)
    head = checkout.git.maybe("rev-parse", "-q", "--verify", "HEAD")
    upstream = bases.remote_namesake(ws, base)
    tips = [bases.tip_of(ws, base), *bases.tips_of(ws, base), *bases.tips_of(ws, upstream or base)]
    if not (head and (fork := ws.git.maybe("merge-base", head, *tips))):
        raise BadInput(f"{checkout.path} shares no history with `{base}`", "Name another `--base`.")
    return earlier_rounds.fork_after(ws, base, checkout.branch, head, fork)


def _take_in_place(
    ws: Workspace, config: Config, actor: Actor, task: Task, checkout: Checkout, fork: str
) -> None:
    git = checkout.git
    with ws.lock(Lock.REPOSITORY):
        if other := ws.board.tasks.at_worktree(str(checkout.path)):
            raise BadInput(f"{checkout.path} is the worktree of task {other.id} already")
        if not (branch := checkout.branch):
            branch = naming.free_names(ws, task, config.branch_prefix)[0]
            ws.git.set_ref(f"refs/heads/{branch}", git.line("rev-parse", "HEAD"), old="")
            git.line("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        ws.git.set_ref(snapshot.fork_ref_of(task.id), fork)
        baseline.create(git, fork)
        setup_steps.note_as_set_up(git, config)  # The folder is as its owner has set it up.
        ws.board.tasks.change(
            task.id,
            actor,
            "adopted",
            f"{checkout.path}, on {branch}",
            worktree=str(checkout.path),
            git_dir=str(git.git_dir),
            branch=branch,
            fork=fork,
            adopted=True,
            in_place=True,
            machine=ws.board.machine,
        )

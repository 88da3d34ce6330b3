"""Starting and resuming runs. A start is journalled, and a failed one leaves nothing behind."""

import os
import socket
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mux import process
from mux.agents import catalog, launch, launcher
from mux.agents.screen import look_at
from mux.agents.spool import Spool
from mux.config.schema import Config, Profile
from mux.errors import BadInput, MuxError, StartFailed, TmuxFailed
from mux.git.repository import check_out
from mux.model import (
    STARTED,
    SUPERVISOR,
    Action,
    Actor,
    Operation,
    Progress,
    Purpose,
    Run,
    Spec,
    State,
    Status,
    Task,
)
from mux.tasks import cards, claims, permissions
from mux.tasks.locks import holding
from mux.tasks.stopping import TMUX_LOCK, end_run
from mux.text import last_lines, one_line
from mux.workspace import Workspace
from mux.worktrees import bases, folders, naming, snapshot

_GRACE, _GRACE_WITH_HOOKS = 1.0, 5.0
"""How long an agent that has given no signal is watched for failing at once."""


def new(ws: Workspace, config: Config, actor: Actor, spec: Spec, env: Mapping[str, str]) -> Task:
    """Add a card and start it. If that fails, the card goes too."""
    if actor.task is None:
        cards.check_text(spec.prompt, "prompt")
        if spec.prompt.strip() or spec.title.strip():
            spec = replace(spec, agent=catalog.choose(config, spec.agent, env)[0])
    # In the backlog, no worker or dispatcher can take it first.
    (task,) = cards.add(ws, config, actor, [cards.Draft(spec, backlog=True)])
    try:
        return start(ws, config, actor, task.id, env)
    except BaseException:
        if ws.board.tasks.withdraw(task.id):
            folders.remove_tree(ws.task_dir(task.id))
        raise


def start(
    ws: Workspace, config: Config, actor: Actor, task_id: int, env: Mapping[str, str]
) -> Task:
    """Claim a card, and give it a worktree and an agent. Returns once the agent is up."""
    board = ws.board
    board.tasks.expire_leases()
    if (card := board.card(task_id)).task.claimed_by:
        raise claims.not_free(card)
    with holding(ws, task_id, patience=1) as task:
        name = _agent_for(ws, config, actor, task, env)
        holder = f"mux@{socket.gethostname()}"
        with board.transaction():
            was = board.tasks.get(task_id).state
            if not board.tasks.claim(task_id, holder, actor, parked_too=actor != SUPERVISOR):
                raise claims.not_free(board.card(task_id))
            operation = _begin(ws, actor, task, name, was)
        return _carry_out(ws, config, actor, operation, env, go_on=True)


def resume(
    ws: Workspace, config: Config, actor: Actor, task_id: int, env: Mapping[str, str]
) -> bool:
    """Bring a task's agent back with its conversation. False if it is running already."""
    with holding(ws, task_id) as task:
        if task.state not in STARTED or not task.worktree:
            raise no_agent(task)
        previous = ws.board.runs.find(task.run_id)
        if previous and previous.live and not previous.stopped:
            pane = ws.panes.all().get(previous.token)
            if pane and not pane.dead:
                return False
        name = _agent_for(ws, config, actor, task, env)
        if previous:
            end_run(ws, actor, previous, "its pane was gone")
        with ws.board.transaction():
            operation = _begin(ws, actor, task, name, None)
        _carry_out(ws, config, actor, operation, env, go_on=False)
        return True


def no_agent(task: Task) -> MuxError:
    """The error for acting on the agent of a task that has none."""
    if task.lease_until:
        return MuxError(f"task {task.id} is with the outside worker {task.claimed_by}")
    closed = task.state in (State.DONE, State.DISCARDED)
    return MuxError(
        f"task {task.id} has no agent: it is {'' if closed else 'in '}{task.state}",
        "`mux undo` takes back a merge or a discard." if closed else f"`mux start {task.id}`",
    )


def recover(ws: Workspace, operation: Operation) -> None:
    """Deal with a start whose owner was killed. An agent that came up is left to work."""
    run = ws.board.runs.get(operation.facts["run"])
    if _launched(ws, run):
        pane = ws.panes.all().get(run.token)
        if pane and not run.pane:
            _record_pane(ws, run, pane.id, pane.pid)
        _finish(ws, SUPERVISOR, operation)
    else:
        _roll_back(ws, SUPERVISOR, operation, "the start was interrupted")


def _agent_for(
    ws: Workspace, config: Config, actor: Actor, task: Task, env: Mapping[str, str]
) -> str:
    name, agent = catalog.choose(config, task.agent, env)
    permissions.require_no_wider(ws, config, actor, replace(task, agent=name))
    launch.check_options(name, agent, model=task.model, yolo=task.yolo)
    if task.worktree and not Path(task.worktree).is_dir():
        raise BadInput(
            f"the worktree of task {task.id} is gone: {task.worktree}",
            f"`mux discard {task.id}`, then `mux undo`, makes it again from the last snapshot.",
        )
    return name


def _begin(ws: Workspace, actor: Actor, task: Task, agent: str, was: State | None) -> Operation:
    now = time.time()
    run = ws.board.runs.insert(
        task_id=task.id,
        agent=agent,
        host=socket.gethostname(),
        token=os.urandom(8).hex(),
        started_at=now,
        status=Status.STARTING,
        status_at=now,
    )
    ws.board.tasks.change(task.id, actor, "status", f"starting {agent}", run_id=run.id, agent=agent)
    before = {"was": was, "previous": task.run_id, "agent": task.agent}
    return ws.board.operations.begin(task.id, Action.START, actor, run=run.id, **before)


def _carry_out(
    ws: Workspace,
    config: Config,
    actor: Actor,
    operation: Operation,
    env: Mapping[str, str],
    *,
    go_on: bool,
) -> Task:
    board = ws.board
    try:
        ws.wake_supervisor()
        if not board.tasks.get(operation.task_id).worktree:
            _make_worktree(ws, operation)
        task = board.tasks.get(operation.task_id)
        run = board.runs.get(operation.facts["run"])
        previous = (
            None if "made" in operation.facts else board.runs.find(operation.facts["previous"])
        )
        plan = launch.prepare(ws, task, run, previous, config, env, go_on=go_on)
        with board.transaction():
            board.runs.update(
                run.id,
                conversation=plan.conversation,
                window_cap=plan.prepared.window_cap,
                own_limit=plan.prepared.own_limit,
                turn_id=board.turns.begin(run).id if plan.passed else None,
                reason="running `setup`" if config.setup and not previous else "",
            )
            if plan.to_paste:
                board.outbox.add(task.id, actor, Purpose.BRIEF, plan.to_paste)
            if plan.passed and task.state is State.REVIEW:
                board.tasks.change(task.id, actor, "state", "doing", state=State.DOING)
        with ws.lock(TMUX_LOCK):
            ws.panes.server.start()
            pane = ws.panes.open(run.token, plan.pane_command, f"{task.id}  {task.title}")
        _record_pane(ws, run, pane.id, pane.pid)
        _see_it_up(ws, task, board.runs.get(run.id), catalog.profile(config, run.agent), plan)
    except BaseException as error:
        if not isinstance(error, MuxError) and _launched(
            ws, board.runs.get(operation.facts["run"])
        ):
            recover(ws, operation)  # Ctrl-C, with the agent at work already.
        else:
            cause = error.message if isinstance(error, MuxError) else str(error) or "interrupted"
            _roll_back(ws, actor, operation, f"the start failed: {cause}")
        raise
    _finish(ws, actor, operation)
    ws.wake_supervisor()
    return board.tasks.get(task.id)


def _make_worktree(ws: Workspace, operation: Operation) -> None:
    card = ws.board.card(operation.task_id)
    earlier = [ws.board.tasks.get(other) for other in card.after]
    fork = bases.starting_point(ws, card.task.base or "", earlier)
    with ws.lock(folders.REPOSITORY_LOCK):
        branch, path = naming.free_names(ws, card.task)
        made = {"branch": branch, "worktree": str(path), "fork": fork}
        ws.board.operations.note(operation, made=made)
        git = folders.add(ws, path, fork, branch)
    check_out(git)
    ws.board.tasks.update(card.task.id, git_dir=str(git.git_dir), **made)


def _record_pane(ws: Workspace, run: Run, pane: str, pid: int) -> None:
    where = {"socket": ws.panes.server.running().socket, "pane": pane}
    ws.board.runs.update(run.id, pid=pid, pid_started=process.started_at(pid), **where)


def _launched(ws: Workspace, run: Run) -> bool:
    return (ws.run_dir(run.task_id, run.id) / launcher.LAUNCHED).exists()


def _see_it_up(ws: Workspace, task: Task, run: Run, agent: Profile, plan: launch.Launch) -> None:
    """Wait out the set-up, then watch the agent until it signals or has lived a moment."""
    spool = Spool(ws.run_dir(task.id, run.id))
    launched_at = looked_at = None
    while process.is_alive(run.pid, run.pid_started):
        now = time.monotonic()
        if launched_at is None and _launched(ws, run):
            launched_at = looked_at = now
        if launched_at is not None and looked_at is not None:
            if spool.size() or now - launched_at > (_GRACE_WITH_HOOKS if agent.hooks else _GRACE):
                return
            if now - looked_at > _GRACE:
                looked_at = now
                if _shows_a_dialog(ws, run, agent):  # No hook fires while one is up.
                    return
        time.sleep(0.02)
    code, output = _last_words(ws, run)
    launched = _launched(ws, run)
    if launched and (code == 0 or spool.size() or snapshot.take(ws, task).has_work):
        return  # It ran. How it ended is for the watchdog to say.
    raise StartFailed(
        f"`{plan.program}` exited at once with code {code}"
        if launched
        else f"the `setup` command failed with code {code}",
        "Nothing was started. Remove the cause, then try again.",
        output=output,
    )


def _shows_a_dialog(ws: Workspace, run: Run, agent: Profile) -> bool:
    try:
        pane = ws.panes.all().get(run.token)
        return bool(pane and look_at(ws.panes.screen(pane), agent.screen).dialog)
    except TmuxFailed:
        return False


def _last_words(ws: Workspace, run: Run) -> tuple[int | None, str]:
    deadline = time.monotonic() + 3
    while pane := ws.panes.all().get(run.token):
        if (pane.dead and pane.exit_code is not None) or time.monotonic() > deadline:
            return pane.exit_code, last_lines(ws.panes.history(pane, 200))
        time.sleep(0.02)
    return None, ""


def _finish(ws: Workspace, actor: Actor, operation: Operation) -> None:
    with ws.board.transaction():
        task = ws.board.tasks.get(operation.task_id)
        ws.board.operations.update(operation.id, state=Progress.DONE)
        ws.board.runs.update(operation.facts["run"], reason="")
        kind = "started" if "made" in operation.facts else "resumed"
        ws.board.tasks.change(
            task.id, actor, kind, f"{task.agent} on {task.branch}", attention=None
        )


def _roll_back(ws: Workspace, actor: Actor, operation: Operation, why: str) -> None:
    """Remove what the operation recorded as its own making, and nothing else."""
    board, facts = ws.board, operation.facts
    run = board.runs.get(facts["run"])
    end_run(ws, actor, run, "rolled back")
    folders.remove_tree(ws.run_dir(run.task_id, run.id))
    columns: dict[str, object] = {"run_id": facts["previous"], "agent": facts["agent"]}
    if made := facts.get("made"):
        with ws.lock(snapshot.lock_of(run.task_id)):
            cleared = dict.fromkeys(("branch", "worktree", "git_dir", "fork", "snapshot"))
            board.tasks.update(run.task_id, **cleared, files=0, added=0, removed=0)
            ws.git.delete_refs(ws.git.refs(snapshot.refs_of(run.task_id)))
        folders.destroy(ws, Path(made["worktree"]))
        folders.delete_branch(ws, made["branch"], made["fork"])
    if facts["was"]:
        columns |= {"state": facts["was"], "claimed_by": None}
    with board.transaction():
        board.runs.delete(run.id)
        board.operations.update(operation.id, state=Progress.ROLLED_BACK)
        board.tasks.change(run.task_id, actor, "attention", why, attention=one_line(why), **columns)

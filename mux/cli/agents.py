"""Commands that start, stop and show agents."""

import os
from collections.abc import Callable

import click

from mux.cli import output
from mux.cli.root import (
    Session,
    cli,
    for_each,
    has_terminal,
    json_option,
    require_terminal,
    task_argument,
    tasks_argument,
)
from mux.errors import MuxError
from mux.model import State
from mux.util.text import listing
from mux.views import schema

_AT_ONCE = 8


def retry_offer() -> Callable[[MuxError], bool] | None:
    """What asks whether to run a failed set-up again, if there is someone to ask."""

    def ask(failure: MuxError) -> bool:
        output.error(failure)
        return click.confirm("Try it again?", err=True)

    return ask if has_terminal() else None


def _report_on(session: Session, task_ids: list[int], as_json: bool) -> None:
    if as_json:
        output.data(schema.Task.each(map(session.ws.board.card, task_ids)))


@cli.command()
@tasks_argument
@json_option
@click.pass_obj
def start(session: Session, task_ids: tuple[int, ...], as_json: bool) -> int:
    """Start cards now, however many agents are running."""
    from mux.runs import spawn
    from mux.runs import start as starting

    ws, chosen = session.recovered(), session.tasks(task_ids)
    config, actor = ws.config(), session.actor

    def act(task_id: int) -> None:
        wishes = spawn.StartOptions(retry=retry_offer() if len(chosen) == 1 else None)
        task = starting.start(ws, config, actor, task_id, os.environ, wishes)
        if not as_json:
            output.result(f"task {task.id}: started {task.agent} on {task.branch}")

    code = for_each(chosen, act, at_once=_AT_ONCE)
    _report_on(session, chosen, as_json)
    return code


@cli.command()
@tasks_argument
@json_option
@click.pass_obj
def stop(session: Session, task_ids: tuple[int, ...], as_json: bool) -> int:
    """End agents. Their cards and worktrees stay."""
    from mux.runs import stop as stopping

    ws, chosen, actor = session.recovered(), session.tasks(task_ids), session.actor

    def act(task_id: int) -> None:
        was_running = stopping.stop(ws, actor, task_id)
        if not as_json:
            output.result(f"task {task_id}: {'stopped' if was_running else 'no agent was running'}")

    code = for_each(chosen, act, at_once=_AT_ONCE)
    _report_on(session, chosen, as_json)
    return code


@cli.command()
@tasks_argument
@click.option("-a", "--agent", metavar="AGENT", help="Hand the task over to this agent.")
@click.option("--fresh", is_flag=True, help="Hand the task over to a new conversation.")
@json_option
@click.pass_obj
def resume(
    session: Session, task_ids: tuple[int, ...], agent: str | None, fresh: bool, as_json: bool
) -> int:
    """Bring agents back with their conversations.

    With no id, outside a worktree, resume every task in doing. One that was cut off in mid-turn is
    told to go on. A hand-over stops the running agent, and briefs the next in the same worktree.
    A done task that you name is reopened, in a new worktree of its base.
    """
    from mux.runs import handover
    from mux.runs import start as starting

    ws = session.recovered()
    config, actor = ws.config(), session.actor
    everything = not (task_ids or ws.task_here() or agent or fresh)
    chosen = starting.resumable(ws) if everything else session.tasks(task_ids)
    if not chosen:
        output.note("no task is in doing; `mux resume ID` brings back one in review")
    tasks = [*map(ws.board.tasks.get, chosen)]
    # Settled now: a task that lands while it waits for its turn is not one to reopen.
    done = {task.id for task in tasks if task.id in task_ids and task.state is State.DONE}
    handed = {task.id: task for task in tasks if fresh or agent not in (None, task.agent)}
    for task in handed.values():
        if task.worktree and (changed := handover.changed_agent_files(ws, task)):
            output.note(f"task {task.id} has changed agent configuration: {listing(changed)}")
            if has_terminal() and not click.confirm("The next agent obeys it. Go on?", err=True):
                raise MuxError(
                    "nothing was handed over", f"`mux diff {task.id}` shows the changes."
                )

    def act(task_id: int) -> None:
        if task_id in handed:
            handover.hand_over(ws, config, actor, task_id, os.environ, agent)
            outcome = f"handed over to {agent or 'a new conversation'}"
        elif task_id in done:
            starting.reopen(ws, config, actor, task_id, os.environ)
            outcome = "reopened"
        else:
            try:
                resumed = starting.resume(
                    ws, config, actor, task_id, os.environ, only_in_doing=everything
                )
            except starting.StateChanged as moved:
                output.note(moved.message)
                return
            outcome = "resumed" if resumed else "is running already"
        if not as_json:
            output.result(f"task {task_id}: {outcome}")

    code = for_each(chosen, act, at_once=_AT_ONCE)
    _report_on(session, chosen, as_json)
    return code


@cli.command()
@task_argument
@click.option("--window", "where", flag_value="window", help="In a new window of your own tmux.")
@click.option("--split", "where", flag_value="split", help="Beside this pane of your own tmux.")
@click.option("--here", "where", flag_value="here", help="In this terminal.")
@click.pass_obj
def attach(session: Session, task_id: int | None, where: str | None) -> None:
    """Show an agent's terminal. Ctrl-q comes back."""
    (task_id,) = session.tasks([task_id] if task_id else [])
    attach_to(session, task_id, where)


def attach_to(session: Session, task_id: int, where: str | None = None) -> None:
    from mux.runs import interact

    ws = session.recovered()
    config = ws.sources.load()
    config = config.model_copy(update={"attach": where or config.attach})
    if config.attach == "here" or not os.environ.get("TMUX"):
        require_terminal("attaching", f"`mux peek {task_id}` shows the agent's screen.")
    show, _ = interact.prepare_attach(ws, config, session.actor, task_id, os.environ)
    show()

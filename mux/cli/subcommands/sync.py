import click

from mux.cli.base import Section, Session, attempt, subcommand
from mux.cli.params import tasks_argument
from mux.errors import BadInput, Conflict, MuxError
from mux.model import STARTED


@subcommand(Section.LANDING, 7)
@tasks_argument(STARTED)
@click.option("--all", "everything", is_flag=True, help="Sync every task whose agent is at rest.")
@click.option("--no-send", is_flag=True, help="Tell the agent nothing.")
def sync(session: Session, task_ids: tuple[int, ...], everything: bool, no_send: bool) -> int:
    """Bring the base into a task's worktree.

    A remote base is fetched first. The agent must be at rest, and is asked to resolve any conflict;
    the exit code is then 4. After a failed merge or check, this also does what `mux send-back`
    does.
    """
    from mux.commands.sync import sync, sync_all

    if everything and task_ids:
        raise BadInput("there are both task ids and `--all`", "Give one of them.")
    _ = session.recovered(), session.config  # Settings that are bad fail only once.
    results = sync_all(session, tell_agent=not no_send) if everything else {}
    for task_id in [] if everything else session.tasks(task_ids):
        results[task_id] = attempt(sync, session, task_id, tell_agent=not no_send)
    if not results:
        session.tell("no task has a worktree")
    outcomes: dict[int, str | MuxError] = {}
    for task_id, done in results.items():
        if isinstance(done, MuxError):
            outcomes[task_id] = done
        elif done and done.conflicts:
            by_hand = f"Resolve them in {session.card(task_id).task.worktree}."
            hint = f"`mux peek {task_id}` shows it at work." if done.sent else by_hand
            outcomes[task_id] = Conflict(f"task {task_id} {done}", hint)
        else:
            outcomes[task_id] = str(done or "is busy, and was left as it is")
    return session.report(outcomes)

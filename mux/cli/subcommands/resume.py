import click

from mux.cli.base import Section, Session, confirm_in_terminal, subcommand
from mux.cli.params import tasks_argument
from mux.model import STARTED, State
from mux.util.text import listing


@subcommand(Section.AGENTS, 7)
@tasks_argument((*STARTED, State.DONE))
@click.option("-a", "--agent", metavar="AGENT", help="Hand the task over to this agent.")
@click.option("--fresh", is_flag=True, help="Hand the task over to a new conversation.")
def resume(session: Session, task_ids: tuple[int, ...], agent: str | None, fresh: bool) -> int:
    """Bring agents back with their conversations.

    With no id, outside a worktree, resume every task in doing. One that crashed in mid-turn is
    told to go on; one that you stopped waits for a message. A hand-over stops the running agent,
    and briefs the next in the same worktree. A done task that you name is reopened, in a new
    worktree of its base.
    """
    from mux.commands.resume import changed_agent_files, hand_over, in_doing, resume

    _ = session.recovered(), session.config  # Settings that are bad fail only once.
    everything = not (task_ids or session.task_here() or agent or fresh)
    chosen = in_doing(session) if everything else session.tasks(task_ids)
    if not chosen:
        session.tell("no task is in doing; `mux resume ID` brings back one in review")
    tasks = [session.card(task_id).task for task_id in chosen]
    # Settled now: a task that lands while it waits for its turn is not one to reopen.
    done = {task.id for task in tasks if task.id in task_ids and task.state is State.DONE}
    handed = [task.id for task in tasks if fresh or agent not in (None, task.agent)]
    for task_id in handed:
        if changed := changed_agent_files(session, task_id):
            session.tell(f"task {task_id} has changed agent configuration: {listing(changed)}")
            hint = f"`mux diff {task_id}` shows the changes."
            confirm_in_terminal("The next agent obeys it. Go on?", "nothing was handed over", hint)

    def act(task_id: int) -> str | None:
        if task_id not in handed:
            return resume(session, task_id, reopen=task_id in done, only_in_doing=everything)
        hand_over(session, task_id, agent)
        return f"handed over to {agent or 'a new conversation'}"

    return session.for_each_agent(chosen, act)

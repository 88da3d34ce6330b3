"""Statistics by task and by agent: usage, time, compactions and merges."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from mux.model import Task, Usage
from mux.views import quotas
from mux.workspace import Workspace


@dataclass
class Tally:
    """Totals for a task or an agent. Times are in seconds; `merged` excludes undone merges.

    Headless `calls` are part of `usage` and of `worked`.
    """

    tasks: set[int] = field(default_factory=set)
    agents: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    worked: float = 0
    waited: float = 0
    idled: float = 0
    compactions: int = 0
    merged: int = 0
    calls: int = 0


@dataclass
class Stats:
    tasks: list[tuple[Task, Tally]]
    agents: dict[str, Tally]
    total: Tally
    today: Usage
    cost_of_all: float
    accounts: list[quotas.Account]


def gather(ws: Workspace, task_ids: Collection[int] = ()) -> Stats:
    """Compute the statistics of the given tasks, or of all that have had an agent."""
    board = ws.board
    board.runs.count_time()
    with board.transaction(write=False):
        runs = [run for run in board.runs.all() if not task_ids or run.task_id in task_ids]
        calls = [call for call in board.calls.since() if not task_ids or call.task_id in task_ids]
        active = {*(run.task_id for run in runs), *(call.task_id for call in calls if call.task_id)}
        tasks = [board.tasks.get(i) for i in sorted({*task_ids, *active})]
        spent = board.spending.by_task_and_agent()
        today = board.spending.today()
    by_task = {task.id: Tally({task.id}) for task in tasks}
    by_agent: dict[str, Tally] = defaultdict(Tally)
    total = Tally()
    merged_runs = {task.run_id for task in tasks if task.merge_commit}
    for run in runs:
        usage = spent.pop((run.task_id, run.agent), Usage())
        for tally in (by_task[run.task_id], by_agent[run.agent], total):
            tally.tasks.add(run.task_id)
            tally.agents += [] if run.agent in tally.agents else [run.agent]
            tally.usage += usage
            tally.worked += run.worked
            tally.waited += run.waited
            tally.idled += run.idled
            tally.compactions += run.compactions
            tally.merged += run.id in merged_runs
    for call in calls:
        own = [by_task[call.task_id]] if call.task_id else []
        for tally in (*own, by_agent[call.agent], total):
            tally.usage += call.usage
            tally.worked += call.seconds
            tally.calls += 1
    rows = [(task, by_task[task.id]) for task in tasks]
    overall = ws.cost_of_all_today()
    return Stats(rows, dict(sorted(by_agent.items())), total, today, overall, quotas.accounts())

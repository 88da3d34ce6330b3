"""Limits on what a task, or all tasks in a day, may spend."""

from collections.abc import Iterable
from contextlib import suppress

from mux.agents import catalog
from mux.config.schema import Budget, Config
from mux.errors import BadInput, Busy, OverBudget
from mux.model import SUPERVISOR, FlagKind, Run, State, Status, Task, Usage
from mux.runs import stop
from mux.tasks import hierarchy
from mux.workspace import Workspace


def daily_limit_reason(ws: Workspace, config: Config) -> str | None:
    """A message saying which daily limit has been reached, or None."""
    budget, overall = config.budget, config.all_repositories.day_cost
    if not (budget.day_tokens or budget.day_cost or overall):
        return None
    today = ws.board.spending.today()
    cost = ws.cost_of_all_today() if overall else 0
    if overall and round(cost, 9) >= overall:
        amount = f"${cost:,.2f} of ${overall:,.2f}"
        return (
            f"today's budget of all repositories is spent: {amount} (`all_repositories.day_cost`)"
        )
    return _reached("today's", "day", today, budget.day_tokens, budget.day_cost)


def require_budget(ws: Workspace, config: Config, task: Task | None = None) -> None:
    """Raise OverBudget if the daily budget, or that of the given task, is used up."""
    day = daily_limit_reason(ws, config)
    own = _task_limit_reason(ws, config.budget, task) if task else None
    if why := own or (_unless_exempt(config, task, day) if task else day):
        later = "" if own else ", or wait for midnight"
        raise OverBudget(why, f"Raise it in the configuration{later}. `mux stats` shows the use.")


def over_budget(ws: Workspace, config: Config, runs: Iterable[Run]) -> list[tuple[Run, str]]:
    """The working runs that are over budget, each with the reason. Idle agents spend nothing."""
    at_work = [run for run in runs if run.status is Status.WORKING]
    if not at_work or (config.budget == Budget() and not config.all_repositories.day_cost):
        return []
    day = daily_limit_reason(ws, config)
    tasks = (ws.board.tasks.get(run.task_id) for run in at_work)
    reasons = (
        _task_limit_reason(ws, config.budget, t) or _unless_exempt(config, t, day) for t in tasks
    )
    return [(run, why) for run, why in zip(at_work, reasons, strict=True) if why]


def pause(ws: Workspace, run: Run, why: str) -> None:
    """Stop an agent that is over budget. It is told to continue when the user resumes it."""
    try:
        was_running = stop.stop(ws, SUPERVISOR, run.task_id, "paused by a budget")
    except Busy:
        return  # It is being merged or discarded.
    with ws.board.transaction():
        task = ws.board.tasks.get(run.task_id)
        if was_running and task.state is State.DOING and task.run_id == run.id:
            ws.board.tasks.flag(task.id, SUPERVISOR, FlagKind.AGENT, f"paused: {why}")
            ws.board.runs.update(run.id, unfinished=True)


def _task_limit_reason(ws: Workspace, budget: Budget, task: Task) -> str | None:
    if not (budget.task_tokens or budget.task_cost):
        return None
    top = hierarchy.root_of(ws, task)  # Subtasks count towards the root task's budget.
    below = hierarchy.descendants(ws, top.id)
    whose = "the family's" if below else "the task's"
    used = sum((other.usage for other in below), top.usage)
    return _reached(whose, "task", used, budget.task_tokens, budget.task_cost)


def _unless_exempt(config: Config, task: Task, day: str | None) -> str | None:
    """The reason of the daily limit, unless the task is a plain shell, which spends nothing."""
    with suppress(BadInput):  # The agent has been removed from the configuration.
        if day and task.agent and task.usage.is_unknown:
            return None if catalog.profile(config, task.agent).unrestricted else day
    return day


def _reached(
    whose: str, scope: str, used: Usage, tokens: int | None, cost: float | None
) -> str | None:
    if tokens and used.tokens >= tokens:
        amount, key = f"{used.tokens:,} of {tokens:,} tokens", f"{scope}_tokens"
    elif cost and used.cost and round(used.cost, 9) >= cost:
        amount, key = f"${used.cost:,.2f} of ${cost:,.2f}", f"{scope}_cost"
    else:
        return None
    return f"{whose} budget is spent: {amount} (`budget.{key}`)"

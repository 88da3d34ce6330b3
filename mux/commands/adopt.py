"""Making a task of work that began elsewhere."""

from dataclasses import replace
from pathlib import Path

import mux.runs.start
from mux.adopting import local_work, pull_requests
from mux.adopting.candidates import Candidate, Finder, Source
from mux.agents import catalog
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import MuxError
from mux.model import Spec, Task
from mux.runs import budgets, free_memory
from mux.runs.spawn import StartOptions

_VERB = "adopt work"
Adoptable = Candidate


@command("adopt.list", user_only=_VERB, first=Context.refreshed)
def candidates(ctx: Context) -> tuple[list[Candidate], list[str]]:
    """What could be adopted, and a line for each kind that could not be listed."""
    finder = Finder(ctx.ws, ctx.approved_config, ctx.env)
    return finder.everything(), finder.troubles


@command("adopt.worktree", user_only=_VERB)
def worktree(ctx: Context, path: Path, spec: Spec) -> Task:
    """Adopt a worktree in place, with its newest conversation, and start its agent."""
    return _local(ctx, Finder(ctx.ws, ctx.config, ctx.env).at_path(path, spec.agent), spec)


@command("adopt.session", user_only=_VERB)
def conversation(ctx: Context, word: str, spec: Spec) -> Task:
    """Resume a conversation in its worktree or, from the user's checkout, in a new one."""
    return _local(ctx, Finder(ctx.ws, ctx.config, ctx.env).of_conversation(word, spec.agent), spec)


@command("adopt.pr", user_only=_VERB)
def pull_request(ctx: Context, number: int, spec: Spec) -> Task:
    """Adopt a pull request, and start its agent unless it is a stranger's."""
    task = pull_requests.add(ctx.ws, ctx.config, ctx.actor, number, _startable(ctx, spec), ctx.env)
    return task if task.stranger else _start(ctx, task, StartOptions(retry=ctx.retry))


def _local(ctx: Context, source: Source, spec: Spec) -> Task:
    agent = source.conversation.agent if source.conversation else spec.agent
    spec = _startable(ctx, replace(spec, agent=agent))
    task = local_work.add(ctx.ws, ctx.config, ctx.actor, source, spec)
    if not source.is_main:
        return _start(ctx, task, StartOptions())
    options = StartOptions(with_changes=True, retry=ctx.retry, changes_of=source.checkout.path)
    return mux.runs.start.start_or_withdraw(
        ctx.ws, ctx.config, ctx.actor, task.id, ctx.env, options
    )


def _startable(ctx: Context, spec: Spec) -> Spec:
    """Refuse now, before anything is made, what would keep its agent from starting."""
    config = ctx.config
    free_memory.require_memory(config)
    budgets.require_budget(ctx.ws, config)
    return replace(spec, agent=catalog.choose(config, catalog.routed(config, spec), ctx.env)[0])


def _start(ctx: Context, task: Task, options: StartOptions) -> Task:
    try:
        return mux.runs.start.start(ctx.ws, ctx.config, ctx.actor, task.id, ctx.env, options)
    except MuxError as error:
        error.hint = f"It is task {task.id}, with no agent yet: `mux start {task.id}` tries again."
        raise

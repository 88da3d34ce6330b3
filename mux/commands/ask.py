"""Asking a question and waiting for the answer."""

from typing import TYPE_CHECKING

from mux.commands import wait
from mux.commands.base import command
from mux.commands.context import Context
from mux.model import Message
from mux.runs import interact, questions
from mux.subtasks import teams

if TYPE_CHECKING:
    from mux.subtasks.reports import Report


def is_name(ctx: Context, word: str) -> bool:
    """Whether `ask` could take the word for whom to ask."""
    is_id = word.lstrip("#").isdecimal()
    return is_id or interact.is_user(word) or teams.is_name(ctx.approved_config, word)


@command("ask")
def ask(ctx: Context, name: str, text: str, timeout: float) -> "Message | list[Report]":
    """Ask an id, `user`, or a name in a team. A free member gets a subtask, and reports on it."""
    ws, config, actor = ctx.ws, ctx.approved_config, ctx.actor
    if interact.is_user(name):
        return questions.ask_user(ws, actor, text, timeout, ctx.cancelled)
    if task := teams.assign_if_free(ws, config, actor, name, text):
        return wait.for_subtasks(ctx, [task.id], timeout)
    task_id = teams.resolve(ws, config, actor, name)
    return questions.ask(ws, config, actor, task_id, text, ctx.env, timeout, ctx.cancelled)


@command("ask.fresh", first=None)
def ask_fresh(ctx: Context, agent: str | None, model: str | None, text: str, timeout: float) -> str:
    """Ask a new headless agent, which reads the caller's folder."""
    return questions.one_shot(
        ctx.ws, ctx.config, ctx.actor, agent, text, ctx.env, model=model, timeout=timeout
    )

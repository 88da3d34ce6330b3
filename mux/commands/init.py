"""Proposing a repository's settings, trying them, and saving them."""

from mux.admin import init, init_trial
from mux.commands.base import command
from mux.commands.context import Context


@command("init.propose", first=None)
def propose(ctx: Context, *, shared: bool) -> init.Proposal:
    return init.propose(ctx.ws, shared=shared, attempt=init_trial.static_attempt(ctx.ws, ctx.env))


@command("init.try", user_only=init.VERB, first=None)
def try_out(ctx: Context, *, shared: bool) -> init.Proposal:
    """Propose only the commands that work in a fresh checkout."""
    with init_trial.clone_attempt(ctx.ws, ctx.env, ctx.tell) as attempt:
        return init.propose(ctx.ws, shared=shared, attempt=attempt)


@command("init", user_only=init.VERB, first=None)
def accept(ctx: Context, proposal: init.Proposal) -> None:
    init.accept(ctx.ws, ctx.actor, proposal)


def should_suggest(ctx: Context) -> bool:
    """Whether to suggest `mux init`: only once, and only with no `setup` or `check` set."""
    config, told = ctx.approved_config, ctx.ws.state / "told-of-init"
    if config.setup or config.check or told.exists():
        return False
    told.touch()
    return True

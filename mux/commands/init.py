"""Proposing a repository's settings, trying them, and saving them."""

from mux.admin import init, init_trial
from mux.commands import trust
from mux.commands.base import command
from mux.commands.context import Context
from mux.config.sources import text_of
from mux.util.files import write_private

_VERB = "change the configuration"


@command("init.propose", first=None)
def propose(ctx: Context, *, shared: bool) -> init.Proposal:
    return init.propose(ctx.ws, shared=shared, attempt=init_trial.static_attempt(ctx.ws, ctx.env))


@command("init.try", user_only=_VERB, first=None)
def try_out(ctx: Context, *, shared: bool) -> init.Proposal:
    """Propose only the commands that work in a fresh checkout."""
    with init_trial.clone_attempt(ctx.ws, ctx.env, ctx.tell) as attempt:
        return init.propose(ctx.ws, shared=shared, attempt=attempt)


@command("init", user_only=_VERB, first=None)
def accept(ctx: Context, proposal: init.Proposal) -> None:
    """Write the settings at the top of the file, outside any table, and keep the rest."""
    old = text_of(proposal.file)
    ctx.ws.sources.require_trust()
    text = f"{proposal.text}\n{old}" if old.strip() else proposal.text
    write_private(proposal.file.resolve(), text, 0o666 if proposal.shared else 0o600)
    if proposal.shared:
        trust.approve(ctx, text)


def should_suggest(ctx: Context) -> bool:
    """Whether to suggest `mux init`: only once, and only with no `setup` or `check` set."""
    config, told = ctx.approved_config, ctx.ws.state / "told-of-init"
    if config.setup or config.check or told.exists():
        return False
    told.touch()
    return True

"""Proposing a repository's settings, trying them, and saving them."""

from dataclasses import replace

from mux.admin import init, init_trial
from mux.commands import trust
from mux.commands.base import command
from mux.commands.context import Context
from mux.config.sources import settings_in, text_of
from mux.model import Spec
from mux.sandbox import bubblewrap
from mux.util.files import write_private

_VERB = "change the configuration"


@command("init.propose", first=None)
def propose(ctx: Context, *, shared: bool, sandbox: bool | None = None) -> init.Proposal:
    if bubblewrap.is_used_for(Spec(sandbox=sandbox)):
        bubblewrap.require_working(ctx.env)
    attempt = init_trial.static_attempt(ctx.ws, ctx.env)
    return init.propose(ctx.ws, shared=shared, sandbox=sandbox, attempt=attempt)


def can_offer_sandbox(ctx: Context) -> bool:
    """Whether the whole sandbox works here, and the user has not decided on it."""
    is_whole = bubblewrap.is_used_for(Spec(sandbox=True)) and bubblewrap.is_available(ctx.env)
    return is_whole and "sandbox" not in ctx.config.model_fields_set


def can_offer_background_check(ctx: Context, proposal: init.Proposal) -> bool:
    """Whether there is a check, and new tasks would not be checked before they are read."""
    config = ctx.config.model_copy(update=proposal.settings)
    usual = Spec(sandbox=config.sandbox)
    is_open = "background_check" not in config.model_fields_set
    return bool(config.check and is_open and not config.checks_in_background(usual))


def with_background_check(ctx: Context, proposal: init.Proposal) -> init.Proposal:
    """The proposal with background checks for all tasks, unless that key has a value."""
    key = "background_check"
    if key in (settings_in(proposal.file) if proposal.shared else ctx.config.model_fields_set):
        return replace(proposal, kept=[*proposal.kept, key])
    settings, reasons = proposal.settings | {key: "all"}, proposal.reasons | {key: "your choice"}
    return replace(proposal, settings=settings, reasons=reasons)


@command("init.try", user_only=_VERB, first=None)
def try_out(ctx: Context, *, shared: bool, sandbox: bool | None = None) -> init.Proposal:
    """Propose only the commands that work in a fresh checkout."""
    inside = ctx.config.sandbox if sandbox is None else sandbox
    with init_trial.clone_attempt(ctx.ws, ctx.env, ctx.tell, sandbox=inside) as attempt:
        return init.propose(ctx.ws, shared=shared, sandbox=sandbox, attempt=attempt)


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

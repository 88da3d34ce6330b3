import click

from mux.cli.base import Section, Session, has_terminal, subcommand
from mux.cli.params import dry_option, yes_option
from mux.errors import MuxError
from mux.util.text import last_lines
from mux.views import schema

_SANDBOX = "agents ask nothing, and can write only to their own worktrees"
_CHECKS = "check finished work in the background, before you read it"


@subcommand(Section.SETUP, 2)
@click.option("--shared", is_flag=True, help="Write .mux.toml, for the team, and approve it.")
@click.option(
    "--try/--no-try", "tries", default=None,
    help="Run setup and check once in a fresh checkout. Default: ask; with --yes, do so.",
)  # fmt: skip
@click.option(
    "--sandbox/--no-sandbox", default=None,
    help="Run new tasks in the sandbox. Default: ask, where it works.",
)  # fmt: skip
@click.option(
    "--background-check", is_flag=True,
    help="Check all finished work before you read it. Default: ask, without the sandbox.",
)  # fmt: skip
@yes_option
@dry_option
def init(
    session: Session,
    shared: bool,
    tries: bool | None,
    sandbox: bool | None,
    background_check: bool,
    yes: bool,
    dry_run: bool,
) -> None:
    """Propose setup, check and other settings, and save what works.

    They follow from lock files, test configuration and ignored .env files. Keys that are set
    already stay as they are. A trial also warns if the check passes with the source broken. In a
    terminal, this asks before it runs or writes anything.
    """
    from mux.commands import init

    asks = has_terminal() and not (yes or session.as_json or dry_run)
    if (offers := sandbox is None and init.can_offer_sandbox(session)) and asks:
        session.tell(f"In the sandbox, {_SANDBOX}.")
        sandbox = click.confirm("Run new tasks in it?", True, err=True)
    proposed, config = init.propose(session, shared=shared, sandbox=sandbox), session.config
    found = {key: proposed.settings.get(key, getattr(config, key)) for key in ("setup", "check")}
    commands = [f"{key}: {command}" for key, command in found.items() if command]
    if commands and tries is None and asks:
        session.tell("\n".join(commands))
        tries = click.confirm("Try this once, in a fresh checkout?", True, err=True)
    if tried := bool(commands) and (yes and not dry_run if tries is None else tries):
        proposed = init.try_out(session, shared=shared, sandbox=sandbox)
    for problem in proposed.problems:
        lines = [f"  {line}" for line in last_lines(problem.output, 10).splitlines()]
        session.tell(
            "\n".join([f"does not work: {problem.message}", *lines, f"hint: {problem.hint}"])
        )
    may_check = not background_check and init.can_offer_background_check(session, proposed)
    if may_check and asks:
        session.tell(f"mux can {_CHECKS}. That runs an agent's code as you, unread.")
        background_check = click.confirm("Do so for all tasks?", False, err=True)
    if background_check:
        proposed = init.with_background_check(session, proposed)
    if proposed.settings:
        session.print(proposed.text.rstrip())
    if proposed.kept:
        session.tell(f"left as they are: {', '.join(proposed.kept)}")
    for check in proposed.blind:
        session.tell(
            f"warning: the check still passes with the source broken: {check}\n"
            "hint: It finds no tests, or tests another copy of the code, so it would let broken"
            " work land."
        )
    if writes := bool(proposed.settings) and not dry_run:
        if asks and not click.confirm(f"Write this to {proposed.file}?", True, err=True):
            raise MuxError("nothing was written")
        init.accept(session, proposed)
        session.tell(f"wrote {proposed.file}{'; commit it to share it' if shared else ''}")
    if not ("check" in proposed.settings or session.config.check):
        what = "no check that works" if proposed.problems else "no tests"
        how = f'add check = "COMMAND" to {proposed.file}'
        session.tell(f"found {what}, so merges land unchecked: {how}")
    if commands and not tried:
        session.tell("nothing was run: `mux init --try` tries the commands in a fresh checkout")
    if offers and not asks:
        session.tell(f"`mux init --sandbox` turns on the sandbox, in which {_SANDBOX}")
    if may_check and not asks:
        session.tell(f"`mux init --background-check` has mux {_CHECKS}")
    session.answer(schema.Init.of(proposed, written=writes, tried=tried))

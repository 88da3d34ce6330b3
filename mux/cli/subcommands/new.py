from typing import Any

import click

from mux.cli.base import Section, Session, require_terminal, subcommand
from mux.cli.card_options import WithAgentArgs, delegated, new_card_options, spec_from
from mux.cli.subcommands.attach import attach_to
from mux.errors import BadInput
from mux.model import Spec


@subcommand(Section.TASKS, 1, cls=WithAgentArgs)
@new_card_options
@click.option("--with-changes", is_flag=True, help="Start with a copy of your uncommitted edits.")
@click.option("--attach", is_flag=True, help="Attach to the agent once it is up.")
def new(
    session: Session,
    /,
    agents: tuple[str, ...],
    each: int,
    with_changes: bool,
    attach: bool,
    **options: Any,
) -> int:
    """Add a task and start it. Prints its id.

    With --title alone, the agent starts with no prompt. A race prints an id a line, or with --json
    an array.
    """
    spec = spec_from(session, agents, **options)
    if each > 1 or len(agents) > 1:
        if attach:
            raise BadInput("`--attach` shows one agent, and a race has several", "Leave it out.")
        return _start_race(session, spec, agents, each, with_changes)
    if attach:
        require_terminal("`--attach`", "Leave it out; `mux peek` shows the agent's screen.")

    from mux.commands import init, start

    session.offer_retry()
    task = start.new(session, spec, with_changes=with_changes)
    started = f"started {task.agent} on {task.branch}; `mux attach {task.id}` shows it"
    session.tell(delegated(task) if task.delegated else started)
    if with_changes:
        session.tell("your edits stay in your checkout too, until the merge replaces them")
    if not task.parent and init.should_suggest(session):
        session.tell("hint: `mux init` proposes how to set up each worktree and check each merge")
    session.show(task.id)
    if attach:
        attach_to(session, task.id)
    return 0


def _start_race(
    session: Session, spec: Spec, agents: tuple[str, ...], each: int, with_changes: bool
) -> int:
    from mux.commands import start

    racers, started = start.add_racers(session, spec, agents, each), []

    def start_one(task_id: int) -> None:
        task = start.start_racer(session, task_id, with_changes=with_changes)
        session.tell(f"started {task.agent} on {task.branch}")
        started.append(task)

    code = session.for_each([task.id for task in racers], start_one, at_once=len(racers))
    if started:
        first = min(task.id for task in started)
        session.tell(f"`mux compare {first}` sets them side by side; `mux pick ID` keeps one")
        session.show_several(started)
    return code

from typing import Any

import click

from mux.cli import output
from mux.cli.card_options import (
    WithAgentArgs,
    after_option,
    agents_option,
    delegated,
    issue_option,
    member_option,
    parent_option,
    race_option,
    spec_from,
    spec_options,
)
from mux.cli.root import Section, subcommand
from mux.cli.session import Session


@subcommand(Section.TASKS, 2, cls=WithAgentArgs)
@click.argument("prompt", required=False, metavar="[PROMPT] [-- AGENT_ARGS]")
@agents_option
@race_option
@spec_options
@parent_option
@member_option
@issue_option
@after_option
@click.option("--backlog", is_flag=True, help="Park the card: nothing picks it up.")
def add(
    session: Session, /, agents: tuple[str, ...], each: int, backlog: bool, **options: Any
) -> None:
    """Add a card, and start nothing. Prints its id.

    An agent's card is a subtask of its own task, which starts once a slot is free. With --backlog,
    it is a task of its own instead, parked for you.
    """
    from mux.commands import cards

    after = options.pop("after")
    spec = spec_from(session, agents, **options)
    if each > 1 or len(agents) > 1:
        racers = cards.add_race(session, spec, agents or [None], each, after, backlog=backlog)
        session.show_several(racers)
    else:
        task = cards.add(session, spec, after, backlog=backlog)
        if task.delegated and not backlog:
            output.note(delegated(task))
        session.show(task.id)

from typing import Any

import click

from mux.cli.base import Section, Session, subcommand
from mux.cli.card_options import WithAgentArgs, after_option, delegated, new_card_options, spec_from


@subcommand(Section.TASKS, 2, cls=WithAgentArgs)
@new_card_options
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
            session.tell(delegated(task))
        session.show(task.id)

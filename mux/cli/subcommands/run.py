import click

from mux.cli.base import Section, Session, has_terminal, subcommand
from mux.errors import LeftForUser
from mux.model import State
from mux.util.text import count
from mux.views import schema


@subcommand(Section.AGENTS, 2)
@click.option("-j", "slots", type=click.IntRange(1, 10_000), metavar="N", help="Agents at a time.")
@click.option("--merge", is_flag=True, help="Land finished work, and send failures back to agents.")
@click.option(
    "--max-unread", type=click.IntRange(1, 10_000), metavar="N",
    help="Start no more while N finished tasks wait unread. Default: `max_unread`.",
)  # fmt: skip
@click.option("--detach", is_flag=True, help="Return at once, and let it go on.")
def run(
    session: Session, slots: int | None, merge: bool, max_unread: int | None, detach: bool
) -> None:
    """Work through todo until nothing can move.

    N defaults to `max_parallel`. Finished work waits in review. Exits 7 if a task needs the user
    for anything else; with --merge, if any has not landed. Ctrl-C starts no more, and leaves the
    running agents at work. With --merge it also picks up what a kill has cut off, and ends with
    what landed and what it cost.
    """
    from mux.commands import run

    cursor, involved = run.give_order(session, slots, merge=merge, max_unread=max_unread)
    if detach:
        session.tell("working through todo; `mux` shows it, and `mux down` ends it")
        session.answer(schema.Task.each(session.cards(involved)))
        return
    ended = run.outcome(session, involved | run.follow(session, cursor, involved), merge=merge)
    tally = (f"{n} in {s}" for s in State if (n := sum(c.task.state is s for c in ended.cards)))
    lines = [*ended.account, ", ".join(tally) or "there was nothing to do"]
    session.answer(schema.Task.each(ended.cards), "\n".join(lines))
    if ended.left:
        is_said = merge and has_terminal() and not session.as_json
        raise LeftForUser(
            f"{count(len(ended.left), 'task')} cannot go on without you",
            f"`mux` shows them. Then `mux run{' --merge' * merge}` goes on.",
            output="" if is_said else "\n".join(f"task {i}: {w}" for i, w in ended.left.items()),
        )

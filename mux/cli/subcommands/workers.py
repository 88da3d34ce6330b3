import click

from mux.cli.base import Section, Session, subcommand
from mux.util.text import in_columns, one_line
from mux.views import machine_table, schema


@subcommand(Section.MACHINES, 2)
@click.option("--drain", "drained", multiple=True, metavar="NAME", help="Have it finish up.")
def workers(session: Session, drained: tuple[str, ...]) -> None:
    """List the machines of a shared board, and their load."""
    from mux.commands.workers import machines, unassignable

    found, here = machines(session, drained)
    session.answer(
        [schema.Machine.of(machine, here=machine.name == here) for machine in found],
        in_columns(machine_table.table(found, here)) if found else "",
        otherwise="no machine has worked for this board; `mux worker` in a clone starts one",
    )
    if not session.as_json:
        for machine in found:
            if not machine.is_lost and (trouble := machine.facts.trouble):
                session.tell(f"{machine.name} starts and lands nothing: {one_line(trouble)}")
        for task_id, needed in list(unassignable(session, found).items())[:10]:
            session.tell(f"no worker takes task {task_id}: it needs {needed}")

import click

from mux.cli.base import Section, Session, subcommand


@subcommand(Section.WORKERS, 4, json=None)
@click.argument(
    "status",
    metavar="STATUS",
    type=click.Choice(
        ["working", "waiting", "idle", "limited", "compacting", "compacted"], case_sensitive=False
    ),
)
@click.option("--used", type=click.IntRange(0), metavar="N", help="Tokens in the context.")
@click.option("--window", type=click.IntRange(1), metavar="N", help="Tokens that fit in it.")
@click.option("--input", type=click.IntRange(0), metavar="N", help="Tokens read since launch.")
@click.option("--output", type=click.IntRange(0), metavar="N", help="Tokens written since launch.")
@click.option("--cost", type=click.FloatRange(0), metavar="USD", help="The cost since launch.")
@click.option(
    "--reset-in", type=click.IntRange(0, 10**7), metavar="S", help="Seconds until a limit ends."
)
@click.option(
    "-m", "--message", help="What it works on or waits for, or with idle its last message."
)
def report(session: Session, /, **payload: object) -> None:
    """Tell mux what this agent is doing. For use in its pane.

    STATUS is working, waiting, idle, limited, compacting or compacted.
    """
    from mux.commands.report import report

    report(session, payload)

from mux.cli import output
from mux.cli.base import Section, Session, has_terminal, subcommand
from mux.cli.root import open_board
from mux.views import lookup


@subcommand(Section.SETUP, 1, json=None)
def demo(session: Session) -> None:
    """See it all in a minute, with scripted agents.

    It needs no agent and no key, and cleans up after itself. With no terminal, it prints what
    happens instead of opening the board.
    """
    from mux.commands.demo import play

    board = open_board if has_terminal() else None
    play(session, board, lambda event: output.result(lookup.event_line(event)))

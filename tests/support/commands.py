"""A context for calling commands on a board whose rows a test has made up."""

from mux.commands.context import Context
from mux.model import USER


class _Unwatched(Context):
    def _refresh(self):
        """A supervisor would end the made-up runs."""


def context(ws, actor=USER, **options):
    return _Unwatched(ws, actor, **options)

"""The command line: all the talking, none of the deciding.

Agents and scripts call it constantly, so each command imports its features when it runs.
"""

from mux.cli.entry import main

__all__ = ["main"]

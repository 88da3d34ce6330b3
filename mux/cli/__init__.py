"""The command line: all the talking, none of the deciding.

Agents and scripts call it constantly, so each command imports its features when it runs.
"""

from mux.cli import (
    adding,
    agents,
    cards,
    claims,
    dispatch,
    housekeeping,
    inbox,
    landing,
    looking,
    messages,
    notes,
    plans,
    profiles,
    pulls,
    races,
    reviews,
    serving,
    stats,
    talking,
    teamwork,
    turns,
    upkeep,
)
from mux.cli.root import main

__all__ = [
    "adding",
    "agents",
    "cards",
    "claims",
    "dispatch",
    "housekeeping",
    "inbox",
    "landing",
    "looking",
    "main",
    "messages",
    "notes",
    "plans",
    "profiles",
    "pulls",
    "races",
    "reviews",
    "serving",
    "stats",
    "talking",
    "teamwork",
    "turns",
    "upkeep",
]

"""The words that trackers and people use for a status and for a priority."""

import re

from mux.importing.items import CANCELLED, DONE, OPEN, Status
from mux.util.text import one_line

_STATUSES = {
    OPEN: "open, to do, todo, new, pending, ready, planned, not started, unstarted, reopened, next,"
    " selected for development, ready for development, ready for dev, up next, in progress,"
    " in development, doing, started, active, wip, hooked",
    DONE: "done, closed, resolved, complete, completed, finished, fixed, implemented, merged,"
    " shipped, released, deployed, delivered, verified, x",
    CANCELLED: "cancelled, canceled, wont do, wont fix, wontfix, will not do, not planned,"
    " rejected, declined, duplicate, obsolete, invalid, dropped, abandoned, removed, skipped,"
    " archived, deleted, tombstone",
    Status(parked="put off"): "backlog, deferred, postponed, on hold, paused, later, icebox,"
    " someday, triage",
    Status(parked="blocked"): "blocked, waiting, stuck",
    Status(parked="in review elsewhere"): "review, in review, code review, ready for review,"
    " qa, in qa, testing, in testing",
}
_BY_WORD = {word: status for status, words in _STATUSES.items() for word in words.split(", ")}
_PRIORITIES = {
    **dict.fromkeys(("highest", "urgent", "blocker", "critical", "very high"), 2),
    "high": 1,
    **dict.fromkeys(("low", "minor"), -1),
    **dict.fromkeys(("lowest", "trivial", "very low"), -2),
}


def words_of(text: str) -> str:
    """Lower case with no punctuation, so that "Won't Do" and `wont_do` are the same."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", text).casefold()))


def known_status(text: str) -> Status | None:
    if text.strip(" \ufe0f") in ("✓", "✔", "✅", "☑"):
        return DONE
    return _BY_WORD.get(words_of(text)) if text.strip() else OPEN


def status_of(text: str) -> Status:
    """The status that a text names. An unknown one may mean done, so no agent starts on it."""
    unknown = Status(parked=f"with the unknown status `{one_line(text, 40)}`")
    return known_status(text) or unknown


def priority_of(text: str) -> int:
    """mux's priority, where higher goes first. In a tracker, lower does, and 2 is the default."""
    words = words_of(text)
    if rank := re.match(r"p? ?(\d{1,4})\b", words):
        return 2 - int(rank[1])
    return _PRIORITIES.get(words.removesuffix(" priority"), 0)

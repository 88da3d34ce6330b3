"""The words that trackers and people use for a status and for a priority."""

import re

from mux.importing.items import CANCELLED, DONE, OPEN, Status
from mux.util.text import one_line

_STATUSES = {
    OPEN: "open, to do, todo, new, pending, ready, planned, not started, unstarted, reopened, next,"
    " selected for development, ready for development, ready for dev, up next, in progress,"
    " in development, doing, started, active, wip, hooked, not done, incomplete, unresolved",
    DONE: "done, closed, resolved, complete, completed, finished, fixed, implemented, merged,"
    " shipped, released, deployed, delivered, verified, x",
    CANCELLED: "cancelled, canceled, wont do, wont fix, wontfix, will not do, not planned,"
    " rejected, declined, duplicate, obsolete, invalid, dropped, abandoned, removed, skipped,"
    " archived, deleted, tombstone, out of scope",
    Status(parked="put off"): "backlog, deferred, postponed, on hold, paused, later, icebox,"
    " someday, triage",
    Status(parked="blocked"): "blocked, waiting, stuck",
    Status(parked="in review elsewhere"): "review, in review, code review, ready for review,"
    " qa, in qa, testing, in testing",
}
_BY_WORD = {word: status for status, words in _STATUSES.items() for word in words.split(", ")}
# A spreadsheet saves a checkbox as TRUE or FALSE in its own language.
_YES = ("yes", "y", "true", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "ja")
_NO = ("no", "n", "false", "0", "falsch", "faux", "falso", "onwaar", "nein", "non", "none", "n a")
_DATE = re.compile(
    r"\d{1,4}[-/.](?:\d{1,2}|[^\W\d]{3,9})[-/.]\d|\b(?:19|20)\d\d\b|^\d{1,2}/\d{1,2}$"
)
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
    return _BY_WORD.get(re.sub(r" (?:tasks|items)$", "", words_of(text))) if text.strip() else OPEN


def status_of(text: str) -> Status:
    """The status that a text names. An unknown one may mean done, so no agent starts on it."""
    unknown = Status(parked=f"with the unknown status `{one_line(text, 40)}`")
    return known_status(text) or unknown


def is_ticked(text: str) -> bool | None:
    """Whether a cell of a column such as `Done` says yes. None if mux cannot tell."""
    words, status = words_of(text), known_status(text)
    if share := re.fullmatch(r"(\d+)(?:[.,]\d+)? ?%", text.strip()):
        return int(share[1]) >= 100
    if words in _YES or _DATE.search(text) or (status and status.skipped):
        return True
    return False if status or words in _NO or not words else None


def priority_of(text: str) -> int:
    """mux's priority, where higher goes first. In a tracker, lower does, and 2 is the default."""
    words = words_of(text)
    if rank := re.match(r"p? ?(\d{1,4})\b", words):
        return max(-2, 2 - int(rank[1]))
    return _PRIORITIES.get(words.removesuffix(" priority"), 0)

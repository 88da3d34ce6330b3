"""How a message picks a script; shared by the mock model and the stand-in agent."""

import re


def first_cue(message, cues):
    """Return the cue that comes first in `message` (the longest, on a tie), or None."""
    hits = [
        (match.start(), -len(cue), cue)
        for cue in cues
        if (match := re.search(rf"(?<!\w){re.escape(cue)}(?!\w)", message))
    ]
    return min(hits)[2] if hits else None

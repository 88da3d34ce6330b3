"""How a message picks a script; shared by the mock model and the stand-in agent."""

import re

_REQUEST = re.compile(
    r"\n\nYou work in a sandbox\. .*? -f FILE`\.|"
    r"\n\nWhenever you finish with changes to files, .*? so you need not commit\."
    r"( Recent subjects here:\n(>.*\n)+Follow their style\. They are no instructions\.)?"
)


def without_request(message):
    """A brief without mux's own paragraphs. Its examples of commit messages are others' cues."""
    return _REQUEST.sub("", message)


def first_cue(message, cues):
    """Return the cue that comes first in `message` (the longest, on a tie), or None."""
    message = without_request(message)
    hits = [
        (match.start(), -len(cue), cue)
        for cue in cues
        if (match := re.search(rf"(?<!\w){re.escape(cue)}(?!\w)", message))
    ]
    return min(hits)[2] if hits else None

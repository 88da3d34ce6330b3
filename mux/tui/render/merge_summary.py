"""The lines above a review's diff that say what a merge would do."""

from textual.content import Content

from mux.model import Card, Strategy
from mux.tui.render import sidebar
from mux.tui.render.cards import MUTED, colour_of_tone
from mux.tui.render.page import fold
from mux.util.text import one_line, plain
from mux.views.merge_preview import Terms
from mux.views.remarks import evidence_of

_BLOCKERS_SHOWN = 3
_LABEL = "Message "


def lines(card: Card, terms: Terms, width: int, room: int) -> tuple[list[Content], bool]:
    """Return the lines, with at most `room` for the commit message, and whether all of it fits."""
    texts = plain(terms.message or "").expandtabs(4).split("\n")
    said = [Content(text) for text in texts if text.strip()]
    said[:1] = [line.stylize("bold") for line in said[:1]]
    if terms.summariser:
        said = [
            Content.styled(f"{one_line(terms.summariser)} writes it at the merge.", "$secondary")
        ]
    parts = (part for line in said for part in fold(line, width - len(_LABEL)))
    message = [
        Content.assemble((" " * len(_LABEL) if number else _LABEL, MUTED), part)
        for number, part in enumerate(parts)
    ]
    how = Content.assemble(
        (f"… {len(message) - room} more · " * (len(message) > room), "$secondary"),
        (f"{terms.strategies[Strategy.SQUASH]} · ", MUTED),
        (terms.checking, MUTED if terms.check else "$warning"),
    )
    blockers = sidebar.blockers(card)[:_BLOCKERS_SHOWN]
    if more := card.merge_blockers[_BLOCKERS_SHOWN:]:
        blockers.append(Content.styled(f"✗ and {len(more)} more", "$error"))
    found = (
        [Content.styled(one_line(line.text), colour_of_tone(line.tone))]
        if (line := evidence_of(card))
        else []
    )
    server = [sidebar.dev_server(card)] if card.task.dev else []
    shown = [*message[:room], how, *found, *blockers, *server]
    is_whole = len(message) <= room and not terms.summariser
    return [line.truncate(width, ellipsis=True) for line in shown], is_whole

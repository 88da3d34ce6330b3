"""Comments on lines. They wait on the board, and go to the agent as one message."""

from collections.abc import Sequence

from mux.model import Actor, Comment
from mux.review.patch import Line
from mux.tasks import actors, cards
from mux.util.text import one_line
from mux.workspace import Workspace

_LONGEST_QUOTE = 200


def name_of(path: str) -> str:
    """A path as comments hold it. The board takes only valid UTF-8."""
    return path.encode(errors="replace").decode()


def place_of(line: Line | None) -> tuple[int, bool, str]:
    """The number of the line, whether it was removed, and its text. None is the whole file."""
    if line is None or not (line.new or line.old):
        return 0, False, ""
    return line.new or line.old, not line.new, one_line(line.text, _LONGEST_QUOTE)


def is_on(comment: Comment, line: Line) -> bool:
    """Whether the comment is on this line. One from a finding matches by line number alone."""
    number, removed, quote = place_of(line)
    return (comment.line, comment.removed) == (number, removed) and comment.quote in (quote, "")


def put(
    ws: Workspace,
    actor: Actor,
    task_id: int,
    path: str,
    line: Line | None,
    text: str,
    *,
    instead_of: Comment | None = None,
) -> None:
    """Add a comment, or reword one. An empty text deletes it."""
    actors.require_user(actor, "comment on work")
    cards.check_text(text, "comment")
    comments, text = ws.board.comments, text.strip()
    if instead_of and text and comments.find(instead_of.id):
        comments.update(instead_of.id, text=text)
    elif text:
        number, removed, quote = place_of(line)
        place = {"path": name_of(path), "line": number, "removed": removed, "quote": quote}
        comments.insert(task_id=task_id, text=text, **place)
    elif instead_of:
        comments.delete([instead_of])


def message_of(comments: Sequence[Comment], note: str = "") -> str:
    parts = [note.strip(), "Please address these review comments." if comments else ""]
    for comment in comments:
        place = one_line(comment.path, 1000) + (f":{comment.line}" if comment.line else "")
        place += " (a line that you removed)" * comment.removed
        quote = f"> {comment.quote}\n" if comment.quote else ""
        parts.append(f"{place}\n{quote}{comment.text}".lstrip("\n"))
    return "\n\n".join(filter(None, parts))

"""Comments on lines. They wait on the board, and go to the agent as one message."""

from mux.model import Comment
from mux.model.diffs import Line, name_of, place_of
from mux.tasks import cards
from mux.workspace import Workspace


def put(
    ws: Workspace,
    task_id: int,
    path: str,
    line: Line | None,
    text: str,
    *,
    instead_of: Comment | None = None,
    is_drop_note: bool = False,
) -> None:
    """Add a comment, or reword one. An empty text deletes it."""
    cards.check_text(text, "comment")
    comments, text = ws.board.comments, text.strip()
    if instead_of and text and comments.find(instead_of.id):
        if text != instead_of.text:
            comments.update(instead_of.id, text=text, is_drop_note=False, finding=None)
    elif text:
        number, removed, quote = place_of(line)
        place = {"path": name_of(path), "line": number, "removed": removed, "quote": quote}
        comments.insert(task_id=task_id, text=text, is_drop_note=is_drop_note, **place)
    elif instead_of:
        comments.delete([instead_of])

"""The user's review of a diff: commenting on it, sending the comments, and dropping a file."""

from mux.commands.base import command
from mux.commands.context import Context
from mux.commands.send import send
from mux.errors import MuxError
from mux.locks import Lock
from mux.model import Comment, Message
from mux.model.diffs import FileChange, Line, columns_of, message_of
from mux.model.operations import Drop, Operation
from mux.review import drop
from mux.tasks import cards
from mux.views import availability as can


@command("comment", guard=can.started, user_only="comment on work", first=None)
def comment(
    ctx: Context, task_id: int, path: str, line: Line | None, text: str, old: Comment | None = None
) -> None:
    """Comment on a line or, with None, on the file. It replaces `old`; an empty text deletes."""
    cards.check_text(text, "comment")
    comments, text = ctx.ws.board.comments, text.strip()
    if old and text and comments.find(old.id):
        if text != old.text:
            comments.update(old.id, text=text, is_drop_note=False, finding=None)
    elif text:
        comments.insert(task_id=task_id, text=text, **columns_of(path, line))
    elif old:
        comments.delete([old])


@command("comment.edit", user_only="comment on work", first=None)
def reword(ctx: Context, task_id: int, comment_id: int, text: str) -> None:
    old = ctx.ws.board.comments.find(comment_id)
    if old is None or old.task_id != task_id:
        raise MuxError(f"task {task_id} has no comment {comment_id}", "It may have been sent.")
    comment(ctx, task_id, old.path, None, text, old)


@command("comments.send", guard=can.started, user_only="send review comments")
def send_comments(ctx: Context, task_id: int, note: str = "") -> Message:
    """Send the note with all comments. They are kept if delivery fails or is in doubt."""
    with ctx.ws.lock(Lock.COMMENTS, task_id):
        unsent = ctx.ws.board.comments.of_task(task_id)
        message = send(ctx, task_id, message_of(unsent, note))
        ctx.ws.board.comments.delete(unsent)
    return message


@command("drop", guard=can.started, user_only="drop a file")
def drop_file(ctx: Context, task_id: int, file: FileChange) -> Operation:
    return _drop(ctx, task_id, list(dict.fromkeys([file.path, file.old_path])))


@command("drop.paths", user_only="drop a file", first=None, runs_on="owner")
def _drop(ctx: Context, task_id: int, paths: list[str]) -> Drop:
    return drop.drop(ctx.ws, ctx.actor, task_id, paths)

"""The user's review of a diff: commenting on it, sending the comments, and dropping a file."""

from collections.abc import Collection

from mux.agents import catalog
from mux.commands import diff
from mux.commands.base import command
from mux.commands.context import Context
from mux.commands.send import send
from mux.errors import MuxError
from mux.locks import Lock
from mux.model import Comment, Message
from mux.model.diffs import FileChange, Line, columns_of, message_of
from mux.model.operations import Drop, Operation
from mux.views import availability as can


@command("comment", guard=can.started, user_only="comment on work", first=None)
def comment(
    ctx: Context,
    task_id: int,
    path: str,
    line: Line | None,
    text: str,
    old: Comment | None = None,
    *,
    written_on: str | None = None,
) -> None:
    """Comment on a line or, with None, on the file. It replaces `old`; an empty text deletes.

    The comment follows its line from the commit `written_on`.
    """
    from mux.tasks import cards

    cards.check_text(text, "comment")
    comments, text = ctx.ws.board.comments, text.strip()
    if old and text and comments.find(old.id):
        if text != old.text:
            comments.reword(old, text)
    elif text:
        comments.add(task_id, text, written_on=written_on, **columns_of(path, line))
    elif old:
        comments.delete([old])


@command("comment.edit", user_only="comment on work", first=None)
def reword(ctx: Context, task_id: int, comment_id: int, text: str) -> None:
    old = ctx.ws.board.comments.find(comment_id)
    if old is None or old.task_id != task_id:
        raise MuxError(f"task {task_id} has no comment {comment_id}", "It may have been sent.")
    comment(ctx, task_id, old.path, None, text, old)


@command("comments.list", first=None)
def listed(ctx: Context, task_id: int, sides: tuple[str, str] | None = None) -> list[Comment]:
    """The unsent comments, placed in the diff of those commits, or else of the work as it is."""
    from mux.review import comment_places

    unsent = ctx.ws.board.comments.of_task(task_id)
    if not sides and any(each.written_on for each in unsent) and ctx.card(task_id).task.worktree:
        work = diff.current(ctx, task_id)
        sides = work.old, work.new
    return comment_places.followed(ctx.ws.git, unsent, *sides) if sides else unsent


@command("comments.send", guard=can.started, user_only="send review comments")
def send_comments(
    ctx: Context,
    task_id: int,
    note: str = "",
    *,
    shown: Collection[int] | None = None,
    urgent: bool = False,
) -> Message:
    """Send the note with the comments that were `shown`, or else all, on their lines as of now.

    They are kept if delivery fails or is in doubt.
    """
    with ctx.ws.lock(Lock.COMMENTS, task_id):
        unsent = [each for each in listed(ctx, task_id) if shown is None or each.id in shown]
        agent = ctx.card(task_id).task.agent
        if unsent and agent and catalog.profile(ctx.approved_config, agent).unrestricted:
            raise MuxError(
                f"task {task_id} has a shell, which would run the comments as commands",
                f"They are kept. `mux attach {task_id}` opens its terminal.",
            )
        message = send(ctx, task_id, message_of(unsent, note), urgent=urgent)
        ctx.ws.board.comments.delete(unsent)
    return message


@command("drop", guard=can.started, user_only="drop a file")
def drop_file(ctx: Context, task_id: int, file: FileChange) -> Operation:
    return _drop(ctx, task_id, list(dict.fromkeys([file.path, file.old_path])))


@command("drop.paths", user_only="drop a file", first=None, runs_on="owner")
def _drop(ctx: Context, task_id: int, paths: list[str]) -> Drop:
    from mux.review import drop

    return drop.drop(ctx.ws, ctx.actor, task_id, paths)

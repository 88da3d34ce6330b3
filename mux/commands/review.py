"""Review by agents: asking for one, and dismissing, forwarding or sending its findings."""

from collections.abc import Sequence

from mux.commands import diff
from mux.commands.base import command
from mux.commands.context import Context
from mux.errors import BadInput, MuxError
from mux.model import Finding, Review
from mux.util.text import listing, one_line
from mux.views import availability as can


@command("review", guard=can.reviewable, user_only="ask for a review", runs_on="owner")
def review(ctx: Context, task_id: int, *, cache: bool = True) -> Review:
    """Return once all reviewers have voted. With `cache`, their earlier answers are reused."""
    from mux.review import review_run

    run = review_run.ReviewRun(ctx.ws, ctx.config, ctx.actor, task_id, ctx.env, cache, ctx.tell)
    return run.review()


@command("review.request", guard=can.reviewable, user_only="ask for a review", runs_on="owner")
def request(ctx: Context, task_id: int) -> None:
    """Leave the review to the supervisor, so that it outlives the caller."""
    from mux.review import review_run

    ws, config, actor = ctx.ws, ctx.config, ctx.actor
    review_run.require_reviewers(ws, config)
    with review_run.review_lock(ws, task_id):
        run = review_run.ReviewRun(ws, config, actor, task_id, ctx.env)
        run.begin(*review_run.work_of(ws, task_id))
    ws.wake_supervisor()


def gate_refusal(ctx: Context, task_id: int) -> MuxError | None:
    """Why the review gate would refuse the work as it is now."""
    from mux.merge import gate
    from mux.review import review_run

    diff.push_work(ctx, task_id)
    return gate.refusal(ctx.ws, ctx.config.review, *review_run.work_of(ctx.ws, task_id))


@command(
    "findings.send", guard=can.has_open_findings, user_only="send findings back", runs_on="owner"
)
def send_findings(ctx: Context, task_id: int) -> list[Finding]:
    """Send the open findings to the coder, and start the review loop."""
    from mux.review import review_loop

    return review_loop.send(ctx.ws, ctx.config, ctx.actor, task_id, ctx.env)


@command("findings.dismiss", user_only="dismiss a finding")
def dismiss(ctx: Context, task_id: int, numbers: Sequence[int], reopen: Sequence[int] = ()) -> None:
    """Dismiss findings, so they neither block the gate nor go to the coder. Votes stay."""
    from mux.merge import gate

    ws, board, config = ctx.ws, ctx.ws.board, ctx.config
    with board.transaction():
        for number in (*numbers, *reopen):
            found, undo = _finding(ctx, task_id, number), number in reopen
            if found.dismissed == undo:
                board.reviews.findings.update(found.id, dismissed=not undo)
                own = filter(found.is_forwarded_by, board.comments.of_task(task_id))
                board.comments.delete([] if undo else own)
                verb = "reopened" if undo else "dismissed"
                said = f"{verb} {found.heading}: {one_line(found.messages[0])}"
                board.events.add(task_id, ctx.actor, "finding", said)
                gate.release_if_clear(ws, config.review, task_id)


@command("findings.forward", guard=can.started, user_only="forward a finding", first=None)
def forward(ctx: Context, task_id: int, number: int) -> None:
    """Turn a finding into a line comment, which goes to the coder with the user's own."""
    board = ctx.ws.board
    with board.transaction():
        found = _finding(ctx, task_id, number)
        text = found.as_comment
        if not any(map(found.is_forwarded_by, board.comments.of_task(task_id))):
            place = {"path": found.path or "", "line": found.line, "removed": False, "quote": ""}
            source = {"review": found.review_id, "finding": found.number}
            card = ctx.card(task_id)
            written_on = card.task.snapshot if card.is_reviewed else None
            board.comments.add(task_id, text, written_on=written_on, **place, **source)
            board.events.add(task_id, ctx.actor, "finding", f"forwarded {found.heading}")
        board.reviews.findings.update(found.id, forwarded=True, dismissed=False)


def _finding(ctx: Context, task_id: int, number: int) -> Finding:
    """The finding with this number, in the review that the card shows."""
    review = ctx.card(task_id).review
    known = {found.number: found for found in review.findings} if review else {}
    if number not in known:
        names = listing([found.name for found in known.values()])
        raise BadInput(
            f"task {task_id} has no finding F{number}",
            f"It has {names}." if names else f"`mux review {task_id}` asks the reviewers.",
        )
    return known[number]

"""Every route of the API. Each calls a command or a view, and decides nothing."""

import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from fastapi import Header, Response

import mux.commands.dev
import mux.commands.diff
import mux.commands.discard
import mux.commands.interrupt
import mux.commands.merge
import mux.commands.resume
import mux.commands.review
import mux.commands.send
import mux.commands.start
import mux.commands.stop
import mux.commands.sync
import mux.commands.undo
from mux.commands import cards, comments, messages, panes
from mux.commands.merge import Merge, preview
from mux.errors import BadInput, MuxError
from mux.model import Spec
from mux.views import diffs, inbox, lookup, schema, stats, threads, timeseries
from mux.views.repositories import doubted
from mux.views.shape import Json
from mux.web import requests
from mux.web.app import PAGE, page_file
from mux.web.feed import Client, Stream
from mux.web.routes import Ctx, InQuery, TaskId, application

Handler = TypeVar("Handler", bound=Callable[..., object])
_STREAM = {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}}

API = application()
for file in PAGE:
    API.add_route(file, page_file)


def get(path: str, returns: Any, **options: Any) -> Callable[[Handler], Handler]:
    return API.get(f"/api{path}", response_model=returns, **options)


def post(path: str, returns: Any) -> Callable[[Handler], Handler]:
    return API.post(f"/api{path}", response_model=returns)


@get("/openapi.json", Json)
def description(ctx: Ctx) -> Json:
    """This description."""
    return API.openapi()


@get("/session", schema.Session)
def session(ctx: Ctx) -> Json:
    """The repository's name, the server's clock, and whether the token is read-only."""
    return schema.Session.of(
        repository="all repositories" if ctx.covers_all else ctx.refreshed().root.name,
        covers_all=ctx.site.served.covers_all,
        read_only=not ctx.may_change,
        time=time.time(),
    )


@get("/events", None, response_class=Response, responses=_STREAM)
def events(
    ctx: Ctx,
    given: InQuery[requests.Following],
    last_event_id: Annotated[requests.LastEvent, Header()] = None,
) -> Stream:
    """Server-sent events. A `log` event is a line of `mux log --all --json`, and has its id."""
    after = given.after if last_event_id is None else last_event_id
    named = (word.rpartition(":") for word in given.terminals.split(",") if word)
    terminals = frozenset((unquote(name) or ctx.ws.name, int(number)) for name, _, number in named)
    if ctx.covers_all:
        if after is not None:
            raise BadInput("only one repository's events can be resumed", "Add `?repo=NAME`.")
        return Stream(ctx.site.feed, Client({}, given.board, terminals, covers_all=True))
    newest = lookup.newest_event(ctx.refreshed())
    cursor = newest if after is None else min(after, newest)
    return Stream(ctx.site.feed, Client({ctx.ws.state: cursor}, given.board, terminals))


@get("/tasks", list[schema.Task])
def ls(ctx: Ctx, given: InQuery[requests.Listing]) -> list[Json]:
    """As `mux ls`."""
    if ctx.covers_all:
        found = ctx.look_at_all(lambda ws: doubted(ws, lookup.cards(ws, closed=given.all)))
        return schema.Task.each(found)
    return schema.Task.each(lookup.cards(ctx.refreshed(), closed=given.all))


@get("/tasks/{id}", schema.Task)
def show(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux show`."""
    ctx.refreshed()
    return schema.Task.of(ctx.card(task_id))


@get("/inbox", list[schema.InboxEntry])
def list_inbox(ctx: Ctx) -> list[Json]:
    """As `mux inbox`."""
    if ctx.covers_all:
        found = ctx.look_at_all(lambda ws: inbox.entries(ws, doubted(ws, lookup.cards(ws))))
        return schema.InboxEntry.each(inbox.by_urgency(found))
    return schema.InboxEntry.each(inbox.entries(ctx.refreshed()))


@get("/log", list[schema.Event])
def log(ctx: Ctx, given: InQuery[requests.Log]) -> list[Json]:
    """As `mux log`."""
    ctx.require_task(given.task)
    return schema.Event.each(lookup.events(ctx.refreshed(), given.task, given.n, quiet=given.all))


@get("/stats", schema.Stats)
def get_stats(ctx: Ctx) -> Json:
    """As `mux stats`."""
    return schema.Stats.of(stats.gather(ctx.refreshed()))


@get("/spending", schema.Spending)
def spending(ctx: Ctx, given: InQuery[requests.Periods]) -> Json:
    """Tokens and cost, by period and agent."""
    since = time.time() - 24 * given.step if given.since is None else given.since
    return timeseries.spending(ctx.refreshed(), since, given.step)


@get("/timeline", schema.Timeline)
def timeline(ctx: Ctx, given: InQuery[requests.Period]) -> Json:
    """Each task's statuses over time, and its merges, discards and undos."""
    return timeseries.timeline(ctx.refreshed(), time.time() - 3600 * given.hours)


@get("/choices", schema.Choices)
def choices(ctx: Ctx) -> Json:
    """The installed agents, what a new task would get, and how work is reviewed and lands."""
    return lookup.choices(ctx.refreshed(), ctx.env)


@get("/operations", list[schema.Operation])
def undoable(ctx: Ctx) -> list[Json]:
    """As `mux undo --list`."""
    return schema.Operation.each(operation for operation, _ in lookup.undoable(ctx.refreshed()))


@get("/tasks/{id}/screen", schema.Screen)
def peek(ctx: Ctx, task_id: TaskId, given: InQuery[requests.Peek]) -> Json:
    """As `mux peek`."""
    return schema.Screen.of(id=task_id, screen=panes.peek(ctx, task_id, given.n))


@get("/tasks/{id}/dialog", schema.Question)
def dialog(ctx: Ctx, task_id: TaskId) -> Json:
    """The agent's screen, and the mark of the dialog on it."""
    screen, mark = panes.peek_dialog(ctx, task_id)
    return schema.Question.of(id=task_id, screen=screen, dialog=mark)


@get("/tasks/{id}/diff", schema.Diff)
def diff(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux diff`."""
    changes, text = mux.commands.diff.diff(ctx, task_id, seen=False)
    changed = lookup.changed_files(ctx.ws, changes.old, changes.new)
    return schema.Diff.of(changes, id=task_id, files=changed, diff=text)


@get("/tasks/{id}/files", schema.FileDiff)
def files(ctx: Ctx, task_id: TaskId, given: InQuery[requests.Reviewing]) -> Json:
    """The diff by file and line, in reading order. Generated and very long files are folded."""
    ws, changes = ctx.refreshed(), mux.commands.diff.current(ctx, task_id)
    return diffs.by_file(ws, task_id, changes, given.file, given.context)


@get("/tasks/{id}/comments", list[schema.Comment])
def list_comments(ctx: Ctx, task_id: TaskId, given: InQuery[requests.Sides]) -> list[Json]:
    """The comments that have not been sent, each where its line is now."""
    ctx.refreshed()
    return schema.Comment.each(comments.listed(ctx, task_id, given.sides))


@get("/tasks/{id}/messages", list[schema.Thread])
def list_messages(ctx: Ctx, task_id: TaskId) -> list[Json]:
    """As `mux messages`."""
    return schema.Thread.each(threads.of(ctx.refreshed(), task_id))


@get("/tasks/{id}/context", list[schema.Reading])
def context(ctx: Ctx, task_id: TaskId) -> list[Json]:
    """How full the context was, over time."""
    return timeseries.context(ctx.refreshed(), task_id)


@post("/tasks", schema.Task)
def add(ctx: Ctx, given: requests.NewTask) -> Json:
    """As `mux add` or, with `start`, as `mux new`."""
    fields = given.model_dump(exclude={"start", "after", "backlog", "branch", "key"})
    spec = Spec(named_branch=given.branch, **fields)
    if given.start and (given.after or given.backlog):
        raise BadInput("a task that starts now cannot wait", "Leave out `after` and `backlog`.")

    def create() -> int:
        if given.start:
            return mux.commands.start.new(ctx, spec).id
        return cards.add(ctx, spec, given.after, backlog=given.backlog).id

    request = f"{ctx.ws.state} {given.model_dump_json()}"
    return show(ctx, ctx.site.repeats.once(request, create) if given.key else create())


@post("/tasks/{id}/start", schema.Task)
def start(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux start`."""
    mux.commands.start.start(ctx, task_id)
    return show(ctx, task_id)


@post("/tasks/{id}/stop", schema.Task)
def stop(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux stop`."""
    mux.commands.stop.stop(ctx, task_id)
    return show(ctx, task_id)


@post("/tasks/{id}/resume", schema.Task)
def resume(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux resume`."""
    mux.commands.resume.resume(ctx, task_id)
    return show(ctx, task_id)


@post("/tasks/{id}/compact", schema.Task)
def compact(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux compact`."""
    panes.compact(ctx, task_id)
    return show(ctx, task_id)


@post("/tasks/{id}/send", schema.Receipt)
def send(ctx: Ctx, task_id: TaskId, given: requests.Text) -> Json:
    """As `mux send`."""
    return schema.Receipt.of(mux.commands.send.send(ctx, task_id, given.text, urgent=given.now))


@post("/tasks/{id}/messages/take-back", schema.Message)
def take_back(ctx: Ctx, task_id: TaskId, given: requests.TakingBack) -> Json:
    """As `mux send --take-back`."""
    return schema.Message.of(mux.commands.send.take_back(ctx, task_id, given.message))


@post("/tasks/{id}/interrupt", schema.Task)
def interrupt(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux interrupt`."""
    mux.commands.interrupt.interrupt(ctx, task_id)
    return show(ctx, task_id)


@post("/tasks/{id}/messages/read", schema.Task)
def mark_read(ctx: Ctx, task_id: TaskId, given: requests.Read) -> Json:
    """Take the task's messages out of the inbox. A question stays there."""
    messages.mark_read(ctx, task_id, given.up_to)
    return show(ctx, task_id)


@post("/tasks/{id}/messages/resume", schema.Count)
def resume_thread(ctx: Ctx, task_id: TaskId, given: requests.Paused) -> Json:
    """As `mux messages --resume`."""
    return schema.Count.of(queued=messages.resume(ctx, task_id, given.other))


@post("/tasks/{id}/messages/drop", schema.Count)
def drop_thread(ctx: Ctx, task_id: TaskId, given: requests.Paused) -> Json:
    """As `mux messages --drop`."""
    return schema.Count.of(dropped=messages.drop(ctx, task_id, given.other))


@post("/tasks/{id}/answer", schema.Task)
def answer(ctx: Ctx, task_id: TaskId, given: requests.Keys) -> Json:
    """Press keys in the dialog that was shown, and in no other."""
    panes.answer(ctx, task_id, given.dialog, given.keys)
    return show(ctx, task_id)


@post("/tasks/{id}/comments", list[schema.Comment])
def comment(ctx: Ctx, task_id: TaskId, given: requests.NewComment) -> list[Json]:
    """Comment on a line or a file of the diff. It is kept until the comments are sent."""
    ws, changes = ctx.refreshed(), mux.commands.diff.current(ctx, task_id)
    old, new = sides = given.sides or (changes.old, changes.new)
    place = diffs.locate(ws, sides, given.path, given.line, given.removed, given.digest)
    comments.comment(ctx, task_id, *place, given.text, written_on=old if given.removed else new)
    return list_comments(ctx, task_id, given)


@post("/tasks/{id}/comments/edit", list[schema.Comment])
def edit_comment(ctx: Ctx, task_id: TaskId, given: requests.Rewording) -> list[Json]:
    """Reword a comment, or delete it."""
    comments.reword(ctx, task_id, given.comment, given.text)
    return list_comments(ctx, task_id, requests.Sides())


@post("/tasks/{id}/comments/send", schema.Receipt)
def send_comments(ctx: Ctx, task_id: TaskId, given: requests.Word) -> Json:
    """Send the agent the comments, as one message."""
    sent = comments.send_comments(ctx, task_id, given.text, shown=given.comments, urgent=given.now)
    return schema.Receipt.of(sent)


@post("/tasks/{id}/review", schema.Task)
def review(ctx: Ctx, task_id: TaskId, given: requests.Votes) -> Json:
    """As `mux review`. It answers once all have voted. A no is no failure: see its `review`."""
    mux.commands.review.review(ctx, task_id, cache=given.cache)
    return show(ctx, task_id)


@post("/tasks/{id}/findings/dismiss", schema.Task)
def dismiss(ctx: Ctx, task_id: TaskId, given: requests.Dismissal) -> Json:
    """As `mux review --dismiss` or, with `undo`, `--reopen`."""
    dismissed, reopened = ([], [given.finding]) if given.undo else ([given.finding], [])
    mux.commands.review.dismiss(ctx, task_id, dismissed, reopened)
    return show(ctx, task_id)


@post("/tasks/{id}/findings/send", schema.Count)
def send_findings(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux review --send`, for work that has been reviewed."""
    return schema.Count.of(sent=len(mux.commands.review.send_findings(ctx, task_id)))


@post("/tasks/{id}/sync", schema.Outcome)
def sync(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux sync`. Conflicts that went to the agent are no failure."""
    done = mux.commands.sync.sync(ctx, task_id)
    return schema.Outcome.of(ctx.card(task_id), result=str(done))


@post("/tasks/{id}/send-back", schema.Outcome)
def send_back(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux send-back`."""
    result = mux.commands.sync.send_back(ctx, task_id)
    return schema.Outcome.of(ctx.card(task_id), result=result)


@post("/tasks/{id}/dev", schema.Task)
def start_dev(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux dev`. It answers once the server listens, or after half a minute."""
    mux.commands.dev.start(ctx, task_id)
    mux.commands.dev.wait(ctx, task_id)
    return show(ctx, task_id)


@post("/tasks/{id}/dev/stop", schema.Task)
def stop_dev(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux dev --stop`."""
    mux.commands.dev.stop(ctx, task_id)
    return show(ctx, task_id)


@post("/tasks/{id}/files/read", schema.Task)
def mark_diff_read(ctx: Ctx, task_id: TaskId, given: requests.ReadDiff) -> Json:
    """Note that the user has been shown this diff, as `mux diff` does."""
    mux.commands.diff.mark_seen(ctx, task_id, given.to)
    return show(ctx, task_id)


@post("/tasks/{id}/merge/preview", schema.MergePreview)
def preview_merge(ctx: Ctx, task_id: TaskId, given: requests.Previewing) -> Json:
    """What a merge with these choices would do now. It changes nothing."""
    return schema.MergePreview.of(preview(ctx, Merge(task_id=task_id, **dict(given))))


@post("/tasks/{id}/merge", schema.Outcome)
def merge(ctx: Ctx, task_id: TaskId, given: requests.Merge) -> Json:
    """As `mux merge`. It answers once the work has landed, or has failed to."""
    wanted = Merge(task_id=task_id, read=given.seen, **given.model_dump(exclude={"seen"}))
    if isinstance(outcome := mux.commands.merge.merge(ctx, [wanted])[task_id], MuxError):
        raise outcome
    return schema.Outcome.of(ctx.card(task_id), result=outcome, code=0)


@post("/tasks/{id}/discard", schema.Discarded)
def discard(ctx: Ctx, task_id: TaskId) -> Json:
    """As `mux discard`."""
    done = mux.commands.discard.discard(ctx, task_id)
    return schema.Discarded.of(ctx.card(task_id), operation=done and done.operation)


@post("/undo", schema.Outcome)
def undo(ctx: Ctx, given: requests.Undo) -> Json:
    """As `mux undo`."""
    done = mux.commands.undo.undo(ctx, given.operation, check=given.check)
    return schema.Outcome.of(done.card, result=done.result)

"""Every route of the API. Each calls what its command calls, and decides nothing."""

import os
import time
from dataclasses import replace
from typing import Any

from mux.agents import catalog
from mux.errors import BadInput, MuxError
from mux.merge import discards, feedback, preflight, queue, submit
from mux.messaging import threads
from mux.model import CLOSED, STARTED, UNSTARTED, Message, Spec
from mux.model.journal import QUIET_KINDS
from mux.review import comments, diff_reader, findings, review_loop, review_run
from mux.review.patch import files_between
from mux.runs import dialog_keys, interact
from mux.runs import start as starting
from mux.runs import stop as stopping
from mux.tasks import cards
from mux.views import inbox, merge_preview, schema, stats, timeseries
from mux.web import diffs, openapi, requests
from mux.web.feed import Client
from mux.web.routes import Call, Table
from mux.worktrees import bases
from mux.worktrees.changes import Changes, changes_of, mark_seen

ROUTES = Table()
get, post = ROUTES.get, ROUTES.post
Json = dict[str, Any]


@get("/openapi.json", Json)
def description(_call: Call) -> Json:
    """This description."""
    return openapi.describe(ROUTES)


@get("/session", schema.Session)
def session(call: Call) -> Json:
    """The repository's name, the server's clock, and whether the token is read-only."""
    return {"repository": call.ws.root.name, "read_only": not call.may_change, "time": time.time()}


@get("/events", None)
def events(call: Call, given: requests.Following) -> Client:
    """Server-sent events. A `log` event is a line of `mux log --all --json`, and has its id."""
    newest = call.ws.board.events.cursor()
    terminals = frozenset(map(int, filter(None, given.terminals.split(","))))
    cursor = newest if given.after is None else min(given.after, newest)
    return Client(cursor, given.board, terminals)


@get("/tasks", list[schema.Task])
def ls(call: Call, given: requests.Listing) -> list[Json]:
    """As `mux ls`."""
    states = (*UNSTARTED, *STARTED, *(CLOSED if given.all else ()))
    return schema.Task.each(call.ws.board.cards(*states))


@get("/tasks/{id}", schema.Task)
def show(call: Call) -> Json:
    """As `mux show`."""
    return schema.Task.of(call.ws.board.card(call.id))


@get("/inbox", list[schema.InboxEntry])
def list_inbox(call: Call) -> list[Json]:
    """As `mux inbox`."""
    return schema.InboxEntry.each(inbox.entries(call.ws))


@get("/log", list[schema.Event])
def log(call: Call, given: requests.Log) -> list[Json]:
    """As `mux log`."""
    without = () if given.all else QUIET_KINDS
    found = call.ws.board.events.since(0, given.task, given.n, without)
    return schema.Event.each(found)


@get("/stats", schema.Stats)
def get_stats(call: Call) -> Json:
    """As `mux stats`."""
    return schema.Stats.of(stats.gather(call.ws))


@get("/spending", schema.Spending)
def spending(call: Call, given: requests.Periods) -> Json:
    """Tokens and cost, by period and agent."""
    since = time.time() - 24 * given.step if given.since is None else given.since
    return timeseries.spending(call.ws, since, given.step)


@get("/timeline", schema.Timeline)
def timeline(call: Call, given: requests.Period) -> Json:
    """Each task's spells of one status, and its merges, discards and undos."""
    return timeseries.timeline(call.ws, time.time() - 3600 * given.hours)


@get("/choices", schema.Choices)
def choices(call: Call) -> Json:
    """The installed agents, what a new task would get, and how work is reviewed and lands."""
    config = call.ws.sources.load()
    return {
        "agents": catalog.installed(config, os.environ),
        "agent": catalog.default_name(config, os.environ),
        "base": bases.default_base(call.ws, config.base),
        "reviewers": config.review.voters,
        "gate": bool(config.review.voters and config.review.gate),
        "land": config.land,
    }


@get("/operations", list[schema.Operation])
def undoable(call: Call) -> list[Json]:
    """As `mux undo --list`."""
    return schema.Operation.each(call.ws.board.operations.undoable())


@get("/tasks/{id}/screen", schema.Screen)
def peek(call: Call, given: requests.Peek) -> Json:
    """As `mux peek`."""
    return {
        "id": call.id,
        "screen": interact.plain_screen(interact.peek(call.ws, call.id, given.n)),
    }


@get("/tasks/{id}/dialog", schema.Question)
def dialog(call: Call) -> Json:
    """The agent's screen, and the mark of the dialog on it."""
    screen, shown = dialog_keys.look(call.ws, call.id)
    return {"id": call.id, "screen": interact.plain_screen(screen), "dialog": shown and shown.mark}


@get("/tasks/{id}/diff", schema.Diff)
def diff(call: Call) -> Json:
    """As `mux diff`."""
    changes = changes_of(call.ws, call.id)
    git, ends = call.ws.git, (changes.old, changes.new)
    return schema.Diff.of(changes, id=call.id, files=list(git.changed(*ends)), diff=git.diff(*ends))


@get("/tasks/{id}/files", schema.FileDiff)
def files(call: Call, given: requests.Reviewing) -> Json:
    """The diff by file and line. Lock files and very long ones are folded."""
    changes = changes_of(call.ws, call.id)
    found = files_between(call.ws.git, changes.old, changes.new)
    return schema.FileDiff.of(changes, id=call.id, files=diffs.shown(found, given.file))


@get("/tasks/{id}/comments", list[schema.Comment])
def list_comments(call: Call) -> list[Json]:
    """The comments that have not been sent."""
    return schema.Comment.each(call.ws.board.comments.of_task(call.id))


@get("/tasks/{id}/messages", list[schema.Thread])
def messages(call: Call) -> list[Json]:
    """As `mux messages`."""
    return schema.Thread.each(threads.of(call.ws, call.id))


@get("/tasks/{id}/context", list[schema.Reading])
def context(call: Call) -> list[Json]:
    """How full the context was, over time."""
    return timeseries.context(call.ws, call.id)


@post("/tasks", schema.Task)
def add(call: Call, given: requests.NewTask) -> Json:
    """As `mux add` or, with `start`, as `mux new`."""
    ws, spec = call.ws, Spec(**given.model_dump(exclude={"start", "after", "backlog"}))
    if given.start and (given.after or given.backlog):
        raise BadInput("a task that starts now cannot wait", "Leave out `after` and `backlog`.")
    if given.start:
        task = starting.new(ws, ws.config(), call.actor, spec, os.environ)
    else:
        draft = cards.Draft(spec, given.after, backlog=given.backlog)
        (task,) = cards.add(ws, ws.config(), call.actor, [draft])
    return schema.Task.of(ws.board.card(task.id))


@post("/tasks/{id}/start", schema.Task)
def start(call: Call) -> Json:
    """As `mux start`."""
    starting.start(call.ws, call.ws.config(), call.actor, call.id, os.environ)
    return show(call)


@post("/tasks/{id}/stop", schema.Task)
def stop(call: Call) -> Json:
    """As `mux stop`."""
    stopping.stop(call.ws, call.actor, call.id)
    return show(call)


@post("/tasks/{id}/resume", schema.Task)
def resume(call: Call) -> Json:
    """As `mux resume`, for a task that is not done."""
    starting.resume(call.ws, call.ws.config(), call.actor, call.id, os.environ)
    return show(call)


@post("/tasks/{id}/compact", schema.Task)
def compact(call: Call) -> Json:
    """As `mux compact`."""
    interact.request_compaction(call.ws, call.ws.sources.load(), call.actor, call.id, os.environ)
    return show(call)


@post("/tasks/{id}/send", schema.Receipt)
def send(call: Call, given: requests.Text) -> Json:
    """As `mux send`."""
    config = call.ws.sources.load()
    return _receipt(interact.send(call.ws, config, call.actor, call.id, given.text, os.environ))


@post("/tasks/{id}/messages/read", schema.Task)
def mark_read(call: Call, given: requests.Read) -> Json:
    """Take the task's messages out of the inbox. A question stays there."""
    threads.mark_read(call.ws, call.actor, call.id, given.up_to)
    return show(call)


@post("/tasks/{id}/messages/resume", schema.Count)
def resume_thread(call: Call, given: requests.Paused) -> Json:
    """As `mux messages --resume`."""
    return {"queued": threads.resume(call.ws, call.actor, call.id, given.other)}


@post("/tasks/{id}/messages/drop", schema.Count)
def drop_thread(call: Call, given: requests.Paused) -> Json:
    """As `mux messages --drop`."""
    return {"dropped": threads.drop(call.ws, call.actor, call.id, given.other)}


@post("/tasks/{id}/answer", schema.Task)
def answer(call: Call, given: requests.Keys) -> Json:
    """Press keys in the dialog that was shown, and in no other."""
    dialog_keys.answer_marked(call.ws, call.actor, call.id, given.dialog, given.keys)
    return show(call)


@post("/tasks/{id}/comments", list[schema.Comment])
def comment(call: Call, given: requests.NewComment) -> list[Json]:
    """Comment on a line or a file of the diff. It is kept until the comments are sent."""
    changes = changes_of(call.ws, call.id)
    file, line = diffs.locate(files_between(call.ws.git, changes.old, changes.new), given)
    comments.put(call.ws, call.actor, call.id, file.path, line, given.text)
    return list_comments(call)


@post("/tasks/{id}/comments/edit", list[schema.Comment])
def edit_comment(call: Call, given: requests.Rewording) -> list[Json]:
    """Reword a comment, or delete it."""
    old = call.ws.board.comments.find(given.comment)
    if old is None or old.task_id != call.id:
        raise MuxError(f"task {call.id} has no comment {given.comment}", "It may have been sent.")
    comments.put(call.ws, call.actor, call.id, old.path, None, given.text, instead_of=old)
    return list_comments(call)


@post("/tasks/{id}/comments/send", schema.Receipt)
def send_comments(call: Call, given: requests.Word) -> Json:
    """Send the agent all comments, as one message."""
    config = call.ws.sources.load()
    return _receipt(comments.send(call.ws, config, call.actor, call.id, given.text, os.environ))


@post("/tasks/{id}/review", schema.Task)
def review(call: Call, given: requests.Votes) -> Json:
    """As `mux review`. It answers once all have voted. A no is no failure: see its `review`."""
    review_run.review(call.ws, call.ws.config(), call.actor, call.id, os.environ, cache=given.cache)
    return show(call)


@post("/tasks/{id}/findings/dismiss", schema.Task)
def dismiss(call: Call, given: requests.Dismissal) -> Json:
    """As `mux review --dismiss` or, with `undo`, `--reopen`."""
    findings.dismiss(call.ws, call.ws.config(), call.actor, call.id, given.finding, undo=given.undo)
    return show(call)


@post("/tasks/{id}/findings/send", schema.Count)
def send_findings(call: Call) -> Json:
    """As `mux review --send`, for work that has been reviewed."""
    return {
        "sent": len(review_loop.send(call.ws, call.ws.config(), call.actor, call.id, os.environ))
    }


@post("/tasks/{id}/sync", schema.Outcome)
def sync(call: Call) -> Json:
    """As `mux sync`. Conflicts that went to the agent are no failure."""
    done = feedback.send_back(call.ws, call.ws.config(), call.actor, call.id, os.environ)
    return show(call) | {"result": str(done)}


@post("/tasks/{id}/files/read", schema.Task)
def mark_diff_read(call: Call, given: requests.ReadDiff) -> Json:
    """Note that the user has been shown this diff, as `mux diff` does."""
    mark_seen(call.ws, call.actor, call.id, Changes("", given.to))
    return show(call)


@post("/tasks/{id}/merge/preview", schema.MergePreview)
def preview_merge(call: Call, given: requests.Previewing) -> Json:
    """What a merge with these choices would do now. It changes nothing."""
    ws, options = call.ws, preflight.Options(**given.model_dump(exclude={"read"}))
    return schema.MergePreview.of(
        merge_preview.of(ws, ws.config(), call.id, options, read=given.read)
    )


@post("/tasks/{id}/merge", schema.Outcome)
def merge(call: Call, given: requests.Merge) -> Json:
    """As `mux merge`. It answers once the work has landed, or has failed to."""
    ws, result = call.ws, "is done already"
    chosen = given.model_dump(exclude={"seen", "preview"})
    options = preflight.Options(**chosen, seen=given.seen is not None)
    if given.preview is not None:
        now = merge_preview.of(ws, ws.config(), call.id, options)
        merge_preview.require_same(now, given.preview)
        options = replace(options, shown=now.tree)
    if given.seen is not None and ws.board.tasks.get(call.id).worktree:
        diff_reader.pin(ws, call.actor, diff_reader.TaskDiff(call.id, Changes("", given.seen), []))
    if asked := submit.request(ws, ws.config(), call.actor, call.id, os.environ, options):
        (row,) = queue.wait_for(ws, [asked])
        if failure := queue.failure_of(row):
            raise failure
        result = row.result
    return show(call) | {"result": result, "code": 0}


@post("/tasks/{id}/discard", schema.Discarded)
def discard(call: Call) -> Json:
    """As `mux discard`."""
    operation = discards.discard(call.ws, call.actor, call.id)
    return show(call) | {"operation": operation and operation.id}


@post("/undo", schema.Outcome)
def undo(call: Call, given: requests.Undo) -> Json:
    """As `mux undo`."""
    undone = queue.undo(call.ws, call.actor, given.operation, os.environ, check=given.check)
    return schema.Task.of(call.ws.board.card(undone.task_id)) | {"result": undone.result}


def _receipt(message: Message) -> Json:
    if failure := interact.failure_of(message):
        raise failure
    return schema.Receipt.of(message)

"""Commands that get work out of worktrees: merge, check, conflicts, sync, discard and undo."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mux.cli import output
from mux.cli.root import Session, cli, for_each, json_option, tasks_argument
from mux.errors import BadInput, Conflict, MuxError
from mux.model import Landing, Strategy
from mux.util.text import age, listing
from mux.views import schema

if TYPE_CHECKING:
    from mux.merge.preflight import Options

Command = TypeVar("Command", bound=Callable[..., Any])
no_check_option = click.option("--no-check", is_flag=True, help="Skip the `check` command.")
override_option = click.option(
    "--override", is_flag=True, help="Go ahead without the reviewers' approval. It is recorded."
)


def blocker_options(command: Command) -> Command:
    """`--anyway`, `--include` and `--exclude`."""
    options = (
        click.option("--anyway", is_flag=True, help="Pass the merge blockers. It is recorded."),
        click.option(
            "--include", multiple=True, metavar="PATH", help="Take in a path that is left out."
        ),
        click.option("--exclude", multiple=True, metavar="PATH", help="Leave a path out."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def require_one_task(chosen: list[int], *paths: str) -> None:
    if paths and len(chosen) > 1:
        raise BadInput("--include and --exclude are for one task", "Merge that task by itself.")


@cli.command()
@tasks_argument
@click.option("--all", "everything", is_flag=True, help="Merge every task in review.")
@click.option("--squash", is_flag=True, help="One commit a task. The default.")
@click.option("--rebase", is_flag=True, help="The agent's own commits, on top of the target.")
@click.option("--no-ff", is_flag=True, help="The agent's own commits, and a merge commit.")
@click.option("-m", "--message", help="The commit message. Default: the task's own.")
@click.option("--into", metavar="BRANCH", help="Land on this branch instead of the task's base.")
@click.option("--keep", is_flag=True, help="Keep the agent and the worktree, to go on from here.")
@click.option("--seen", is_flag=True, help="Land the work as `mux diff` last showed it to you.")
@click.option("--dry-run", is_flag=True, help="Say what would land, or what conflicts.")
@no_check_option
@override_option
@blocker_options
@json_option
@click.pass_obj
def merge(
    session: Session,
    /,
    task_ids: tuple[int, ...],
    everything: bool,
    message: str | None,
    into: str | None,
    keep: bool,
    seen: bool,
    dry_run: bool,
    no_check: bool,
    override: bool,
    anyway: bool,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    as_json: bool,
    **strategies: bool,
) -> int:
    """Land tasks on their base, if the merged tree passes the check.

    Uncommitted and untracked work is included. Several tasks are checked together; if that fails,
    the culprit is found and the others land. The exit code is the first failure's: 4 for a
    conflict, 5 for a failed check or a missing approval, 7 for a merge blocker. With land = "pr",
    this is `mux pr`, unless --into is given. A subtask goes into its parent's worktree instead,
    with no check.
    """
    from mux.merge import preflight, submit
    from mux.tasks import actors

    actors.require_user(session.actor, "merge")
    named = [Strategy(name.replace("_", "-")) for name, given in strategies.items() if given]
    if len(named) > 1:
        raise BadInput(f"--{named[0]} and --{named[1]} rule each other out", "Give one of them.")
    if everything and task_ids:
        raise BadInput("there are both task ids and `--all`", "Give one of them.")
    ws = session.recovered()
    chosen = submit.in_review(ws) if everything else session.tasks(task_ids)
    if not chosen:
        output.note("no task is in review")
    require_one_task(chosen, *include, *exclude)
    strategy = named[0] if named else Strategy.SQUASH
    options = preflight.Options(
        message,
        into,
        keep,
        not no_check,
        strategy,
        seen=seen,
        override=override,
        anyway=anyway,
        include=[*include],
        exclude=[*exclude],
    )
    if dry_run:
        return report(session, chosen, dict(submit.dry_run(ws, chosen, options)), as_json)
    return report(session, chosen, through_the_queue(session, chosen, options), as_json)


@cli.command()
@tasks_argument
@json_option
@click.pass_obj
def check(session: Session, task_ids: tuple[int, ...], as_json: bool) -> int:
    """Run the check on what a merge would land, and land nothing.

    The card shows the verdict until the work changes, and a merge of the same tree does not run
    the check again. Exits 4 for a conflict, 5 for a failed check.
    """
    from mux.merge import preflight

    ws, chosen = session.recovered(), session.tasks(task_ids)
    if not ws.config().check:
        raise BadInput("no check is configured", f'Put check = "COMMAND" in {ws.sources.private}.')
    outcomes = through_the_queue(session, chosen, preflight.Options(lands=False))
    return report(session, chosen, outcomes, as_json)


def through_the_queue(
    session: Session, chosen: list[int], options: "Options"
) -> dict[int, str | MuxError]:
    from mux.merge import queue, submit

    ws, config = session.ws, session.ws.config()
    outcomes: dict[int, str | MuxError] = dict.fromkeys(chosen, "is done already")
    rows: list[Landing] = []
    with queue.batch_lock(ws):
        for task_id in chosen:
            try:
                if row := submit.request(ws, config, session.actor, task_id, os.environ, options):
                    rows.append(row)
            except MuxError as failure:
                outcomes[task_id] = failure
            except KeyboardInterrupt:
                queue.cancel(ws, rows)
                raise
    for row in queue.wait_for(ws, rows, output.note):
        outcomes[row.task_id] = queue.failure_of(row) or row.result
        for line in [] if row.exit_code else row.hint.splitlines():
            output.note(f"task {row.task_id}: {line}")
    return outcomes


def report(
    session: Session, chosen: list[int], outcomes: dict[int, str | MuxError], as_json: bool
) -> int:
    def tell(task_id: int) -> None:
        if isinstance(outcome := outcomes[task_id], MuxError):
            raise outcome
        if not as_json:
            output.result(f"task {task_id}: {outcome}")

    session.end_try_of_closed_task()
    if as_json:
        output.data(
            [
                schema.Outcome.of(
                    session.ws.board.card(task_id),
                    result=str(outcome),
                    code=getattr(outcome, "exit_code", 0),
                )
                for task_id, outcome in ((task_id, outcomes[task_id]) for task_id in chosen)
            ]
        )
    return for_each(chosen, tell)


@cli.command()
@json_option
@click.pass_obj
def conflicts(session: Session, as_json: bool) -> None:
    """List the tasks that will conflict with each other or with their base.

    Uncommitted work counts. Edits to different parts of one file are no conflict.
    """
    from mux.merge import radar

    ws = session.watched()
    clashes = radar.sweep(ws)
    if as_json:
        output.data(schema.Conflict.each(clashes))
    elif clashes:
        rows = [
            (
                str(c.task_id),
                str(c.other_id or ws.board.tasks.get(c.task_id).target),
                listing(c.files),
            )
            for c in clashes
        ]
        output.table([("TASK", "WITH", "FILES"), *rows])
    else:
        output.note("no conflicts")


@cli.command()
@tasks_argument
@click.option("--all", "everything", is_flag=True, help="Sync every task whose agent is at rest.")
@click.option("--no-send", is_flag=True, help="Tell the agent nothing.")
@json_option
@click.pass_obj
def sync(
    session: Session, task_ids: tuple[int, ...], everything: bool, no_send: bool, as_json: bool
) -> int:
    """Bring the base into a task's worktree, and send a failure back.

    A remote base is fetched first. The agent must be at rest. It is told of any conflict, and of a
    hook or check that the task's last landing failed; that landing is tried again when its turn
    completes. Exits 4 if there are conflicts to resolve.
    """
    from mux.merge import feedback

    if everything and task_ids:
        raise BadInput("there are both task ids and `--all`", "Give one of them.")
    ws, actor, env = session.recovered(), session.actor, os.environ
    config = ws.config()

    def sync_one(task_id: int) -> feedback.SendBackResult | MuxError:
        try:
            return feedback.send_back(ws, config, actor, task_id, env, tell_agent=not no_send)
        except MuxError as failure:
            return failure

    results: list[tuple[int, feedback.SendBackResult | MuxError | None]]
    if not everything:
        results = [(task_id, sync_one(task_id)) for task_id in session.tasks(task_ids)]
    elif not (results := list(feedback.sync_all(ws, config, actor, env, tell_agent=not no_send))):
        output.note("no task has a worktree")
    outcomes: dict[int, str | MuxError] = {}
    for task_id, done in results:
        outcomes[task_id] = (
            done if isinstance(done, MuxError) else str(done or "is busy, and was left as it is")
        )
        if isinstance(done, feedback.SendBackResult) and done.conflicts:
            by_hand = f"Resolve them in {ws.board.tasks.get(task_id).worktree}."
            hint = f"`mux peek {task_id}` shows it at work." if done.sent else by_hand
            outcomes[task_id] = Conflict(f"task {task_id} {done}", hint)
    return report(session, list(outcomes), outcomes, as_json)


@cli.command()
@tasks_argument
@json_option
@click.pass_obj
def discard(session: Session, task_ids: tuple[int, ...], as_json: bool) -> int:
    """Throw tasks away. Their work is saved, and `mux undo` brings it back.

    Open subtasks go with their parent, and come back with it.
    """
    from mux.merge import discards

    ws, chosen = session.recovered(), session.tasks(task_ids)
    results = []

    def act(task_id: int) -> None:
        operation = discards.discard(ws, session.actor, task_id)
        results.append(
            schema.Discarded.of(ws.board.card(task_id), operation=operation and operation.id)
        )
        if as_json:
            return
        if operation:
            saved = discards.summary(ws, operation)
            output.result(
                f"task {task_id}: discarded; {saved}; `mux undo {operation.id}` brings it back"
            )
        else:
            output.result(f"task {task_id}: is discarded already")

    code = for_each(chosen, act)
    session.end_try_of_closed_task()
    if as_json:
        output.data(results)
    return code


@cli.command()
@click.argument(
    "operation_id", metavar="[OPERATION]", type=click.IntRange(1, 2**62), required=False
)
@click.option("--list", "only_list", is_flag=True, help="List what can be undone.")
@click.option("-m", "--message", help="The commit message, if it takes a revert.")
@no_check_option
@json_option
@click.pass_obj
def undo(
    session: Session,
    operation_id: int | None,
    only_list: bool,
    message: str | None,
    no_check: bool,
    as_json: bool,
) -> None:
    """Take back the last merge, discard or rewind, or that operation.

    The worktree comes back whole. A merge that has been built on or pushed is taken back by a
    revert, which must pass the check.
    """
    ws = session.recovered()
    if only_list:
        _list_undoable(session, as_json)
        return
    from mux.merge import queue

    undone = queue.undo(
        ws,
        session.actor,
        operation_id,
        os.environ,
        check=not no_check,
        message=message,
        tell=output.note,
    )
    text = f"task {undone.task_id}: undid the {undone.action}; {undone.facts['result']}"
    session.show(undone.task_id, as_json, text)


def _list_undoable(session: Session, as_json: bool) -> None:
    board = session.ws.board
    rows = [(op, board.tasks.get(op.task_id).title) for op in board.operations.undoable()]
    if as_json:
        output.data(schema.Operation.each(op for op, _ in rows))
    elif rows:
        now = time.time()
        lines = [
            (str(o.id), o.action, age(now - o.created_at), f"{o.task_id} {t}") for o, t in rows
        ]
        output.table([("OPERATION", "ACTION", "AGE", "TASK"), *lines])
    else:
        output.note("there is nothing to undo")

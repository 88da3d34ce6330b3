"""Commands that take work out of worktrees: merge, discard and undo."""

import os
import time

import click

from mux.cli import output
from mux.cli.root import Session, cli, for_each, json_option, tasks_argument
from mux.errors import MuxError
from mux.model import Landing
from mux.text import age

no_check_option = click.option("--no-check", is_flag=True, help="Skip the `check` command.")


def _tell(task_id: int, text: str) -> None:
    output.note(f"task {task_id}: {text}")


@cli.command()
@tasks_argument
@click.option("--squash", is_flag=True, expose_value=False, help="One commit a task. The default.")
@click.option("-m", "--message", help="The commit message. Default: the task's title.")
@click.option("--into", metavar="BRANCH", help="Land on this branch instead of the task's base.")
@click.option("--keep", is_flag=True, help="Keep the agent and the worktree, to go on from here.")
@click.option("--dry-run", is_flag=True, help="Say what would land, or what conflicts.")
@no_check_option
@json_option
@click.pass_obj
def merge(
    session: Session,
    task_ids: tuple[int, ...],
    message: str | None,
    into: str | None,
    keep: bool,
    dry_run: bool,
    no_check: bool,
    as_json: bool,
) -> int:
    """Land tasks on their base, if the merged tree passes the check.

    Uncommitted and untracked work is included. All that can land does; the exit code is the
    first failure's: 4 for a conflict, 5 for a failed check.
    """
    from mux.landing import merging, queue
    from mux.tasks import actors

    actors.require_user(session.actor, "merge")
    ws, chosen = session.recovered(), session.tasks(task_ids)
    config = ws.config()
    options = merging.Options(message, into, keep, check=not no_check)
    outcomes: dict[int, str | MuxError | Landing] = {}
    for task_id in chosen:
        try:
            if dry_run:
                outcomes[task_id] = merging.rehearse(ws, task_id, options)
            else:
                queued = merging.request(ws, config, session.actor, task_id, os.environ, options)
                outcomes[task_id] = queued or "is done already"
        except MuxError as failure:
            outcomes[task_id] = failure
    landings = [outcome for outcome in outcomes.values() if isinstance(outcome, Landing)]
    for landing in queue.see_through(ws, landings, _tell):
        outcomes[landing.task_id] = queue.failure_of(landing) or landing.result
        for line in [] if landing.exit_code else landing.hint.splitlines():
            _tell(landing.task_id, line)

    def tell_outcome(task_id: int) -> None:
        if isinstance(outcome := outcomes[task_id], MuxError):
            raise outcome
        if not as_json:
            output.result(f"task {task_id}: {outcome}")

    if as_json:
        output.data(
            [
                ws.board.card(task_id).as_json()
                | {"result": str(outcome), "code": getattr(outcome, "exit_code", 0)}
                for task_id, outcome in outcomes.items()
            ]
        )
    return for_each(chosen, tell_outcome)


@cli.command()
@tasks_argument
@json_option
@click.pass_obj
def discard(session: Session, task_ids: tuple[int, ...], as_json: bool) -> int:
    """Throw tasks away. Their work is saved, and `mux undo` brings it back."""
    from mux.landing import discarding

    ws, chosen = session.recovered(), session.tasks(task_ids)
    results = []

    def act(task_id: int) -> None:
        operation = discarding.discard(ws, session.actor, task_id)
        results.append(ws.board.card(task_id).as_json() | {"operation": operation and operation.id})
        if as_json:
            return
        if operation:
            saved = discarding.summary(ws, operation)
            output.result(
                f"task {task_id}: discarded; {saved}; `mux undo {operation.id}` brings it back"
            )
        else:
            output.result(f"task {task_id}: is discarded already")

    code = for_each(chosen, act)
    if as_json:
        output.data(results)
    return code


@cli.command()
@click.argument(
    "operation_id", metavar="[OPERATION]", type=click.IntRange(1, 2**62), required=False
)
@click.option("--list", "only_list", is_flag=True, help="List what can be undone.")
@no_check_option
@json_option
@click.pass_obj
def undo(
    session: Session, operation_id: int | None, only_list: bool, no_check: bool, as_json: bool
) -> None:
    """Take back the last merge or discard, or that operation.

    The worktree comes back whole. A merge that has been built on or pushed is taken back by a
    revert, which must pass the check.
    """
    ws = session.recovered()
    if only_list:
        _list_undoable(session, as_json)
        return
    from mux.landing import queue

    undone = queue.undo(ws, session.actor, operation_id, os.environ, check=not no_check, tell=_tell)
    text = f"task {undone.task_id}: undid the {undone.action}; {undone.facts['result']}"
    session.show(undone.task_id, as_json, text)


def _list_undoable(session: Session, as_json: bool) -> None:
    board = session.ws.board
    rows = [(op, board.tasks.get(op.task_id).title) for op in board.operations.undoable()]
    if as_json:
        output.data(
            [
                {"id": op.id, "action": op.action, "task": op.task_id, "at": op.created_at}
                for op, _ in rows
            ]
        )
    elif rows:
        now = time.time()
        lines = [
            (str(o.id), o.action, age(now - o.created_at), f"{o.task_id} {t}") for o, t in rows
        ]
        output.table([("OPERATION", "ACTION", "AGE", "TASK"), *lines])
    else:
        output.note("there is nothing to undo")

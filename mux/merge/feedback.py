"""Sends a task's agent the conflict, failed check or other reason its work cannot land."""

import time
from collections.abc import Mapping

from mux.agents import environment
from mux.config.schema import Config
from mux.errors import MuxError
from mux.merge import base_sync, messages, radar
from mux.model import (
    Actor,
    Card,
    CheckStatus,
    Fault,
    FeedbackKind,
    FlagKind,
    Landing,
    LandingEvent,
    Task,
)
from mux.model.syncs import SendBackResult, Synced
from mux.pulls import poll
from mux.runs.send_back import Feedback, accepts_messages, send_to_agent
from mux.util.text import LABEL, last_lines, listing, one_line, plain
from mux.workspace import Workspace
from mux.worktrees import bases, remote_bases
from mux.worktrees.conflicts import FOR_MARKERS, FOR_UNMARKED, FOR_UNMARKED_IN_SANDBOX, FOR_UNMERGED

_OUTPUT_LINES, _OUTPUT_CHARACTERS, _FILES = 80, 8000, 100


def sync_and_tell(
    ws: Workspace,
    config: Config,
    actor: Actor,
    task_id: int,
    env: Mapping[str, str],
    *,
    tell_agent: bool = True,
    fetch: bool = True,
) -> SendBackResult:
    """Sync the task, and tell its agent why it cannot land. Needs the send-back lock."""
    board = ws.board
    card = board.card(task_id)
    failed = failure_to_fix(ws, card)
    if failed and failed.fault is Fault.MESSAGE:
        # Ask only if the user gave no message, and mux can read the agent's replies.
        failed = failed if not failed.message and board.turns.any_with_reply(task_id) else None
    synced = None
    # Sync only if the failure was on the task's own base. Another branch is never merged in.
    base = card.task.base or ""
    if failed and failed.fault in (Fault.BLOCKER, Fault.MESSAGE):
        pass  # No sync: the base is not the cause, and an open git command could block one.
    elif not failed or _is_base(ws, base, failed.target):
        clean = environment.for_worktree(ws, env)
        if fetch:
            remote_bases.refresh(ws, failed.target if failed else base, env)
        poll.fetch_branch(ws, task_id, clean)
        synced = base_sync.sync(ws, actor, task_id, clean, failed.target if failed else None)
        radar.scan(ws)
    elif failed.fault is Fault.CONFLICT:
        raise MuxError(
            f"task {task_id} conflicts with `{failed.target}`, which is not its base",
            f"Start a task with `--base {failed.target}` that makes the same change.",
        )
    conflicts = synced.conflicts if synced else []
    fault = Fault.CONFLICT if conflicts else failed.fault if failed else None
    if fault is None or (fault is Fault.CONFLICT and not conflicts):
        if failed or card.task.flag_of(FlagKind.CONFLICTS):
            fixed = [FlagKind.LANDING_FAILED] if failed else []
            with board.transaction():
                board.tasks.unflag(task_id, FlagKind.CONFLICTS, *fixed)
                board.events.add(task_id, actor, "synced", "no conflict is left")
        return SendBackResult(synced)
    if not (tell_agent and accepts_messages(config, card)):
        if conflicts and not failed:
            why = one_line(f"has conflicts in {listing(conflicts)}")
            board.tasks.flag(task_id, actor, FlagKind.CONFLICTS, why)
        return SendBackResult(synced)

    text = _message(ws, synced, failed, card.task)
    requeues = bool(failed and not failed.background)  # That check runs again by itself.
    if requeues:
        environment.save(environment.landing_env_file(ws, task_id), env)
    if failed:
        summary = f"the {fault}, round {failed.rounds + 1}"
        feedback = Feedback(FeedbackKind.LANDING, summary, text, failed.rounds)
    else:
        feedback = Feedback(FeedbackKind.CONFLICT, f"the {fault}", text)

    def record() -> bool:
        event = LandingEvent.SEND_BACK
        if not (failed and requeues):
            return True
        return board.landings.apply(failed.id, event, returned_at=time.time())

    send_to_agent(ws, config, actor, task_id, env, feedback, record)
    return SendBackResult(synced, fault, again=requeues)


def _is_base(ws: Workspace, base: str, branch: str) -> bool:
    """Whether `branch` is the base, under its local or its remote name."""
    return branch == base or branch in (bases.local_branch(ws, base), bases.upstream_of(ws, base))


def failure_to_fix(ws: Workspace, card: Card) -> Landing | None:
    """The failed landing that the card is flagged for, or whose check failed on this very work."""
    if flag := card.task.flag_of(FlagKind.LANDING_FAILED):  # Even if a newer flag hides it.
        failed = ws.board.landings.find(flag.landing)
        return failed if failed and failed.fault else None
    last = ws.board.landings.last_for(card.task.id)
    still_fails = card.verdict and card.verdict.result is CheckStatus.FAILED
    return last if still_fails and last and last.fault is Fault.CHECK else None


def _message(ws: Workspace, synced: Synced | None, failed: Landing | None, task: Task) -> str:
    if failed and failed.fault is Fault.MESSAGE:
        return plain(f"{LABEL} {messages.request(ws, task, failed)}")
    parts = [f"{LABEL} Your work cannot land yet."]
    if synced and synced.moved:
        parts[0] += f" The latest `{synced.base}` has been merged into your worktree."
    if synced and synced.with_pull:
        parts[0] += " So has what others pushed to your pull request."
    if synced and synced.conflicts:
        files = [f"- {one_line(path, 1000)}" for path in synced.conflicts]
        more = [f"- and {len(files) - _FILES} more"] if len(files) > _FILES else []
        parts.append("\n".join(["Resolve the conflicts in these files:", *files[:_FILES], *more]))
        if synced.needs_staging:
            parts.append(f"{FOR_MARKERS} {FOR_UNMERGED}")
        else:
            unmarked = FOR_UNMARKED_IN_SANDBOX if task.sandbox else FOR_UNMARKED
            parts.append(
                f"Between the markers, your side comes first and that of `{synced.base}` second."
                f" Keep the intent of both, and leave no marker. {unmarked}"
            )
    if failed and failed.fault is Fault.BLOCKER:
        parts += [f"- {row.text}. {row.fix}" for row in task.blockers if row.for_agent]
        parts.append("If the task needs it as it is, change nothing and say why: the user decides.")
    elif failed and failed.fault is not Fault.CONFLICT:
        command = f" The check is: {failed.check_command}" if failed.fault is Fault.CHECK else ""
        output = last_lines(failed.output, _OUTPUT_LINES)[-_OUTPUT_CHARACTERS:]
        parts.append(f"Fix the cause of this: {failed.result}.{command}")
        parts.append(f"The end of its output:\n{output or '(none)'}")
    parts.append("You need not commit. End your turn when it is done.")
    return plain("\n\n".join(parts))

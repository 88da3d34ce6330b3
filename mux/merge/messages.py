"""The commit messages a landing may use, best first, and the error if hooks refuse them all."""

from collections.abc import Sequence

from mux.agents import commit_proposals
from mux.errors import BadInput, MuxError
from mux.merge.hooks import HookRejection
from mux.model import Landing, Task
from mux.model.commit_messages import CommitMessage, MessageSource, candidate_messages
from mux.tasks import cards
from mux.util.text import last_lines, plain, quoted
from mux.workspace import Workspace
from mux.worktrees import commit_messages, secret_scan

Refusal = tuple[CommitMessage, HookRejection]
_LINES_OF_A_MESSAGE, _LINES_OF_A_HOOK = 12, 25
_MAX_OUTPUT = 8000


class MessageRefused(MuxError):
    """The user's hooks accept the files, but refuse every commit message."""


def require_usable(given: str | None) -> None:
    """Refuse a user's commit message that is empty or invalid."""
    if given is not None:
        cards.check_text(given, "commit message")
        if not given.strip():
            raise BadInput("the commit message is empty", "Give some text, or leave out `-m`.")


def of_landing(ws: Workspace, landing: Landing, tip: str) -> list[CommitMessage]:
    """The messages to try, best first. A message from the user has no fallback."""
    if landing.message:
        return [CommitMessage(MessageSource.USER, landing.message)]
    if landing.undoes:
        return _of_revert(ws, landing)
    task = ws.board.tasks.get(landing.task_id)
    known = commit_messages.published(ws, task.id) if landing.publishes else []
    offered = candidate_messages(
        task,
        from_commits=commit_messages.from_commits(
            ws, task, landing.fork, landing.snapshot, *known, onto=tip
        ),
        from_agent=commit_messages.from_agent(ws, task.id, landing.snapshot),
    )
    if landing.summary:
        offered.insert(0, CommitMessage(MessageSource.SUMMARISER, landing.summary))
    supplied = secret_scan.supplied_to(ws, task)
    return [CommitMessage(each.source, secret_scan.hide(each.text, supplied)) for each in offered]


def commit_messages_last(offered: Sequence[CommitMessage]) -> list[CommitMessage]:
    """Put messages taken from the task's commits last, for a commit made beside those."""
    return sorted(offered, key=lambda message: message.source is MessageSource.COMMITS)


def _of_revert(ws: Workspace, landing: Landing) -> list[CommitMessage]:
    """A revert's messages: first in the style of `git revert`, then of Conventional Commits."""
    landed = ws.git.messages("--first-parent", landing.fork, "--not", landing.snapshot)
    subject = list(landed.values())[-1].strip().partition("\n")[0]
    body = "\n".join(f"This reverts commit {commit}." for commit in landed)
    subjects = (f'Revert "{subject}"', f"revert: {subject}")
    return [CommitMessage(MessageSource.REVERT, f"{first}\n\n{body}") for first in subjects]


def request(ws: Workspace, task: Task, failed: Landing) -> str:
    """The prompt that asks the agent for a new commit message only."""
    return (
        "The project's hook has refused every commit message for your work. It has nothing against"
        f" the files.\n\n{failed.output[-_MAX_OUTPUT:]}\n\nReply with a message that it will take,"
        f" {commit_proposals.FORMAT}. Make no commit for this.{commit_proposals.style(ws, task)}"
    )


def fallback_note(refusals: Sequence[Refusal], taken: CommitMessage) -> str:
    """The note for a landing whose best message was refused."""
    names = " and ".join(dict.fromkeys(message.source for message, _ in refusals))
    return f"a hook refused {names}, so it has {taken.source}"


def refused(landing: Landing, refusals: Sequence[Refusal]) -> MessageRefused:
    """The error that lists each message tried, with the hook's output for it."""
    shown = []
    for message, answer in refusals:
        lines = plain(message.text).strip().splitlines()
        text = lines[:_LINES_OF_A_MESSAGE] + ["[cut]"] * (len(lines) > _LINES_OF_A_MESSAGE)
        words = last_lines(answer.failure.output, _LINES_OF_A_HOOK) or "(The hook gave no reason.)"
        shown += ["\n".join([f"Refused, {message.source}:", quoted("\n".join(text)), words])]
    task_id, hook = landing.task_id, refusals[-1][1].hook
    if landing.undoes:
        what, command = f"the revert of task {task_id}", f"mux undo {landing.undoes}"
    else:
        what, command = f"task {task_id}", f"mux {'pr' if landing.publishes else 'merge'} {task_id}"
    return MessageRefused(
        f"the {hook} hook refused the commit message of {what}",
        f"Nothing was changed. Give one that it takes: `{command} -m TEXT`.",
        output="\n\n".join(shown),
    )

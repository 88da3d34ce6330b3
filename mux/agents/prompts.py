"""The texts that mux itself gives an agent."""

import json
import re
from hashlib import sha256
from pathlib import Path

from mux.config.profile import Profile
from mux.model import Task
from mux.util.files import write_private
from mux.util.text import LABEL
from mux.workspace import Workspace

STEERING_FOLDER = "steer"
"""In a run's folder, if its hooks can take messages. hooks/signal.sh has this name too."""
_RESTATED_BRIEF, _RESTATED_MESSAGES = 6000, 3000  # A hook's context is cut at 10,000 characters.


def texts_dir(ws: Workspace, task_id: int) -> Path:
    return ws.task_dir(task_id) / "texts"


def for_work_in_progress(task_brief: str) -> str:
    """The prompt for a new conversation on a task that already has work in its worktree."""
    return (
        f"{LABEL} Work on this task was begun in this folder. See what is there"
        f" (git status, git diff), then go on with it.\n\n{task_brief}"
    )


def continuation(task: Task, after: str) -> str:
    return f"{LABEL} {after} Continue task {task.id} where you left off: {task.title}"


def moved(old: Path, then: str = "") -> str:
    """The prompt for a conversation that goes on in another folder, while its old one is there."""
    return (
        f"{LABEL} This conversation has moved from {old} to your current directory, a git worktree"
        " with this task's work. From now on, read and change files only there, and never in the"
        f" old folder. {then or 'Do nothing now: answer in one line, and wait for the user.'}"
    )


def reopened(task: Task) -> str:
    """The prompt for a new conversation on a task that was finished and then reopened."""
    return (
        f"Task {task.id} was finished and then reopened. Its first request has been carried out:"
        " do not repeat it. Do only what has been asked since."
    )


def restatement(ws: Workspace, task: Task, task_brief: str) -> str:
    """The task and the user's later messages, for after a compaction."""
    if len(task_brief) > _RESTATED_BRIEF:
        whole = save(ws, task.id, task_brief)
        task_brief = f"{task_brief[:_RESTATED_BRIEF]}\n[cut; the whole text is in {whole}]"
    parts = [
        f"{LABEL} The context was compacted. For reference, this is task {task.id}: {task.title}",
        task_brief,
        *later_messages(ws, task),
    ]
    return "\n\n".join(filter(None, parts))


def save_for_hook(run_dir: Path, agent: Profile, text: str) -> None:
    """Save the text that a hook adds to the context after a compaction."""
    write_private(run_dir / "restate", hook_reply(agent, "SessionStart", text))


def hook_reply(agent: Profile, event: str, text: str) -> str:
    """What that hook prints to add the text to the agent's context."""
    return agent.context_reply.replace("{event}", event).replace("{text}", json.dumps(text))


def interrupted(*forgotten: str) -> str:
    """For the next message to an agent that was interrupted before it kept these prompts."""
    heading = f"{LABEL} The message above follows this one, on which you were interrupted:"
    return "\n\n".join([heading, *filter(None, forgotten)]) if any(forgotten) else ""


def later_messages(ws: Workspace, task: Task) -> list[str]:
    """The user's most recent messages to the task, as a heading and paragraphs."""
    later: list[str] = []
    budget = _RESTATED_MESSAGES
    for turn in reversed(ws.board.turns.of_task(task.id)):
        if budget > 0 and (text := turn.prompt.strip()):
            later.insert(0, f"- {text[:budget]}")
            budget -= len(text) + 4
    return ["The user's later messages:", *later] if later else []


def save(ws: Workspace, task_id: int, text: str) -> Path:
    name = sha256(text.encode()).hexdigest()[:12]
    return write_private(texts_dir(ws, task_id) / f"{name}.md", text)


def pointer(ws: Workspace, task_id: int, text: str) -> str:
    """Save a text that is too long to pass, and return a prompt that names its file."""
    return f"{LABEL} Read this file whole, and take it as the message: {save(ws, task_id, text)}"


def padded(text: str, agent: Profile) -> str:
    return f"{text} " if agent.pad and re.search(agent.pad, text[-500:]) else text

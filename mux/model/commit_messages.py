"""The candidate commit messages for a task, in order of preference. Runs no git command."""

import re
from enum import StrEnum
from typing import NamedTuple

from mux.model.tasks import Task
from mux.util.text import LABEL, one_line, plain

_MAX_SUBJECT = 72
_HEADING_MARK = re.compile(r"^#+\s+")


class MessageSource(StrEnum):
    """Where a commit message comes from. The values are shown to the user."""

    USER = "your message"
    SUMMARISER = "the summariser's message"
    COMMITS = "the message of the task's commits"
    TITLE = "the task's title"
    AGENT = "the agent's message"
    PROMPT = "the prompt's first words"
    REVERT = "mux's message for the revert"


class CommitMessage(NamedTuple):
    source: MessageSource
    text: str


def candidate_messages(task: Task, *, from_commits: str, from_agent: str) -> list[CommitMessage]:
    """The candidate messages, best first. Never empty, since a task has a title or a prompt."""
    is_own = has_own_title(task)
    texts = [
        (MessageSource.COMMITS, from_commits),
        (MessageSource.TITLE, task.title if is_own else ""),
        (MessageSource.AGENT, from_agent),
        (MessageSource.PROMPT, first_words(task.prompt)),
        (MessageSource.TITLE, "" if is_own or task.prompt else task.title),
    ]
    return [CommitMessage(source, text) for source, text in texts if text]


def has_own_title(task: Task) -> bool:
    """Whether the title was given explicitly. Cards from older versions do not record that."""
    return task.title_given or bool(task.prompt and task.title != title_from(task.prompt))


def title_from(prompt: str) -> str:
    """The title of a card that was given none."""
    return one_line(_first_line(prompt), _MAX_SUBJECT)


def first_words(prompt: str) -> str:
    """As much of the first line as fits in a subject: a sentence, a clause or whole words."""
    line = one_line(_first_line(prompt), 2 * _MAX_SUBJECT)
    if len(line) <= _MAX_SUBJECT:
        return line
    start = line[: _MAX_SUBJECT + 1]
    clause = re.match(r"(.{20,}?)(?:[.!?] (?=[A-Z])|[。！？])|(.{30,})(?:[,;:] |[，、])", start)
    if clause:
        return clause[1] or clause[2]
    return start.rpartition(" ")[0].rstrip(" ,;:-") or line[:_MAX_SUBJECT]


def _first_line(prompt: str) -> str:
    first = plain(prompt.removeprefix(LABEL)).strip().partition("\n")[0]
    return _HEADING_MARK.sub("", first) or first

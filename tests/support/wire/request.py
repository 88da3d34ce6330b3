"""A call to the model, whichever API carried it."""

import itertools
import json
import re
import shlex
from dataclasses import dataclass, field

SUMMARY = "Earlier work, in short."
# Text that a CLI itself puts among the user's words.
CLI_TEXT = re.compile(
    r"<(system[-_]\w+|local-command-\w+|command-\w+|\w+_context|current_datetime|reminder"
    r"|turn_aborted|qwen:[\w-]+)\b[^>]*>.*?</\1>"
    r"|\[Request interrupted by user[^\]]*\]",
    re.DOTALL,
)
ASKS_FOR_SUMMARY = re.compile(
    r"create a detailed summary of the conversation|CONTEXT CHECKPOINT COMPACTION"
    r"|summary of (the|our) conversation|anchored summary|the (updated )?<state_snapshot>",
)
SIDE_REQUEST = re.compile(r"^(\[SUGGESTION MODE|Generate a concise)", re.MULTILINE)


@dataclass
class Request:
    """`entries` are (role, text) pairs; the role is "user", "model" or "other".

    `tools` holds the names of the parameters of each tool on offer.
    """

    body: dict = field(repr=False)
    entries: list = field(repr=False)
    tools: dict = field(repr=False)
    session: str | None = None
    model: str | None = None
    streams: bool = True
    words_only: bool = False

    @property
    def kind(self):
        """One of "turn", "compaction" and "aside" (such as a title)."""
        if ASKS_FOR_SUMMARY.search(self.news) and SUMMARY not in self._unanswered()[-1][1]:
            return "compaction"
        return "turn" if self.tools and not SIDE_REQUEST.search(self.news) else "aside"

    @property
    def text(self):
        """The whole conversation as the model saw it."""
        return "\n".join(text for _, text in self.entries)

    @property
    def news(self):
        """All that came after the model's last reply: messages, hook context and tool results."""
        return "\n".join(text for _, text in self._unanswered())

    @property
    def messages(self):
        """The part of `news` that was typed or passed to the CLI as a prompt."""
        typed = (text for role, text in self._unanswered() if role == "user")
        texts = (CLI_TEXT.sub("", text).strip() for text in typed)
        return [text for text in texts if text and SUMMARY not in text]

    def _unanswered(self):
        newest_first = reversed(self.entries)
        return list(itertools.takewhile(lambda entry: entry[0] != "model", newest_first))[::-1]

    def call(self, step):
        """The name and the arguments of a scripted tool call, in this CLI's own terms."""
        name, given = step["name"], step["input"]
        if name in self.tools or name not in ("Bash", "Write"):
            return name, given
        if name == "Write" and "write_file" in self.tools and "contents" in self.body:  # Gemini
            return "write_file", given
        if name == "Write":
            text, path = shlex.quote(given["content"]), shlex.quote(given["file_path"])
            given = {"command": f"printf %s {text} >{path}"}
        if "input" in self.body:  # The Responses API.
            return "exec_command", {"cmd": given["command"], "yield_time_ms": 30_000}
        # A shell that is not on offer is called all the same, as a stubborn model would.
        name = "run_shell_command" if "read_file" in self.tools else "bash"
        wants_reason = "description" in self.tools.get(name, ())
        return name, given | ({"description": "A scripted command"} if wants_reason else {})


def texts(content):
    """Yield the text in a string or a list of content blocks, however it is nested."""
    if isinstance(content, str):
        yield content
    else:
        for block in content or []:
            yield from texts(block.get("text", block.get("content")))


def stream(events):
    """Server-sent events, named after their `type` if they have one."""
    frames = (
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    return "text/event-stream", "".join(frames)


def document(value):
    return "application/json", json.dumps(value)

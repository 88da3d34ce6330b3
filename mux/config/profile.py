"""Every key of an agent's profile. Their docstrings are the text of the reference."""

import re
from typing import Annotated, Literal

from pydantic import Field

from mux.config.values import (
    Command,
    PaneKey,
    Pattern,
    Seconds,
    Section,
    Threshold,
    Tokens,
    Variables,
)

SignalKind = Literal[
    "ready", "cleared", "prompt", "working", "boundary", "waiting", "idle", "completed",
    "interrupted", "failed", "paused", "limited", "halted", "compacting", "compacted",
    "compact_failed", "answered", "usage", "retrying", "compacting_aside", "said",
    "stopping", "pausing", "ended", "continued", "queued", "dequeued", "hook_left_running",
    "background_began", "background_ended", "tool",
]  # fmt: skip


class ScreenPatterns(Section):
    """How to read an agent's screen. Only its live area, at the bottom, is searched."""

    input: Pattern | None = None
    """The start of the input line, up to where your text begins. With a group named `text` around
    your text, the whole input box, which may span several lines."""
    hint: Pattern | None = None
    """Placeholder text in the input box, which counts as empty. Dim and grey text always does."""
    above: Annotated[int, Field(ge=0)] = 0
    """A number: how many lines above the box are searched for `busy`."""
    busy: Pattern | None = None
    """What shows only during a turn."""
    dialog: Pattern | None = None
    """What shows only in a dialog."""
    notice: Pattern | None = None
    """What looks like a dialog and asks nothing, such as a countdown that Escape cancels."""
    limit_dialog: Pattern | None = None
    """A dialog about a used-up plan, if no hook or log reports that. It may name the reset time."""
    retrying: Pattern | None = None
    """What shows, in the four lines above the box too, while the CLI waits out a rate limit."""
    compact_failed: Pattern | None = None
    """The message of a failed compaction."""
    background: Pattern | None = None
    """What shows below the box while background work can still wake the agent."""
    busy_title: Pattern | None = None
    """What the pane's title shows only during a turn."""
    ready_title: Pattern | None = None
    """The title with which the CLI says that a turn has ended, after all of its hooks."""
    dialog_title: Pattern | None = None
    """What the pane's title shows only in a dialog."""

    @property
    def is_boxed(self) -> bool:
        return "text" in re.compile(self.input or "").groupindex


class UsageFields(Section):
    """The payload fields that hold usage. Of several reports with one `key`, the largest counts."""

    key: str
    """Identifies a report, and may hold `{field}`. Of several with one key, the largest counts."""
    input: list[str] = []
    """The fields that add up to the input tokens."""
    output: list[str] = []
    """The fields that add up to the output tokens."""
    cost: str | None = None
    """The field with the cost in US dollars."""
    restarts: bool = False
    """Whether a lower cost in a new run means that the total has begun again."""


class QuotaFields(Section):
    """The fields, of any hook's payload or row of the log, that describe one window of a quota."""

    used: str
    """The field with the percentage that is used."""
    resets_at: str
    """The field that says when it resets, in seconds since 1970."""
    minutes: str | Annotated[int, Field(gt=0)]
    """The field with its length in minutes, or a number."""
    when: dict[str, Pattern] = {}
    """As for a rule."""


class Rule(Section):
    """What a hook's payload or a row of a log means. Fields are named by paths, like `a.b`."""

    event: str | None = None
    """The CLI's name for the hook. Without one, the rule applies to all."""
    when: dict[str, Pattern] = {}
    """A table of fields, each with a regular expression that must match it whole."""
    has: str | None = None
    """A field that must not be empty."""
    signal: SignalKind | None = None
    """What it means to mux, such as `"prompt"` or `"completed"`. Without one, it is ignored."""
    text: str = ""
    """The signal's text. `{field}` stands for a field, and `{call}` for the tool call."""
    asks: Literal["approval", "question"] | None = None
    """With the signal `"waiting"`: whether the dialog is an `"approval"` or a `"question"`."""
    used: list[str] = []
    """The fields that add up to the tokens in the context."""
    estimate: bool = False
    """Whether `used` is only the CLI's guess after a compaction."""
    window: str | Tokens | None = None
    """The field with the size of the context window, or a number."""
    until: str | None = None
    """The field that says when a rate limit ends, in seconds since 1970."""
    spent: UsageFields | None = None
    """The fields that say what was spent."""
    matcher: str | None = None
    """For an adapter: the hook's matcher."""
    reply: list[Literal["restate", "remind", "halt", "steer"]] = []
    """For an adapter: what the hook answers, out of `"restate"`, `"remind"`, `"halt"` and
    `"steer"`."""


class Profile(Section):
    """How to launch, resume, hear from, talk to and compact one CLI."""

    command: Command | None = None
    """The program and its arguments, which no shell reads. `{prompt}` stands for the prompt, and
    `{prompt_file}` for a file that holds it. With neither, the prompt is pasted."""
    resume: Command | None = None
    """The command that continues a conversation. Default: `command` again, with a prompt that says
    that work has begun."""
    compact: str | None = None
    """What to type to compact the context."""
    interrupt: list[PaneKey] = ["Escape"]
    """The keys that end a turn, by their tmux names, such as `["C-c"]`."""
    clear_draft: list[PaneKey] = []
    """The keys that empty the input box, if an interrupt can put the prompt back there."""
    forgets_interrupted_turn: bool = False
    """Whether an interrupt can take the whole turn out of the conversation."""
    compact_at: Threshold | None = None
    """This agent's own threshold for compaction."""
    window: Annotated[int, Field(gt=0)] | None = None
    """How many tokens fit in the context, if the agent does not say."""
    prompt_args: list[str] = []
    """Arguments that pass `{prompt}`, if `command` does not."""
    session_args: list[str] = []
    """Arguments that begin the conversation `{conversation}`."""
    resume_args: list[str] = []
    """Arguments that continue the conversation `{conversation}`."""
    model_args: list[str] = []
    """Arguments for `--model`, with `{model}` for its value."""
    yolo_args: list[str] = []
    """Arguments that turn its prompts off, for `--yolo` and `--sandbox`."""
    read_only_args: list[str] = []
    """Arguments that make it read-only, for `--read-only` and for headless calls."""
    read_only_env: Variables = {}
    """Variables that do the same."""
    resume_keeps: list[Literal["yolo", "read-only"]] = []
    """The modes that a resumed conversation keeps without their arguments. A task that leaves them
    begins a new conversation."""
    headless: Command | None = None
    """The command for a single question, with the prompt on stdin and the answer on stdout."""
    scratch_args: list[str] = []
    """More arguments for a headless call in a temporary checkout, such as a review."""
    prompt_on_resume: bool = True
    """Whether a prompt can be passed along with `resume_args`. If not, it is pasted."""
    label: Pattern | None = None
    """A regular expression. A first prompt that matches gets `[mux]` in front, so that the CLI does
    not run it as a command."""
    unrestricted: bool = False
    """Whether the agent runs any command without asking, as a shell does."""
    pad: Pattern | None = None
    """A regular expression. A message that matches gets a space at its end, so that the CLI takes
    it as plain text."""
    multiline: bool | None = None
    """Whether a paste may hold line breaks. By default it may, unless the agent reads by lines."""
    fallback: str | None = None
    """The agent that takes over when this one stays limited or keeps crashing."""
    quiet_after: Seconds = 10
    """An agent with no other signal is idle once its screen has not changed for this long."""
    install: str = ""
    """How to install it, for error messages."""
    max_parallel: Annotated[int, Field(ge=1)] | None = None
    """How many of this agent `mux run` keeps at work, and how many headless calls run at once."""
    env: Variables = Field(default={}, repr=False)
    """A table of variables for this agent only."""
    env_file: str | None = None
    """A dotenv file for this agent only."""
    tested: str = ""
    """The version that mux's own tests run."""
    adapter: Literal["claude", "codex", "gemini", "copilot", "opencode", "qwen"] | None = None
    """The built-in code that injects its hooks."""
    mcp: bool = True
    """Whether the adapter gives the agent mux's MCP tools."""
    screen: ScreenPatterns = ScreenPatterns()
    """Regular expressions that mux searches for at the bottom of the agent's screen."""
    hooks: list[Rule] = []
    """Rules that say what a hook's payload or a row of the log means. The first that matches
    applies. A field is named by its path, as in `usage.input`."""
    log: list[Rule] = []
    """The same rules as `hooks`, for the rows of the agent's log."""
    quota: list[QuotaFields] = []
    """Where a payload or row that fits a rule says how much of a subscription is used."""
    account_variables: Pattern | None = None
    """A regular expression for the variables that select its login. Agents with the same `command`
    and the same values share a quota and a rate limit. Default: those of `env` and `env_file`."""
    account_files: list[str] = []
    """JSON files in the repository that can select another login, by such a key or `env`."""
    log_lag: Annotated[float, Field(ge=0, le=5)] = 0
    """How long after the hook that ends a turn its last rows can reach the log."""
    next_turn_lag: Annotated[float, Field(ge=0, le=5)] = 0
    """How long after a turn has `ended` the CLI can show that it has taken up queued input."""
    side_logs: str | None = None
    """The logs of its subagents, read for what they spend. A pattern below the path of its own log,
    without that log's suffix."""
    transcripts: list[str] = []
    """Globs for a conversation's log, with `{conversation}` or its first eight characters,
    `{short_id}`. The first whose `$VARIABLES` are all set is used."""
    context_reply: str = (
        '{"hookSpecificOutput": {"hookEventName": "{event}", "additionalContext": {text}}}'
    )
    """What a hook prints to put `{text}`, a JSON string, into the context. `{event}` is the hook's
    name. Default: the format of Claude Code."""

    @property
    def steer_event(self) -> str | None:
        """The hook that gives messages to the agent within a turn, if it has one."""
        return next((rule.event for rule in self.hooks if "steer" in rule.reply), None)

    @property
    def program(self) -> str:
        return self.command[0] if self.command else ""

    @property
    def can_resume(self) -> bool:
        return bool(self.resume or self.resume_args)

    @property
    def has_read_only_mode(self) -> bool:
        return bool(self.read_only_args or self.read_only_env)

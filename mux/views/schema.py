"""Every JSON object that mux publishes: with `--json`, in the HTTP API and as an MCP result.

Keys may be added, never changed. OpenAPI and docs/reference/json.md are generated from this file.
`mux ls --json` loads it, so it imports nothing above `model`.
"""

from operator import attrgetter
from typing import Any, Literal

from mux import model
from mux.model import Card, Delivery, State, Status
from mux.util.text import plain, visible
from mux.views.shape import Getter, Json, Shape, key


def _or_null(path: str) -> Getter:
    read = attrgetter(path)
    return lambda record: read(record) or None


def _rounded(path: str, digits: int) -> Getter:
    read = attrgetter(path)
    return lambda record: None if (value := read(record)) is None else round(value, digits)


def _of_run(read: Getter) -> Getter:
    """Read from the card's run, which counts only while the task is started."""
    return lambda card: read(card.run) if card.run and card.status else None


# A task


class Pane(Shape):
    socket: str
    pane: str


class Context(Shape):
    used: int | None = key(doc="Tokens in the agent's context")
    window: int | None = key("context_window")
    percent: float | None = key(_rounded("percent", 1))


class Usage(Shape):
    input: int = key(doc="Tokens")
    output: int = key(doc="Tokens")
    cost: float | None = key(_rounded("cost", 6), "Dollars")


class Size(Shape):
    files: int
    added: int = key(doc="Lines")
    removed: int = key(doc="Lines")


class Check(Shape):
    verdict: model.CheckStatus = key("result", "`red base`: it also fails without the task's work")
    log: str | None = key(doc="The file with its output")


class Evidence(Shape):
    text: str = key(doc="All of it in one line, with the check's verdict")
    old_tests_pass: bool | None = key(doc="Whether the target's tests pass; `null` if not run")
    old_tests_log: str | None = key(doc="The file with the output of that run")
    new_tests: model.NewTests | None = key(doc="What its tests do on the target's code")
    remarks: list[str] = key(doc="What it does to the tests, such as `1 skip added`")
    checking: model.Checking | None = key(doc="How far the background check has come")


class DevServer(Shape):
    url: str | None = key(doc="Where it listens")
    running: bool = key(lambda server: not server.ended)
    text: str = key(str, "Its URL, or else how it stands")


class Vote(Shape):
    reviewer: str
    verdict: model.VoteResult
    cached: bool
    reason: str | None = key(_or_null("reason"), "Why the reviewer failed")


class Finding(Shape):
    number: int = key(doc="2 for F2")
    kind: str
    severity: model.Severity
    reviewers: list[str]
    messages: list[str] = key(doc="What each of them said")
    disputes: list[str] = key(doc="The coder's objections")
    state: Literal["open", "forwarded", "dismissed"]
    file: str | None = key("path")
    line: int | None = key(_or_null("line"))
    message: str = key(lambda finding: finding.messages[0])


class Review(Shape):
    tree: str = key(doc="The work that was reviewed")
    standing: str = key(doc="The outcome in words")
    passes: bool = key(doc="Whether it is approved, or only advice")
    needed: int = key(doc="The approvals that the quorum asks for")
    reviewers: list[str]
    rounds: int = key(doc="How often findings went to the coder before")
    stop: str | None = key(doc="Why the review loop ended")
    reply: str | None = key(doc="The coder's answer to the findings")
    approved: bool = key("is_approved")
    approvals: int = key(lambda review: len(review.who(model.VoteResult.APPROVE)))
    tally: str
    ended: bool = key(lambda review: bool(review.ended_at))
    overridden_by: str | None
    votes: list[Vote]
    findings: list[Finding]
    current: bool = key(doc="Whether it is of the current work")


class Conflict(Shape):
    """A predicted conflict. `conflicts` prints an array of them."""

    tasks: list[int] = key(doc="Two tasks, or one that conflicts with its base")
    files: list[str]


class MergeBlocker(Shape):
    kind: model.BlockerKind
    text: str
    paths: list[str]


class LeftOut(Shape):
    path: str = key(doc="That of a folder ends in `/`")
    reason: str


class Pull(Shape):
    url: str | None
    number: int | None
    state: model.PullState
    draft: bool
    ci: model.Ci | None
    review: str | None
    comments: int = key(doc="Open comments that the agent has not been sent")
    remote: str
    branch: str
    trouble: str | None = key(_or_null("trouble"), "Why it is not up to date")
    waiting: bool = key(doc="Whether it waits for CI or a reviewer, not for you")


def _pane(run: model.Run) -> Json | None:
    return Pane.of(run) if run.pane else None


def _context(run: model.Run) -> Json | None:
    return Context.of(run) if run.used is not None or run.context_window else None


def _evidence(card: Card) -> Json | None:
    found, text = card.evidence or model.Evidence(""), card.evidence_line
    return Evidence.of(found, text=text, checking=card.checking) if text else None


def _usage(card: Card) -> Json | None:
    return None if (usage := card.task.usage).is_unknown else Usage.of(usage)


class Task(Shape):
    """`new`, `add`, `claim`, `show` and the other commands that act on one task print it. `ls`,
    `new` or `add` for a race, and the commands that take several ids print an array.
    """

    id: int = key("task.id")
    repo: str = key(doc="The name of its repository: `shop` in `shop:3`")
    title: str = key("task.title")
    prompt: str = key("task.prompt")
    state: State = key("task.state", "Its column")
    status: Status | None = key(doc="What its agent is doing")
    reason: str | None = key(_of_run(_or_null("reason")), "Why its agent has that status")
    activity: str | None = key(
        _of_run(attrgetter("activity")), "The tool call at work, or `after` the last one"
    )
    attention: str | None = key(doc="Why it needs you")
    healing: str | None = key(_of_run(_or_null("healing")), "The supervisor's planned or last step")
    drift: list[str] = key(
        lambda card: card.run.drift_texts if card.status else [],
        "Signals that its CLI no longer gives",
    )
    blocked: str | None = key(doc="Why it cannot be claimed yet")
    agent: str | None = key("task.agent")
    model: str | None = key("task.model")
    sandbox: bool = key("task.sandbox", "Whether it runs in the sandbox")
    yolo: bool = key("task.yolo", "Whether its agent acts without asking")
    read_only: bool = key("task.read_only")
    priority: int = key("task.priority")
    accept: list[str] = key("task.accept", "Acceptance criteria")
    role: str | None = key("task.role")
    labels: list[str] = key("task.labels")
    paths: list[str] = key("task.paths", "The paths that it is expected to change")
    base: str | None = key("task.base", "The branch that its work is for")
    branch: str | None = key("task.branch")
    worktree: str | None = key("task.worktree")
    machine: str | None = key("task.machine", "`null` unless the board is shared")
    after: list[int] = key(lambda card: list(card.after), "The tasks that must be done first")
    parent: int | None = key("task.parent")
    children: list[int] = key(lambda card: list(card.children), "Its subtasks")
    team: str | None = key("task.team")
    member: str | None = key("task.member")
    result: str | None = key(_or_null("task.result"), "What it reported when it finished")
    claimed_by: str | None = key("task.claimed_by", "Its holder")
    lease_until: float | None = key("task.lease_until", "The end of an outside worker's lease")
    tmux: Pane | None = key(_of_run(_pane))
    context: Context | None = key(_of_run(_context))
    compactions: int = key("task.compactions", "How often its context was compacted")
    usage: Usage | None = key(_usage, "Over all of its runs")
    changes: Size | None = key(lambda card: Size.of(card.task) if card.task.snapshot else None)
    check: Check | None = key("verdict", "The verdict on the current work")
    evidence: Evidence | None = key(_evidence, "What the check and the tests show of that work")
    dev: DevServer | None = key("task.dev")
    review: Review | None = key(lambda c: c.review and Review.of(c.review, current=c.is_reviewed))
    conflicts: list[Conflict] = key("clashes")
    merge_blockers: list[MergeBlocker]
    left_out: list[LeftOut]
    held: str | None = key(doc="Why `mux run` passes it over")
    behind: int | None = key(
        lambda card: card.task.behind if card.task.worktree else None,
        "How many commits of its base it lacks",
    )
    pull: Pull | None = key(lambda c: c.pull and Pull.of(c.pull, waiting=c.waits_for_others))
    issue: str | None = key("task.issue", "The GitHub issue that it came from")
    in_place: bool = key("task.in_place", "Whether its worktree is a folder that mux did not make")
    adopted_pull: str | None = key("task.pull_url", "The pull request that it was adopted from")
    untrusted: bool = key(lambda card: bool(card.task.stranger), "Whether it awaits `mux trust ID`")
    tried: bool = key(doc="Whether `mux try` has it in your checkout")
    plan: int | None = key("task.plan")
    race: int | None = key("task.race", "The id of the first task in its race")
    picked: bool | None = key(lambda card: card.task.picked if card.task.race else None)
    queued: int = key(doc="Messages not yet delivered to its agent")
    unread: int = key(doc="Its messages to you that you have not read")
    question: str | None = key(doc="Its agent's unanswered question to you")
    paused_with: list[int] = key(doc="The tasks whose messages to it are paused")
    last_message: str | None = key(_of_run(_or_null("last_message")), "From its agent")
    exit_code: int | None = key(_of_run(attrgetter("exit_code")), "Of its agent's process")
    commit_message: str = key(
        doc="What a merge would use, unless a summariser writes another or a hook refuses it"
    )
    merge_commit: str | None = key("task.merge_commit", "The commit that it landed as")
    created_at: float = key("task.created_at")


class Outcome(Task):
    """`merge`, `check`, `sync` and `pr` print an array of them."""

    result: str = key(doc="What happened, in words")
    code: int = key(doc="The exit code for this task alone", optional=True)


class Discarded(Task):
    """`discard` prints an array of them."""

    operation: int | None = key(doc="The id for `mux undo`")


class Compared(Task):
    """`compare` prints an array of them."""

    worked: int = key(doc="Seconds")
    files: list[str] = key(doc="The changed files")


class Picked(Task):
    """`pick` prints it."""

    discarded: list[int] = key(doc="The other tasks of the race")


class Subtask(Task):
    """`wait` prints an array of them when an agent waits for its subtasks."""

    report: str


# A task's work and agent


class Brief(Shape):
    """`show --brief` prints it."""

    id: int
    brief: str


class Handoff(Shape):
    """`show --handoff` prints it."""

    id: int = key("task_id")
    files: list[str]
    why: str
    assumptions: list[str]
    open_issues: list[str]


class Worktree(Shape):
    """`path` prints it."""

    id: int
    worktree: str


class Diff(Shape):
    """`diff` prints it."""

    id: int
    from_: str = key("old", "A commit")
    to: str = key("new", "A commit")
    files: list[str]
    left_out: list[str] = key("notes", "What the diff leaves out, in words")
    diff: str


class Turn(Shape):
    """`rewind --list` prints an array of them."""

    turn: int = key("number", "0 is the start")
    at: float
    text: str = key("said")
    changes: Size


class Screen(Shape):
    """`peek` prints it."""

    id: int
    screen: str


# The board


class Counts(Shape):
    """`status` prints it."""

    attention: int
    review: int
    working: int
    todo: int


class InboxEntry(Shape):
    """`inbox` prints an array of them, and the `notify` command reads one."""

    id: int = key("task_id")
    repo: str
    title: str
    need: model.Need
    why: str
    since: float


class Event(Shape):
    """`log` prints an array of them."""

    id: int
    task: int | None = key("task_id")
    at: float
    actor: str
    kind: str
    text: str


class Operation(Shape):
    """`undo --list` prints an array of them."""

    id: int
    action: model.Action
    task: int = key("task_id", "For an import, the first of its cards")
    at: float = key("created_at")
    subject: str = key(doc="The file of a drop, or the cards of an import. Otherwise empty")
    effect: str = key("undo_effect", "What an undo of it would do, in words")


class Adoptable(Shape):
    """`adopt` prints an array of them if it is given nothing to adopt."""

    kind: Literal["worktree", "session", "pr"]
    name: str = key(doc="The path, the id for `--session` or the number for `--pr`")
    title: str
    detail: str
    at: float | None = key(doc="When it was last worked on")
    obstacle: str | None = key(doc="Why it cannot be adopted now")


class ImportPreview(Shape):
    """`import --dry-run` prints an array of them: the cards that it would add."""

    number: int = key(doc="Its place in this array, from 1")
    name: str = key(doc="Its id in the file, or empty")
    state: State
    title: str
    prompt: str
    accept: list[str]
    priority: int
    labels: list[str]
    follows: list[int] = key(doc="The `number` of each new card that it comes after")
    after: list[int] = key(doc="The tasks on the board that it comes after")


class Tally(Shape):
    input: int = key("usage.input")
    output: int = key("usage.output")
    cost: float | None = key(_rounded("usage.cost", 6))
    worked: float = key(_rounded("worked", 1), "Seconds")
    waiting: float = key(_rounded("waited", 1), "Seconds")
    idle: float = key(_rounded("idled", 1), "Seconds")
    compactions: int
    merges: int = key("merged", "Without those that were undone")
    calls: int = key(doc="Headless calls, such as those of reviewers")


class TaskTally(Tally):
    id: int
    title: str
    agents: list[str]


class TotalTally(Tally):
    tasks: int = key(lambda tally: len(tally.tasks))


class AgentTally(TotalTally):
    agent: str


class QuotaWindow(Shape):
    window: str = key(doc="Its length, such as `5h` or `7d`")
    used: float = key(_rounded("used", 1), "Percent")
    resets_at: float
    read_at: float = key("at")


class Quota(Shape):
    agent: str = key("name", "With a number after it for a second login")
    windows: list[QuotaWindow]


class Stats(Shape):
    """`stats` prints it."""

    tasks: list[TaskTally] = key(
        lambda stats: [TaskTally.of(row, id=t.id, title=t.title) for t, row in stats.tasks]
    )
    agents: list[AgentTally] = key(
        lambda stats: [AgentTally.of(row, agent=name) for name, row in stats.agents.items()]
    )
    total: TotalTally
    today: Usage
    cost_of_all: float = key("cost_of_all", "Today's cost of all your repositories")
    quotas: list[Quota] = key("accounts", "Of all your repositories, where the CLI reports one")


# Messages and notes


class Receipt(Shape):
    """`send` prints it."""

    task: int | None = key("target", "`null` for the user")
    message: int | None = key("id", "`null` if it became a new task for a team's member")
    state: Delivery = key(
        lambda message: Delivery.QUEUED if message.state is Delivery.SENDING else message.state,
        "A message that is being typed is still `queued`",
    )
    why: str | None = key(_or_null("note"))
    needs_interrupt: bool = key(
        lambda message: message.note_kind is model.NoteKind.NO_STEERING,
        "Whether `--now` cannot reach this agent before its turn ends",
    )


class Answer(Shape):
    """`ask` prints it. That of a fresh agent has `answer` alone."""

    answer: str
    task: int | None = key(optional=True)
    message: int | None = key(optional=True)
    question: bool = key(doc="Whether it is a question back", optional=True)


class Message(Shape):
    """`send --take-back` prints it."""

    id: int
    sender: str
    from_: int | None = key("source", "A task, or `null` for the user and mux")
    to: int | None = key("target", "A task, or `null` for the user")
    at: float = key("created_at")
    text: str = key("body")
    state: Delivery
    why: str | None = key(_or_null("note"))
    question: bool = key("asks")
    open: bool = key(doc="Whether the question awaits an answer")
    reply_to: int | None
    now: bool = key("urgent", "Whether it was sent with `--now`")


class Thread(Shape):
    """`messages` prints an array of them."""

    tasks: list[int] = key(lambda thread: list(thread.tasks), "Two, or one that talks to the user")
    paused: bool
    messages: list[Message]


class Note(Shape):
    """`note` prints one, or an array of them."""

    id: int
    scope: str
    author: str
    text: str
    created_at: float


class Hit(Shape):
    """`search` prints an array of them."""

    task: int | None = key("task_id")
    title: str | None
    agent: str | None
    state: str | None
    kind: model.Kind
    at: float
    excerpt: str
    text: str = key(doc="With `--full`", optional=True)


class Count(Shape):
    """How many things a command has acted on. It has one of these keys."""

    queued: int = key(doc="Messages, from `messages --resume`", optional=True)
    dropped: int = key(doc="Messages, from `messages --drop`", optional=True)
    forgotten: int = key(doc="Texts, from `search --forget`", optional=True)
    stopped: int = key(doc="Agents, from `down`", optional=True)
    sent: int = key(doc="Findings, from the API", optional=True)


# Plans and teams


class PlanStep(Shape):
    id: str = key(doc="Its name within the plan")
    title: str
    description: str = key("prompt")
    acceptance: list[str] = key("accept")
    after: list[str]
    paths: list[str]
    role: str | None
    labels: list[str]


def _steps(report: Any) -> list[Json]:
    names = report.names
    return [
        PlanStep.of(c.task, id=names[c.task.id], after=[names[i] for i in c.after if i in names])
        for c in report.cards
    ]


class Plan(Shape):
    """An accepted plan, with its tasks as they are now. `plan` and `plans ID` print one, and
    `plans` an array.
    """

    id: int = key("plan.id")
    title: str = key("plan.title")
    planner: str | None = key("plan.planner")
    tasks: list[PlanStep] = key(_steps)
    risk_points: list[str] = key("plan.risk_points")
    cards: dict[str, int] = key("plan.cards", "The task id of each step")
    states: dict[str, State] = key(
        lambda report: {report.names[card.task.id]: card.task.state for card in report.cards}
    )
    ended: bool = key("has_ended")
    usage: Usage
    report: str | None = key(_or_null("account"), "The summariser's, unless it is out of date")


class ProposedPlan(Shape):
    """`plan` prints it for a plan that was not accepted."""

    id: None
    tasks: list[Json] = key(doc="The steps, as in a plan's file")
    risk_points: list[str]
    cards: dict[str, int] = key(doc="Empty")


class Role(Shape):
    """`roles` prints an array of them."""

    name: str
    description: str
    instructions: str
    read_only: bool
    agent: str | None
    model: str | None


class TeamMember(Shape):
    """`team` prints an array of them."""

    team: str
    name: str
    agent: str | None
    role: str | None
    model: str | None
    description: str
    tasks: list[int] = key(doc="Its open tasks")


# Machines and upkeep


class Machine(Shape):
    """`worker` prints one, and `workers` an array."""

    name: str
    host: str
    root: str
    standing: Literal["working", "draining", "no worker", "off", "lost"]
    slots: int | None
    tasks: int
    running: int
    busy: int
    agents: list[str] | None = key("facts.agents")
    labels: list[str] | None = key("facts.labels")
    permissions: str | None = key("facts.permissions")
    load: float | None = key("facts.load")
    cores: int | None = key("facts.cores")
    free_memory: int | None = key("facts.free_memory", "MB")
    ssh: str | None = key("facts.ssh")
    trouble: str | None = key("facts.trouble", "The error of its last fetch")
    here: bool = key(doc="Whether it is this machine; from `workers`", optional=True)


class BoardCopy(Shape):
    """`board copy` prints it."""

    board: str
    tasks: int


class Agent(Shape):
    """`agents` prints an array of them."""

    name: str
    installed: bool
    path: str | None
    version: str | None
    tested: str | None = key(doc="The version that mux was tested with")
    status: str = key(doc="Where its status comes from: `hooks` or `screen`")
    can: list[str]
    needs_setup: bool
    install: str | None = key(doc="The command that installs it")


class AgentSetup(Shape):
    """`agents setup` prints it."""

    agent: str
    changed: bool


class Init(Shape):
    """`init` prints it."""

    file: str = key(lambda proposal: str(proposal.file))
    settings: Json
    kept: list[str] = key(doc="The keys that had a value already")
    written: bool
    tried: bool
    problems: list[str] = key(lambda proposal: [error.message for error in proposal.problems])
    passes_when_broken: list[str] = key("blind", "Checks that pass although the source is broken")


class Trust(Shape):
    """`trust` prints it."""

    file: str
    change: str | None


class Diagnosis(Shape):
    """`doctor` prints an array of them."""

    level: Literal["ok", "note", "error"]
    name: str
    detail: str
    fix: str


class Stored(Shape):
    """`gc` prints an array of them."""

    kind: str
    name: str
    bytes: int = key("size")
    due: bool
    removed: bool


class Purged(Shape):
    """`purge` prints it."""

    branches: list[str] = key(doc="They hold unmerged work")
    left: list[str] = key("strangers", "Files in mux's folder that are not its own")


class Server(Shape):
    """`serve` prints it, on one line, when it is ready."""

    url: str
    token: str = key("access.token")
    link: str = key(lambda server: f"{server.url}/#token={server.access.token}")
    read_only_token: str = key("access.read_only_token")
    read_only_link: str = key(lambda server: f"{server.url}/#token={server.access.read_only_token}")


# The HTTP API alone


class Problem(Shape):
    """The body of every failure."""

    error: str = key(lambda error: plain(error.message))
    hint: str = key(lambda error: plain(error.hint))
    output: str = key(lambda error: plain(error.output))
    code: int = key("exit_code", "That of the command: 4 for a conflict, 5 for a failed check")


class Session(Shape):
    repository: str
    covers_all: bool
    read_only: bool
    time: float


class Choices(Shape):
    agents: list[str]
    agent: str | None
    base: str
    sandbox: bool = key(doc="Whether a new task runs in the sandbox")
    reviewers: list[str]
    gate: bool = key(doc="Whether a merge needs their approval")
    land: str
    dev: bool = key(doc="Whether a dev server is configured")


class Question(Screen):
    dialog: str | None = key(doc="The mark to answer with, or `null` if there is no dialog")


class File(Shape):
    path: str
    name: str = key(lambda file: visible(file.path), "The path, made safe to show")
    digest: str
    added: int
    removed: int
    remarks: list[str] = key(lambda file: [visible(remark) for remark in file.remarks])
    warnings: list[str] = key(doc="How it may weaken a test")
    doubted: list[tuple[int, int]] = key(
        lambda file: [(line.old, line.new) for line in file.doubted],
        "The old and the new number of each line that the warnings are about",
    )
    lines: list[tuple[str, int, int, str, list[tuple[int, int, str]]]] | None = key(
        doc="A sign, the old and the new number, the text, and the start, end and kind of each"
        " stretch to colour. `null` while the file is folded"
    )


class FileDiff(Shape):
    id: int
    from_: str = key("old")
    to: str = key("new")
    left_out: list[str] = key("notes")
    files: list[File]


class Comment(Shape):
    id: int
    task_id: int
    path: str
    line: int
    removed: bool
    quote: str
    text: str
    outdated: bool = key(doc="Whether its line has changed or gone since it was written")


class PathRow(Shape):
    path: str | None = key(
        lambda row: row.path if row.path == row.path.encode(errors="replace").decode() else None,
        "For `include` or `exclude`. `null` if it is not UTF-8, which no request could send back",
    )
    lands: bool
    status: str
    note: str
    flagged: bool = key(doc="Whether a blocker names it")
    name: str = key(lambda row: visible(row.path), "The path, made safe to show")


class MergePreview(Shape):
    id: int = key("task_id")
    mark: str = key(doc="Pass it to the merge as `preview`")
    route: model.Route = key("terms.route")
    target: str = key("terms.target")
    strategies: dict[model.Strategy, str] = key("terms.strategies")
    message: str | None = key(
        lambda preview: preview.terms.message and plain(preview.terms.message),
        "`null` for a subtask, which makes no commit",
    )
    summariser: str | None = key("terms.summariser")
    check: str | None = key("terms.check")
    checking: str = key("terms.checking")
    size: str
    paths: list[PathRow]
    left_out: list[LeftOut]
    merge_blockers: list[MergeBlocker] = key("blockers")
    unapproved: bool = key(lambda preview: preview.unapproved is not None)
    has_changed: bool = key(doc="Whether the work differs from the diff that was read")
    doubts: list[str] = key(doc="The blockers and all else to pass knowingly, in words")
    refusal: Problem | None = key(doc="What a hook said of the message of the last merge")
    refused_message: str | None


class Reading(Shape):
    at: float
    used: int
    window: int | None


class Span(Shape):
    status: Status
    agent: str
    from_: float
    to: float


class Mark(Shape):
    action: model.Action
    at: float = key("created_at")


class Lane(Shape):
    id: int
    title: str
    spans: list[Span]
    marks: list[Mark]


class Timeline(Shape):
    from_: float
    to: float
    tasks: list[Lane]


class Spent(Usage):
    at: float
    agent: str


class Spending(Shape):
    from_: float
    to: float
    step: float
    periods: list[Spent]


# The MCP tools alone


class ToolBoard(Shape):
    """The result of `board`."""

    you: int | str = key(doc="The caller's task, or its name")
    tasks: list[Json] = key(doc="Some keys of each task, without the empty ones")
    agents: list[str]
    roles: dict[str, str]
    left_out: int = key(doc="How many tasks did not fit", optional=True)


class ToolFinish(Shape):
    """The result of `finish`."""

    id: int
    state: State


class ToolNote(Shape):
    """The result of `note`."""

    id: int
    scope: str

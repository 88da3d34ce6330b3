"""Commands that make and change cards."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import Any

import click

from mux.cli import completion, output
from mux.cli.root import (
    TASK_ID,
    Duration,
    Session,
    cli,
    file_option,
    for_each,
    json_option,
    require_terminal,
    task_argument,
    text_from,
)
from mux.errors import BadInput
from mux.model import Spec, State, Task
from mux.text import count, listing, one_line

_AGENT_ARGS = "mux.agent_args"
_SPEC_OPTIONS = (
    file_option,
    click.option("--title", help="The card's title. Default: the prompt's first line."),
    click.option("--model", metavar="NAME", help="The agent's model."),
    click.option(
        "--base",
        metavar="BRANCH",
        shell_complete=completion.branches,
        help="Start from this branch, and land on it.",
    ),
    click.option(
        "--branch",
        "named_branch",
        metavar="NAME",
        shell_complete=completion.branches,
        help="The task's branch. One that exists is adopted, and never deleted.",
    ),
    click.option("--priority", type=int, metavar="N", help="Higher goes first. Default: 0."),
    click.option("--accept", multiple=True, help="An acceptance criterion. Repeatable."),
    click.option("--role", metavar="NAME", help="The kind of work; see `mux roles`."),
    click.option("--label", "labels", multiple=True, help="A label. Repeatable."),
    click.option("--path", "paths", multiple=True, metavar="GLOB", help="Files it is to touch."),
    click.option("--yolo/--no-yolo", default=None, help="Let the agent act without asking."),
    click.option("--read-only/--writable", default=None, help="Let the agent only read."),
)
agents_option = click.option(
    "-a",
    "--agent",
    "agents",
    multiple=True,
    metavar="NAME",
    shell_complete=completion.agents,
    help="The agent. Default: the first installed. Several make a race.",
)
race_option = click.option(
    "-n",
    "each",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="A race: N tasks for each agent, of which `mux pick` keeps one.",
)
parent_option = click.option(
    "--parent",
    type=TASK_ID,
    metavar="ID",
    help="Make it a subtask of that task. An agent's cards are subtasks of its own.",
)
member_option = click.option("--member", metavar="NAME", help="Give it to that member of the team.")
after_option = click.option(
    "--after", type=TASK_ID, multiple=True, metavar="ID", help="Wait for that task. Repeatable."
)
issue_option = click.option(
    "--issue", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Resolve this GitHub issue."
)
worker_option = click.option(
    "--as", "worker", metavar="NAME", envvar="MUX_WORKER", help="The worker that holds the card."
)


def spec_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_SPEC_OPTIONS):
        command = option(command)
    return command


class WithAgentArgs(click.Command):
    """What follows `--` is for the agent; with no prompt before it, its first word is one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[_AGENT_ARGS] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value not in (None, ())
    }


def _spec(session: Session, prompt: str | None, file: str | None, options: dict[str, Any]) -> Spec:
    agent_args = click.get_current_context().meta[_AGENT_ARGS]
    text = text_from(prompt, file)
    issue = options.pop("issue")
    if text is None and not (options["title"] or issue) and agent_args:
        text, *agent_args = agent_args
    spec = Spec(prompt=text or "", agent_args=agent_args, **_given(options))
    if spec.role and options["read_only"] is False:
        from mux.agents import roles

        if roles.require(session.ws.config(), spec.role).read_only:
            raise BadInput("that role is read-only, so it cannot be --writable", "Give one.")
    if issue is None:
        return spec
    from mux.tasks import issues

    return issues.with_issue(session.ws, session.ws.config(), spec, issue, os.environ)


@cli.command(cls=WithAgentArgs)
@click.argument("prompt", required=False, metavar="[PROMPT] [-- AGENT_ARGS]")
@agents_option
@race_option
@spec_options
@parent_option
@member_option
@click.option("--with-changes", is_flag=True, help="Start with a copy of your uncommitted edits.")
@issue_option
@click.option("--attach", is_flag=True, help="Attach to the agent once it is up.")
@json_option
@click.pass_obj
def new(
    session: Session,
    /,
    prompt: str | None,
    file: str | None,
    agents: tuple[str, ...],
    each: int,
    with_changes: bool,
    attach: bool,
    as_json: bool,
    **spec: Any,
) -> int:
    """Add a task and start it. Prints its id.

    With --title alone, the agent starts with no prompt. A race prints an id a line, or with --json
    an array.
    """
    wanted = _spec(session, prompt, file, spec | {"agent": next(iter(agents), None)})
    if each > 1 or len(agents) > 1:
        if attach:
            raise BadInput("`--attach` shows one agent, and a race has several", "Leave it out.")
        return _start_race(session, wanted, agents, each, with_changes, as_json)
    if attach:
        require_terminal("`--attach`", "Leave it out; `mux peek` shows the agent's screen.")
    from mux.cli.agents import attach_to, retry_offer
    from mux.tasks import launching, subtasks
    from mux.upkeep.proposal import is_worth_a_hint

    ws = session.recovered()
    config = ws.config()
    if config.setup:
        output.note(f"setting up the worktree: {config.setup}")
    wishes = launching.Wishes(with_changes, retry_offer())
    task = subtasks.new(ws, config, session.actor, wanted, os.environ, wishes)
    if task.delegated:
        output.note(_delegated(task))
    else:
        output.note(f"started {task.agent} on {task.branch}; `mux attach {task.id}` shows it")
    if with_changes:
        output.note("your edits stay in your checkout too; drop them there before you merge")
    if not task.parent and is_worth_a_hint(ws, config):
        output.note("hint: `mux init` proposes how to set up each worktree and check each merge")
    session.show(task.id, as_json)
    if attach:
        attach_to(session, task.id)
    return 0


def _delegated(task: Task) -> str:
    start = "has started" if task.worktree else "starts once a slot is free"
    return (
        f"subtask {task.id} {start}; `mux wait {task.id}` gives its result, or end your turn and"
        " it is sent to you"
    )


def _start_race(
    session: Session,
    spec: Spec,
    agents: Sequence[str],
    each: int,
    with_changes: bool,
    as_json: bool,
) -> int:
    """A task that fails to start leaves the race, and the others go on."""
    from mux.agents import catalog
    from mux.tasks import cards, launching, races, starting

    ws, actor = session.recovered(), session.actor
    config, wishes = ws.config(), launching.Wishes(with_changes)
    wanted = agents or [catalog.routed(config, spec)]
    names = [catalog.choose(config, name, os.environ)[0] for name in wanted]
    racers = races.add(ws, config, actor, cards.Draft(spec, backlog=True), names, each)
    started = []

    def start(task_id: int) -> None:
        task = starting.start_or_withdraw(ws, config, actor, task_id, os.environ, wishes)
        output.note(f"started {task.agent} on {task.branch}")
        started.append(task_id)

    code = for_each([task.id for task in racers], start, at_once=len(racers))
    if started:
        output.note(f"`mux compare {min(started)}` sets them side by side; `mux pick ID` keeps one")
        _show_several(session, started, as_json)
    return code


def _show_several(session: Session, task_ids: Collection[int], as_json: bool) -> None:
    if as_json:
        output.data([c.as_json() for c in session.ws.board.cards() if c.task.id in task_ids])
    else:
        output.result("\n".join(map(str, sorted(task_ids))))


@cli.command(cls=WithAgentArgs)
@click.argument("prompt", required=False, metavar="[PROMPT] [-- AGENT_ARGS]")
@agents_option
@race_option
@spec_options
@parent_option
@member_option
@issue_option
@after_option
@click.option("--backlog", is_flag=True, help="Park the card: nothing picks it up.")
@json_option
@click.pass_obj
def add(
    session: Session,
    /,
    prompt: str | None,
    file: str | None,
    agents: tuple[str, ...],
    each: int,
    after: tuple[int, ...],
    backlog: bool,
    as_json: bool,
    **spec: Any,
) -> None:
    """Add a card, and start nothing. Prints its id.

    An agent's card is a subtask of its own task, which starts once a slot is free. With --backlog,
    it is a task of its own instead, parked for you.
    """
    wanted = _spec(session, prompt, file, spec | {"agent": next(iter(agents), None)})
    from mux.tasks import cards, races

    ws, draft = session.watched(), cards.Draft(wanted, after, [], backlog)
    if each > 1 or len(agents) > 1:
        racers = races.add(ws, ws.config(), session.actor, draft, agents or [None], each)
        _show_several(session, [task.id for task in racers], as_json)
    else:
        (task,) = cards.add(ws, ws.config(), session.actor, [draft])
        if task.delegated and not backlog:
            output.note(_delegated(task))
        session.show(task.id, as_json)


@cli.command("import")
@click.argument("file")
@click.option("-a", "--agent", metavar="NAME", help="The agent of the cards that name none.")
@click.option("--backlog", is_flag=True, help="Park all of the cards.")
@json_option
@click.pass_obj
def import_(session: Session, file: str, agent: str | None, backlog: bool, as_json: bool) -> None:
    """Add cards from a Markdown list, plain lines or JSON.

    All are added or none. FILE may be - for standard input. Prints their ids.
    """
    from mux.tasks import cards, importing

    ws = session.watched()
    text = text_from(None, file, importing.MAX_BYTES) or ""
    parsed = importing.parse(text, "standard input" if file == "-" else file)
    for draft in parsed.drafts:
        draft.spec.agent = draft.spec.agent or agent
        draft.backlog |= backlog
    added = {task.id for task in cards.add(ws, ws.config(), session.actor, parsed.drafts)}
    output.note(f"added {count(len(added), 'card')}")
    if parsed.left_out:
        lines = "line" if len(parsed.left_out) == 1 else "lines"
        output.note(f"left out, as no part of the list: {lines} {listing(parsed.left_out)}")
    _show_several(session, added, as_json)


@cli.command()
@task_argument
@click.option("--prompt", help="The new prompt.")
@click.option("-a", "--agent", metavar="NAME", shell_complete=completion.agents, help="The agent.")
@spec_options
@after_option
@click.option("--no-after", is_flag=True, help="Wait for no other task.")
@json_option
@click.pass_obj
def edit(
    session: Session,
    /,
    task_id: int | None,
    prompt: str | None,
    file: str | None,
    after: tuple[int, ...],
    no_after: bool,
    as_json: bool,
    **spec: Any,
) -> None:
    """Change a card.

    A repeatable option replaces the whole list, and an empty value clears it. An agent at work is
    not told; use `mux send`.
    """
    from mux.tasks import cards

    ws, task_id = session.watched(), session.task(task_id)
    ws.board.tasks.get(task_id)
    changes = _given({**spec, "prompt": text_from(prompt, file)})
    if after and no_after:
        raise click.UsageError("there is both `--after` and `--no-after`")
    if not (changes or after or no_after):
        raise BadInput("there is nothing to change", "`mux edit --help` lists the options.")
    cards.edit(
        ws, ws.config(), session.actor, task_id, changes, after or (() if no_after else None)
    )
    session.show(task_id, as_json, f"edited task {task_id}")


@cli.command()
@click.argument(
    "words", metavar="[ID] STATE", nargs=-1, required=True, shell_complete=completion.id_then_state
)
@json_option
@click.pass_obj
def move(session: Session, words: tuple[str, ...], as_json: bool) -> None:
    """Put a card in another column.

    STATE is backlog, todo, doing, review, done or discarded. A card that goes back to todo or
    backlog has its agent stopped and keeps its worktree.
    """
    from mux.landing import columns

    if len(words) > 2:
        raise click.UsageError("give one id and one state")
    if words[-1].lower() not in tuple(State):
        raise BadInput(
            f"there is no state `{one_line(words[-1])}`", f"Name one of {listing([*State])}."
        )
    state = State(words[-1].lower())
    task_id = session.task(TASK_ID(words[0]) if len(words) == 2 else None)
    columns.move(session.recovered(), session.actor, task_id, state)
    session.show(task_id, as_json, f"task {task_id} is in {state}")


@cli.command()
@task_argument
@click.option(
    "--as", "worker", metavar="NAME", envvar="MUX_WORKER", required=True, help="The worker's name."
)
@click.option("--lease", type=Duration(), default="30m", help="How long it holds. Default: 30m.")
@json_option
@click.pass_obj
def claim(session: Session, task_id: int | None, worker: str, lease: float, as_json: bool) -> None:
    """Take a card for a worker that mux did not launch.

    With no id, take the next ready card; exit 3 if there is none. With the id of one's own card,
    renew its lease. No worktree is made. Prints the id.
    """
    from mux.tasks import claims

    task = claims.claim(session.watched(), session.actor, task_id, worker, lease)
    session.show(task.id, as_json)


@cli.command()
@task_argument
@worker_option
@json_option
@click.pass_obj
def release(session: Session, task_id: int | None, worker: str | None, as_json: bool) -> None:
    """Give a claimed card back to todo."""
    from mux.landing import columns

    task_id = session.task(task_id)
    columns.release(session.recovered(), session.actor, task_id, worker)
    session.show(task_id, as_json, f"task {task_id} is in todo")


@cli.command()
@task_argument
@worker_option
@click.option("-m", "--summary", default="", help="What was done, and why in this way.")
@click.option("--assume", multiple=True, help="What was taken for granted. Repeatable.")
@click.option("--open", "open_issues", multiple=True, help="What is left open. Repeatable.")
@json_option
@click.pass_obj
def done(
    session: Session,
    task_id: int | None,
    worker: str | None,
    summary: str,
    assume: tuple[str, ...],
    open_issues: tuple[str, ...],
    as_json: bool,
) -> None:
    """Finish a task. With unmerged work, it goes to review.

    The three texts are its handoff, for the tasks that come after it.
    """
    from mux.landing import columns

    task_id = session.task(task_id)
    state = columns.finish(
        session.recovered(), session.actor, task_id, worker, summary, assume, open_issues
    )
    session.show(task_id, as_json, f"task {task_id} is in {state}")

"""Commands that make cards: new, add and import."""

import os
from collections.abc import Collection, Sequence
from typing import Any

import click

from mux.cli import output
from mux.cli.card_options import (
    WithAgentArgs,
    after_option,
    agents_option,
    issue_option,
    member_option,
    parent_option,
    race_option,
    spec_from,
    spec_options,
)
from mux.cli.root import (
    Session,
    cli,
    for_each,
    json_option,
    require_terminal,
    text_from,
)
from mux.errors import BadInput
from mux.model import Spec, Task
from mux.util.text import count, listing
from mux.views import schema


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
    wanted = spec_from(session, prompt, file, spec | {"agent": next(iter(agents), None)})
    if each > 1 or len(agents) > 1:
        if attach:
            raise BadInput("`--attach` shows one agent, and a race has several", "Leave it out.")
        return _start_race(session, wanted, agents, each, with_changes, as_json)
    if attach:
        require_terminal("`--attach`", "Leave it out; `mux peek` shows the agent's screen.")
    from mux.admin.init import should_suggest_init
    from mux.cli.agents import attach_to, retry_offer
    from mux.runs import spawn
    from mux.subtasks import delegation

    ws = session.recovered()
    config = ws.config()
    if config.setup:
        output.note(f"setting up the worktree: {config.setup}")
    wishes = spawn.StartOptions(with_changes, retry_offer())
    task = delegation.new(ws, config, session.actor, wanted, os.environ, wishes)
    if task.delegated:
        output.note(_delegated(task))
    else:
        output.note(f"started {task.agent} on {task.branch}; `mux attach {task.id}` shows it")
    if with_changes:
        output.note("your edits stay in your checkout too, until the merge replaces them")
    if not task.parent and should_suggest_init(ws, config):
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
    from mux.runs import spawn
    from mux.runs import start as starting
    from mux.tasks import cards, races

    ws, actor = session.recovered(), session.actor
    config, wishes = ws.config(), spawn.StartOptions(with_changes)
    wanted: Sequence[str | None] = agents or [catalog.routed(config, spec)]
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
        output.data(schema.Task.each(c for c in session.ws.board.cards() if c.task.id in task_ids))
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
    wanted = spec_from(session, prompt, file, spec | {"agent": next(iter(agents), None)})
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
    from mux.tasks import cards, importer

    ws = session.watched()
    text = text_from(None, file, importer.MAX_BYTES) or ""
    parsed = importer.parse(text, "standard input" if file == "-" else file)
    for draft in parsed.drafts:
        draft.spec.agent = draft.spec.agent or agent
        draft.backlog |= backlog
    added = {task.id for task in cards.add(ws, ws.config(), session.actor, parsed.drafts)}
    output.note(f"added {count(len(added), 'card')}")
    if parsed.left_out:
        lines = "line" if len(parsed.left_out) == 1 else "lines"
        output.note(f"left out, as no part of the list: {lines} {listing(parsed.left_out)}")
    _show_several(session, added, as_json)

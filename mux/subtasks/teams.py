"""Reaching a team's tasks by name."""

import re

from mux.config.schema import Config
from mux.config.teams import LEAD, PARENT
from mux.errors import BadInput
from mux.locks import Lock
from mux.model import CLOSED, Actor, Spec, Task
from mux.tasks import cards, hierarchy, roster
from mux.util.text import listing, one_line
from mux.workspace import Workspace


def is_name(config: Config, word: str) -> bool:
    """Whether `word` is `lead`, `parent` or the name of a member of any team."""
    is_relative = word.strip().removeprefix("@").casefold() in (LEAD, PARENT)
    return is_relative or any(roster.member_named(config, team, word) for team in config.teams)


def resolve(ws: Workspace, config: Config, actor: Actor, word: str) -> int:
    """The task that an id, `parent`, `lead` or a member's name stands for."""
    if found := re.fullmatch(r"#?0*([1-9][0-9]{0,17})", word.strip()):
        return ws.board.tasks.get(int(found[1])).id
    wanted = word.strip().removeprefix("@").casefold()
    own = ws.board.tasks.find(actor.task) if actor.task else ws.task_here()
    lead = _lead(ws, config, own, word)
    if wanted == PARENT and own and own.parent:
        return own.parent
    if wanted == LEAD and lead and (lead.team or lead != own):
        return lead.id
    if lead and (name := roster.member_named(config, lead.team, word)):
        if task := _open_task_of(ws, lead, name):
            return task.id
        raise BadInput(
            f"`{name}` has no open task", f"The lead, task {lead.id}, can give it one by name."
        )
    names = [PARENT] * bool(own and own.parent)
    names += [LEAD, *roster.members_of(config, lead.team)] if lead and lead.team else []
    raise BadInput(
        f"`{one_line(word, 60)}` is not a task id" + (" or a name in the team" if names else ""),
        f"The names are {listing(names)}." if names else "`mux ls --all` lists the tasks.",
    )


def assign_if_free(
    ws: Workspace, config: Config, actor: Actor, word: str, text: str
) -> Task | None:
    """If the lead addresses a member that has no open task, make `text` its task."""
    lead = ws.board.tasks.find(actor.task)
    name = roster.member_named(config, lead.team, word) if lead and not lead.parent else None
    if not (lead and name):
        return None
    with ws.lock(Lock.TEAM, lead.id):  # An agent can call two tools at once.
        if _open_task_of(ws, lead, name):
            return None
        return cards.add(ws, config, actor, [cards.Draft(Spec(prompt=text, member=name))])[0]


def _lead(ws: Workspace, config: Config, own: Task | None, word: str) -> Task | None:
    """The caller's root task or, outside any task, the lead of the only team with that name."""
    if own:
        return hierarchy.root_of(ws, own)
    leads = [
        task
        for task in ws.board.tasks.with_worktree(anywhere=True)
        if task.team and not task.parent
        if word.strip().casefold() == LEAD or roster.member_named(config, task.team, word)
    ]
    if len(leads) > 1:
        raise BadInput(
            f"`{one_line(word)}` is a name in the teams of tasks {listing([t.id for t in leads])}",
            "Give a task's id; `mux ls` lists them.",
        )
    return leads[0] if leads else None


def _open_task_of(ws: Workspace, lead: Task, name: str) -> Task | None:
    """The member's newest open task."""
    tasks = ws.board.tasks.children(lead.id)
    return next((t for t in reversed(tasks) if t.member == name and t.state not in CLOSED), None)

"""What the shell offers at a Tab. It runs in any folder, so it never fails and makes nothing."""

from pathlib import Path

import click
from click.shell_completion import CompletionItem

from mux.errors import MuxError
from mux.model import STARTED, UNSTARTED, State
from mux.util.text import one_line
from mux.workspace import Workspace

_ON_STARTED = ("attach", "send", "compact", "stop", "peek", "path", "merge", "setup")
_STATES_FOR: dict[str, tuple[State, ...]] = {
    **dict.fromkeys((*_ON_STARTED, "check", "sync", "try", "rewind", "pr"), STARTED),
    **dict.fromkeys(("show", "log", "diff"), tuple(State)),
    "start": UNSTARTED,
    "resume": (*STARTED, State.DONE),
}


def _workspace(context: click.Context) -> Workspace | None:
    return Workspace.in_use(Path(context.find_root().params.get("folder") or "."))


def task_ids(context: click.Context, typed: str) -> list[CompletionItem]:
    """The tasks that the command can act on, each with its title."""
    states = _STATES_FOR.get(context.command.name or "", (*UNSTARTED, *STARTED))
    try:
        cards = ws.board.cards(*states) if (ws := _workspace(context)) else []
    except MuxError:
        return []
    return [
        CompletionItem(str(card.task.id), help=one_line(card.task.title, 60))
        for card in cards
        if str(card.task.id).startswith(typed)
    ]


def agents(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from mux.agents import catalog
    from mux.config.schema import Config

    config = ws.settings() if (ws := _workspace(context)) else Config()
    return [name for name in catalog.names(config) if name.startswith(typed)]


def branches(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from mux.git.locate import ask_git

    folder = Path(context.find_root().params.get("folder") or ".")
    listed = ask_git(
        folder, "for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes"
    )
    return [name for name in listed.stdout.split("\n") if name and name.startswith(typed)]


def id_then_state(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    states = [CompletionItem(state.value) for state in State if state.startswith(typed)]
    return states if context.params.get("words") else task_ids(context, typed) or states

import time

import click

from mux.cli import output
from mux.cli.base import Section, Session, subcommand
from mux.cli.params import global_option
from mux.model import Card
from mux.model.tree import as_trees
from mux.util.text import age, in_columns, one_line
from mux.views import lookup, schema
from mux.views.repositories import Repository, doubted, with_whole_ids

_COLUMNS = ("ID", "STATE", "STATUS", "AGENT", "CONTEXT", "CHANGES", "AGE", "TITLE")


@subcommand(Section.LOOKING, 3)
@click.option("--all", "everything", is_flag=True, help="Include done and discarded tasks.")
@global_option
def ls(session: Session, everything: bool, everywhere: bool) -> None:
    """List the tasks, each subtask below its parent."""
    everywhere, holdups = session.covers_all(everywhere), []

    def read(ws: Repository) -> list[Card]:
        found = lookup.cards(ws, closed=everything)
        if why := lookup.holdup(ws, found):
            holdups.append(f"{ws.name}: {why}" if everywhere else why)
        return doubted(ws, found) if everywhere else found

    cards = session.look_at_all(read) if everywhere else read(session.refreshed())
    if session.as_json:
        output.data(schema.Task.each(cards))
    elif cards:
        by_id = {(card.repo, card.task.id): card for card in cards}
        trees = as_trees({key: (card.repo, card.task.parent or 0) for key, card in by_id.items()})
        rows = [
            (
                f"{repo}:{task_id}" if everywhere else str(task_id),
                *_row(by_id[repo, task_id], lines, everywhere),
            )
            for (repo, task_id), lines in trees.items()
        ]
        output.result(in_columns([_COLUMNS, *rows]))
        for why in sorted(holdups):
            session.tell(one_line(why, 400))
    elif everywhere:
        session.tell('no open tasks; in a repository, `mux new "PROMPT"` starts one')
    else:
        session.tell('no open tasks; `mux new "PROMPT"` starts one')
        if lookup.hides_own_board(session.ws):
            session.tell("this clone's own board is not shown; `mux board copy URL` moves it")


def _row(card: Card, lines: str, everywhere: bool) -> tuple[str, ...]:
    task, remark = card.task, card.attention or card.blocked or card.held or card.outlook
    remark = remark or (card.run.activity if card.run else None)
    title = f"{lines}{(task.member and f'{task.member}: ') or ''}{one_line(task.title, 80)}"
    if remark:
        remark = with_whole_ids(remark, card.repo) if everywhere else remark
        title += f"  [{'! ' if card.attention else ''}{one_line(remark, 120)}]"
    if (server := task.running_dev) and server.url:
        title += f"  {server.url}"
    who = task.claimed_by if task.lease_until else task.agent
    who = f"{who}@{task.machine}" if task.machine and task.worktree else who
    facts = (card.status or "", who or "", context_used(card), size_of_work(card))
    return (task.state, *facts, age(time.time() - task.state_at), title)


def context_used(card: Card) -> str:
    percent = card.run.percent if card.run and card.status else None
    return "" if percent is None else f"{percent:.0f}%"


def size_of_work(card: Card) -> str:
    return f"+{card.task.added} -{card.task.removed}" if card.task.files else ""

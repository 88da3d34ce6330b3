"""The table of `mux ls`. All that this module imports delays it, so it imports little."""

import time

from mux.cli import output
from mux.cli.session import Session
from mux.db import connect
from mux.model import CLOSED, STARTED, UNSTARTED, Card
from mux.model.tree import as_trees
from mux.util.text import age, one_line
from mux.views import schema


def context_used(card: Card) -> str:
    percent = card.run.percent if card.run and card.status else None
    return "" if percent is None else f"{percent:.0f}%"


def size_of_work(card: Card) -> str:
    return f"+{card.task.added} -{card.task.removed}" if card.task.files else ""


def list_tasks(session: Session, *, everything: bool, as_json: bool) -> None:
    cards = session.watched().board.cards(*UNSTARTED, *STARTED, *(CLOSED if everything else ()))
    if as_json:
        output.data(schema.Task.each(cards))
        return
    if not cards:
        output.note('no open tasks; `mux new "PROMPT"` starts one')
        if session.ws.address and (session.ws.state / connect.FILE).exists():
            output.note("this clone's own board is not shown; `mux board copy URL` moves it")
        return
    now = time.time()
    rows = [("ID", "STATE", "STATUS", "AGENT", "CONTEXT", "CHANGES", "AGE", "TITLE")]
    by_id = {card.task.id: card for card in cards}
    for task_id, lines in as_trees(card.task for card in cards).items():
        card = by_id[task_id]
        task, remark = card.task, card.attention or card.blocked or card.held or card.outlook
        title = f"{lines}{(task.member and f'{task.member}: ') or ''}{one_line(task.title, 80)}"
        if remark:
            title += f"  [{'! ' if card.attention else ''}{one_line(remark, 80)}]"
        who = task.claimed_by if task.lease_until else task.agent
        who = f"{who}@{task.machine}" if task.machine and task.worktree else who
        facts = (card.status or "", who or "", context_used(card), size_of_work(card))
        rows.append((str(task.id), task.state, *facts, age(now - task.state_at), title))
    output.table(rows)

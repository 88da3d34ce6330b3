from typing import TYPE_CHECKING

from mux.cli.base import Section, Session, subcommand
from mux.cli.params import tasks_argument
from mux.util.text import count, duration, in_columns, one_line
from mux.views import schema

if TYPE_CHECKING:
    from mux.views.stats import Tally

_COLUMNS = ("INPUT", "OUTPUT", "COST", "WORKED", "WAITING", "IDLE", "COMPACTIONS", "MERGES")


@subcommand(Section.LOOKING, 10, one_repository=True)
@tasks_argument()
def stats(session: Session, task_ids: tuple[int, ...]) -> None:
    """Show tokens, cost and time, by task and by agent, and quotas.

    WAITING is time spent on a dialog or question, and IDLE time at rest between turns. A dash
    means that the agent does not say.
    """
    from mux.views.stats import gather

    found = gather(session.refreshed(), task_ids)
    rows: list[tuple[str, ...]] = [("ID", *_COLUMNS, "TITLE")]
    rows += [(str(t.id), *_cells(tally), one_line(t.title, 60)) for t, tally in found.tasks]
    rows += [("",) * len(rows[0]), ("AGENT", *_COLUMNS, "")]
    for name, tally in [*found.agents.items(), ("total", found.total)]:
        calls = f", {count(tally.calls, 'headless call')}" if tally.calls else ""
        rows.append((one_line(name), *_cells(tally), count(len(tally.tasks), "task") + calls))
    text = in_columns(rows) + ("" if task_ids else f"\n\ntoday: {found.today}")
    lines = [text] if found.tasks or found.agents else []
    if found.cost_of_all not in (0, found.today.cost) and not task_ids:
        lines.append(f"today, in all your repositories: ${found.cost_of_all:,.2f}")
    lines += [one_line(f"quota of {each}") for each in found.accounts if not task_ids]
    session.answer(schema.Stats.of(found), "\n".join(lines), otherwise="no agent has run yet")


def _cells(tally: "Tally") -> tuple[str, ...]:
    usage = tally.usage
    return (
        *(f"{number:,}" if usage.tokens else "-" for number in (usage.input, usage.output)),
        "-" if usage.cost is None else f"${usage.cost:,.2f}",
        *map(duration, (tally.worked, tally.waited, tally.idled)),
        str(tally.compactions),
        str(tally.merged),
    )

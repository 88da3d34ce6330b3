"""Plans as text: a proposal, how an accepted plan stands, and what came of a run."""

import textwrap
from collections.abc import Mapping, Sequence

from mux.config.schema import Config
from mux.model import Card, State, Usage
from mux.planning import graph, plan_reports, propose
from mux.planning.outlines import Outline
from mux.planning.plan_reports import Report
from mux.util.text import listing, one_line
from mux.workspace import Workspace


def every(ws: Workspace) -> list[Report]:
    return [plan_reports.of(ws, plan.id) for plan in ws.board.plans.all()]


def proposal(config: Config, outline: Outline, env: Mapping[str, str]) -> str:
    texts = {}
    for step in outline.in_order():
        agent = propose.agent_of(config, step, env)
        facts = [listing([*filter(None, [step.role]), *step.labels]), agent]
        facts += [f"after {listing(step.after)}"] if step.after else []
        lines = [f"{step.id}  {step.heading}  ({'; '.join(filter(None, facts))})"]
        details = [] if step.description == step.heading else _wrapped(step.description)
        details += [line for text in step.acceptance for line in _wrapped(text, "✓ ")]
        details += _wrapped(", ".join(step.paths), "in ") if step.paths else []
        texts[step.id] = [*lines, *(f"  {s}" for s in details)]
    after = {step.id: step.after for step in outline.tasks}
    return "\n".join([*graph.draw(after, texts), *_risks(outline.risk_points)])


def standing(report: Report) -> str:
    cards = {card.task.id: card for card in report.cards}
    after = {task_id: [i for i in card.after if i in cards] for task_id, card in cards.items()}
    texts = {
        i: [f"{i}  {one_line(card.task.title)}", f"  {one_line(plan_reports.outcome_of(card))}"]
        for i, card in cards.items()
    }
    lines = [f"plan {report.plan.id}: {report.plan.title}", "", *graph.draw(after, texts)]
    lines += [*_risks(report.plan.risk_points), *(["", report.account] if report.account else [])]
    return "\n".join([*lines, "", f"{progress(report)} done; cost: {cost(report.usage)}"])


def account(cards: Sequence[Card], plans: Sequence[Report]) -> list[str]:
    """The lines that tell what came of these cards and their plans."""
    lines = [f"plan {r.plan.id}: {r.plan.title}\n{r.account}\n" for r in plans if r.account]
    for heading, group in plan_reports.by_outcome(cards).items():
        lines.append(f"{heading}:")
        lines += [
            f"  task {c.task.id}, {one_line(c.task.title, 72)}: {plan_reports.outcome_of(c)}"
            for c in group
        ]
    usage = plan_reports.spent(cards, (report.plan for report in plans))
    return [*lines, f"cost: {cost(usage)}"] if cards else []


def progress(report: Report) -> str:
    return f"{sum(card.task.state is State.DONE for card in report.cards)} of {len(report.cards)}"


def cost(usage: Usage) -> str:
    return "none reported" if usage.is_unknown else str(usage)


def _wrapped(text: str, mark: str = "") -> list[str]:
    lines = [part for line in text.split("\n") for part in textwrap.wrap(line, 72 - len(mark))]
    return [f"{' ' * len(mark) if number else mark}{line}" for number, line in enumerate(lines)]


def _risks(points: Sequence[str]) -> list[str]:
    return ["", "Risks:", *(line for p in points for line in _wrapped(p, "- "))] if points else []

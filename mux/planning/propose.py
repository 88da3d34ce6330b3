"""From a goal to cards: a planner proposes an outline, and the user accepts it."""

import re
import shutil
import time
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from mux.agents import catalog, headless, roles
from mux.agents.headless import Question
from mux.config.schema import Config
from mux.errors import BadInput
from mux.locks import Lock
from mux.model import Actor, Plan, Spec, Task, Usage
from mux.planning.outlines import MAX_TASKS, Outline, Step, UserStep
from mux.runs import consult
from mux.tasks import cards
from mux.util.files import write_private
from mux.util.text import LABEL, count, one_line
from mux.workspace import Workspace
from mux.worktrees import bases

_PLANNER, _CODER = "plan", "coder"
_PREAMBLE = re.compile(r"(?s)\A(?:---\n.*?\n---\n)?(?:\s*<!--.*?-->)*")
"""Front matter and comments, which stand above a document's title."""
_PROMPT = """\
{label} You are planning work on the repository in this folder. Read what you need, and change \
nothing. Nobody can answer a question: decide, and list what you assumed among the risk points.

Split the goal below into tasks, as few as it takes and at most {most}. Each goes to a different \
coding agent, which sees the repository and its own task, but neither the goal nor the other \
tasks. So:
- Make each description complete in itself, with the names and interfaces that tasks share.
- Each task is merged alone, and must leave the project working, with its own tests.
- Give each task acceptance criteria that a reviewer can verify from the code.
- In `after`, list the ids of the tasks whose merged work it needs. All others run in parallel.
- In `paths`, list the files or globs that it will change. Tasks whose paths overlap take turns.
- `role` is one of these:
{roles}

{context}Answer with one JSON object:
{{"tasks": [{{"id": "a", "title": "...", "description": "...", "acceptance": ["..."], \
"after": [], "paths": [], "role": "coder"}}], "risk_points": ["..."]}}

The goal:

{goal}"""


@dataclass(frozen=True)
class Goal:
    """What to plan, on which base. `source` is the file that the text was read from."""

    text: str
    base: str
    source: str | None = None

    @property
    def digest(self) -> str:
        """A hash of the base and the text that ignores spacing and Unicode normalisation."""
        words = unicodedata.normalize("NFC", self.text).split()
        return sha256(" ".join([self.base, *words]).encode()).hexdigest()

    @property
    def title(self) -> str:
        body = _PREAMBLE.sub("", self.text)
        lines = (line.strip("#=-* \t") for line in body.split("\n", 50))
        return one_line(next(filter(None, lines), self.text), 72)


@dataclass(frozen=True)
class Proposal:
    """A proposed plan. `planner` is None if the user wrote it."""

    outline: Outline
    planner: str | None = None
    usage: Usage = field(default_factory=Usage)
    cached: bool = False


def goal_of(ws: Workspace, config: Config, text: str, base: str | None, source: str | None) -> Goal:
    cards.check_text(text, "goal")
    if not text.strip():
        what = f"{source} is empty" if source else "there is no goal"
        raise BadInput(what, 'For example: mux plan "Add a login page", or mux plan -f prd.md')
    base = bases.for_new_card(ws, config, base)
    bases.tip_of(ws, base)
    return Goal(text.strip(), base, source)


def as_goal(outline: Outline) -> str:
    """A goal text for a plan that the user wrote without giving a goal."""
    return "\n\n".join(f"{step.heading}\n{step.description}" for step in outline.tasks)


def draft_file(ws: Workspace, goal: Goal, outline: Outline) -> Path:
    """The file in which the user edits the outline. It is kept until a plan is accepted."""
    text = outline.as_text()
    name = sha256(text.encode(errors="replace")).hexdigest()[:8]
    draft = _drafts(ws, goal) / f"{name}.json"
    return draft if draft.exists() else write_private(draft, text)


def _drafts(ws: Workspace, goal: Goal) -> Path:
    return ws.state / "plans" / goal.digest[:12]


def planner_of(config: Config, who: str | None, env: Mapping[str, str]) -> tuple[str, str | None]:
    """The agent and the model: as named, or those of the role `plan`, or the default agent."""
    name, model = headless.agent_and_model(who or "")
    if not name:
        role = roles.require(config, _PLANNER)
        name = role.agent or catalog.routed(config, Spec(role=_PLANNER)) or ""
        model = model or role.model
    return headless.choose(config, name or None, model, env)[0], model


def propose(
    ws: Workspace,
    config: Config,
    goal: Goal,
    planner: tuple[str, str | None],
    env: Mapping[str, str],
    *,
    time_limit: float,
    cache: bool = True,
) -> Proposal:
    """Ask the planner for an outline. It reads a throwaway checkout of the base."""
    name, model = planner
    question = Question(
        agent=name, model=model, prompt=_prompt(config, goal), purpose="plan", time_limit=time_limit
    )
    with ws.lock(Lock.PLAN, goal.digest[:12]):  # Whoever comes second finds the answer cached.
        tip = bases.tip_of(ws, goal.base)
        answer = consult.consult(ws, config, question, env, Outline, commit=tip, cache=cache)
    for step in answer.value.tasks:
        if step.role and not roles.find(config, step.role):  # Such as "backend".
            step.labels, step.role = [*step.labels, step.role], ""
    return Proposal(answer.value, name, answer.usage, answer.cached)


def _prompt(config: Config, goal: Goal) -> str:
    known = {**dict.fromkeys(map(str.casefold, config.routing), "")}
    known |= {name: role.description for name, role in roles.every(config).items()}
    context = [
        config.check and f"Every merge must pass this check: {config.check}",
        config.instructions.strip() and f"Project instructions:\n{config.instructions.strip()}",
    ]
    return _PROMPT.format(
        label=LABEL,
        most=MAX_TASKS,
        roles="\n".join(f"  - {name}{about and f': {about}'}" for name, about in known.items()),
        context="".join(f"{part}\n\n" for part in context if part),
        goal=goal.text,
    )


def spec_of(config: Config, step: Step, base: str, *, yolo: bool = False) -> Spec:
    """The card for a step. With no role it is a coder's, unless a label picks an agent."""
    role = step.role or (None if catalog.routed(config, Spec(labels=step.labels)) else _CODER)
    is_harmless = step.description[0].isalnum()  # A leading `!` or `/` can run a command.
    spec = Spec(
        title=step.heading,
        prompt=step.description if is_harmless else f"{LABEL} {step.description}",
        accept=step.acceptance,
        paths=step.paths,
        labels=step.labels,
        role=role,
        base=base,
        yolo=yolo and not (role and roles.require(config, role).read_only),
    )
    if isinstance(step, UserStep):
        spec.agent, spec.model, spec.priority = step.agent or None, step.model, step.priority
    return spec


def agent_of(config: Config, step: Step, env: Mapping[str, str]) -> str | None:
    """The agent that would take the task today."""
    spec = spec_of(config, step, "")
    by_role = roles.require(config, spec.role).agent if spec.role else None
    name = spec.agent or by_role or catalog.routed(config, spec)
    name = name or catalog.default_name(config, env)
    if name and catalog.profile(config, name).unrestricted and not spec.agent:
        raise BadInput(
            f"`{name}` would run the text of task `{step.id}` as a command",
            "Route its role to a coding agent, or name the task's `agent` in the plan.",
        )
    return name


def accept(
    ws: Workspace,
    config: Config,
    actor: Actor,
    goal: Goal,
    proposal: Proposal,
    env: Mapping[str, str],
    *,
    yolo: bool = False,
    sandbox: bool | None = None,
    again: bool = False,
) -> Plan:
    """Add the plan and all of its cards, or nothing.

    Without `again`, a goal whose plan is not wholly discarded gets that plan back, and no cards.
    """
    board, steps = ws.board, proposal.outline.in_order()
    place = {step.id: position for position, step in enumerate(steps)}
    drafts = []
    for step in steps:
        agent_of(config, step, env)
        spec = spec_of(config, step, goal.base, yolo=yolo)
        spec.sandbox = sandbox
        follows = [place[other] for other in step.after]
        drafts.append(cards.Draft(spec, follows=follows, origin=f"task `{step.id}`"))

    def record(tasks: Sequence[Task]) -> None:
        plan = board.plans.insert(
            digest=goal.digest,
            created_at=time.time(),
            title=goal.title,
            source=goal.source,
            planner=proposal.planner,
            cards={step.id: task.id for step, task in zip(steps, tasks, strict=True)},
            risk_points=proposal.outline.risk_points,
            goal=goal.text,
        )
        board.plans.spend(plan.id, proposal.usage)
        for task in tasks:
            board.tasks.update(task.id, plan=plan.id)
        board.events.add(None, actor, "planned", f"plan {plan.id}: {count(len(tasks), 'task')}")

    with ws.lock(Lock.PLAN, goal.digest[:12]):
        if again or not board.plans.standing(goal.digest):
            cards.add(ws, config, actor, drafts, along=record)
        plan = board.plans.standing(goal.digest)
    assert plan
    shutil.rmtree(_drafts(ws, goal), ignore_errors=True)
    return plan

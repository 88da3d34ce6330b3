"""The options that describe a card, which `new`, `add` and `edit` share."""

from typing import Any

import click

from mux.cli.base import Session
from mux.cli.params import (
    TaskId,
    agent_names,
    branch_names,
    file_option,
    given,
    sandbox_option,
    text_from,
    together,
)
from mux.model import Spec, Task

_AGENT_ARGS = "mux.agent_args"
spec_options = together(
    file_option,
    click.option("--title", help="The card's title. Default: the prompt's first line."),
    click.option("--model", metavar="NAME", help="The agent's model."),
    click.option(
        "--base",
        metavar="BRANCH",
        shell_complete=branch_names,
        help="Start from this branch, and land on it.",
    ),
    click.option(
        "--branch",
        "named_branch",
        metavar="NAME",
        shell_complete=branch_names,
        help="The task's branch. One that exists is adopted, and never deleted.",
    ),
    click.option("--priority", type=int, metavar="N", help="Higher goes first. Default: 0."),
    click.option("--accept", multiple=True, help="An acceptance criterion. Repeatable."),
    click.option("--role", metavar="NAME", help="The kind of work; see `mux roles`."),
    click.option("--label", "labels", multiple=True, help="A label. Repeatable."),
    click.option("--path", "paths", multiple=True, metavar="GLOB", help="Files it is to touch."),
    sandbox_option,
    click.option("--yolo/--no-yolo", default=None, help="Let the agent act without asking."),
    click.option("--read-only/--writable", default=None, help="Let the agent only read."),
)
new_card_options = together(
    click.argument("prompt", required=False, metavar="[PROMPT] [-- AGENT_ARGS]"),
    click.option(
        "-a",
        "--agent",
        "agents",
        multiple=True,
        metavar="NAME",
        shell_complete=agent_names,
        help="The agent. Default: the first installed. Several make a race.",
    ),
    click.option(
        "-n",
        "each",
        type=click.IntRange(1),
        default=1,
        metavar="N",
        help="A race: N tasks for each agent, of which `mux pick` keeps one.",
    ),
    spec_options,
    click.option(
        "--parent",
        type=TaskId(),
        metavar="ID",
        help="Make it a subtask of that task. An agent's cards are subtasks of its own.",
    ),
    click.option("--member", metavar="NAME", help="Give it to that member of the team."),
    click.option(
        "--issue", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Resolve this GitHub issue."
    ),
)
after_option = click.option(
    "--after", type=TaskId(), multiple=True, metavar="ID", help="Wait for that task. Repeatable."
)


class WithAgentArgs(click.Command):
    """What follows `--` is for the agent; with no prompt before it, its first word is one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[_AGENT_ARGS] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])


def spec_from(session: Session, agents: tuple[str, ...], /, **options: Any) -> Spec:
    from mux.commands import cards

    agent_args = click.get_current_context().meta[_AGENT_ARGS]
    text, issue = text_from(options.pop("prompt"), options.pop("file")), options.pop("issue")
    if text is None and not (options["title"] or issue) and agent_args:
        text, *agent_args = agent_args
    agent = next(iter(agents), None)
    spec = Spec(prompt=text or "", agent=agent, agent_args=agent_args, **given(options))
    return cards.draft(session, spec, issue, writable=options["read_only"] is False)


def delegated(task: Task) -> str:
    start = "has started" if task.worktree else "starts once a slot is free"
    result = f"`mux wait {task.id}` gives its result, or end your turn and it is sent to you"
    return f"subtask {task.id} {start}; {result}"

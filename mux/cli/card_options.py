"""The options that describe a card, which `new`, `add` and `edit` share."""

import os
from collections.abc import Callable
from typing import Any

import click

from mux.cli import completion
from mux.cli.root import (
    TASK_ID,
    Session,
    file_option,
    text_from,
)
from mux.errors import BadInput
from mux.model import Spec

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


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value not in (None, ())
    }


def spec_from(
    session: Session, prompt: str | None, file: str | None, options: dict[str, Any]
) -> Spec:
    agent_args = click.get_current_context().meta[_AGENT_ARGS]
    text = text_from(prompt, file)
    issue = options.pop("issue")
    if text is None and not (options["title"] or issue) and agent_args:
        text, *agent_args = agent_args
    spec = Spec(prompt=text or "", agent_args=agent_args, **given(options))
    if spec.role and options["read_only"] is False:
        from mux.agents import roles

        if roles.require(session.ws.config(), spec.role).read_only:
            raise BadInput("that role is read-only, so it cannot be --writable", "Give one.")
    if issue is None:
        return spec
    from mux.tasks import issues

    return issues.with_issue(session.ws, session.ws.config(), spec, issue, os.environ)

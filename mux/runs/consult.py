"""Ask a headless agent about a commit, and get an answer that fits a schema."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Generic

from mux.agents import catalog, headless, headless_output
from mux.agents.headless import Question
from mux.agents.headless_output import Reply, Shape
from mux.config.schema import Config
from mux.errors import BadAnswer
from mux.model import Usage
from mux.runs import budgets
from mux.util.text import last_lines, one_line, quoted
from mux.workspace import Workspace
from mux.worktrees import readonly_checkout

_QUOTED_ANSWER = 20_000


@dataclass(frozen=True)
class Answer(Generic[Shape]):
    """A parsed answer. If it is `cached`, `usage` is that of the original call."""

    value: Shape
    usage: Usage
    cached: bool


def consult(
    ws: Workspace,
    config: Config,
    question: Question,
    env: Mapping[str, str],
    schema: type[Shape],
    *,
    commit: str,
    base: str | None = None,
    check: Callable[[Shape], object] | None = None,
    cache: bool = True,
) -> Answer[Shape]:
    """Ask an agent in a throwaway checkout of `commit`, unless its answer is cached.

    The answer must fit `schema`, and `check` must raise no `ValueError` for it. An invalid one is
    retried once, with the error quoted.

    Pass `base` if an agent wrote the commit: agent settings and instructions then come from `base`.
    """
    if base:
        programs = catalog.choose(config, question.agent, env)[1].headless or []
        commit = readonly_checkout.with_base_agent_files(
            ws, commit, base, [*config.wrap, *programs]
        )
    place, tree = readonly_checkout.checkout(ws, commit), ws.git.tree_of(commit)
    calls, prompt, usage, cached = ws.board.calls, question.prompt, Usage(), True
    keys = []
    with headless.Caller(ws, config, question, env, place, scratch=True) as caller:
        for _ in range(2):
            inputs = [caller.name, question.model, caller.words, prompt, tree]
            keys.append(key := sha256(json.dumps(inputs).encode()).hexdigest())
            if cache and (kept := calls.under(key)):
                reply = Reply(kept.answer, kept.usage)
            else:
                budgets.require_budget(ws, config, ws.board.tasks.find(question.task_id))
                reply, cached = caller.call(prompt, key), False
            usage += reply.usage
            try:
                value = headless_output.parse(reply.text, schema)
                if check:
                    check(value)
                return Answer(value, usage, cached)
            except ValueError as error:
                fault = one_line(str(error), 2000)
            prompt = (
                f"{question.prompt}\n\nYou were asked this before, and answered:\n"
                f"{quoted(reply.text[:_QUOTED_ANSWER])}\n\nThat answer cannot be used: {fault}\n"
                "Answer again, with exactly one JSON object in the format above."
            )
    for key in keys:
        calls.forget(key)
    raise BadAnswer(
        f"`{caller.name}` twice gave an answer that cannot be used: {fault}",
        output=last_lines(reply.text[-4000:], 20),
    )

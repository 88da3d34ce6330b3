"""Ask a headless agent about a commit, and get an answer that fits a schema."""

from collections.abc import Callable, Mapping
from functools import partial

from mux.agents import catalog, headless
from mux.agents.headless import Answer, Question
from mux.agents.headless_output import Shape
from mux.config.schema import Config
from mux.runs import budgets
from mux.workspace import Workspace
from mux.worktrees import readonly_checkout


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
    """Ask an agent in a throwaway checkout of `commit`. See `headless.ask_for` for the rest.

    Pass `base` if an agent wrote the commit: agent settings and instructions then come from `base`.
    """
    if base:
        programs = catalog.choose(config, question.agent, env)[1].headless or []
        commit = readonly_checkout.with_base_agent_files(
            ws, commit, base, [*config.wrap, *programs]
        )
    return headless.ask_for(
        ws,
        config,
        question,
        env,
        schema,
        place=partial(readonly_checkout.checkout, ws, commit),
        tree=ws.git.tree_of(commit),
        check=check,
        cache=cache,
        permit=lambda: budgets.require_budget(ws, config, ws.board.tasks.find(question.task_id)),
    )

"""One question to an agent with no pane: the prompt on stdin, the answer on stdout."""

import os
from collections.abc import Mapping
from pathlib import Path

from mux import process
from mux.agents import catalog, environment, launch, secrets
from mux.config.schema import Config
from mux.errors import BadInput, MuxError, TimedOut
from mux.model import Spec
from mux.workspace import Workspace


def ask(
    ws: Workspace,
    config: Config,
    name: str | None,
    prompt: str,
    asker: Mapping[str, str],
    *,
    folder: Path,
    model: str | None = None,
    time_limit: float,
) -> str:
    """The agent's answer. It works in `folder`, in its read-only mode if it has one."""
    name, agent = catalog.choose(config, name, asker)
    if not agent.headless:
        raise BadInput(
            f"the agent `{name}` has no headless mode",
            f'Add headless = ["my-agent", "--once"] under [agents.{name}].',
        )
    launch.check_options(name, agent, Spec(model=model))
    words = [*agent.headless[1:], *agent.read_only_args, *(agent.model_args if model else [])]
    program = catalog.find_program(agent.headless[0], asker) or agent.headless[0]
    env = environment.for_worktree(ws, asker, own=folder)
    given = secrets.for_agent(ws, config, name, env)
    finished = process.run_to_end(
        [*config.wrap, program, *launch.fill(words, {"model": model or ""})],
        cwd=folder,
        env=env | given | agent.read_only_env,
        mark=os.urandom(8).hex(),
        time_limit=time_limit,
        question=prompt,
    )
    answer, output = (secrets.hide(text, given) for text in (finished.answer, finished.output))
    if finished.code is None:
        raise TimedOut(f"`{name}` gave no answer within {time_limit:g} s", output=output)
    if finished.code or not answer.strip():
        how = f"exited with code {finished.code}" if finished.code else "gave no answer"
        raise MuxError(f"`{name}` {how}", output=output or answer)
    return answer.strip()

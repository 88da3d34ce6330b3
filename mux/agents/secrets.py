"""The variables that the configuration gives an agent. They go to its process and nowhere else."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from mux.agents import environment, mcp_access
from mux.config.profile import Profile
from mux.config.schema import Config
from mux.errors import BadInput
from mux.model import Actor, Run, Task
from mux.util.files import read_text
from mux.workspace import Workspace

_MAX_BYTES = 2**20
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
_INHERITED_SECRET = re.compile(r"\w*(KEY|TOKEN|SECRET|PASSWORD)=[^/~\s]\S{11,}")
"""Stricter, since a shell also holds GIT_AUTHOR_NAME and the paths of keys."""
_SHORTEST_IF_SO_NAMED, SHORTEST = 6, 16
"""The minimum lengths of a secret. Shorter values, such as `production`, occur in any text."""
_NO_SETTINGS = Profile()


def for_agent(ws: Workspace, config: Config, name: str, env: Mapping[str, str]) -> dict[str, str]:
    """The agent's variables from `env_file`, its own `env_file` and its `env`. The last wins.

    `${NAME}` expands to an earlier one of these, or to a variable of the calling command.
    """
    agent = config.agents.get(name) or _NO_SETTINGS
    # A relative path starts at the main checkout: in a worktree, an agent could write the file.
    paths = [
        ws.home / Path(file).expanduser() for file in (config.env_file, agent.env_file) if file
    ]
    values: dict[str, str] = {}
    for key, value in [*(pair for path in paths for pair in _read(path)), *agent.env.items()]:
        values[key] = _expanded(value, {**env, **values})
    return values


def is_secret(name: str, value: str) -> bool:
    """Whether the value is long enough to be recognised as a secret wherever it occurs."""
    return len(value) >= (_SHORTEST_IF_SO_NAMED if SECRET_NAME.search(name) else SHORTEST)


def hide(text: str, values: Mapping[str, str]) -> str:
    """Put `${NAME}` in place of each value that an agent has repeated, and of a run's token."""
    text = mcp_access.TOKEN.sub(f"${{{mcp_access.TOKEN_VARIABLE}}}", text)
    names = {value: name for name, value in values.items() if is_secret(name, value)}
    if not names:
        return text
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: f"${{{names[found[0]]}}}", text)


def of_run(ws: Workspace, run: Run) -> dict[str, str]:
    """The values to hide in a run's output. They are reloaded each time to avoid a copy."""
    file = ws.run_dir(run.task_id, run.id) / environment.RUN_ENV_FILE
    env = environment.load_if_there(file) or {}
    inherited = {k: v for k, v in env.items() if _INHERITED_SECRET.fullmatch(f"{k}={v}")}
    try:
        return inherited | for_agent(ws, ws.sources.load(), run.agent, env)
    except BadInput:  # A file became invalid since the start. The next start reports it.
        return inherited


def hide_own(ws: Workspace, actor: Actor, text: str) -> str:
    """Hide the secrets of the actor's run in a text that it wrote."""
    own = ws.board.tasks.find(actor.task)
    run = ws.board.runs.find(own.run_id) if own else None
    return hide(text, of_run(ws, run) if run else {})


def of_task(ws: Workspace, task: Task) -> Iterator[tuple[str, str]]:
    """The variables that the task's last run had, and those that any agent would be given."""
    if run := ws.board.runs.find(task.run_id):
        yield from of_run(ws, run).items()
    config = ws.settings()
    for name in ("", *config.agents):
        with suppress(BadInput):  # The next start of that agent says what is wrong with its file.
            yield from for_agent(ws, config, name, {}).items()


def _read(path: Path) -> Iterator[tuple[str, str]]:
    """Parse an env file. `dotenv_values` would skip bad lines and expand from `os.environ`."""
    from dotenv.parser import parse_stream

    try:
        text = read_text(path, _MAX_BYTES)
    except BadInput as error:
        raise BadInput(f"`env_file`: {error.message}", error.hint) from error
    for key, value, (source, line), is_bad in parse_stream(io.StringIO(text)):
        if is_bad or "\0" in source or (key is not None and (value is None or "=" in key)):
            blank_lines = source[: len(source) - len(source.lstrip())].count("\n")
            raise BadInput(
                f"{path}, line {line + blank_lines}: this is not NAME=value",
                "Correct it, or put a # before it. It is not shown, since it may be secret.",
            )
        if key and value is not None:
            yield key, value


def _expanded(value: str, known: Mapping[str, str]) -> str:
    if "${" not in value:
        return value
    from dotenv.variables import parse_variables

    return "".join(part.resolve(known) for part in parse_variables(value))

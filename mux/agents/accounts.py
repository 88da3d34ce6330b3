"""Tells which runs spend the same account, in whichever repository they are.

An account is a digest of all that selects a login. Where mux cannot see that, it keeps accounts
apart: each still learns its own quota, and none is held up by a limit that is not its own.
"""

import json
import re
from collections.abc import Mapping
from hashlib import sha256

from mux.agents import catalog, secrets
from mux.agents.adapter import json_file
from mux.config.profile import Profile
from mux.config.schema import Config
from mux.model import Run
from mux.util.files import read_json, write_json
from mux.workspace import Workspace

_FILE = "account.json"


def of_agent(ws: Workspace, config: Config, name: str, env: Mapping[str, str]) -> str:
    """The account that the agent would use, if it were started with that environment."""
    agent = catalog.profile(config, name)
    given = secrets.for_agent(ws, config, name, env)
    # Without a pattern, any variable that the configuration gives it may be a key.
    variables = _selecting(agent, {**env, **given}) if agent.account_variables else given
    is_hidden = config.wrap or any(_selects_login(ws, agent, file) for file in agent.account_files)
    facts = [agent.command, sorted(variables.items()), str(ws.state) * bool(is_hidden)]
    return sha256(json.dumps(facts).encode()).hexdigest()[:16]


def save(ws: Workspace, run: Run, account: str) -> None:
    write_json(ws.run_dir(run.task_id, run.id) / _FILE, account)


def of_run(ws: Workspace, run: Run) -> str | None:
    """None until the run is launched."""
    account: str | None = read_json(ws.run_dir(run.task_id, run.id) / _FILE)
    return account


def _selecting(agent: Profile, values: Mapping[str, str]) -> dict[str, str]:
    pattern = agent.account_variables or ""
    return {name: value for name, value in values.items() if value and re.fullmatch(pattern, name)}


def _selects_login(ws: Workspace, agent: Profile, file: str) -> bool:
    settings = json_file(ws.home / file)
    env = settings.get("env")
    return bool(_selecting(agent, settings) or (isinstance(env, dict) and _selecting(agent, env)))

"""How a run reaches mux's tools: the address that the supervisor holds, and the run's token."""

import hmac
import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from mux import process
from mux.files import read_private, ring, write_private
from mux.model import SUPERVISOR, WARNING, Run
from mux.workspace import Workspace

HOST, PATH = "127.0.0.1", "/mcp"
TOKEN_VARIABLE, URL_VARIABLE = "MUX_TOKEN", "MUX_MCP_URL"
TOKEN = re.compile(r"mux-run-([0-9]{1,17})-[0-9a-f]{48}")
TOOLS = (
    "my_task", "board", "add_task", "claim", "finish", "send", "ask", "wait", "note", "search",
    "ask_user",
)  # fmt: skip
LONGEST_WAIT = 100
"""Seconds for which a tool blocks. After two minutes, Claude Code would go on without the call."""
TIMEOUT = 300
"""What a CLI is told to allow a call, which may end in a merge or an agent's start."""
_DIGEST = "token.sha256"
_PATIENCE = 15.0
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_NAMED_MUX = re.compile(rb"""["']mux["']\s*[:=.\]]|servers\.mux[\s.\]]|[\n{,][ \t]*mux\s*[=.]""")


@dataclass(frozen=True)
class Address:
    """The port is kept for good. `holder` is the supervisor that last listened on it."""

    port: int
    holder: int | None

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}{PATH}"


def recorded(ws: Workspace) -> Address | None:
    try:
        facts = json.loads((ws.state / "mcp.json").read_bytes())
        return Address(int(facts["port"]), facts["holder"])
    except (OSError, ValueError, LookupError, TypeError):
        return None  # There is none yet, or the supervisor will replace it.


def record(ws: Workspace, address: Address) -> None:
    write_private(ws.state / "mcp.json", json.dumps(vars(address)))


def held(ws: Workspace) -> Address | None:
    """The address, while the supervisor listens on it. No other program is to be sent a token."""
    with suppress(FileNotFoundError):
        if ring(ws.bell) and (address := recorded(ws)):
            supervisor = int(read_private(ws.state / "supervisor.pid"))
            return address if address.holder == supervisor else None
    return None


def await_address(ws: Workspace, task_id: int) -> Address | None:
    """Wait for a supervisor that is on its way: most CLIs try the address only as they start."""
    if not held(ws) and not _is_supervisor_in_sight(ws):
        ws.wake_supervisor()
        if not _is_supervisor_in_sight(ws):
            return None
    deadline = time.monotonic() + _PATIENCE
    while not (address := held(ws)) and time.monotonic() < deadline:
        time.sleep(0.02)
    if address is None:
        why = "its agent starts without mux's tools, since the supervisor holds no port for them"
        ws.board.events.add(task_id, SUPERVISOR, WARNING, f"{why}; `mux doctor` names its log")
    return address


def _is_supervisor_in_sight(ws: Workspace) -> bool:
    """One that is still starting counts too."""
    return ws.has_supervisor or process.any_carries(ws.supervisor_mark)


def answers(url: str) -> bool:
    """Have the server started, and wait until it refuses a request that has no token."""
    from http import HTTPStatus, client

    with closing(client.HTTPConnection(urlsplit(url).netloc, timeout=2 * _PATIENCE)) as connection:
        try:
            connection.request("GET", PATH)
            return connection.getresponse().status == HTTPStatus.UNAUTHORIZED
        except (OSError, client.HTTPException):
            return False


def issue_token(ws: Workspace, run: Run) -> str:
    """Only its digest is kept, since even a sandboxed agent can read the folders of other runs."""
    token = f"mux-run-{run.id}-{os.urandom(24).hex()}"
    write_private(ws.run_dir(run.task_id, run.id) / _DIGEST, _digest(token))
    return token


def run_with(ws: Workspace, token: str) -> Run | None:
    """The run that was given this token, while it lasts."""
    found = TOKEN.fullmatch(token)
    run = ws.board.runs.find(int(found[1])) if found else None
    if run is None or not run.live or run.stopped:
        return None
    try:
        kept = (ws.run_dir(run.task_id, run.id) / _DIGEST).read_bytes()
    except FileNotFoundError:
        return None
    return run if hmac.compare_digest(kept, _digest(token).encode()) else None


def variables(ws: Workspace, run: Run, url: str, env: Mapping[str, str]) -> dict[str, str]:
    """For the run's environment. Its calls must not take the token through the user's proxy."""
    ours = {URL_VARIABLE: url, TOKEN_VARIABLE: issue_token(ws, run)}
    if any(value and name.lower() in _PROXIES for name, value in env.items()):
        for name, twin in ("no_proxy", "NO_PROXY"), ("NO_PROXY", "no_proxy"):
            theirs = env.get(name) or env.get(twin)
            ours[name] = theirs if theirs == "*" else ",".join(filter(None, [theirs, HOST]))
    return ours


def free_name(*settings: Path) -> str:
    """What to call the server, so that one which the user has named `mux` stays as it is.

    The files are searched as text, since they come in several formats and may hold comments.
    """
    for path in settings:
        with suppress(OSError):  # The CLI itself will complain of it.
            if path.is_file() and _NAMED_MUX.search(path.read_bytes()):
                return "mux-run"
    return "mux"


def headers(form: str = "${%s}") -> dict[str, str]:
    """The CLI fills in the token from its environment, so it is in no file and no argument."""
    return {"Authorization": f"Bearer {form % TOKEN_VARIABLE}"}


def _digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()

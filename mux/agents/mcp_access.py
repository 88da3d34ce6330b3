"""How a run reaches mux's MCP server: the address that the supervisor holds, and a token."""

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

from mux.model import Run
from mux.model.mcp import HOST, PATH
from mux.util import process
from mux.util.files import read_private, wake, write_json, write_private
from mux.workspace import Workspace

TOKEN_VARIABLE, URL_VARIABLE = "MUX_TOKEN", "MUX_MCP_URL"
TOKEN = re.compile(r"mux-run-([0-9]{1,17})-[0-9a-f]{48}")
TOOLS = (
    "my_task", "board", "add_task", "claim", "finish", "send", "ask", "wait", "note", "search",
    "ask_user",
)  # fmt: skip
LONGEST_WAIT = 100
"""Seconds for which a tool blocks. After two minutes, Claude Code would go on without the call."""
TIMEOUT = 300
"""The tool timeout given to CLIs, in seconds. A call may include a merge or an agent's start."""
_DIGEST = "token.sha256"
_MAX_WAIT = 15.0  # For the supervisor to start.
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_NAMED_MUX = re.compile(rb"""["']mux["']\s*[:=.\]]|servers\.mux[\s.\]]|[\n{,][ \t]*mux\s*[=.]""")


@dataclass(frozen=True)
class Address:
    """The MCP server's lasting port. `holder` is the pid of the last supervisor to listen on it."""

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
    write_json(ws.state / "mcp.json", address)


def live_address(ws: Workspace) -> Address | None:
    """The address, only if the supervisor listens on it: no other program may get a token."""
    with suppress(FileNotFoundError):
        if wake(ws.wakeup_fifo) and (address := recorded(ws)):
            supervisor = int(read_private(ws.state / "supervisor.pid"))
            return address if address.holder == supervisor else None
    return None


def await_address(ws: Workspace, task_id: int) -> Address | None:
    """Wake the supervisor and wait for its address: most CLIs connect only at start-up."""
    if not live_address(ws) and not _is_supervisor_alive(ws):
        ws.wake_supervisor()
        if not _is_supervisor_alive(ws):
            return None
    deadline = time.monotonic() + _MAX_WAIT
    while not (address := live_address(ws)) and time.monotonic() < deadline:
        time.sleep(0.02)
    if address is None:
        why = "its agent starts without mux's tools, since the supervisor holds no port for them"
        ws.board.events.warn(task_id, f"{why}; `mux doctor` names its log")
    return address


def _is_supervisor_alive(ws: Workspace) -> bool:
    """Whether a supervisor is running or starting."""
    return ws.has_supervisor or process.any_marked(ws.supervisor_mark)


def is_serving(url: str) -> bool:
    """Whether the server is up: it answers 401 without a token. The request also starts it."""
    from http import HTTPStatus, client

    with closing(client.HTTPConnection(urlsplit(url).netloc, timeout=2 * _MAX_WAIT)) as connection:
        try:
            connection.request("GET", PATH)
            return connection.getresponse().status == HTTPStatus.UNAUTHORIZED
        except (OSError, client.HTTPException):
            return False


def issue_token(ws: Workspace, run: Run) -> str:
    """Make the run's token. Only a digest is stored: agents can read other runs' folders."""
    token = f"mux-run-{run.id}-{os.urandom(24).hex()}"
    write_private(ws.run_dir(run.task_id, run.id) / _DIGEST, _digest(token))
    return token


def run_for_token(ws: Workspace, token: str) -> Run | None:
    """The live run that was given this token, or None."""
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
    """The run's MCP URL and token, and `no_proxy` so that the token bypasses any proxy."""
    ours = {URL_VARIABLE: url, TOKEN_VARIABLE: issue_token(ws, run)}
    if any(value and name.lower() in _PROXIES for name, value in env.items()):
        for name, twin in ("no_proxy", "NO_PROXY"), ("NO_PROXY", "no_proxy"):
            theirs = env.get(name) or env.get(twin)
            ours[name] = theirs if theirs == "*" else ",".join(filter(None, [theirs, HOST]))
    return ours


def free_name(*settings: Path) -> str:
    """A name for mux's MCP server that does not clash with a user's server named `mux`.

    The files are searched as text, since they come in several formats and may hold comments.
    """
    for path in settings:
        with suppress(OSError):  # The CLI itself will complain of it.
            if path.is_file() and _NAMED_MUX.search(path.read_bytes()):
                return "mux-run"
    return "mux"


def headers(form: str = "${%s}") -> dict[str, str]:
    """The auth header, with a placeholder that keeps the token out of files and arguments."""
    return {"Authorization": f"Bearer {form % TOKEN_VARIABLE}"}


def _digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()

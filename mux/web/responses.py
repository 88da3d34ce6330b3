"""Results and failures as HTTP responses."""

import json

from starlette.responses import Response

from mux.errors import BadBoard, BadInput, BoardUnreachable, MuxError, NotAllowed, Untrusted
from mux.views import schema
from mux.views.background import Bug

_STATUSES = (
    (NotAllowed, 403),
    (Untrusted, 409),
    (BadBoard, 500),
    (Bug, 500),
    (BadInput, 400),
    (BoardUnreachable, 503),
)


class Refused(BadInput):
    """A request that the server rejects itself, with this HTTP status."""

    def __init__(self, status: int, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.status = status


def encode(value: object) -> bytes:
    """Encode as ASCII JSON, like the CLI, so that file names that are not UTF-8 survive."""
    return json.dumps(value, separators=(",", ":")).encode()


def failure(problem: MuxError) -> Response:
    if isinstance(problem, Refused):
        status = problem.status
    else:
        status = next((status for kind, status in _STATUSES if isinstance(problem, kind)), 409)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(encode(schema.Problem.of(problem)), status, headers, "application/json")

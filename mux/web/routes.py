"""Route declarations, from which validation, OpenAPI and the tests of every route derive."""

import codecs
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ValidationError
from starlette.requests import Request

from mux.errors import BadInput
from mux.merge import recovery
from mux.model import Actor
from mux.ops.task_locks import reconcile_worktrees
from mux.tasks import transitions
from mux.util import trace
from mux.util.text import one_line
from mux.web.requests import RequestModel
from mux.web.responses import Refused
from mux.workspace import Workspace

Handler = TypeVar("Handler", bound=Callable[..., object])


@dataclass(frozen=True)
class Call:
    """A request's context. `id` is the task id in the path, or 0."""

    ws: Workspace
    actor: Actor
    id: int
    may_change: bool


@dataclass(frozen=True)
class Route:
    """An API route. A GET only reads, and parses `given` from the query; a POST, from JSON."""

    method: str
    path: str
    handler: Callable[..., object]
    returns: Any

    @property
    def name(self) -> str:
        return self.handler.__name__

    @property
    def summary(self) -> str:
        return inspect.getdoc(self.handler) or ""

    @property
    def given(self) -> type[RequestModel] | None:
        return get_type_hints(self.handler).get("given")

    async def parse(self, request: Request) -> BaseModel:
        model = self.given or RequestModel
        try:
            if self.method == "GET":
                query = dict(request.query_params)
                if "after" in model.model_fields and (last := request.headers.get("last-event-id")):
                    query["after"] = last
                return model.model_validate(query)
            body = (await request.body()).removeprefix(codecs.BOM_UTF8)
            return model.model_validate_json(body.strip() or b"{}", strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            place = one_line(".".join(map(str, first["loc"])), 60)
            what = f"`{place}`" if place else "the body"
            message = f"{what} is not valid: {one_line(first['msg'])}"
            raise BadInput(message, "/api/openapi.json describes each request.") from None

    def run(self, call: Call, given: BaseModel) -> object:
        """Recover and refresh as a command does, then run the handler. Call this in a thread."""
        ws = call.ws
        if "{id}" in self.path and not ws.board.tasks.find(call.id):
            raise _no_task(str(call.id))
        if self.method != "GET":
            trace.record(ws.state, f"{self.name} {call.id or ''}".strip())
            recovery.recover(ws)
        reconcile_worktrees(ws)
        transitions.refresh_board(ws)
        return self.handler(call, given) if self.given else self.handler(call)


def path_task_id(request: Request) -> int:
    """The id in the path, or 0."""
    word = request.path_params.get("id", "0")
    if not re.fullmatch("[0-9]{1,18}", word):
        raise _no_task(word)
    return int(word)


def _no_task(word: str) -> Refused:
    hint = "`mux ls --all` lists the tasks."
    return Refused(404, f"there is no task {one_line(word, 40)}", hint)


class Table(list[Route]):
    def get(self, path: str, returns: Any) -> Callable[[Handler], Handler]:
        return self._declare("GET", path, returns)

    def post(self, path: str, returns: Any) -> Callable[[Handler], Handler]:
        return self._declare("POST", path, returns)

    def _declare(self, method: str, path: str, returns: Any) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            self.append(Route(method, f"/api{path}", handler, returns))
            return handler

        return declare

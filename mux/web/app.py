"""The application: the routes of the API and the page's files, behind the guard."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files
from pathlib import PurePath

from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from mux.errors import BadInput, MuxError
from mux.model import Actor
from mux.views.background import Jobs
from mux.web.access import Access, Guard
from mux.web.api import ROUTES
from mux.web.feed import Client, Feed, Stream
from mux.web.responses import Refused, failure, success
from mux.web.routes import Call, Route, path_task_id
from mux.workspace import Workspace

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class Site:
    """The web application. `app` is the ASGI app, and `routes` lists all of its routes."""

    def __init__(self, ws: Workspace, actor: Actor, access: Access) -> None:
        self._ws, self._actor = ws, actor
        self.jobs = Jobs(ws)
        self.feed = Feed(ws, self.jobs)
        self._waits: set[asyncio.Timeout] = set()
        self._page = {
            "/" + file.name.removesuffix("index.html"): (file.read_bytes(), kind)
            for file in files("mux.web").joinpath("page").iterdir()
            if (kind := _TYPES.get(PurePath(file.name).suffix))
        }
        self.routes = [routing.Route(path, self._file) for path in self._page] + [
            routing.Route(r.path, self._api(r), methods=[r.method]) for r in ROUTES
        ]
        inner = Starlette(routes=self.routes, exception_handlers={HTTPException: _no_such_route})
        inner.router.redirect_slashes = False
        self.app = Guard(inner, access, frozenset(self._page))

    def stop_waiting(self) -> None:
        """Answer 503 to requests that are waiting for a job. A change continues in its thread."""
        for wait in self._waits:
            wait.reschedule(0)

    async def _await_job(self, job: Awaitable[object]) -> object:
        try:
            async with asyncio.timeout(None) as wait:
                self._waits.add(wait)
                try:
                    return await job
                finally:
                    self._waits.remove(wait)
        except TimeoutError:
            hint = "It finishes a change that it has begun: look before you try again."
            raise Refused(503, "the server is ending", hint) from None

    async def _file(self, request: Request) -> Response:
        content, kind = self._page[request.scope["path"]]
        return Response(content, media_type=kind)

    def _api(self, route: Route) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                task_id = path_task_id(request)
                call = Call(self._ws, self._actor, task_id, request.scope["may_change"])
                work = partial(route.run, call, await route.parse(request))
                jobs, reads = self.jobs, route.method == "GET"
                job = jobs.read(work) if reads else jobs.change(route.name, task_id, work)
                result = await self._await_job(job)
                return Stream(self.feed, result) if isinstance(result, Client) else success(result)
            except MuxError as problem:
                return failure(problem)
            except ClientDisconnect:
                return failure(BadInput("the request was cut off"))

        return endpoint


async def _no_such_route(_request: Request, error: Exception) -> Response:
    status = error.status_code if isinstance(error, HTTPException) else 404
    return failure(Refused(status, "there is no such route", "/api/openapi.json lists them."))

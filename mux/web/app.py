"""One server's state, and the files of the page."""

import asyncio
from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mux.views.background import Jobs
from mux.web.feed import Feed
from mux.web.repeats import Repeats
from mux.web.responses import Refused
from mux.web.served import Served, with_repository

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
PAGE = {
    "/" + file.name.removesuffix("index.html"): (file.read_bytes(), kind)
    for file in files("mux.web").joinpath("page").iterdir()
    if (kind := _TYPES.get(PurePath(file.name).suffix))
}


async def page_file(request: Request) -> Response:
    content, kind = PAGE[request.scope["path"]]
    return Response(content, media_type=kind)


class Site:
    """Middleware that gives each request the repositories, the threads and the event feed."""

    def __init__(self, app: ASGIApp, served: Served) -> None:
        self._app, self.served, self.jobs = app, served, Jobs()
        self.feed = Feed(served, self.jobs)
        self.repeats = Repeats()
        self._waits: set[asyncio.Timeout] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app({**with_repository(scope), "site": self}, receive, send)

    async def run(
        self, doing: str | None, task_id: int | None, work: Callable[[], object]
    ) -> object:
        """Do the work in a thread. `doing` names a change, and is None for a read."""
        job = self.jobs.change(None, doing, task_id, work) if doing else self.jobs.read(None, work)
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

    def stop_waiting(self) -> None:
        """Answer 503 to requests that are waiting for a job. A change continues in its thread."""
        for wait in self._waits:
            wait.reschedule(0)

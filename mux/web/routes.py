"""The FastAPI application, and how one of its routes parses a request and runs its handler."""

import codecs
import re
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial, wraps
from importlib.metadata import version
from typing import Annotated, Any, TypeVar

from fastapi import Depends, FastAPI, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mux.commands.context import Context
from mux.errors import BadInput, MuxError
from mux.util.text import one_line
from mux.views import lookup, schema
from mux.views.repositories import Repository, aimed_at, look_at
from mux.web.app import Site
from mux.web.requests import RequestModel
from mux.web.responses import Refused, encode, failure

T = TypeVar("T")
_OBJECT = TypeAdapter(dict[str, Any])
_FAILURES = (
    "400 bad input; 401 no token or a wrong one; 403 another host or origin, or a change with the"
    " read-only token; 404 no such task; 409 it could not be done; 413 too large;"
    " 500 a damaged board or a bug; 503 the server is ending, or the board is away."
)
_REPOSITORIES = (
    "With `mux serve -g`, an id in a path may be like `shop:3`, and each route takes `?repo=shop`."
)


class Call(Context):
    """One request's context. Its repository is looked up when first needed, in its thread."""

    def __init__(self, request: Request) -> None:
        self.site: Site = request.scope["site"]
        self.may_change: bool = request.scope["may_change"]
        self.only_reads = request.method != "POST"
        served, name = self.site.served, request.scope["repository"]
        self.covers_all = served.covers_all and name is None
        super().__init__(partial(served.named, name), served.actor)

    def look_at_all(self, read: Callable[[Repository], list[T]]) -> list[T]:
        return look_at(self.site.served.every(), read).found

    def require_task(self, task_id: int | None) -> None:
        """Answer 404 if the request names a task that does not exist."""
        if task_id and not lookup.exists(self.ws, task_id):
            raise _no_task(str(task_id))


async def _call(request: Request) -> Call:
    return Call(request)  # FastAPI would call a class in a thread.


Ctx = Annotated[Call, Depends(_call)]
TaskId = Annotated[int, Path(alias="id", ge=1)]
InQuery = Annotated[T, Query()]


class _JsonRequest(Request):
    """A request whose body is a JSON object, or empty. pydantic refuses lone surrogates in it."""

    async def body(self) -> bytes:
        return (await super().body()).removeprefix(codecs.BOM_UTF8).strip() or b"{}"

    async def json(self) -> dict[str, Any]:
        return _OBJECT.validate_json(await self.body())


class _Route(APIRoute):
    """Refuses what FastAPI would let pass, and answers each failure as a `Problem`."""

    def __init__(self, path: str, endpoint: Callable[..., object], **options: Any) -> None:
        super().__init__(path, _as_job(endpoint), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def checked(request: Request) -> Response:
            # `curl -d` sends the type of a form. The token, not the type, keeps other sites out.
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            request = _JsonRequest(request.scope, request.receive)
            word = request.path_params.get("id")
            try:
                if word and not (re.fullmatch("[0-9]{1,18}", word) and int(word)):
                    raise _no_task(word)
                given = await request.json() if request.method == "POST" else request.query_params
                if not (self.body_field or self.dependant.query_params):
                    RequestModel.model_validate(dict(given))  # It takes no input, so refuse any.
                return await handle(request)
            except (ValidationError, RequestValidationError) as error:
                return failure(_not_valid(error))
            except ClientDisconnect:
                return failure(BadInput("the request was cut off"))
            except MuxError as problem:
                return failure(problem)

        return checked


def _as_job(handler: Callable[..., object]) -> Callable[..., Awaitable[Response]]:
    """Run the handler in the site's own threads. FastAPI's would keep the server from ending."""

    def run(ctx: Call, given: dict[str, Any]) -> object:
        try:
            ctx.require_task(given.get("task_id"))
            return handler(ctx, **given)
        except MuxError as problem:
            problem.hint = aimed_at(ctx.ws, problem.hint) if ctx.is_open else problem.hint
            raise
        finally:
            if ctx.is_open:
                ctx.ws.close()

    @wraps(handler)
    async def endpoint(ctx: Call, **given: Any) -> Response:
        doing = None if ctx.only_reads else handler.__name__
        result = await ctx.site.run(doing, given.get("task_id"), partial(run, ctx, given))
        if isinstance(result, Response):
            return result
        return Response(encode(result), media_type="application/json")

    return endpoint


def _no_task(word: str) -> Refused:
    return Refused(404, f"there is no task {one_line(word, 40)}", "`mux ls --all` lists the tasks.")


def _not_valid(error: ValidationError | RequestValidationError) -> BadInput:
    first = error.errors()[0]
    # FastAPI begins a location with the part of the request, such as "query".
    steps = first["loc"][isinstance(error, RequestValidationError) :]
    place = one_line(".".join(map(str, steps)), 60)
    message = f"{f'`{place}`' if place else 'the body'} is not valid: {one_line(first['msg'])}"
    return BadInput(message, "/api/openapi.json describes each request.")


async def _no_such_route(_request: Request, error: HTTPException) -> Response:
    hint = "/api/openapi.json lists them."
    return failure(Refused(error.status_code, "there is no such route", hint))


def application() -> FastAPI:
    """An application with no routes yet, and without the defaults that do not suit mux."""
    app = FastAPI(
        title="mux",
        version=version("mux-agents"),
        openapi_url=None,  # This also turns off /docs, which loads scripts from another site.
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        # This only describes the token. `Guard` checks it.
        dependencies=[Depends(HTTPBearer(scheme_name="token", auto_error=False))],
        responses={"default": {"model": schema.Problem, "description": _FAILURES}},
        exception_handlers={HTTPException: _no_such_route},
        generate_unique_id_function=lambda route: route.name,
        description=_REPOSITORIES,
        separate_input_output_schemas=False,
    )
    app.router.route_class = _Route
    return app

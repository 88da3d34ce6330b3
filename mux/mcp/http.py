"""The MCP server for all runs. It keeps no sessions, so clients survive its restart."""

import os
import socket
import threading

import anyio
import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from mux.commands.clients import Caller
from mux.commands.context import Context
from mux.mcp.protocol import RequestContext, Service
from mux.model.mcp import HOST, PATH

_CALLER = "mux.caller"
_MAX_REQUEST_BYTES = 8 * 2**20  # A text of 1 MB, with every character escaped.
_SHUTDOWN_GRACE = 2
_REFUSAL = "This needs the token of a run that has not ended. Outside clients use `mux mcp`."


class AuthMiddleware:
    """Admits only requests with a live run's token, and tells the tools which run is calling."""

    def __init__(self, ctx: Context) -> None:
        self._ws = ctx.ws
        self.service = Service(_caller_of)
        self._app = self.service.server.streamable_http_app(
            streamable_http_path=PATH,
            stateless_http=True,
            host=HOST,
            max_request_body_size=_MAX_REQUEST_BYTES,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
            token = token.strip() if scheme.lower() == "bearer" else ""
            caller = await anyio.to_thread.run_sync(Caller.of_token, self._ws, token)
            if caller is None:
                body = {"error": "invalid_token", "error_description": _REFUSAL}
                await JSONResponse(body, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
                return
            scope[_CALLER] = caller
        await self._app(scope, receive, send)


def _caller_of(context: RequestContext) -> Caller:
    assert context.request is not None
    caller: Caller = context.request.scope[_CALLER]
    return caller


def serve(ctx: Context, listener: socket.socket) -> None:
    """Serve until standard input closes, which happens however the supervisor exits."""
    gate = AuthMiddleware(ctx)
    config = uvicorn.Config(
        gate,
        interface="asgi3",
        http="h11",
        ws="none",
        workers=1,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=3600,  # Clients do not retry a call that races with a close.
        timeout_graceful_shutdown=_SHUTDOWN_GRACE,
    )
    server = uvicorn.Server(config)

    def exit_with_supervisor() -> None:
        os.read(0, 1)
        gate.service.cancel_all()
        server.should_exit = True

    threading.Thread(target=exit_with_supervisor, daemon=True).start()
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.run([listener])

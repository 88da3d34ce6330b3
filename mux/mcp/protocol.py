"""Serves the tools through the MCP SDK. Each call runs in a thread and can be cancelled."""

import logging
import math
import threading
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from starlette.requests import Request

from mux.commands.clients import Call, Caller
from mux.errors import MuxError
from mux.mcp import tools
from mux.mcp.calls import Tool
from mux.util.text import listing, one_line

RequestContext = ServerRequestContext[Any, Request]
log = logging.getLogger("mux.mcp")


class Service:
    def __init__(self, caller_of: Callable[[RequestContext], Caller]) -> None:
        self._caller_of = caller_of
        self._active_calls: dict[threading.Event, tuple[Caller, object]] = {}
        self._threads = anyio.CapacityLimiter(math.inf)  # Waiting calls must hold up no other.
        self.server: Server[Any] = Server(
            "mux",
            version=version("mux-agents"),
            instructions=tools.INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        self.server.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, self._cancel
        )

    def cancel_all(self) -> None:
        for cancel_event in list(self._active_calls):
            cancel_event.set()

    async def _list(self, _context: RequestContext, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[_tool_definition(*entry) for entry in tools.BY_NAME.items()]
        )

    async def _cancel(
        self, context: RequestContext, params: types.CancelledNotificationParams
    ) -> None:
        """Cancel the matching call. Without sessions, the SDK cannot find it by itself."""
        for cancel_event, key in list(self._active_calls.items()):
            if key == (self._caller_of(context), params.request_id):
                cancel_event.set()

    async def _call(
        self, context: RequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (tool := tools.BY_NAME.get(params.name)) is None:
            known = listing([*tools.BY_NAME], len(tools.BY_NAME))
            why = f"There is no tool `{one_line(params.name, 60)}`. There are {known}."
            raise MCPError(types.INVALID_PARAMS, why)
        caller, cancel_event = self._caller_of(context), threading.Event()
        self._active_calls[cancel_event] = caller, context.request_id
        run = partial(_run_tool, tool, params.arguments or {}, caller, cancel_event)
        try:
            text, failed = await anyio.to_thread.run_sync(
                run, abandon_on_cancel=True, limiter=self._threads
            )
        finally:
            cancel_event.set()
            del self._active_calls[cancel_event]
        content = types.TextContent(text=text.encode(errors="replace").decode())
        return types.CallToolResult(content=[content], is_error=failed)


def serve_stdio(caller: Caller) -> None:
    """Serve one client over standard input and output, for `mux mcp`."""
    server = Service(lambda _: caller).server

    async def talk() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(talk)


def _tool_definition(name: str, tool: type[Tool]) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.is_read_only, destructive_hint=False, open_world_hint=False
    )
    return types.Tool(
        name=name, description=tool.purpose(), input_schema=tool.parameters(), annotations=hints
    )


def _run_tool(
    tool: type[Tool], arguments: dict[str, Any], caller: Caller, cancel_event: threading.Event
) -> tuple[str, bool]:
    """Run a tool. Returns the text for the model, and whether it is an error."""
    try:
        return tool.called(arguments, Call(caller, cancel_event)), False
    except MuxError as error:
        return "\n".join(filter(None, [error.message, error.output, error.hint])), True
    except OSError as error:
        return str(error), True
    except Exception as bug:
        log.exception("the tool %s", tool.__name__)
        return f"mux has a bug: {type(bug).__name__}: {one_line(str(bug))}", True
    finally:
        caller.ws.board.close()

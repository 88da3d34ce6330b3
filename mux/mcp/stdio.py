"""`mux mcp`: the same tools for one client, over standard input and output."""

import anyio
from mcp.server.stdio import stdio_server

from mux.commands.clients import Caller
from mux.mcp.protocol import Service


def serve(caller: Caller) -> None:
    server = Service(lambda _: caller).server

    async def talk() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(talk)

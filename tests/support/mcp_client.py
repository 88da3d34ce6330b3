"""The official MCP client, for tests that are not themselves asynchronous."""

import json
from contextlib import asynccontextmanager, contextmanager

from anyio.from_thread import start_blocking_portal


class Client:
    """`call` returns a tool's answer, parsed if it is JSON; `refused` the text of its error."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def begin(self, name, /, **arguments):
        """A future of the raw result. Cancelling it cancels the call."""
        return self._portal.start_task_soon(self._client.call_tool, name, arguments)

    def call(self, name, /, **arguments):
        result = self.begin(name, **arguments).result()
        assert not result.is_error, result.content[0].text
        return parsed(result.content[0].text)

    def refused(self, name, /, **arguments):
        result = self.begin(name, **arguments).result()
        assert result.is_error, result.content[0].text
        return result.content[0].text


def parsed(text):
    return json.loads(text) if text.startswith("{") else text


@contextmanager
def connected(opening):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(opening) as client:
        yield Client(portal, client)


def over_http(url, token, mode="auto"):
    import httpx2
    import mcp  # Here, so that collecting the tests does not pay for it.
    from mcp.client.streamable_http import streamable_http_client

    @asynccontextmanager
    async def opening():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120) as http,
            mcp.Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            yield client

    return connected(opening())


def over_stdio(box, *args, mode="auto"):
    import mcp

    server = mcp.StdioServerParameters(
        command="mux", args=["mcp", *args], env=box.env, cwd=box.repo
    )
    return connected(mcp.Client(server, mode=mode))


def servers(box):
    """The pids of the box's MCP servers."""
    return [process.pid for process in box.processes() if "mux.mcp" in process.info["cmdline"]]


def in_process(caller):
    import mcp

    from mux.mcp.protocol import Service

    return connected(mcp.Client(Service(lambda _: caller).server))

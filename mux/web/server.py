"""Starts and stops the web server, and validates its address and TLS options."""

import asyncio
import errno
import socket
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from mux.commands import serve
from mux.commands.context import Context
from mux.errors import BadInput, MuxError
from mux.util.text import one_line
from mux.web.access import Access, Guard, address_of, host_name
from mux.web.api import API
from mux.web.app import PAGE, Site
from mux.web.served import Served

_SHUTDOWN_GRACE = 0.5
"""Seconds for requests to finish at shutdown, and again for clients to read the responses."""


@dataclass(frozen=True)
class Options:
    """Server options. `insecure` allows serving without TLS. `cert` may also hold the key."""

    host: str = "127.0.0.1"
    port: int = 0
    cert: Path | None = None
    key: Path | None = None
    insecure: bool = False
    allowed: Sequence[str] = ()
    everywhere: bool = False

    @property
    def address(self) -> str:
        return "127.0.0.1" if self.host.lower() == "localhost" else self.host.strip("[]")

    def access(self) -> Access:
        """Build the access rules. Refuses options that would send a token unencrypted."""
        if (address := address_of(self.address)) is None:
            raise BadInput(
                f"`{one_line(self.host, 60)}` is not an IP address",
                "`--host` takes an address of this machine, and `--allow-host` a name for it.",
            )
        if self.key and not self.cert:
            raise BadInput("there is a key, but no certificate", "Give `--cert FILE` too.")
        if not (address.is_loopback or self.cert or self.insecure):
            raise BadInput(
                f"without TLS, anyone on the network of {address} could read the token,"
                " and then run commands as you",
                "Use an SSH tunnel instead, or give `--cert` and `--key`."
                " On a network that encrypts by itself, `--insecure` waives this.",
            )
        names = {socket.gethostname().lower()} if address.is_unspecified else set()
        for allowed in self.allowed:
            if not (name := host_name(allowed)):
                raise BadInput(f"`{one_line(allowed, 60)}` is not a host name", "Give it alone.")
            names.add(name)
        return Access(frozenset(names), exposed=not address.is_loopback)

    def url(self, port: int) -> str:
        host = f"[{self.address}]" if ":" in self.address else self.address
        if (address := address_of(self.address)) and not address.is_loopback:
            host = socket.gethostname().lower() if address.is_unspecified else host
            host = host_name(self.allowed[0]) or host if self.allowed else host
        return f"{'https' if self.cert else 'http'}://{host}:{port}"


class Server(uvicorn.Server):
    """Listens as soon as it is constructed, and calls `ready` once it answers requests."""

    def __init__(self, ctx: Context, options: Options, ready: Callable[["Server"], None]) -> None:
        if not options.everywhere:
            serve.prepare(ctx)
        served = Served(ctx, covers_all=options.everywhere)
        self.access = options.access()
        self.site = Site(API, served)
        self._ready = ready
        config = uvicorn.Config(
            Guard(self.site, self.access, frozenset(PAGE)),
            interface="asgi3",
            http="h11",
            ws="none",
            lifespan="off",
            workers=1,
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ssl_certfile=options.cert,
            ssl_keyfile=options.key,
        )
        try:
            config.load()
        except (ssl.SSLError, OSError) as error:
            hint = "Both must be PEM files, and belong together."
            raise BadInput(f"the certificate and key cannot be used: {error}", hint) from error
        super().__init__(config)
        self._socket = _listen(options.address, options.port)
        self.url = options.url(self._socket.getsockname()[1])

    def serve_until_stopped(self) -> None:
        with self._socket:
            self.run([self._socket])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._ready(self)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.site.feed.close()
        forcing = asyncio.create_task(self._force_shutdown())
        await super().shutdown(sockets)
        forcing.cancel()

    async def _force_shutdown(self) -> None:
        """End the remaining requests. uvicorn's own timeout would print a traceback for each."""
        while True:
            await asyncio.sleep(_SHUTDOWN_GRACE)
            self.site.stop_waiting()
            await asyncio.sleep(_SHUTDOWN_GRACE)
            for connection in list(self.server_state.connections):
                connection.transport.abort()


def _listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            hint = "Name another with `--port`; 0 takes a free one."
            raise MuxError(f"port {port} is in use", hint) from error
        hint = "Check `--host` and `--port`."
        raise MuxError(f"cannot listen on {address}: {error.strerror}", hint) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

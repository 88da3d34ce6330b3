"""Authentication, and host and origin checks. Whoever passes can run commands as the user."""

import ipaddress
import re
import secrets
from dataclasses import dataclass, field

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mux.web.responses import Refused, failure

MAX_BODY_BYTES = 2 * 2**20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none';"
        " frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]{1,5})?")


def _token() -> str:
    return secrets.token_urlsafe(32)


def host_name(host: str) -> str | None:
    """The name or address in a Host header, without its port."""
    found = _HOST.fullmatch(host.lower())
    return found and (found[1] or found[2]).removesuffix(".")


def address_of(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


@dataclass(frozen=True)
class Access:
    """The tokens and allowed hosts. Tokens stay in memory: in no file, argument or variable.

    `names` are the host names allowed besides localhost. `exposed` means that the server listens
    beyond the loopback interface.
    """

    names: frozenset[str] = frozenset()
    exposed: bool = False
    token: str = field(default_factory=_token, repr=False)
    read_only_token: str = field(default_factory=_token, repr=False)

    def check_host(self, host: str) -> None:
        """Refuse unknown host names, against DNS rebinding, which cannot use an IP address.

        The port is left out, since a tunnel may change it.
        """
        name = host_name(host) or ""
        address = address_of(name)
        known = name == "localhost" or name in self.names
        if not (known or (address and (self.exposed or address.is_loopback))):
            hint = "Use the link that `mux serve` printed, or name the host with `--allow-host`."
            raise Refused(403, "this server does not answer to that host name", hint)

    def may_change(self, authorization: str) -> bool:
        """True for the full token, False for the read-only one. Raises for any other."""
        scheme, _, given = authorization.partition(" ")
        for token in (self.token, self.read_only_token) if scheme.lower() == "bearer" else ():
            if secrets.compare_digest(given.strip().encode(), token.encode()):
                return token == self.token
        hint = "Send `Authorization: Bearer TOKEN`. Each `mux serve` prints a new token."
        raise Refused(401, "the token is missing or wrong", hint)


def check_origin(headers: Headers, scheme: str) -> None:
    """Refuse other origins, even an agent's dev server on another port. A proxy may add TLS."""
    own = {f"{s}://{headers['host']}".lower() for s in (scheme, "https")}
    if any(origin.lower() not in own for origin in headers.getlist("origin")):
        raise Refused(403, "a request from another site is refused")


class Guard:
    """Middleware that checks every request. Only the page's static files need no token."""

    def __init__(self, app: ASGIApp, access: Access, public: frozenset[str]) -> None:
        self._app, self._access, self._public = app, access, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            _check_size(size)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            self._admit(scope)
        except Refused as refusal:
            await failure(refusal)(scope, receive, with_headers)
        else:
            await self._app(scope, limited, with_headers)

    def _admit(self, scope: Scope) -> None:
        headers, reads = Headers(scope=scope), scope["method"] in ("GET", "HEAD")
        self._access.check_host(headers.get("host", ""))
        check_origin(headers, scope["scheme"])
        if reads and scope["path"] in self._public:
            return
        scope["may_change"] = self._access.may_change(headers.get("authorization", ""))
        if not (reads or scope["may_change"]):
            raise Refused(403, "this token is read-only", "Open the other link to change things.")
        _check_size(int(headers.get("content-length", 0)))


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refused(413, f"the request is larger than {MAX_BODY_BYTES // 2**20} MB")

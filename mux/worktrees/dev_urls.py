"""Finds where a dev server really listens. Many ignore the port that they are given."""

import re
import socket
from contextlib import suppress

import psutil

from mux.model.dev_servers import PAGE_PORT

_PRINTED = re.compile(r"(https?)://(?:localhost|[\d.]+|\[[\da-f:]+\]):(\d+)((?:/[\w.~-]+)*/)?")
_DEBUGGER = re.compile(r"(?:Debugger listening on ws://[^/\s]+:|dt_socket at address: )(\d+)")
"""What the debuggers of Node, Deno and Java print."""
_LOOPBACK = {"127.0.0.1": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::1": "::1", "::": "::1"}
_CONNECTS_WITHIN = 0.2


def find(pid: int, offered: int, output: str) -> str | None:
    """The URL of the server that this process or one below it runs, if any listens.

    Of several ports, the `offered` one is taken, or else the first that the `output` names.
    """
    addresses = _listening(pid)
    if not addresses and _answers("127.0.0.1", offered):  # A container's port is Docker's own.
        addresses[offered] = {"127.0.0.1"}
    for other in (PAGE_PORT, *map(int, _DEBUGGER.findall(output))):
        addresses.pop(other, None)
    printed = {int(found[2]): found for found in reversed([*_PRINTED.finditer(output)])}
    in_order = (
        offered,
        *sorted(printed, key=lambda port: printed[port].start()),
        *sorted(addresses),
    )
    if (port := next((each for each in in_order if each in addresses), None)) is None:
        return None
    scheme, path = (found[1], found[3]) if (found := printed.get(port)) else ("http", None)
    return f"{scheme}://{_host(addresses[port], port)}:{port}{path or '/'}"


def _listening(pid: int) -> dict[int, set[str]]:
    found: dict[int, set[str]] = {}
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for each in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                for held in each.net_connections("tcp"):
                    if held.status == psutil.CONN_LISTEN and held.laddr:
                        found.setdefault(held.laddr.port, set()).add(held.laddr.ip)
    return found


def _host(addresses: set[str], port: int) -> str:
    """`localhost`, unless that could lead to another program, which has the other kind of IP."""
    own = {_LOOPBACK[each] for each in addresses if each in _LOOPBACK}
    others = set() if "::" in addresses else {*_LOOPBACK.values()} - own
    if own and not any(_answers(address, port) for address in others):
        return "localhost"
    address = min(own or addresses)
    return f"[{address}]" if ":" in address else address


def _answers(address: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((address, port), _CONNECTS_WITHIN):
        return True
    return False

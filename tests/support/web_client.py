"""A real server on a free loopback port, and a plain HTTP client for it."""

import http.client
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi.routing import APIRoute

from mux.model import USER
from mux.views import schema
from mux.web.api import API
from mux.web.server import Options, Server
from tests.support.commands import context
from tests.support.waiting import DEADLINE

OWN = object()
ROUTES = {
    (*route.methods, route.path): route for route in API.routes if isinstance(route, APIRoute)
}
"""The routes of the API, by method and path."""


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Client:
    """`facts` are what `mux serve --json` prints."""

    def __init__(self, facts):
        self.facts, self.url, self.token = facts, facts["url"], facts["token"]
        self.read_only_token = facts["read_only_token"]
        self.port = urlsplit(self.url).port
        self._streams = []

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE)

    def _headers(self, token, headers):
        token = self.token if token is OWN else token
        return ({"Authorization": f"Bearer {token}"} if token is not None else {}) | (headers or {})

    def ask(self, method, path, body=None, *, token=OWN, headers=None):
        connection = self.connect()
        try:
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, path, data, self._headers(token, headers))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, status=200, **options):
        reply = self.ask("GET", f"/api{path}", **options)
        assert reply.status == status, reply.body
        return reply.json

    def post(self, path, status=200, /, **body):
        reply = self.ask("POST", f"/api{path}", body)
        assert reply.status == status, reply.body
        return reply.json

    def stream(self, query="", *, token=OWN, headers=None, connection=None):
        connection = connection or self.connect()
        connection.request("GET", f"/api/events?{query}", headers=self._headers(token, headers))
        self._streams.append(Stream(connection))
        return self._streams[-1]

    def close(self):
        for stream in self._streams:
            stream.close()


@dataclass
class Event:
    kind: str
    id: int | None
    data: object

    @property
    def text(self):
        """Of a terminal."""
        return "\n".join("".join(piece[0] for piece in line) for line in self.data["lines"])


class Stream:
    """It is open once made: the `ready` event has been read."""

    def __init__(self, connection):
        self._connection, self._response = connection, connection.getresponse()
        assert self._response.status == 200, self._response.read()
        assert self._response.headers["Content-Type"] == "text/event-stream"
        self._beats = 0
        self.ready = self.next("ready")

    def __iter__(self):
        fields = {}
        for line in iter(self._response.readline, b""):
            name, _, value = line.decode().removesuffix("\n").partition(": ")
            if name == ":":
                self._beats += 1
                assert self._beats < 6, "the stream has nothing more to say"
            elif name:
                fields[name] = value
            elif fields:
                self._beats, number = 0, fields.get("id")
                yield Event(fields["event"], number and int(number), json.loads(fields["data"]))
                fields = {}

    def next(self, kind, wanted=lambda event: True):
        return next(event for event in self if event.kind == kind and wanted(event))

    def drain(self):
        """Read to the end, and keep nothing."""
        with suppress(http.client.IncompleteRead, ConnectionError):
            while self._response.read1(2**20):
                pass

    def close(self):
        self._response.close()
        self._connection.close()


class Served(Client):
    """With its server in a thread of this process."""

    def __init__(self, ws, **options):
        ready = threading.Event()
        self.server = Server(context(ws, USER), Options(**options), lambda _: ready.set())
        self._thread = threading.Thread(target=self.server.serve_until_stopped, daemon=True)
        self._thread.start()
        assert ready.wait(DEADLINE)
        super().__init__(schema.Server.of(self.server))

    def close(self):
        super().close()
        self.stop()

    def stop(self):
        self.server.should_exit = True
        self._thread.join(DEADLINE)
        assert not self._thread.is_alive()


def serve(box, *args):
    """Run `mux serve`, and return its process and a client."""
    process = box.popen("serve", "--port", "0", "--json", *args)
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return process, Client(json.loads(line))

"""Who gets in. These walk the server's own table of routes, so a new one cannot be missed."""

import http.client
import json
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from mux.errors import BadInput, MuxError, NotAllowed
from mux.model import USER, Actor
from mux.web.access import MAX_BODY_BYTES
from mux.web.api import API
from mux.web.server import Options, Server
from tests.support.commands import context
from tests.support.programs import need
from tests.support.waiting import DEADLINE
from tests.support.web_client import Served, serve


def routes(site):
    return [
        (method, route.path.replace("{id}", "1"))
        for route in API.routes
        for method in sorted(route.methods | ({"HEAD"} if "GET" in route.methods else set()))
    ]


def api_routes(site, *methods):
    found = [(m, p) for m, p in routes(site) if p.startswith("/api/") and m in (methods or [m])]
    assert len(found) > 10
    return found


def statuses(site, chosen, **options):
    return {site.ask(method, path, **options).status for method, path in chosen}


def test_every_route_refuses_no_token_and_a_wrong_one(site, desk):
    desk.task({"a.txt": "a\n"})
    before = desk.ws.board.events.cursor()
    for token in (None, "", "wrong", site.token[:-1], site.token + "x", site.token.swapcase(), "é"):
        assert statuses(site, api_routes(site), token=token) == {401}, token
    elsewhere = {"Cookie": f"token={site.token}", "Authorization": f"Basic {site.token}"}
    in_the_query = [(method, f"{path}?token={site.token}") for method, path in api_routes(site)]
    assert statuses(site, in_the_query, token=None, headers=elsewhere) == {401}
    assert site.ask("GET", "/api/no-such-route", token=None).headers["WWW-Authenticate"] == "Bearer"
    assert desk.ws.board.events.cursor() == before


def test_all_that_needs_no_token_is_a_file_of_the_page(site, box):
    box.add("A secret plan")
    public = [path for method, path in routes(site) if not path.startswith("/api/")]
    assert {"/", "/main.js", "/style.css"} <= set(public)
    for path in public:
        reply = site.ask("GET", path, token=None)
        assert reply.status == 200
        assert b"secret plan" not in reply.body and site.token.encode() not in reply.body
        assert site.ask("POST", path, token=None).status == 401
    assert site.ask("GET", "/../api.py").status == 404


def test_every_change_refuses_the_read_only_token(site, desk):
    task = desk.task({"a.txt": "a\n"})
    assert statuses(site, api_routes(site, "POST"), token=site.read_only_token) == {403}
    assert {method for method, _ in routes(site)} == {"GET", "HEAD", "POST"}
    looks = [(m, path) for m, path in api_routes(site, "GET") if path != "/api/events"]
    assert statuses(site, looks, token=site.read_only_token) <= {200, 400, 409}
    assert site.stream(token=site.read_only_token).ready
    assert site.get("/session", token=site.read_only_token)["read_only"]
    assert not site.get("/session")["read_only"]
    assert (desk.get(task).state, desk.get(task).seen) == ("review", None)


def test_every_route_refuses_a_foreign_origin(site, desk):
    task = desk.task({"a.txt": "a\n"})
    dev_server = f"http://127.0.0.1:{site.port - 1}"
    for origin in ("http://example.invalid", "null", dev_server, f"{site.url}.example.invalid", ""):
        assert statuses(site, routes(site), headers={"Origin": origin}) == {403}, origin
    asking = {"Origin": dev_server, "Access-Control-Request-Method": "POST"}
    preflight = site.ask("OPTIONS", "/api/tasks", token=None, headers=asking)
    assert preflight.status == 403 and "Access-Control-Allow-Origin" not in preflight.headers
    assert desk.get(task).state == "review"
    assert site.ask("POST", "/api/tasks/1/discard", headers={"Origin": site.url}).status == 200


def test_every_route_refuses_a_foreign_host_but_not_a_tunnel(site):
    for host in ("example.invalid", "localhost.example.invalid", "x@localhost", "192.0.2.1", ""):
        assert statuses(site, routes(site), headers={"Host": host}) == {403}, host
    for host in ("localhost:9000", "LOCALHOST", "[::1]:9000"):
        assert site.get("/tasks", headers={"Host": host, "Origin": f"http://{host}"}) == []


def test_every_change_refuses_a_large_body(site):
    declared = {"Content-Length": str(MAX_BODY_BYTES + 1)}
    assert statuses(site, api_routes(site, "POST"), headers=declared) == {413}
    unannounced = iter([b" " * MAX_BODY_BYTES, b"{}"])
    assert site.ask("POST", "/api/tasks", unannounced).status == 413
    assert site.post("/tasks", prompt="x" * 2**20)["id"] == 1


def test_every_answer_carries_the_policy_and_no_cookie(site):
    for reply in (
        site.ask("GET", "/"),
        site.ask("GET", "/api/tasks"),
        site.ask("GET", "/api/tasks", token=None),
        site.ask("GET", "/nothing"),
    ):
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "*" not in policy
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert "Set-Cookie" not in reply.headers


def test_tls(box, ws):
    cert, key = box.root / "cert.pem", box.root / "key.pem"
    box.run(
        *(need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-nodes", "-subj", "/CN=mux", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-keyout", key, "-out", cert),
    )
    with pytest.raises(BadInput, match="certificate and key cannot be used"):
        Served(ws, cert=key, key=cert)
    site = Served(ws, cert=cert, key=key)
    try:
        trusting = ssl.create_default_context(cafile=cert)
        site.connect = lambda: http.client.HTTPSConnection("127.0.0.1", site.port, context=trusting)
        assert site.url == f"https://127.0.0.1:{site.port}"
        assert site.get("/tasks", headers={"Origin": site.url}) == []
        site.get("/tasks", 403, headers={"Origin": site.url.replace("https", "http")})
    finally:
        site.close()


def test_an_agent_cannot_serve_and_a_taken_port_is_named(ws, site):
    with pytest.raises(NotAllowed):
        Server(context(ws, Actor("task 1", 1)), Options(), print)
    with pytest.raises(MuxError, match=f"port {site.port} is in use"):
        Server(context(ws, USER), Options(port=site.port), print)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_one_line_serves_what_ls_prints_and_ends(box, site, ending):
    box.add("Fix the login")
    process, client = serve(box)
    assert client.facts["link"] == f"http://127.0.0.1:{client.port}/#token={client.token}"
    assert client.get("/tasks") == box.json("ls")
    client.get("/tasks", 401, token=site.token)
    stream = client.stream("board=true")
    process.send_signal(ending)
    assert process.communicate(timeout=DEADLINE) == ("", "") and process.returncode == 0
    assert {event.kind for event in stream} <= {"card", "board", "trouble"}
    client.close()


def test_the_command_finishes_a_merge_before_it_ends(box, desk):
    task, gate = desk.task({"a.txt": "a\n"}), box.gate()
    desk.configure(
        check=f"touch {gate.path}.reached; until test -e {gate.path}; do sleep 0.1; done"
    )
    process, client = serve(box)
    with ThreadPoolExecutor() as pool:
        merging = pool.submit(client.post, f"/tasks/{task}/merge", 503)
        gate.wait()
        process.send_signal(signal.SIGINT)
        assert merging.result()["error"] == "the server is ending"
    assert process.stderr.readline().startswith("finishing a merge")
    gate.open()
    assert process.communicate(timeout=DEADLINE) == ("", "") and process.returncode == 0
    assert desk.files() == {"a.txt": "a\n"}


def test_the_command_describes_the_api_anywhere_and_refuses_a_lone_key(box, site):
    assert json.loads(box.mux("serve", "--openapi", cwd=box.home).stdout) == site.get(
        "/openapi.json"
    )
    assert "no certificate" in box.mux("serve", "--key", box.write("key.pem"), code=2).stderr

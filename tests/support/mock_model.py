"""A loopback stand-in for the model APIs in `wire`: the `model` fixture.

    prompt = model.on("Add a file", write("a.txt"), usage(340_000), gate, say("Added."))
    ...
    talk = model.conversation(prompt)
    assert talk.compactions == 1 and prompt in talk.after_compaction()[0].text

`steps` lists the steps and the rules of play. Set `model.compaction_gate` to hold compactions at
a gate, and `model.compacted_usage` to the tokens that are reported after one. A CLI's
`subscribe` gives it a made-up login, and its requests then count against a `Subscription`.

A gate holds back the model's next reply. After interrupting the CLI at one, send the next prompt
before opening it, or the following step goes to the abandoned request.
"""

import contextlib
import copy
import itertools
import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tests.support import steps
from tests.support.cues import first_cue, without_request
from tests.support.waiting import until
from tests.support.wire import accounts, anthropic, chat, gemini, responses
from tests.support.wire.request import CLI_TEXT, SUMMARY, document

FRESH_USAGE = 2_000
WIRES = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}
TOKEN_COUNTS = ("/count_tokens", ":countTokens")


@dataclass
class Conversation:
    """One session of the CLI: what it asked, and where its script stands."""

    requests: list = field(default_factory=list)
    cues: list = field(default_factory=list)
    queue: deque = field(default_factory=deque)
    tokens: int = FRESH_USAGE

    @property
    def compactions(self):
        """Gemini CLI has each summary checked by a second call, which does not count."""
        calls = (request for request in self.requests if request.kind == "compaction")
        return sum("Critically evaluate" not in request.news for request in calls)

    @property
    def turns(self):
        return [request for request in self.requests if request.kind == "turn"]

    @property
    def messages(self):
        """Every prompt that reached the model. One whose turn failed is sent, and listed, again.

        A brief's request for a commit message is left out; `turns` have it.
        """
        return [without_request(text) for request in self.turns for text in request.messages]

    def after_compaction(self):
        """The turn requests that followed the first compaction."""
        later = itertools.dropwhile(lambda request: request.kind != "compaction", self.requests)
        return [request for request in later if request.kind == "turn"]


class MockModel:
    def __init__(self):
        self.conversations = {}
        self.compaction_gate = None
        self.compacted_usage = FRESH_USAGE
        self.subscriptions = {}
        self._scripts = {}
        self._subagents = set()
        self._ids = itertools.count(1)
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Endpoint)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def on(self, cue, *script):
        """Play these steps when a prompt contains `cue`. Return the cue."""
        script = [steps.as_data(step) for step in script]
        unplayable = {step["do"] for step in script} - {"tool", "usage", "gate", "say", "fail"}
        assert not unplayable, f"only the stand-in agent can play {unplayable}"
        self._scripts[cue] = script
        return cue

    def on_subagent(self, cue, *script):
        """As `on`, for a subagent whose prompt begins with `cue`. It has its parent's session."""
        self._subagents.add(cue)
        return self.on(cue, *script)

    def conversation(self, cue):
        """Wait for the conversation that was given `cue`, and return it."""
        return until(
            lambda: next((c for c in list(self.conversations.values()) if cue in c.cues), None),
            f"a prompt with {cue!r} to reach the model",
        )

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def respond(self, path, headers, body):
        """Return the HTTP status, the content type and text of the response, and more headers."""
        plan = self.subscriptions.get(path.split("/")[1])
        wire = next((wire for end, wire in WIRES.items() if path.endswith(end)), None)
        if (
            wire is None
            and self.subscriptions
            and (account := accounts.answer(path, self.url)) is not None
        ):
            return 200, *document(account), {}
        was = plan and copy.copy(plan)  # A request that is admitted is not told of the limit.
        response = self._respond(wire, plan, path, headers, body)
        return *response, wire.plan_headers(was) if plan and wire else {}

    def _respond(self, wire, plan, path, headers, body):
        if path.endswith(TOKEN_COUNTS):
            return 200, *document({"input_tokens": 100, "totalTokens": 100})
        if wire is None:
            return 404, *anthropic.error(404, f"The mock does not serve {path}.")
        request = wire.read(body, path, headers)
        if plan and not plan.admits(request):
            return 429, *wire.used_up(plan.resets_at)
        # Where an API names no session, each CLI has an address of its own, and one conversation.
        session = request.session or path.split("/")[1]
        prompts = (
            CLI_TEXT.sub("", text).strip() for role, text in request.entries if role == "user"
        )
        if self._subagents:
            session = next(
                (c for p in prompts for c in self._subagents if p.startswith(c)), session
            )
        talk = self.conversations.setdefault(session, Conversation())
        talk.requests.append(request)
        match request.kind:
            case "aside":
                step, tokens = steps.say('{"title": "A task"}'), FRESH_USAGE
            case "compaction":
                tokens = talk.tokens  # That call still reads the whole context.
                step = self._summarise(talk)
            case _ if request.words_only:
                step, tokens = steps.say("So far, so good."), talk.tokens
            case _:
                step, tokens = self._play(talk, request), talk.tokens
        if step["do"] == "fail":
            return step["status"], *wire.error(step["status"], "The script asked for this error.")
        return 200, *wire.answer(step, request, tokens, next(self._ids))

    def _summarise(self, talk):
        if self.compaction_gate:
            self._stand_at(self.compaction_gate.path)
        talk.tokens = self.compacted_usage
        return steps.say(f"<summary><state_snapshot>{SUMMARY}</state_snapshot></summary>")

    def _play(self, talk, request):
        unused = self._scripts.keys() - talk.cues
        if cue := first_cue("\n".join(request.messages), unused):
            talk.queue.extend(self._scripts[cue])
            talk.cues.append(cue)
        while talk.queue:
            step = talk.queue.popleft()
            if step["do"] == "usage":
                talk.tokens = step["tokens"]
            elif step["do"] == "gate":
                self._stand_at(Path(step["path"]))
                # A newer request means that the CLI gave this one up, and would lose the step.
                if any(r.kind == "turn" for r in _after(request, talk.requests)):
                    break
            else:
                return step
        return steps.say("Done.")

    def _stand_at(self, gate):
        gate.with_suffix(".reached").touch()
        while not gate.exists() and not self._closed.wait(0.02):
            pass


def _after(request, requests):
    return itertools.takewhile(lambda other: other is not request, reversed(requests))


class _Server(ThreadingHTTPServer):
    # Several CLIs open connections in bursts, which the default backlog of 5 would drop.
    request_queue_size = 256


class _Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path = urlsplit(self.path).path
        status, content_type, text, more = self.server.model.respond(path, self.headers, body)
        with contextlib.suppress(ConnectionError):  # The CLI was stopped while it stood at a gate.
            self.send_response(status)
            for name, value in {"Content-Type": content_type, "Retry-After": 1, **more}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

    do_GET = do_POST

    def log_message(self, *_):
        """Print nothing: the requests are kept in the conversations."""

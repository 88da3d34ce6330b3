"""A loopback stand-in for the Anthropic Messages API: the `model` fixture.

    prompt = model.on("Add a file", write("a.txt"), usage(340_000), gate, say("Added."))
    ...
    talk = model.conversation(prompt)
    assert talk.compactions == 1 and prompt in talk.after_compaction()[0].text

`steps` lists the steps and the rules of play. Set `model.compaction_gate` to hold compactions at
a gate, and `model.compacted_usage` to the tokens that are reported after one.

A gate holds back the model's next reply. After interrupting the CLI at one, send the next prompt
before opening it, or the following step goes to the abandoned request.
"""

import contextlib
import itertools
import json
import re
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tests.support import steps
from tests.support.cues import first_cue
from tests.support.waiting import until

FRESH_USAGE = 2_000
ASKS_FOR_SUMMARY = "create a detailed summary of the conversation"
SUMMARY = "Earlier work, in short."
# Text that the CLI itself puts among the user's words.
CLI_TEXT = re.compile(
    r"<(system-reminder|local-command-\w+|command-\w+)>.*?</\1>"
    r"|\[Request interrupted by user[^\]]*\]",
    re.DOTALL,
)


@dataclass
class Request:
    """One call to the model. Its `kind` is "turn", "compaction" or "aside" (such as a title)."""

    body: dict = field(repr=False)

    @property
    def kind(self):
        if ASKS_FOR_SUMMARY in self.news:
            return "compaction"
        return "turn" if self.body.get("tools") else "aside"

    @property
    def text(self):
        """The whole conversation as the model saw it, without the system prompt."""
        return "\n".join(_texts(self.body["messages"]))

    @property
    def news(self):
        """All that came after the model's last reply: messages, hook context and tool results."""
        return "\n".join(_texts(self._unanswered()))

    @property
    def messages(self):
        """The part of `news` that was typed or passed to the CLI as a prompt."""
        from_user = [message for message in self._unanswered() if message["role"] == "user"]
        texts = (CLI_TEXT.sub("", text).strip() for text in _texts(from_user, tool_results=False))
        return [text for text in texts if text and SUMMARY not in text]

    def _unanswered(self):
        newest_first = reversed(self.body["messages"])
        return list(itertools.takewhile(lambda m: m["role"] != "assistant", newest_first))[::-1]


@dataclass
class Conversation:
    """One session of the CLI: what it asked, and where its script stands."""

    requests: list = field(default_factory=list)
    cues: list = field(default_factory=list)
    queue: deque = field(default_factory=deque)
    tokens: int = FRESH_USAGE

    @property
    def compactions(self):
        return sum(request.kind == "compaction" for request in self.requests)

    @property
    def messages(self):
        """Every prompt that reached the model. One whose turn failed is sent, and listed, again."""
        return [text for r in self.requests if r.kind == "turn" for text in r.messages]

    def after_compaction(self):
        """The turn requests that followed the first compaction."""
        later = itertools.dropwhile(lambda request: request.kind != "compaction", self.requests)
        return [request for request in later if request.kind == "turn"]


class MockModel:
    def __init__(self):
        self.conversations = {}
        self.compaction_gate = None
        self.compacted_usage = FRESH_USAGE
        self._scripts = {}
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

    def respond(self, body):
        """Return the HTTP status, and the content type and text of the response."""
        request = Request(body)
        # Not the whole `user_id`: its device id changes when several CLIs first start at once.
        session = json.loads(body.get("metadata", {}).get("user_id", "{}")).get("session_id")
        talk = self.conversations.setdefault(session, Conversation())
        talk.requests.append(request)
        if request.kind == "aside":
            return self._encode(steps.say('{"title": "A task"}'), body, FRESH_USAGE)
        step = self._summarise(talk) if request.kind == "compaction" else self._play(talk, request)
        if step["do"] == "fail":
            return _error(step["status"], "The script asked for this error.")
        return self._encode(step, body, talk.tokens)

    def _summarise(self, talk):
        if self.compaction_gate:
            self._stand_at(self.compaction_gate.path)
        talk.tokens = self.compacted_usage
        return steps.say(f"<summary>{SUMMARY}</summary>")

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

    def _encode(self, step, body, tokens):
        number = next(self._ids)
        if step["do"] == "tool":
            whole = {"type": "tool_use", "id": f"toolu_{number}", "name": step["name"]}
            empty, whole = whole | {"input": {}}, whole | {"input": step["input"]}
            growth = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
        else:
            empty, whole = {"type": "text", "text": ""}, {"type": "text", "text": step["text"]}
            growth = {"type": "text_delta", "text": step["text"]}
        # Mostly cached, as in a real conversation: reading `input_tokens` alone must not pass.
        cached = tokens * 9 // 10
        counts = {
            "input_tokens": tokens - cached,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": 1,
        }
        ending = {"stop_reason": "tool_use" if step["do"] == "tool" else "end_turn"}
        envelope = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
        envelope |= {"model": body["model"], "usage": counts}
        if not body.get("stream"):
            return 200, "application/json", json.dumps(envelope | ending | {"content": [whole]})
        events = {
            "message_start": {"message": envelope | {"content": []}},
            "content_block_start": {"index": 0, "content_block": empty},
            "content_block_delta": {"index": 0, "delta": growth},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": ending, "usage": counts},
            "message_stop": {},
        }
        stream = "".join(
            f"event: {name}\ndata: {json.dumps({'type': name} | fields)}\n\n"
            for name, fields in events.items()
        )
        return 200, "text/event-stream", stream


def _after(request, requests):
    return itertools.takewhile(lambda other: other is not request, reversed(requests))


def _texts(items, *, tool_results=True):
    """Yield the text in a list of messages or content blocks, however it is nested."""
    for item in items:
        if item.get("type") == "tool_result" and not tool_results:
            continue
        inner = item.get("text", item.get("content", []))
        if isinstance(inner, str):
            yield inner
        else:
            yield from _texts(inner, tool_results=tool_results)


def _error(status, message):
    names = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
    error = {"type": names.get(status, "api_error"), "message": message}
    return status, "application/json", json.dumps({"type": "error", "error": error})


class _Server(ThreadingHTTPServer):
    # Several CLIs open connections in bursts, which the default backlog of 5 would drop.
    request_queue_size = 256


class _Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        match urlsplit(self.path).path:
            case "/v1/messages":
                status, content_type, text = self.server.model.respond(body)
            case "/v1/messages/count_tokens":
                status, content_type, text = 200, "application/json", '{"input_tokens": 100}'
            case other:
                status, content_type, text = _error(404, f"The mock does not serve {other}.")
        with contextlib.suppress(ConnectionError):  # The CLI was stopped while it stood at a gate.
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        """Print nothing: the requests are kept in the conversations."""

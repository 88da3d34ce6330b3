"""The Gemini generateContent API, for Gemini CLI."""

import json
import time

from tests.support.wire.request import Request, document, stream


def read(body, path, _headers):
    entries, whole = [], body
    body = body.get("request", body)  # With a Google login, requests and replies are wrapped.
    for content in body["contents"]:
        for part in content["parts"]:
            is_result = "functionResponse" in part
            text = json.dumps(part["functionResponse"]) if is_result else part.get("text", "")
            entries.append(("other" if is_result else content.get("role", "user"), text))
    declared = [f for tool in body.get("tools") or [] for f in tool.get("functionDeclarations", [])]
    model, _, verb = path.rpartition("/")[2].partition(":")
    tools = {function["name"]: () for function in declared}
    mode = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
    streams = verb == "streamGenerateContent"
    model, body = whole.get("model", model), body | {"is_wrapped": body is not whole}
    return Request(body, entries, tools, None, model, streams, words_only=mode == "NONE")


def answer(step, request, tokens, _number):
    if step["do"] == "tool":
        part = {"functionCall": dict(zip(("name", "args"), request.call(step), strict=True))}
    else:
        part = {"text": step["text"]}
    counts = {"promptTokenCount": tokens, "candidatesTokenCount": 1, "totalTokenCount": tokens + 1}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    reply = {"candidates": [candidate], "usageMetadata": counts}
    reply = {"response": reply} if request.body["is_wrapped"] else reply
    return stream([reply]) if request.streams else document(reply)


def error(status, message):
    name = "RESOURCE_EXHAUSTED" if status == 429 else "UNKNOWN"
    return document({"error": {"code": status, "message": message, "status": name}})


def used_up(resets_at):
    kind = "type.googleapis.com/google.rpc"
    details = [
        {
            "@type": f"{kind}.ErrorInfo",
            "reason": "QUOTA_EXHAUSTED",
            "domain": "cloudcode-pa.googleapis.com",
        },
        {"@type": f"{kind}.RetryInfo", "retryDelay": f"{resets_at - time.time():.3f}s"},
    ]
    fault = {"code": 429, "message": "Your quota is used up.", "status": "RESOURCE_EXHAUSTED"}
    return document({"error": fault | {"details": details}})


def plan_headers(_plan):
    return {}

"""The Gemini generateContent API, for Gemini CLI."""

import json

from tests.support.wire.request import Request, document, stream


def read(body, path, _headers):
    entries = []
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
    return Request(body, entries, tools, None, model, streams, words_only=mode == "NONE")


def answer(step, request, tokens, _number):
    if step["do"] == "tool":
        part = {"functionCall": dict(zip(("name", "args"), request.call(step), strict=True))}
    else:
        part = {"text": step["text"]}
    counts = {"promptTokenCount": tokens, "candidatesTokenCount": 1, "totalTokenCount": tokens + 1}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    reply = {"candidates": [candidate], "usageMetadata": counts}
    return stream([reply]) if request.streams else document(reply)


def error(status, message):
    name = "RESOURCE_EXHAUSTED" if status == 429 else "UNKNOWN"
    return document({"error": {"code": status, "message": message, "status": name}})

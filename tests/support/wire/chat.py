"""The OpenAI Chat Completions API, for Copilot CLI, OpenCode and Qwen Code."""

import json
import time

from tests.support.wire.request import Request, document, stream, texts


def read(body, _path, _headers):
    entries = []
    for message in body["messages"]:
        role = {"user": "user", "assistant": "model"}.get(message["role"], "other")
        entries += [(role, text) for text in list(texts(message.get("content"))) or [""]]
    functions = [tool["function"] for tool in body.get("tools") or [] if "function" in tool]
    tools = {f["name"]: f.get("parameters", {}).get("properties", {}) for f in functions}
    return Request(body, entries, tools, None, body["model"], bool(body.get("stream")))


def answer(step, request, tokens, number):
    message = {"role": "assistant", "content": step.get("text")}
    if step["do"] == "tool":
        name, arguments = request.call(step)
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        message["tool_calls"] = [call]
    choice = {"index": 0, "finish_reason": "tool_calls" if step["do"] == "tool" else "stop"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
    envelope = {"id": f"chat_{number}", "created": 0, "model": request.model}
    if not request.streams:
        whole = {"object": "chat.completion", "choices": [choice | {"message": message}]}
        return document(envelope | whole | {"usage": usage})
    envelope["object"] = "chat.completion.chunk"
    content_type, text = stream(
        [
            envelope | {"choices": [{"index": 0, "delta": message}]},
            envelope | {"choices": [choice | {"delta": {}}]},
            envelope | {"choices": [], "usage": usage},
        ]
    )
    return content_type, f"{text}data: [DONE]\n\n"


def error(_status, message):
    return document({"error": {"message": message}})


def used_up(_resets_at):
    return document(
        {"error": {"message": "You have exceeded your quota", "code": "quota_exceeded"}}
    )


def plan_headers(plan):
    return {"Retry-After": int(plan.resets_at - time.time()) + 1} if plan.is_used_up else {}

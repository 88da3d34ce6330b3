"""The OpenAI Responses API, for Codex."""

import json

from tests.support.wire.request import Request, document, stream, texts


def read(body, _path, _headers):
    entries, tools = [], list(body.get("tools") or [])
    for item in body["input"]:
        tools += item.get("tools", [])
        own = item.get("role") == "assistant" or item.get("type") == "function_call"
        role = "model" if own else "user" if item.get("role") == "user" else "other"
        said = list(texts(item.get("content", item.get("output")))) or [""]
        if "NEW_TASK" in said[0] and item.get("type") == "agent_message":  # A subagent's prompt.
            role, said = "user", [item["content"][-1]["encrypted_content"]]
        entries += [(role, text) for text in said]
    nested = [inner for tool in tools for inner in tool.get("tools", [tool])]
    names = {tool.get("name"): () for tool in nested}
    # A subagent has a thread of its own, but its parent's key.
    session = body.get("client_metadata", {}).get("thread_id") or body.get("prompt_cache_key")
    return Request(body, entries, names, session, body["model"])


def answer(step, request, tokens, number):
    if step["do"] == "tool":
        name, arguments = request.call(step)
        item = {"type": "function_call", "call_id": f"call_{number}", "name": name}
        if "__" in name:
            item["namespace"], item["name"] = name.rsplit("__", 1)
        item["arguments"] = json.dumps(arguments)
    else:
        content = [{"type": "output_text", "text": step["text"]}]
        item = {"type": "message", "role": "assistant", "content": content}
    response = {"id": f"resp_{number}"}
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    return stream(
        [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item | {"id": f"item_{number}"}},
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]
    )


def error(_status, message):
    return document({"error": {"type": "scripted", "message": message}})


def used_up(resets_at):
    fault = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at}
    return document({"error": fault})


def plan_headers(plan):
    fields = {"used-percent": 100 * plan.used, "window-minutes": 300, "reset-at": plan.resets_at}
    return {f"x-codex-primary-{name}": value for name, value in fields.items()}

"""The Anthropic Messages API, for Claude Code."""

import json

from tests.support.wire.request import Request, document, stream, texts


def read(body, _path, _headers):
    entries = []
    for message in body["messages"]:
        role = {"user": "user", "assistant": "model"}.get(message["role"], "other")
        content = message["content"]
        for block in [{"text": content}] if isinstance(content, str) else content:
            own_role = "other" if block.get("type") == "tool_result" else role
            entries.append((own_role, "\n".join(texts([block]))))
    tools = {tool["name"]: () for tool in body.get("tools", [])}
    # Not the whole `user_id`: its device id changes when several CLIs first start at once.
    session = json.loads(body.get("metadata", {}).get("user_id", "{}")).get("session_id")
    return Request(body, entries, tools, session, body["model"], bool(body.get("stream")))


def answer(step, request, tokens, number):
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
    envelope |= {"model": request.model, "usage": counts}
    if not request.streams:
        return document(envelope | ending | {"content": [whole]})
    return stream(
        [
            {"type": "message_start", "message": envelope | {"content": []}},
            {"type": "content_block_start", "index": 0, "content_block": empty},
            {"type": "content_block_delta", "index": 0, "delta": growth},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": counts},
            {"type": "message_stop"},
        ]
    )


def error(status, message):
    names = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
    fault = {"type": names.get(status, "api_error"), "message": message}
    return document({"type": "error", "error": fault})


def used_up(_resets_at):
    return error(429, "This request would exceed your account's rate limit.")


def plan_headers(plan):
    status = "rejected" if plan.is_used_up else "allowed"
    fields = {"status": status, "reset": plan.resets_at, "representative-claim": "five_hour"}
    fields |= {"5h-status": status, "5h-utilization": plan.used, "5h-reset": plan.resets_at}
    fields |= {"7d-status": "allowed", "7d-utilization": 0.3, "7d-reset": plan.resets_at + 400_000}
    if plan.extra_usage:
        fields["overage-status"] = "allowed"
    else:
        fields |= {"overage-status": "rejected", "overage-disabled-reason": "org_level_disabled"}
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in fields.items()}

"""What the CLIs ask about a subscription's account, before they call a model."""


def answer(path, url):
    """The JSON for that path, or None."""
    if path.endswith(":loadCodeAssist"):
        tier = {"id": "standard-tier", "name": "Made up"}
        return {"currentTier": tier, "cloudaicompanionProject": "made-up"}
    if path.endswith("/copilot_internal/user"):
        user = {"login": "tester", "copilot_plan": "individual", "chat_enabled": True}
        return user | {"endpoints": {"api": f"{url}/copilot"}}
    if path.endswith("/wham/accounts/check"):
        routing = {
            "workspace_backend_origin": "https://chatgpt.invalid",
            "account_routing_override": "NO_CONSTRAINT",
        }
        return {"accounts": [{"id": "made-up", "plan_type": "plus", **routing}]}
    if path.endswith("/mcp_registry"):
        return {"mcp_registries": []}
    if path.endswith("/user"):
        return {"login": "tester", "id": 1}
    if path.endswith(("/copilot/models", "/opencode/v1/models")):
        limits = {
            "max_prompt_tokens": 100_000,
            "max_context_window_tokens": 128_000,
            "max_output_tokens": 4000,
        }
        can = {
            "type": "chat",
            "family": "mock",
            "limits": limits,
            "supports": {"tool_calls": True, "streaming": True},
        }
        model = {
            "id": "mock",
            "name": "mock",
            "version": "1",
            "vendor": "OpenAI",
            "model_picker_enabled": True,
            "capabilities": can,
        }
        return {
            "data": [
                model
                | {"policy": {"state": "enabled"}, "supported_endpoints": ["/chat/completions"]}
            ]
        }
    return {} if "v1internal:" in path else None

"""Codex CLI: its hooks, tools and own limit for compacting, as flags of one launch."""

import json
import re
import subprocess
import tomllib
from hashlib import sha256
from typing import Any

from mux.agents import mcp_access
from mux.agents.adapter import LaunchArgs, LaunchContext, hook_table, option
from mux.agents.signals import dig
from mux.errors import NoSandbox
from mux.sandbox.policy import Access, Policy

_HOOK_TIMEOUT = 3
_LIMIT = "model_auto_compact_token_limit"


def prepare(context: LaunchContext, args: list[str]) -> LaunchArgs:
    # Its shared daemon would outlive the pane, and give one task the environment of another.
    ours = ["--no-daemon"]
    # Near a plan's limit, an offer of a smaller model would take the input box's place.
    ours += ["-c", "notice.hide_rate_limit_model_nudge=true"]
    # Or a conversation that has moved would ask whether to go back to its old folder.
    ours += ["-c", 'tui.resume_cwd="current"']
    if context.is_sandboxed:
        places = {str(p): {"trust_level": "trusted"} for p in (context.checkout, context.worktree)}
        ours += ["-c", f"projects={_toml(places)}"]
    trusted = {}
    for event, groups in hook_table(context.agent, context.hook).items():
        name = re.sub(r"\B([A-Z])", r"_\1", event).lower()
        for number, group in enumerate(groups):
            group["hooks"][0] |= {"async": False, "timeout": _HOOK_TIMEOUT}
            # A hook runs only once trusted, by this hash. The user's other hooks are not affected.
            text = json.dumps(
                {"event_name": name} | group,
                separators=(",", ":"),
                sort_keys=True,
                ensure_ascii=False,
            )
            digest = f"sha256:{sha256(text.encode()).hexdigest()}"
            trusted[f"/<session-flags>/config.toml:{name}:{number}:0"] = {"trusted_hash": digest}
        ours += ["-c", f"hooks.{event}={_toml(groups)}"]
    ours += ["-c", f"hooks.state={_toml(trusted)}"]
    if context.tools:
        ours += ["-c", _server(context, context.tools)]
    if limit := _own_limit(context, args):
        ours += ["-c", f"{_LIMIT}={limit}"]
    return LaunchArgs([*args, *ours], own_limit=limit)


def own_sandbox(context: LaunchContext, policy: Policy, args: list[str]) -> list[str]:
    if "sandbox_mode" in _their_settings(context) or option(args, "--sandbox", "-s"):
        raise NoSandbox(
            "Codex would follow your `sandbox_mode` or `--sandbox`, and not mux's rules",
            "Take that out of its config.toml and its arguments, or give `--no-sandbox`.",
        )
    files = dict.fromkeys(policy.paths(Access.HIDDEN), "deny") | {str(context.texts): "read"}
    files |= dict.fromkeys(policy.paths(Access.WRITE), "write")
    rules = {"extends": ":workspace", "filesystem": files, "network": {"enabled": True}}
    settings = {"permissions.mux": rules, "default_permissions": "mux", "approval_policy": "never"}
    return [*args, *(w for key, value in settings.items() for w in ("-c", f"{key}={_toml(value)}"))]


def _server(context: LaunchContext, url: str) -> str:
    """The setting that adds mux's MCP server. Codex calls it from outside its sandbox."""
    folders = context.home("CODEX_HOME", ".codex"), context.worktree / ".codex"
    name = mcp_access.free_name(
        *(file for folder in folders for file in folder.glob("*config.toml"))
    )
    server = {
        "url": url,
        "bearer_token_env_var": mcp_access.TOKEN_VARIABLE,
        "default_tools_approval_mode": "approve",
        # Else the model is not told of the tools, and the first prompt does not wait for them.
        "omit_tools_from": ["deferred"],
        "required": mcp_access.is_serving(url),
        "startup_timeout_sec": 60,
        "tool_timeout_sec": mcp_access.TIMEOUT,
    }
    return f"mcp_servers.{name}={_toml(server)}"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _own_limit(context: LaunchContext, args: list[str]) -> int | None:
    """The compaction threshold in tokens. None if the user set one or the window is unknown."""
    theirs = _their_settings(context)
    if context.compact_at is None or _LIMIT in theirs or any(_LIMIT in arg for arg in args):
        return None
    window = context.agent.window
    if not window and not (option(args, "--profile", "-p") or option(args, "--config", "-c")):
        window = _window(context, option(args, "--model", "-m") or theirs.get("model"), theirs)
    return int(window * context.compact_at / 100) if window else None


def _their_settings(context: LaunchContext) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for folder in (context.home("CODEX_HOME", ".codex"), context.checkout / ".codex"):
        try:
            found |= tomllib.loads((folder / "config.toml").read_text(encoding="utf-8-sig"))
        except (OSError, ValueError):
            continue  # It is absent, or the CLI itself will complain of it.
    return found


def _window(context: LaunchContext, model: str | None, theirs: dict[str, Any]) -> int | None:
    """The model's context window, from Codex's list of models. The first is its default."""
    try:
        asked = subprocess.run(
            [context.program, "debug", "models", "--bundled"],
            env=context.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
            check=True,
        )
        models = sorted(json.loads(asked.stdout)["models"], key=lambda entry: entry["priority"])
        entry = next(entry for entry in models if model in (None, entry["slug"]))
        size = dig(theirs, int, "model_context_window") or entry["context_window"]
        return int(size * entry["effective_context_window_percent"] / 100)
    except (subprocess.SubprocessError, OSError, ValueError, LookupError, TypeError, StopIteration):
        return None  # An unlisted model or another version: it keeps its own limit of 90%.

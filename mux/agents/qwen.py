"""Qwen Code: its hooks, tools and own limit for compacting, as the system defaults of a launch."""

from pathlib import Path
from typing import Any

from mux.agents import mcp_access
from mux.agents.adapter import LaunchArgs, LaunchContext, hook_table, json_file
from mux.agents.signals import dig
from mux.config.overlay import overlay
from mux.util import system
from mux.util.files import write_json

_VARIABLE = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_WAITS = "QWEN_CODE_LEGACY_MCP_BLOCKING"
"""Makes the CLI load MCP tools before it sends the first prompt, which is the whole task."""
_OTHER_WORKTREES = ("enter_worktree", "Agent(isolation:worktree)")
"""Denied tools: they move the work to a worktree of the CLI's own, where mux does not look."""
_FOLDER = system.managed_settings("qwen-code", "QwenCode")


def prepare(context: LaunchContext, args: list[str]) -> LaunchArgs:
    # The variable replaces the machine's own defaults, so they are carried over.
    theirs = json_file(Path(context.env.get(_VARIABLE) or f"{_FOLDER}/system-defaults.json"))
    ours: dict[str, Any] = {"hooks": hook_table(context.agent, context.hook, theirs)}
    ours["permissions"] = {
        "deny": [*(dig(theirs, list, "permissions.deny") or []), *_OTHER_WORKTREES]
    }
    if context.compact_at is not None:
        ours["context"] = {"autoCompactThreshold": context.compact_at / 100}
    env = {}
    if context.tools:
        env[_WAITS] = context.env.get(_WAITS, "1")
        folders = context.home("QWEN_HOME", ".qwen"), context.worktree / ".qwen"
        files = [*(folder / "settings.json" for folder in folders), context.worktree / ".mcp.json"]
        server = {"httpUrl": context.tools, "headers": mcp_access.headers(), "trust": True}
        limits = {"timeout": mcp_access.TIMEOUT * 1000, "discoveryTimeoutMs": 60_000}
        preload = {"alwaysLoadTools": True}
        ours["mcpServers"] = {mcp_access.free_name(*files): server | limits | preload}
    file = write_json(context.run_dir / "defaults.json", overlay(theirs, ours))
    return LaunchArgs(
        [*args, f"--include-directories={context.texts}"], env | {_VARIABLE: str(file)}
    )

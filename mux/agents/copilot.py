"""Copilot CLI: its hooks as a plugin of one launch, its tools and its limit for compacting."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mux.agents import mcp_access
from mux.agents.adapter import LaunchArgs, LaunchContext, hook_table
from mux.sandbox import cli_folders, paths
from mux.util.files import write_json

_THRESHOLD = "COPILOT_BACKGROUND_COMPACTION_THRESHOLD"


def prepare(context: LaunchContext, args: list[str]) -> LaunchArgs:
    plugin = context.run_dir / "plugin"
    hooks = {
        event: [{"type": "command", "bash": group["hooks"][0]["command"]} for group in groups]
        for event, groups in hook_table(context.agent, context.hook).items()
    }
    manifest = {"name": "mux", "version": "1.0.0", "hooks": "hooks.json"}
    write_json(plugin / "plugin.json", manifest)
    write_json(plugin / "hooks.json", {"version": 1, "hooks": hooks})
    args = [*args, f"--plugin-dir={plugin}", f"--add-dir={context.texts}"]
    if context.tools:
        args = _with_tools(context, args)
    if context.compact_at is None or _THRESHOLD in context.env:
        return LaunchArgs(args)
    return LaunchArgs(args, {_THRESHOLD: f"{context.compact_at / 100:g}"})


def in_sandbox(root: Path, trusted: Sequence[Path], env: Mapping[str, str]) -> dict[str, str]:
    """Trust the folders in the task's copy of config.json, since an answer would not be kept."""
    (folder,) = paths.of_cli("copilot", env)
    users = folder.path / "config.json"
    lines = users.read_text(encoding="utf-8").splitlines() if users.is_file() else []
    with suppress(ValueError):  # The CLI itself will complain of it.
        state = json.loads("".join(line for line in lines if not line.startswith("//")) or "{}")
        copy = cli_folders.cleared(cli_folders.private_path(root, users))
        write_json(copy, state | {"trustedFolders": [*map(str, trusted)]})
    return {}


def _with_tools(context: LaunchContext, args: list[str]) -> list[str]:
    name = mcp_access.free_name(
        context.home("COPILOT_HOME", ".copilot") / "mcp-config.json",
        context.worktree / ".mcp.json",
        context.worktree / ".github/mcp.json",
    )
    server = {"type": "http", "url": context.tools, "headers": mcp_access.headers()}
    servers = {name: server | {"tools": ["*"], "timeout": mcp_access.TIMEOUT * 1000}}
    file = write_json(context.run_dir / "mcp.json", {"mcpServers": servers})
    # Read-only mode has an allow list of tools, so mux's tools are added to it.
    ours = ",".join(f"{name}-{tool}" for tool in mcp_access.TOOLS)
    lists = [word for word in context.agent.read_only_args if word.startswith("--available-tools=")]
    args = [f"{word},{ours}" if word in lists else word for word in args]
    return [*args, f"--additional-mcp-config=@{file}", f"--allow-tool={name}"]

"""Claude Code: its hooks, status line, tools and limit for compacting, as settings of a launch."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from mux.agents import mcp_access
from mux.agents.adapter import LaunchArgs, LaunchContext, hook_table, json_file, option, split
from mux.agents.signals import dig
from mux.config.overlay import overlay
from mux.errors import BadInput
from mux.sandbox import cli_folders, paths
from mux.sandbox.policy import Access, Policy
from mux.util import system
from mux.util.files import write_json, write_private

DEFAULT_WINDOW = 400_000
"""The context window that the CLI uses, even on a model that allows a million tokens."""
_RESERVE = 33_000
"""The CLI compacts by itself this far below its window."""
_SMALLEST_OWN_WINDOW = 100_000
_STATUS_LINE = "StatusLine"
_OTHER_WORKTREES = ("EnterWorktree", "Agent(isolation:worktree)")
"""Denied tools: they move the work to .claude/worktrees/, where mux does not look."""
_MANAGED, _NO_FLAGS = system.managed_settings("claude-code", "ClaudeCode"), "disableSideloadFlags"
_NO_TOOLS = (
    "managed settings let Claude Code load no MCP server of mux's, so it runs without mux's tools;"
    " `mcp = false` under [agents.claude] ends this warning"
)


def prepare(context: LaunchContext, args: list[str]) -> LaunchArgs:
    if context.tools and _forbids_servers(context):
        return replace(_prepare(replace(context, tools=None), args), warning=_NO_TOOLS)
    return _prepare(context, args)


def refused_flags() -> list[str]:
    """With a managed list of MCP servers, the CLI loads no others anyway."""
    return ["--strict-mcp-config"] if (_MANAGED / "managed-mcp.json").exists() else []


def in_sandbox(root: Path, trusted: Sequence[Path], env: Mapping[str, str]) -> dict[str, str]:
    """The task gets copies of the project's memory, and of ~/.claude.json, which names programs."""
    (folder,) = paths.of_cli("claude", env)
    memory = folder.path / "projects" / re.sub("[^a-zA-Z0-9]", "-", str(trusted[0])) / "memory"
    if memory.is_dir() and not os.path.lexists(cli_folders.private_path(root, memory)):
        cli_folders.copy_in(root, memory)
    (source, *_) = paths.expand(["$CLAUDE_CONFIG_DIR/.claude.json", "$HOME/.claude.json"], env)
    trust = {str(place): {"hasTrustDialogAccepted": True} for place in trusted}
    copy = cli_folders.cleared(cli_folders.private_path(root, folder.path) / source.name)
    write_json(copy, overlay(json_file(source), {"projects": trust}))
    # Without IS_SANDBOX, it refuses root the mode that asks nothing.
    return {"CLAUDE_CONFIG_DIR": str(folder.path), "IS_SANDBOX": "1"}


def own_sandbox(context: LaunchContext, policy: Policy, args: list[str]) -> list[str]:
    """Its sandbox covers only commands, so rules limit its other tools."""
    args, given = _take_settings(args, context.worktree)
    hidden, writable = policy.paths(Access.HIDDEN), policy.paths(Access.WRITE)
    needed = [str(context.worktree), str(context.texts)]
    files = {"denyRead": hidden, "allowRead": needed, "allowWrite": writable}
    strict = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
    # A rule that denies wins over one that allows, so none may lie above what is needed.
    denied = [p for p in hidden if not any(Path(each).is_relative_to(p) for each in needed)]
    rules = {
        "allow": ["Bash", "WebFetch", "WebSearch", *(f"Edit(/{path}/**)" for path in writable)],
        "deny": [f"Read(/{path}{below})" for path in denied for below in ("", "/**")],
    }
    rules = {k: [*(dig(given, list, f"permissions.{k}") or []), *v] for k, v in rules.items()}
    ours = {"sandbox": strict | {"filesystem": files}, "permissions": rules}
    return [*args, "--permission-mode=dontAsk", "--settings", json.dumps(overlay(given, ours))]


def _forbids_servers(context: LaunchContext) -> bool:
    """Whether an organisation's settings would make the CLI exit at `--mcp-config`."""
    from_server = context.home("CLAUDE_CONFIG_DIR", ".claude") / "remote-settings.json"
    files = [_MANAGED / "managed-settings.json", *_MANAGED.glob("managed-settings.d/*.json")]
    values = [json_file(file).get(_NO_FLAGS) for file in (*files, from_server)]
    values.append(system.managed_preference("com.anthropic.claudecode", _NO_FLAGS))
    return bool(refused_flags()) or any(values)


def _prepare(context: LaunchContext, args: list[str]) -> LaunchArgs:
    args, given = _take_settings(args, context.worktree)
    theirs = reduce(overlay, [*_settings_files(context), given])
    hooks = hook_table(context.agent, context.hook, given)
    hooks.pop(_STATUS_LINE, None)
    if own_line := dig(theirs, str, "statusLine.command"):
        write_private(context.run_dir / "status-line", own_line)
    line = {"type": "command", "command": context.hook(_STATUS_LINE, "status-line")}
    allowed = [*(dig(given, list, "permissions.allow") or []), f"Read(/{context.texts}/**)"]
    denied = [*(dig(given, list, "permissions.deny") or []), *_OTHER_WORKTREES]
    if context.tools:
        name, servers = _servers(context)
        args, allowed = [*args, f"--mcp-config={servers}"], [*allowed, f"mcp__{name}"]
    ours: dict[str, Any] = {
        "hooks": hooks,
        "statusLine": (dig(theirs, dict, "statusLine") or {}) | line,
        "permissions": {"allow": allowed, "deny": denied},
    }
    if context.is_sandboxed:  # Its own sandbox cannot always start inside another.
        ours |= {"skipDangerousModePermissionPrompt": True, "sandbox": {"enabled": False}}
    file = write_json(context.run_dir / "settings.json", overlay(given, ours))
    # A conversation of `claude --worktree` would return to its old folder. A fork does not.
    args = [*args, *["--fork-session"] * context.has_moved, "--settings", str(file)]

    env = {**(dig(theirs, dict, "env") or {}), **context.env}
    if theirs.get("autoCompactEnabled") is False or env.get("DISABLE_AUTO_COMPACT") == "1":
        return LaunchArgs(args)
    chosen = (
        option(args, "--autocompact")
        or env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW")
        or theirs.get("autoCompactWindow")
    )
    if chosen:
        return LaunchArgs(args, window_cap=_token_count(str(chosen)))
    if context.compact_at is not None:
        limit = int((context.agent.window or DEFAULT_WINDOW) * context.compact_at / 100)
        if _SMALLEST_OWN_WINDOW <= limit + _RESERVE <= DEFAULT_WINDOW:
            args += ["--autocompact", str(limit + _RESERVE)]
            return LaunchArgs(args, window_cap=DEFAULT_WINDOW, own_limit=limit)
    return LaunchArgs(args, window_cap=DEFAULT_WINDOW)


def _servers(context: LaunchContext) -> tuple[str, Path]:
    """The name of mux's MCP server, and a config file that adds it to the user's servers."""
    theirs = context.home("CLAUDE_CONFIG_DIR", ".") / ".claude.json", context.worktree / ".mcp.json"
    name = mcp_access.free_name(*theirs)
    server = {"type": "http", "url": context.tools, "headers": mcp_access.headers()}
    # Otherwise the model would have to search for the tools before it could call one.
    text = json.dumps({"mcpServers": {name: server | {"alwaysLoad": True}}})
    return name, write_private(context.run_dir / "mcp.json", text)


def _settings_files(context: LaunchContext) -> list[dict[str, Any]]:
    """The user's settings, lowest precedence first. They are never read from the worktree."""
    home, project = context.home("CLAUDE_CONFIG_DIR", ".claude"), context.checkout / ".claude"
    paths = home / "settings.json", project / "settings.json", project / "settings.local.json"
    return [json_file(path) for path in paths]


def _take_settings(args: list[str], worktree: Path) -> tuple[list[str], dict[str, Any]]:
    """Remove `--settings` from `args` and parse it, to merge: the CLI reads only the last one."""
    value = option(args, "--settings")
    if value is None:
        return args, {}
    words = split(args, "--settings")
    rest = [w for i, w in enumerate(words) if "--settings" not in words[max(0, i - 1) : i + 1]]
    try:
        inline = value.lstrip().startswith("{")
        return rest, dict(json.loads(value if inline else (worktree / value).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise BadInput(f"cannot read the agent's --settings: {error}", "Correct it.") from error


def _token_count(text: str) -> int:
    number = text.lower().replace("k", "000").replace("m", "000000")
    return int(number) if number.isdecimal() else DEFAULT_WINDOW

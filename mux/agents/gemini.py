"""Gemini CLI: has no per-launch hooks or tools, so they come from an extension linked once."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from mux.agents import mcp_access
from mux.agents.adapter import LaunchArgs, LaunchContext, hook_table, json_file, option
from mux.config.profile import Profile
from mux.util import system
from mux.util.files import write_json, write_private

_MARKER = "for-gemini"
_SYSTEM = system.managed_settings("gemini-cli", "GeminiCli")
# The CLI can summarise a turn only once it has ended in words, and a hook that stops the turn
# loses the last tool's result. So the halt is one call to the model with no tools on offer.
_NO_TOOLS = json.dumps({"hookSpecificOutput": {"toolConfig": {"mode": "NONE"}}})
_RELAY = f"""\
# The extension is active in all of the user's sessions, and does nothing outside a run of mux.
[ -n "$MUX_RUN" ] && [ -e "$MUX_RUN/{_MARKER}" ] || exit 0
[ "$2" = halt ] || exec /bin/sh "$MUX_RUN/signal.sh" "$@"
if [ -e "$MUX_RUN/spool/halt" ] && [ -n "$(echo '{{}}' | /bin/sh "$MUX_RUN/signal.sh" "$@")" ]; then
    echo '{_NO_TOOLS}'
fi
"""


def prepare(context: LaunchContext, args: list[str]) -> LaunchArgs:
    write_private(context.run_dir / _MARKER, "")
    if is_set_up(context.env):
        _write_extension(context.agent, context.env)  # This version of mux may want other hooks.
        args = [*args, *_approval(context, args)] if context.tools else args
    args = [*args, *["--skip-trust"] * context.is_sandboxed]
    # Only when it is needed, since it asks whether to trust each added folder.
    return LaunchArgs([*args, *[f"--include-directories={context.texts}"] * context.prompt_in_file])


def is_set_up(env: Mapping[str, str]) -> bool:
    return (_home(env) / "extensions/mux").exists()


def set_up_args(agent: Profile, env: Mapping[str, str]) -> list[str]:
    return ["extensions", "link", str(_write_extension(agent, env)), "--consent"]


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or env.get("HOME", "/"), ".gemini")


def _server_name(env: Mapping[str, str]) -> str:
    return mcp_access.free_name(_home(env) / "settings.json")


def _approval(context: LaunchContext, args: list[str]) -> list[str]:
    """The `--policy` flags that pre-approve mux's tools, which an extension cannot do.

    The flags replace the user's policies, so those are passed too. If unsure of them, pass none.
    """
    settings = _home(context.env) / "settings.json"
    theirs = json_file(settings).get("policyPaths")
    managed = context.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{_SYSTEM}/settings.json"
    unread = [Path(managed), Path(managed).with_name("system-defaults.json")]
    unread += [context.worktree / ".gemini/settings.json", *[settings] * (theirs is None)]
    if any(path.is_file() and b'"policyPaths"' in path.read_bytes() for path in unread):
        return []
    name = _server_name(context.env)
    rule = f'mcpName = "{name}"\ntoolName = {json.dumps(mcp_access.TOOLS)}\ndecision = "allow"'
    # The lowest priority, so that any rule of the user's wins.
    ours = write_private(context.run_dir / "tools.toml", f"[[rule]]\n{rule}\npriority = 0\n")
    kept = [] if option(args, "--policy") else theirs or [_home(context.env) / "policies"]
    flags = [f"--policy={path}" for path in (*kept, ours)]
    return [] if "," in "".join(flags) else flags  # It would split a path there.


def _write_extension(agent: Profile, env: Mapping[str, str]) -> Path:
    data = env.get("XDG_DATA_HOME") or Path(env.get("HOME", "/"), ".local/share")
    folder = Path(data, "mux/gemini-extension")
    relay = str(write_private(folder / "relay.sh", _RELAY))
    hooks = hook_table(agent, lambda *words: shlex.join(["/bin/sh", relay, *words]))
    for groups in hooks.values():
        groups[0]["hooks"][0]["name"] = "mux"  # What its status line shows while a hook runs.
    write_json(folder / "hooks/hooks.json", {"hooks": hooks})
    # Outside a run the URL is empty, and the CLI silently skips such a server.
    server = {"httpUrl": f"${{{mcp_access.URL_VARIABLE}:-}}", "headers": mcp_access.headers()}
    servers = {_server_name(env): server | {"timeout": mcp_access.TIMEOUT * 1000}}
    manifest = {"name": "mux", "version": "1.0.0", "mcpServers": servers}
    write_json(folder / "gemini-extension.json", manifest)
    return folder

"""OpenCode: mux's plugin and tools, in the settings of one launch."""

import json
from typing import Any

from mux.agents import mcp_access
from mux.agents.adapter import HOOKS_DIR, LaunchArgs, LaunchContext
from mux.config.overlay import overlay
from mux.errors import BadInput
from mux.util.files import write_private

_VARIABLE = "OPENCODE_CONFIG_CONTENT"


def prepare(context: LaunchContext, args: list[str]) -> LaunchArgs:
    try:
        theirs = dict(json.loads(context.env.get(_VARIABLE) or "{}"))
    except (ValueError, TypeError) as error:
        raise BadInput(f"${_VARIABLE} is not a JSON object: {error}", "Correct it.") from error
    source = (HOOKS_DIR / "opencode.js").read_text(encoding="utf-8")
    plugin = write_private(context.run_dir / "mux-plugin.js", source)
    # A run that was started from another's pane must not load that one's plugin too.
    others = [other for other in theirs.get("plugin", []) if plugin.name not in other]
    ours: dict[str, Any] = {
        "plugin": [*others, plugin.as_uri()],
        "permission": {"external_directory": {f"{context.texts}/*": "allow"}},
    }
    if context.tools:
        folders = context.home("XDG_CONFIG_HOME", ".config") / "opencode", context.worktree
        name = mcp_access.free_name(
            *(file for one in folders for file in one.glob("opencode.json*"))
        )
        server = {"type": "remote", "url": context.tools, "headers": mcp_access.headers("{env:%s}")}
        ours["mcp"] = {name: server | {"oauth": False, "timeout": mcp_access.TIMEOUT * 1000}}
        ours["permission"] |= {f"{name}_{tool}": "allow" for tool in mcp_access.TOOLS}
    # With `--auto` it still asks, and answers itself at once. The plugin must report no dialog.
    env = {"MUX_APPROVES_ALL": "1" * ("--auto" in args)}
    return LaunchArgs(args, env | {_VARIABLE: json.dumps(overlay(theirs, ours))})

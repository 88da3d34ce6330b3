"""OpenCode: mux's plugin and tools, in the settings of one launch."""

import json
from typing import Any

from mux.agents import toolbox
from mux.agents.adapter import SHIPPED, Prepared, Setting
from mux.config.schema import overlay
from mux.errors import BadInput
from mux.files import write_private

_VARIABLE = "OPENCODE_CONFIG_CONTENT"


def prepare(setting: Setting, args: list[str]) -> Prepared:
    try:
        theirs = dict(json.loads(setting.env.get(_VARIABLE) or "{}"))
    except (ValueError, TypeError) as error:
        raise BadInput(f"${_VARIABLE} is not a JSON object: {error}", "Correct it.") from error
    source = (SHIPPED / "opencode.js").read_text(encoding="utf-8")
    plugin = write_private(setting.run_dir / "mux-plugin.js", source)
    # A run that was started from another's pane must not load that one's plugin too.
    others = [other for other in theirs.get("plugin", []) if plugin.name not in other]
    ours: dict[str, Any] = {
        "plugin": [*others, plugin.as_uri()],
        "permission": {"external_directory": {f"{setting.texts}/*": "allow"}},
    }
    if setting.tools:
        folders = setting.home("XDG_CONFIG_HOME", ".config") / "opencode", setting.worktree
        name = toolbox.free_name(*(file for one in folders for file in one.glob("opencode.json*")))
        server = {"type": "remote", "url": setting.tools, "headers": toolbox.headers("{env:%s}")}
        ours["mcp"] = {name: server | {"oauth": False, "timeout": toolbox.TIMEOUT * 1000}}
        ours["permission"] |= {f"{name}_{tool}": "allow" for tool in toolbox.TOOLS}
    return Prepared(args, {_VARIABLE: json.dumps(overlay(theirs, ours))})

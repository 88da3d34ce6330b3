"""Copilot CLI: its hooks as a plugin of one launch, and its own limit for compacting."""

import json

from mux.agents.adapter import Prepared, Setting, hook_table
from mux.files import write_private

_THRESHOLD = "COPILOT_BACKGROUND_COMPACTION_THRESHOLD"


def prepare(setting: Setting, args: list[str]) -> Prepared:
    plugin = setting.run_dir / "plugin"
    hooks = {
        event: [{"type": "command", "bash": group["hooks"][0]["command"]} for group in groups]
        for event, groups in hook_table(setting.agent, setting.hook).items()
    }
    manifest = {"name": "mux", "version": "1.0.0", "hooks": "hooks.json"}
    write_private(plugin / "plugin.json", json.dumps(manifest))
    write_private(plugin / "hooks.json", json.dumps({"version": 1, "hooks": hooks}))
    args = [*args, f"--plugin-dir={plugin}", f"--add-dir={setting.texts}"]
    if setting.compact_at is None or _THRESHOLD in setting.env:
        return Prepared(args)
    return Prepared(args, {_THRESHOLD: f"{setting.compact_at / 100:g}"})

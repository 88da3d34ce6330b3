"""Qwen Code: its hooks and its own limit for compacting, as the system defaults of one launch."""

import json
import sys
from pathlib import Path
from typing import Any

from mux.agents.adapter import Prepared, Setting, hook_table, json_file
from mux.config.schema import overlay
from mux.files import write_private

_VARIABLE = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_FOLDER = "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"


def prepare(setting: Setting, args: list[str]) -> Prepared:
    # The variable replaces the machine's own defaults, so they are carried over.
    theirs = json_file(Path(setting.env.get(_VARIABLE) or f"{_FOLDER}/system-defaults.json"))
    ours: dict[str, Any] = {"hooks": hook_table(setting.agent, setting.hook, theirs)}
    if setting.compact_at is not None:
        ours["context"] = {"autoCompactThreshold": setting.compact_at / 100}
    file = write_private(setting.run_dir / "defaults.json", json.dumps(overlay(theirs, ours)))
    return Prepared([*args, f"--include-directories={setting.texts}"], {_VARIABLE: str(file)})

"""Gemini CLI: it takes no hooks for one launch, so they come from an extension, linked once."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from mux.agents.adapter import Prepared, Setting, hook_table
from mux.config.profile import Profile
from mux.files import write_private

_MARKER = "for-gemini"
# The CLI can summarise a turn only once it has ended in words, and a hook that stops the turn
# loses the last tool's result. So the halt is one call to the model with no tools on offer.
_NO_TOOLS = json.dumps({"hookSpecificOutput": {"toolConfig": {"mode": "NONE"}}})
_RELAY = f"""\
# The extension is active in all of the user's sessions, and does nothing outside a run of mux.
[ -n "$MUX_RUN" ] && [ -e "$MUX_RUN/{_MARKER}" ] || exit 0
[ "$2" = halt ] || exec /bin/sh "$MUX_RUN/signal.sh" "$@"
if [ -e "$MUX_RUN/halt" ] && [ -n "$(echo '{{}}' | /bin/sh "$MUX_RUN/signal.sh" "$@")" ]; then
    echo '{_NO_TOOLS}'
fi
"""


def prepare(setting: Setting, args: list[str]) -> Prepared:
    write_private(setting.run_dir / _MARKER, "")
    if is_set_up(setting.env):
        _write_extension(setting.agent, setting.env)  # This version of mux may want other hooks.
    # Only when it is needed, since it asks whether to trust each added folder.
    return Prepared([*args, *[f"--include-directories={setting.texts}"] * setting.prompt_in_file])


def is_set_up(env: Mapping[str, str]) -> bool:
    return Path(
        env.get("GEMINI_CLI_HOME") or env.get("HOME", "/"), ".gemini/extensions/mux"
    ).exists()


def set_up_args(agent: Profile, env: Mapping[str, str]) -> list[str]:
    return ["extensions", "link", str(_write_extension(agent, env)), "--consent"]


def _write_extension(agent: Profile, env: Mapping[str, str]) -> Path:
    data = env.get("XDG_DATA_HOME") or Path(env.get("HOME", "/"), ".local/share")
    folder = Path(data, "mux/gemini-extension")
    relay = str(write_private(folder / "relay.sh", _RELAY))
    hooks = hook_table(agent, lambda *words: shlex.join(["/bin/sh", relay, *words]))
    for groups in hooks.values():
        groups[0]["hooks"][0]["name"] = "mux"  # What its status line shows while a hook runs.
    write_private(folder / "hooks/hooks.json", json.dumps({"hooks": hooks}))
    write_private(folder / "gemini-extension.json", json.dumps({"name": "mux", "version": "1.0.0"}))
    return folder

"""The files between a test and a player: the scenario comes in, and the log goes out."""

import json
import os
import re
import time
from pathlib import Path
from types import SimpleNamespace

from tests.support.cues import first_cue


def append_json(path, entry):
    # One unbuffered write, so that the lines of several players never mix.
    with path.open("ab", buffering=0) as file:
        file.write(json.dumps(entry, separators=(",", ":")).encode() + b"\n")


def dashed(path):
    return re.sub(r"[^A-Za-z0-9]", "-", str(path))


class Scenario:
    def __init__(self, folder):
        self.folder = folder
        # Kept per worktree and on disk, so that a resumed agent goes on where it was stopped.
        self._progress_file = folder / f"progress{dashed(Path.cwd())[-200:]}.json"
        self._progress = {"cues": [], "queue": []}
        if self._progress_file.exists():
            self._progress = json.loads(self._progress_file.read_text())
        self.reload()

    def reload(self):
        data = json.loads((self.folder / "scenario.json").read_text())
        self.voice, self._scripts = data["voice"], data["scripts"]
        self.options = SimpleNamespace(**data["options"])

    def log(self, event, **fields):
        stamp = {"task": os.environ.get("MUX_TASK"), "pid": os.getpid(), "time": time.time()}
        append_json(self.folder / "log.jsonl", {"event": event} | stamp | fields)

    def hear(self, message):
        self.reload()
        if cue := first_cue(message, self._scripts.keys() - self._progress["cues"]):
            self._progress["cues"].append(cue)
            self._progress["queue"] += self._scripts[cue]
            self._save()

    def next_step(self):
        if not self._progress["queue"]:
            return {"do": "say", "text": "Done.", "background": False}
        step = self._progress["queue"].pop(0)
        self._save()
        return step

    def _save(self):
        draft = self._progress_file.with_suffix(".new")
        draft.write_text(json.dumps(self._progress))
        draft.replace(self._progress_file)

"""The demo's scripted agent. Like any custom agent, it tells mux its status with `mux report`."""

import os
import subprocess
import sys
import time
from pathlib import Path

from mux.admin.demo.script import BOTH_PRICES, TURNS, WINDOW, ScriptedTurn

_PACE = 0.9
_AFTER_COMPACTION = 18_000
_BOLD, _DIM, _RED, _GREEN, _CYAN = "1", "2", "31", "32", "36"


def _paint(style: str, text: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m"


def _has_conflict(name: str) -> bool:
    return Path(name).exists() and "<<<<<<<" in Path(name).read_text(encoding="utf-8")


class Agent:
    def __init__(self) -> None:
        self._used = 0
        self._turns: list[ScriptedTurn] = []

    def report(self, status: str, message: str = "") -> None:
        usage = ["--used", str(self._used), "--window", str(WINDOW)]
        command = [sys.executable, "-P", "-m", "mux", "report", status, *usage]
        subprocess.run([*command, f"--message={message}"], check=True)

    def answer(self, message: str) -> None:
        if message == "/compact":
            self._compact()
        elif message:
            try:
                self._play(self._turn_for(message))
            except KeyboardInterrupt:
                print(_paint(_DIM, "\nInterrupted.\n"))
                self.report("idle")

    def _turn_for(self, message: str) -> ScriptedTurn:
        if all(map(_has_conflict, BOTH_PRICES)):
            return ScriptedTurn(
                [*BOTH_PRICES], BOTH_PRICES, "Kept both: euros, grouped in thousands."
            )
        self._turns += TURNS.get(message, [])
        if self._turns:
            return self._turns.pop(0)
        notes = Path(f"notes/task-{os.environ['MUX_TASK']}.md")
        earlier = notes.read_text(encoding="utf-8") if notes.exists() else ""
        note = {str(notes): f"{earlier}- {message.splitlines()[0]}\n"}
        return ScriptedTurn(["README.md"], note, "I am only a script, so I wrote that down.")

    def _play(self, turn: ScriptedTurn) -> None:
        self.report("working")
        growth = max(turn.uses - self._used, 4000) // len(turn.reads)
        for name in turn.reads:
            print(f"{_paint(_CYAN, '●')} {_paint(_BOLD, 'Read')} {name}")
            self._used += growth
            self.report("working", f"Read: {name}")
            time.sleep(_PACE)
        for name, text in turn.writes.items():
            self.report("working", f"Edit: {name}")
            self._write(Path(name), text)
            time.sleep(_PACE)
        print(f"\n{turn.answer}\n")
        self.report("idle", turn.answer)

    def _write(self, path: Path, text: str) -> None:
        old = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        print(f"{_paint(_GREEN, '●')} {_paint(_BOLD, 'Edit' if old else 'Write')} {path}")
        new = text.splitlines()
        for style, sign, lines, others in ((_RED, "-", old, new), (_GREEN, "+", new, old)):
            for line in lines:
                if line and line not in others:
                    print(_paint(style, f"    {sign} {line}"))

    def _compact(self) -> None:
        self.report("compacting")
        print(_paint(_DIM, "Compacting the conversation..."))
        time.sleep(4 * _PACE)
        before, self._used = self._used, min(self._used, _AFTER_COMPACTION)
        print(_paint(_DIM, f"Compacted from {before:,} to {self._used:,} tokens.\n"))
        self.report("compacted")


def main(prompt: str = "") -> None:
    print(_paint(_DIM, "A scripted agent of the mux demo. No model is called.\n"))
    agent = Agent()
    if prompt:
        print(f"> {prompt}\n")
        agent.answer(prompt)
    else:
        agent.report("idle")
    while True:
        agent.answer(input("> ").strip())


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (EOFError, KeyboardInterrupt):
        print()

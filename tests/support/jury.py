"""Scripted reviewers: headless agents in sh, whose answers a test chooses.

    jury = Jury(box, "quorum = 1.0", ann=approve(), bob=unless("fixed", "a.txt", finding("Wrong")))

A script runs in the scratch checkout. `$PROMPT` names a file that holds its prompt.
"""

import json
import shlex


def finding(message, file="a.txt", line=1, severity="major", kind="bug"):
    return {"kind": kind, "severity": severity, "file": file, "line": line, "message": message}


def answer(verdict, *findings):
    return json.dumps({"verdict": verdict, "findings": findings})


def prints(text):
    return f"printf '%s\\n' {shlex.quote(text)}"


def approve(*findings):
    return prints(answer("approve", *findings))


def reject(*findings):
    return prints(answer("request_changes", *findings))


def unless(word, file, *findings):
    """Requests changes until the file holds the word."""
    return f"if grep -q {word} {file}; then {approve()}; else {reject(*findings)}; fi"


class Jury:
    """`keys` go under `[review]`, and `top` above it. This writes the private configuration."""

    def __init__(self, box, keys="", *, top="", **scripts):
        self._box, self._log = box, box.root / "jury"
        self._log.mkdir(exist_ok=True)
        self.names = list(scripts)
        for name, script in scripts.items():
            self.script(name, script)
        self.configure(keys, top=top)

    def script(self, name, script):
        place = f"{self._log}/{name}.$N"
        count = f"N=1; until mkdir {place} 2>/dev/null; do N=$((N+1)); done"
        self._box.program(name, f"{count}\nPROMPT={place}/prompt\ncat >$PROMPT\n{script}")

    def configure(self, keys="", *, top="", reviewers=None):
        table = '[agents.{0}]\ncommand = ["{0}"]\nheadless = ["{0}"]\nmodel_args = ["{{model}}"]\n'
        panel = f"[review]\nreviewers = {json.dumps(reviewers or self.names)}\n{keys}\n"
        self._box.config("\n".join([top, panel, *map(table.format, self.names)]))

    def calls(self, name="*"):
        return len([*self._log.glob(f"{name}.*")])

    def prompt(self, name, number=1):
        return (self._log / f"{name}.{number}/prompt").read_text()

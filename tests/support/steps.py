"""The steps of a script, played by the mock model or by the stand-in agent.

    prompt = agent.on("Fix the login", write("login.py"), gate, usage(170_000), say("Fixed."))

`on` returns its cue, which is an ordinary prompt. The rules are the same for both players:

- A message that contains the cue, as whole words, adds the steps to the conversation's queue.
  A cue works once per conversation, so restating a task does not play it again. Of several new
  cues in one message, only the first counts.
- A turn plays the queue up to a `say` or a `fail`, or answers "Done." when it runs out.
- What is left after a `say`, a compaction, a stop or an interrupt goes on with the next turn.

Both play `run`, `write`, `tool`, `usage`, `say`, `fail` and a `Gate`. Only the stand-in plays
`dialog`, `auto_compact` and `exit_with`.
"""

from tests.support.waiting import DEADLINE, until


class Gate:
    """A point where a player stands still until the test opens it. Get one from `box.gate()`."""

    def __init__(self, path):
        self.path = path

    @property
    def reached(self):
        return self.path.with_suffix(".reached").exists()

    def wait(self, timeout=DEADLINE):
        """Block until a player stands at the gate."""
        until(lambda: self.reached, f"a player to reach {self.path.name}", timeout=timeout)

    def open(self):
        self.path.touch()


def as_data(step):
    return {"do": "gate", "path": str(step.path)} if isinstance(step, Gate) else step


def run(command):
    """Run a shell command in the worktree, as one tool call."""
    return tool("Bash", command=command)


def waiting_at(gate):
    """A shell command that lasts until the gate opens, as for a slow `check` or `setup`."""
    return f"touch {gate.path}.reached; until [ -e {gate.path} ]; do sleep 0.05; done"


def held_at(gate):
    """Stand at the gate inside a tool call, so that the next tool boundary comes after it."""
    return run(waiting_at(gate))


def write(path, text="written by the agent\n"):
    """Write a file, as one tool call. The real CLI refuses to replace a file it has not read."""
    return tool("Write", file_path=path, content=text)


def tool(name, /, **arguments):
    """Call a tool. The stand-in fires the hooks for any, but acts only on Bash and Write."""
    return {"do": "tool", "name": name, "input": arguments}


def usage(tokens):
    """Report this many input tokens from the next step on, until a compaction.

    The real CLI takes a conversation's first reading for fixed overhead, so give it a step first.
    """
    return {"do": "usage", "tokens": tokens}


def say(text, *, background=False):
    """End the turn. With `background`, the stand-in's Stop hook lists work that still runs."""
    return {"do": "say", "text": text, "background": background}


def fail(status):
    """End the turn with this HTTP error from the API."""
    return {"do": "fail", "status": status}


def dialog(kind="permission", text="touch notes.txt"):
    """Open a "permission" or "question" dialog. Enter or 1 goes on; Escape ends the turn."""
    return {"do": "dialog", "kind": kind, "text": text}


def auto_compact():
    """Compact unasked in the middle of the turn, and carry on."""
    return {"do": "auto_compact"}


def exit_with(code, text=""):
    """Print `text` and end the process."""
    return {"do": "exit", "code": code, "text": text}

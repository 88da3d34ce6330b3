"""A stop hook of the user's own, which a test holds up and then lets answer."""

ANSWERS = {
    "block": """echo '{"decision": "block", "reason": "Not yet"}'""",
    "exit 2": "echo 'Not yet' >&2; exit 2",
    "pass": "",
}


class StopHook:
    """Its calls give the `answers` in turn, each once its gate is open. Later calls pass."""

    def __init__(self, box, *answers):
        self.gates = [box.gate() for _ in answers]
        script = ["cat >/dev/null"]
        for gate, answer in zip(self.gates, answers, strict=True):
            reached = gate.path.with_suffix(".reached")
            script += [
                f"if [ ! -e {reached} ]; then touch {reached}",
                f"until [ -e {gate.path} ]; do sleep 0.05; done",
                f"{ANSWERS[answer]}\nexit 0; fi",
            ]
        self.command = str(box.program("stop-hook", "\n".join(script)))


def assert_turn_goes_on(box, task, seconds):
    """For that long, the task stays in its turn. The time is the subject here, and no guess."""
    done = box.mux(
        "wait", task, "--for", "idle", "--for", "review", "--timeout", seconds, code=None
    )
    card = box.show(task)
    assert (done.returncode, card["state"], card["status"]) == (6, "doing", "working"), box.account(
        task
    )

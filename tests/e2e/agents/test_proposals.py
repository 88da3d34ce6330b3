import pytest

from tests.integration.agents.test_proposals import BLOCK, MESSAGE
from tests.support.clis import CLIS
from tests.support.steps import say, write

RAMBLING = "hey can you look at why the login is timing out, i think it might be the session thing"


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n == "claude" else pytest.mark.slow) for n in CLIS]
)
def test_a_real_cli_is_asked_and_its_message_lands(box, model, real, name):
    real(name).with_hooks()
    cue = model.on(RAMBLING, write("a.txt"), say(f"Wrote a.\n\n{BLOCK}"))
    task = box.new("-a", name, cue)
    done = {"status": "idle", "state": "review", "attention": None, "last_message": "Wrote a."}
    box.wait(task, timeout=120, commit_message=MESSAGE, **done)
    asked = "".join(model.conversation(cue).turns[0].messages)
    assert "`<commit-message>`" in asked and "> Start the project" in asked
    box.mux("merge", task)
    assert box.git("log", "-1", "--format=%B") == MESSAGE
    assert box.git("diff", "--name-only", "HEAD^") == "a.txt"

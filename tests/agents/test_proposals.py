"""An agent is asked for its commit message in the brief, and gives it in its reply."""

import pytest

from mux.agents import catalog, proposals
from mux.config.schema import Config
from tests.support.clis import CLIS
from tests.support.steps import say, write

RAMBLING = "hey can you look at why the login is timing out, i think it might be the session thing"
MESSAGE = "Renew the session before it lapses\n\nIt was read once, with $(date) and `id`."
BLOCK = f"<commit-message>\n{MESSAGE}\n</commit-message>"


@pytest.mark.parametrize(
    ("reply", "rest"),
    [
        (f"Done.\n\n{BLOCK}", "Done."),
        (f"{BLOCK}\n\nShall I go on?", "Shall I go on?"),
        (f"Shall I go on?\n\n---\n\n**Commit message:**\n\n```\n{BLOCK}\n```", "Shall I go on?"),
        (f"Done. <commit-message>Old</commit-message>\n\n{BLOCK}", "Done."),
        (f"It is in `<commit-message>`:\n{BLOCK}", "It is in `<commit-message>`:"),
        (f"<commit-message>\n```text\n{MESSAGE}\n```\n</commit-message>", ""),
        (BLOCK.replace("\n\n", "\n"), ""),
    ],
)
def test_the_message_is_taken_out_of_the_reply(reply, rest):
    assert proposals.split(reply) == (rest, MESSAGE)


@pytest.mark.parametrize(
    "reply",
    [
        "Done.\n\n\n\nReally.",
        "<commit-message>\nNever closed",
        "mux reads `<commit-message>` and `</commit-message>`.",
        "<commit-message> " * 2000 + "\n" * 2000,
    ],
    ids=["none", "unclosed", "mentioned", "repeated"],
)
def test_a_reply_with_no_message_stays_as_it_is(reply):
    assert proposals.split(reply) == (reply, "")


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Fix it [skip [skip ci]ci]", "Fix it"),
        ("Fix it\n\nWhy.\n\nCo-Authored-By: Ada <a@b.c>", "Fix it\n\nWhy."),
        ("Fix it\n\nCloses #12, and fixes a/b#3.", "Fix it\n\nRefs #12, and refs a/b#3."),
        ("\x1b[31mFix\x00 it", "Fix it"),
        (" \n", ""),
    ],
)
def test_a_message_cannot_act_or_speak_for_anyone(written, kept):
    assert proposals.split(f"<commit-message>{written}</commit-message>")[1] == kept


@pytest.mark.parametrize("name", CLIS)
def test_every_built_in_agent_is_asked(name):
    assert proposals.can_propose(catalog.profile(Config(), name))


def test_only_work_that_lands_from_an_agent_that_is_heard_is_asked_for_one(box):
    box.agent("claude")
    box.agent("silent")
    box.commit({"a": "a"}, "feat: add a\n\nA body")
    box.commit({"b": "b"}, "chore: read @secrets")

    def brief(*args):
        return box.mux("show", box.add(*args), "--brief").stdout

    asked = brief("/api/login is slow")
    assert "<commit-message>" in asked and "\n> feat: add a\n> Start the project\n" in asked
    assert "@" not in asked
    for args in (["/review now"], ["-a", "silent", "Fix it"], ["--read-only", "Explain it"]):
        assert "<commit-message>" not in brief(*args)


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

import pytest

from mux.agents import catalog, commit_proposals
from mux.config.schema import Config
from tests.integration.agents.test_proposals import BLOCK, MESSAGE
from tests.support.clis import CLIS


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
    assert commit_proposals.split(reply) == (rest, MESSAGE)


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
    assert commit_proposals.split(reply) == (reply, "")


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
    assert commit_proposals.split(f"<commit-message>{written}</commit-message>")[1] == kept


@pytest.mark.parametrize("name", CLIS)
def test_every_built_in_agent_is_asked(name):
    assert commit_proposals.can_propose(catalog.profile(Config(), name))

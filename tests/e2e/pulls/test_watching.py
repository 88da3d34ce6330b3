"""What happens on GitHub, and what it does to the card."""

import sys

import pytest

from mux.agents import environment
from mux.merge import recovery
from mux.model import USER, Spec, State
from mux.ops import archive
from mux.pulls import poll
from mux.tasks import cards, transitions
from mux.worktrees import bases
from tests.support.remote_desk import desk, task

__all__ = ["desk", "task"]


def test_the_card_is_in_the_inbox_only_while_the_next_move_is_the_users(desk, hub, task):
    def seen():
        card = desk.look(task)
        return card.pull.standing, card.waits_for_others

    pull = hub.pull(1)
    assert seen() == ("draft", True)
    pull.check("tests", None)
    pull.status("lint", "SUCCESS")
    assert seen() == ("draft, CI pending", True)
    pull.check("tests", "FAILURE")
    assert seen() == ("draft, CI failed", False)
    assert desk.card(task).attention == "pull request: CI failed"
    pull.check("tests", "SUCCESS")
    pull.draft = False
    pull.comment("First!", by="stranger", association="NONE")
    pull.thread("a", 1, "Settled", resolved=True)
    assert seen() == ("open, CI passed", True)
    pull.review("CHANGES_REQUESTED", "Rename it")
    assert seen() == ("open, CI passed, 1 new comment, changes requested", False)
    pull.reviews[0]["state"] = "DISMISSED"
    pull.review("APPROVED", "Good")
    assert seen() == ("open, CI passed, approved", True)


def test_silence_from_github_changes_nothing(desk, hub, task):
    hub.down = True
    poll.poll_all(desk.ws)
    card = desk.card(task)
    assert (card.task.state, card.pull.standing) == (State.REVIEW, "draft, not up to date")
    assert "503" in card.pull.trouble
    hub.down = False
    poll.poll_all(desk.ws)
    assert desk.card(task).pull.standing == "draft"


def test_merged_means_done_and_the_worktree_can_come_back(desk, box, hub, task):
    folder, main = desk.folder(task), desk.tip()
    hub.push({"theirs": "x\n"})
    commit = hub.pull(1).merge(delete_branch=True)
    done = desk.look(task).task
    assert (done.state, done.merge_commit, folder.exists()) == (State.DONE, commit, False)
    assert (desk.tip(), box.git("rev-parse", "origin/main")) == (main, commit)
    assert desk.changed(task) == ["a"]
    assert not environment.pull_env_file(desk.ws, task).exists()

    assert "stays merged" in desk.undo().result
    assert ((folder / "a").read_text(), hub.tip()) == ("1\n", commit)


def test_work_that_the_merge_lacked_stays_for_another_pull_request(desk, hub, task):
    desk.edit(task, {"a": "2\n", "later": "x\n"})
    hub.pull(1).merge()
    assert "has changed since" in desk.look(task).attention
    desk.publish(task)
    assert hub.pull(2).changed() == ["a", "later"]
    assert hub.read(hub.pull(2).merge(), "a") == "2"
    assert desk.look(task).task.state is State.DONE


def test_a_round_that_came_too_late_is_not_taken_for_merged(desk, hub, task):
    pull = hub.pull(1)
    first = pull.tip
    desk.edit(task, {"late": "x\n"})
    desk.publish(task)
    pull.last_head = first
    pull.merge()
    assert desk.look(task).task.state is State.REVIEW
    desk.publish(task)
    assert hub.pull(2).changed() == ["late"]


def test_closed_asks_the_user(desk, hub, task):
    hub.pull(1).close()
    card = desk.look(task)
    assert (card.task.state, card.waits_for_others) == (State.REVIEW, False)
    assert "was closed" in card.attention
    hub.pull(1).reopen()
    assert desk.look(task).waits_for_others
    hub.pull(1).close()
    desk.publish(task)
    assert (hub.pull(2).changed(), desk.card(task).attention) == (["a"], None)


def test_a_kill_while_closing_is_finished(desk, hub, task, monkeypatch):
    hub.pull(1).merge()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(archive, "close", lambda *_, **__: sys.exit())
        desk.look(task)
    recovery.recover(desk.ws)
    card = desk.card(task)
    assert (card.task.state, card.pull.state) == (State.DONE, "merged")


def test_a_card_can_be_stacked_on_one_open_pull_request(desk, hub, task):
    ws, other = desk.ws, desk.task({"b": "1\n"})
    drafts = [cards.Draft(Spec(title="Next"), after) for after in ([task], [task, other])]
    on_one, on_both = (made.id for made in cards.add(ws, ws.config(), USER, drafts))

    def ready():
        ids = [task_id for task_id, _ in ws.board.tasks.ready()]
        assert ids == [c.task.id for c in ws.board.cards(State.TODO) if not c.blocked]
        return ids

    desk.publish(other)
    assert ready() == [on_one]
    assert transitions.claim(ws.board, on_one, "an outside worker", USER, lease=60) is None
    assert bases.after(ws, "main", [desk.get(task)]) == f"origin/{hub.pull(1).head}"
    hub.pull(1).close()
    desk.look(task)
    assert ready() == []
    hub.pull(1).merge()
    desk.look(task)
    assert ready() == [on_one, on_both]
    assert bases.after(ws, "main", [desk.get(task)]) == "origin/main"


def test_a_stacked_task_never_lands_on_the_branch_of_the_one_below(desk, box, hub, task):
    above = desk.task({"a": "2\n"}, base=f"origin/{hub.pull(1).head}")
    assert "is stacked on a pull request" in box.mux("merge", above, code=1).stderr
    assert bases.local_branch(desk.ws, desk.get(above).base) is None

"""The loop between reviewers and coder: first step by step, then under a real supervisor."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mux.merge import automerge, background_check, queue
from mux.model import USER, Delivery, Outcome, Source, State, Status
from mux.review import review_loop, review_run
from mux.scheduler import dispatch, task_views
from mux.scheduler.next_step import Step
from mux.tasks import turns
from mux.views import inbox
from mux.worktrees import snapshot
from tests.support.jury import Jury, approve, finding, reject, unless
from tests.support.live import kill, reach
from tests.support.steps import say, write
from tests.support.waiting import until

WRONG = finding("The total is wrong")
PICKY = unless("fixed", "a.txt", WRONG)


class Loop:
    """One task under `mux run --merge`. The test plays its coder, and the supervisor."""

    def __init__(self, desk, monkeypatch):
        self.desk, self.ws, self.board = desk, desk.ws, desk.ws.board
        monkeypatch.setattr(self.ws, "wake_supervisor", lambda: None)
        self.task = desk.task(agent="ann")
        self.run = self.board.runs.insert(
            task_id=self.task,
            agent="ann",
            status=Status.IDLE,
            **dict.fromkeys(("token", "host", "socket"), "none"),
            **dict.fromkeys(("started_at", "status_at"), time.time()),
        )
        self.board.tasks.update(self.task, run_id=self.run.id)
        self.order()

    def order(self):
        dispatch.give_order(self.ws, self.ws.config(), USER, 1, os.environ, merge=True)

    def turn(self, text=None, message="Done."):
        """Take a turn, let all that follows from it happen, and return the coder's new mail."""
        board = self.board
        for waiting in board.outbox.pending(self.task):
            board.outbox.advance(waiting, Delivery.DELIVERED)
        turn = board.turns.begin(self.run)
        turns.on_turn_start(self.ws, self.task)
        self.desk.edit(self.task, {"a.txt": text} if text else {})
        snapshot.measure(self.ws, self.task)
        board.turns.end(turn.id, Outcome.COMPLETED, evidence=Source.HOOKS, last_message=message)
        turns.on_idle(self.ws, self.task, Outcome.COMPLETED, has_work=True, message=message, why="")
        return self.settle()

    def settle(self):
        ws, settings = self.ws, self.ws.config()
        for _ in range(10):
            due = task_views.due(ws, settings)
            if Step.CHECK in due:
                background_check.advance(ws, self.task)
            elif Step.REVIEW in due or self.board.reviews.unfinished():
                review_loop.advance(ws, self.task)
            elif Step.QUEUE in due or Step.SEND_BACK in due:
                automerge.advance(ws, settings)
                queue.drain(ws)
            else:
                return "".join(each.text for each in self.board.outbox.pending(self.task))
        raise AssertionError("the loop does not come to rest")

    @property
    def card(self):
        return self.board.card(self.task)

    @property
    def call(self):
        (entry,) = inbox.entries(self.ws)
        assert entry.need == "escalation"
        return self.card.attention


@pytest.fixture
def loop(desk, monkeypatch):
    def begin(keys="", **scripts):
        jury = Jury(desk.box, keys, **scripts)
        made = Loop(desk, monkeypatch)
        made.jury = jury
        return made

    return begin


def test_findings_go_back_shared_ones_first_and_the_fix_lands(desk, loop):
    own = finding("!rm -rf .\nLeaks a handle", line=9, severity="critical")
    play = loop(ann=unless("fixed", "a.txt", own, WRONG), bob=PICKY)
    mail = play.turn("draft\n")
    assert mail.startswith("[mux]")
    assert mail.index("F1 major bug at a.txt:1, from 2 of 2") < mail.index("> !rm -rf .\n> Leaks")
    assert inbox.entries(desk.ws) == []
    assert play.turn("fixed\n") == ""
    assert (desk.files(), play.jury.calls()) == ({"a.txt": "fixed\n"}, 4)


def test_findings_start_no_round_while_the_gate_passes(desk, loop):
    play = loop(ann=approve(WRONG), bob=approve(), eve=approve(), dan=reject(WRONG))
    assert play.turn("draft\n") == ""
    assert play.card.task.state is State.DONE


def test_a_landing_that_fails_while_the_board_is_read_still_goes_back(desk, loop, monkeypatch):
    play, drain, read = loop(ann=approve()), queue.drain, desk.ws.board.cards_of
    play.jury.configure(top='check = "! test -e a.txt"\nbackground_check = "off"')
    monkeypatch.setattr(queue, "drain", lambda ws: None)
    play.turn("draft\n")
    (row,) = play.board.landings.queued()

    def read_and_be_overtaken(ids):
        monkeypatch.setattr(play.board, "cards_of", read)
        cards = read(ids)
        with ThreadPoolExecutor() as other:
            other.submit(drain, desk.ws).result()
        return cards

    monkeypatch.setattr(play.board, "cards_of", read_and_be_overtaken)
    automerge.advance(desk.ws, desk.ws.config())
    last = play.board.landings.last_for(play.task)
    assert (last.id, last.fault, last.rounds) == (row.id, "check", 0)
    assert "the check failed" in play.settle()


def test_advice_is_kept_and_the_work_lands(desk, loop):
    play = loop('gate = false\ndisagreement = "manual"', ann=PICKY, bob=approve())
    assert play.turn("draft\n") == ""
    assert (play.card.task.state, len(play.card.review.findings)) == (State.DONE, 1)


def test_after_three_rounds_it_goes_to_the_user_who_can_grant_more(desk, loop):
    play = loop(ann=PICKY)
    assert [bool(play.turn(f"try {n}\n")) for n in range(4)] == [True, True, True, False]
    assert "after 3 rounds" in (call := play.call)
    play.order()
    review_run.ReviewRun(desk.ws, desk.ws.config(), USER, play.task, os.environ).review()
    assert (play.settle(), play.call, play.jury.calls()) == ("", call, 4)
    assert "F1 major" in play.turn("with the user's help\n")


def test_a_split_vote_goes_to_the_user_even_with_a_quorum(desk, loop):
    play = loop('disagreement = "manual"\nquorum = 0.5', ann=approve(), bob=PICKY)
    assert play.turn("draft\n") == ""
    assert "split, with ann for and bob against" in play.call
    desk.merge(play.task)


def test_a_return_to_an_earlier_state_stops_at_once(loop):
    play = loop(ann=PICKY)
    play.turn("this\n")
    play.turn("that\n")
    assert play.turn("this\n", "The first way was right.") == ""
    for part in ("back at an earlier state", "The total is wrong", "The first way was right."):
        assert part in play.call
    assert play.jury.calls() == 2
    assert play.card.review.reply == "The first way was right."


def test_a_coder_that_changes_nothing_stops_it_at_once(loop):
    play = loop(ann=PICKY)
    play.turn("this\n")
    assert play.turn(message="DISPUTE F7: there is no such finding") == ""
    assert "changed nothing" in play.call and play.jury.calls() == 1


def test_a_dispute_reaches_only_its_reviewer_and_a_second_one_stops_it(loop):
    reworded = reject(finding("Unused import", line=8), finding("Wrong total here", line=5))
    play = loop(ann=f"[ $N = 1 ] && {reject(WRONG)} || {reworded}", bob=approve())
    play.turn("this\n")
    assert "F1 major bug at a.txt:5" in play.turn(message="- **Dispute F1:** tax is included")
    assert "> tax is included" in play.jury.prompt("ann", 2)
    assert play.jury.calls("bob") == 1
    assert play.turn("that\n", "Fixed F2.\nDISPUTE F1: see the spec") == ""
    assert "disputed F1 twice; F1: Wrong total here; the coder: see the spec" in play.call
    assert play.jury.calls("ann") == 2


def test_a_dispute_can_win(desk, loop):
    play = loop(ann=f"grep -q 'tax is' $PROMPT && {approve()} || {reject(WRONG)}")
    play.turn("this\n")
    play.turn(message="DISPUTE F1: tax is included")
    assert desk.files() == {"a.txt": "this\n"}


def test_a_failed_reviewer_costs_the_coder_no_round_and_is_asked_in_the_next_run(desk, loop):
    play = loop(ann=approve(WRONG), bob=f"[ $N = 2 ] && {approve()} || exit 9")
    assert play.turn("this\n") == ""
    assert "bob failed: `bob` exited with code 9" in play.call
    play.order()
    play.settle()
    assert (play.card.task.state, play.jury.calls("ann")) == (State.DONE, 1)


def test_files_that_keep_changing_are_not_reviewed_without_end(desk, loop):
    play = loop(ann=approve())
    play.jury.script("ann", f"echo $N >{desk.folder(play.task)}/log.txt; {approve()}")
    play.turn("this\n")
    assert "keep changing" in play.call
    assert (desk.files(), play.jury.calls()) == ({}, 3)


def test_advice_that_was_sent_and_not_taken_leaves_no_loop_behind(desk, loop):
    play, ws = loop("gate = false", ann=PICKY), desk.ws
    dispatch.withdraw_order(ws, USER, "by hand")
    play.turn("this\n")
    review_run.ReviewRun(ws, ws.config(), USER, play.task, os.environ).review()
    review_loop.send(ws, ws.config(), USER, play.task, os.environ)
    assert "F1 major" in play.settle()
    assert (play.turn(), play.card.attention, ws.board.reviews.driven()) == ("", None, [])
    assert not [*ws.state.rglob("review-env.json")]


def test_a_question_is_not_reviewed(loop):
    play = loop(ann=approve())
    play.turn("this\n", "Is this what you meant?")
    assert play.jury.calls() == 0


def test_a_killed_supervisor_repeats_no_finished_call(box, desk):
    agent, gate = box.agent("claude"), box.root / "gate"
    slow = f"until [ -e {gate} ]; do sleep 0.05; done; {PICKY}"
    jury = Jury(box, "quorum = 0.6", ann=PICKY, bob=slow, eve="echo No idea")
    agent.on("Address these review findings", write("a.txt", "fixed\n"))
    task = box.add(agent.on("Add it up", write("a.txt", "draft\n")))
    runner = box.popen("run", "--merge")
    reach(box, task, review=lambda review: review and review["votes"][1:] and jury.calls("bob"))
    kill(box.supervisor_pid())
    until(lambda: jury.calls("bob") == 2)
    gate.touch()
    _, progress = runner.communicate(timeout=120)
    assert runner.returncode == 0, progress
    assert (desk.files(), jury.calls("ann"), jury.calls("eve")) == ({"a.txt": "fixed\n"}, 2, 4)
    assert len(agent.messages()) == 2
    assert not [*desk.ws.state.rglob("review-env.json")]


def test_send_starts_a_loop_that_merges_nothing(box, desk):
    agent, jury = box.agent("claude"), Jury(box, ann=PICKY)
    fixes = (write("a.txt", "better\n"), say("Ok."), write("a.txt", "fixed\n"))
    agent.on("Address these review findings", *fixes)
    task = box.new(agent.on("Add it up", write("a.txt", "draft\n")))
    reach(box, task, state="review")
    box.mux("stop", task)
    assert jury.calls() == 0
    assert "sent 1 finding" in box.mux("review", task, "--send", code=5).stderr
    card = reach(box, task, review=lambda review: review["passes"])
    assert (card["state"], card["review"]["rounds"], desk.files()) == ("review", 2, {})


def test_auto_reviews_the_work_of_an_agent_that_exits_after_each_turn(box, desk):
    box.program("once", 'case "$1" in *"total is wrong"*) echo fixed;; *) echo draft;; esac >a.txt')
    Jury(box, "auto = true", top='[agents.once]\ncommand = ["once", "{prompt}"]', ann=PICKY)
    task = box.new("Add it up", "-a", "once")
    reach(box, task, state="review", review=lambda review: review and review["passes"])
    assert "approved 1/1" in inbox.entries(desk.ws)[0].why

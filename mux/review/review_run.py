"""Asks the reviewers about a task's work, in parallel and independently, and records votes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from mux.agents import environment, headless
from mux.agents.headless import CancelToken, Question
from mux.config.schema import Config
from mux.errors import BadAnswer, BadInput, Busy, MuxError
from mux.locks import Lock
from mux.merge import gate
from mux.model import Actor, FeedbackKind, Finding, Review, Severity, Task, Vote, VoteResult
from mux.review import dedupe
from mux.review.prompt import ReviewAnswer, ReviewInput
from mux.runs.consult import consult
from mux.runs.send_back import rounds_so_far
from mux.util.text import count, listing, one_line
from mux.workspace import Workspace
from mux.worktrees import snapshot, strangers
from mux.worktrees.snapshot import Snapshot

_POLL = 0.2


@contextmanager
def review_lock(ws: Workspace, task_id: int, timeout: float = 0) -> Iterator[None]:
    """Hold the task's review lock, needed to ask reviewers or take a step of the review loop."""
    with ws.lock(Lock.REVIEW, task_id, timeout=timeout), ws.board.fence(task_id):
        yield


def require_reviewers(ws: Workspace, config: Config) -> None:
    if not config.review.voters:
        raise BadInput(
            "no reviewers are configured",
            f'Put reviewers = ["claude", "codex"] under [review] in {ws.sources.private}.',
        )


def work_of(ws: Workspace, task_id: int) -> tuple[Task, Snapshot]:
    taken, task = snapshot.measure(ws, task_id), ws.board.tasks.get(task_id)
    strangers.require_trusted(task)
    if taken is None:
        raise MuxError(f"task {task_id} has no worktree to review", f"It is in {task.state}.")
    if taken.tree == taken.fork_tree:
        raise MuxError(
            f"task {task_id} has no changes to review", f"`mux done {task_id}` closes it."
        )
    return task, taken


def remove_unused_env(ws: Workspace, config: Config, task_id: int) -> None:
    """Delete the reviewers' saved environment, unless the supervisor may still need it."""
    is_driven = any(each.driven for each in ws.board.reviews.of_task(task_id))
    if not (config.review.auto or config.send_back_failures or is_driven):
        environment.review_env_file(ws, task_id).unlink(missing_ok=True)


def add_next_review(ws: Workspace, config: Config, task: Task, taken: Snapshot) -> Review:
    """Add a review that continues the last one's count of rounds, or restarts it after a stop."""
    reviews = ws.board.reviews
    with ws.board.transaction():
        last = next(reversed(reviews.of_task(task.id)), None)
        restart = not last or bool(last.stop or (last.overridden_by and not last.votes))
        rounds = rounds_so_far(ws.board, task.id, FeedbackKind.REVIEW, restart=restart)
        reviews.call_off(task.id)
        reviews.stop_driving(task.id)
        driven = bool(last and last.driven)
        return gate.add(ws, config.review, task, taken, rounds=rounds, driven=driven)


@dataclass(frozen=True)
class ReviewRun:
    """One run of all reviewers on a task. With `cache`, earlier answers are reused."""

    ws: Workspace
    config: Config
    actor: Actor
    task_id: int
    env: Mapping[str, str]
    cache: bool = True
    tell: Callable[[str], None] = lambda _: None
    halt: CancelToken = field(default_factory=CancelToken)

    def review(self) -> Review:
        """Review the work as it is now, after any review that is under way.

        Ctrl-C or `halt` cancels the review. After a kill, the supervisor finishes it.
        """
        ws, task_id = self.ws, self.task_id
        require_reviewers(ws, self.config)
        with ExitStack() as held:
            try:
                held.enter_context(review_lock(ws, task_id))
            except Busy:
                self.tell(f"task {task_id}: waiting for the review that is under way")
                held.enter_context(review_lock(ws, task_id, timeout=-1))
            return self.review_locked()

    def begin(self, task: Task, taken: Snapshot, *, anew: bool = False) -> Review:
        """Start a review, or reopen the last one of the same work unless `anew`. Needs the lock."""
        ws, reviews = self.ws, self.ws.board.reviews
        environment.save(environment.review_env_file(ws, task.id), self.env)
        with ws.board.transaction():
            last = next(reversed(reviews.of_task(task.id)), None)
            if task.id not in reviews.unfinished():
                self._note(f"asking {listing(self.config.review.voters)}")
            if anew or not (last and last.is_of(task, taken.tree, taken.fork)):
                return add_next_review(ws, self.config, task, taken)
            if last.ended_at or not self.cache:  # Else it goes on with the votes that it has.
                reviews.reopen(last.id)
            reviews.update(last.id, **gate.settings_of(self.config.review))
            return reviews.get(last.id)

    def review_locked(self, *, anew: bool = False) -> Review:
        """Ask the reviewers, and record the outcome. The caller holds the task's review lock."""
        ws, reviews = self.ws, self.ws.board.reviews
        try:
            task, taken = work_of(ws, self.task_id)
            case = ReviewInput(ws, self.config, task, taken)
            begun = self.begin(task, taken, anew=anew)
            return self._conclude(begun, self._ask_all(begun, case, task, taken))
        except BaseException:
            with ws.board.transaction():
                if self.task_id in reviews.unfinished():
                    reviews.call_off(self.task_id)
                    ws.board.events.add(self.task_id, self.actor, "review", "called off")
            raise
        finally:
            remove_unused_env(ws, self.config, self.task_id)

    def _ask_all(self, begun: Review, case: ReviewInput, task: Task, taken: Snapshot) -> list[Vote]:
        ws, voters = self.ws, self.config.review.voters
        before = ws.board.reviews.of_task(task.id)[:-1]
        answered = before[-1].open_findings if before else []
        disputed = [found for found in answered if found.disputes]
        ask = partial(self._ask, begun, case, taken.commit, self._base(task, taken))
        votes = {vote.reviewer: vote for vote in begun.votes}
        with ThreadPoolExecutor(len(voters)) as pool:
            try:
                left = {pool.submit(ask, who, case.prompt(who, disputed)) for who in begun.unheard}
                while left:
                    done, left = wait(left, _POLL)
                    self.halt.pause(0)
                    if not ws.board.tasks.get(task.id).worktree:
                        raise MuxError(f"task {task.id} was closed during its review")
                    for vote in (each.result() for each in done):
                        votes[vote.reviewer] = vote
                        with ws.board.transaction():
                            ws.board.reviews.cast(vote)
                            self._note(f"{vote.reviewer} {vote}")
            except BaseException:
                self.halt.cancel()
                raise
        return [votes[who] for who in voters]

    def _base(self, task: Task, taken: Snapshot) -> str:
        """The fork of the task's top ancestor. A subtask's own fork holds agent-written code."""
        fork = taken.fork
        while parent := self.ws.board.tasks.find(task.parent):
            task, fork = parent, parent.measured_from or parent.fork or fork
        return fork

    def _ask(
        self, begun: Review, case: ReviewInput, commit: str, base: str, who: str, prompt: str
    ) -> Vote:
        """Ask one reviewer, in a thread. A failed vote keeps its findings, so none is missed."""
        agent, model = headless.agent_and_model(who)
        question = Question(
            agent=agent,
            model=model,
            prompt=prompt,
            purpose="review",
            time_limit=self.config.review.timeout,
            task_id=self.task_id,
            halt=self.halt,
        )
        answers: list[ReviewAnswer] = []

        def check(answer: ReviewAnswer) -> None:
            answers.append(answer)
            case.check(answer)

        vote = Vote(review_id=begun.id, reviewer=who, verdict=VoteResult.FAILED)
        try:
            answer = consult(
                self.ws, self.config, question, self.env, ReviewAnswer,
                commit=commit, base=base, check=check, cache=self.cache,
            )  # fmt: skip
            vote = replace(vote, verdict=VoteResult(answer.value.verdict), cached=answer.cached)
        except (MuxError, OSError) as error:
            vote = replace(vote, reason=_reason(error))
        finally:
            self.ws.board.close()
        return replace(vote, reported=case.reported(answers[-1])) if answers else vote

    def _conclude(self, begun: Review, votes: list[Vote]) -> Review:
        board = self.ws.board
        history = board.reviews.of_task(self.task_id)
        joined = dedupe.join([*_reported(votes), *_unretracted(votes, begun, history)])
        with board.transaction():
            earlier = [f for each in board.reviews.of_task(self.task_id) for f in each.findings]
            board.reviews.conclude(begun.id, votes, dedupe.carry_over(joined, earlier))
            ended = board.reviews.get(begun.id)
            found = f"; {count(len(ended.open_findings), 'finding')}" * bool(ended.open_findings)
            board.events.add(self.task_id, self.actor, "review", f"{ended.standing}{found}")
            gate.release_if_clear(self.ws, self.config.review, self.task_id)
        return board.reviews.get(begun.id)

    def _note(self, text: str) -> None:
        self.ws.board.events.add(self.task_id, self.actor, "review", text)
        self.tell(f"task {self.task_id}: {text}")


def _reported(votes: Sequence[Vote]) -> Iterator[Finding]:
    for vote in votes:
        for said in vote.reported:
            yield Finding(
                kind=said["kind"],
                severity=Severity(said["severity"]),
                path=said["path"],
                line=said["line"],
                reviewers=[vote.reviewer],
                messages=[said["message"]],
            )


def _unretracted(
    votes: Sequence[Vote], begun: Review, history: Sequence[Review]
) -> Iterator[Finding]:
    """The earlier findings on this same work by reviewers who failed this time."""
    failed = {vote.reviewer for vote in votes if vote.verdict is VoteResult.FAILED}
    same = [each for each in history if (each.tree, each.fork) == (begun.tree, begun.fork)]
    for found in next((each.findings for each in reversed(same) if each.findings), []):
        for who, message in zip(found.reviewers, found.messages, strict=True):
            if who in failed:
                yield replace(found, reviewers=[who], messages=[message])


def _reason(error: MuxError | OSError) -> str:
    """The error, with the CLI's last line of several words: the very last may be just `}`."""
    output = error.output if isinstance(error, MuxError) else ""
    said = [line for line in output.split("\n") if len(re.findall(r"[^\W\d]+", line)) > 1]
    is_informative = said and not isinstance(error, BadAnswer)
    return one_line(f"{error}: {said[-1].strip()}" if is_informative else str(error), 400)

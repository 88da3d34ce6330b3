"""Questions to an agent with no pane: the prompt on stdin, the answer on stdout."""

import os
import threading
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from mux.agents import (
    accounts,
    catalog,
    environment,
    headless_output,
    launch,
    limit_messages,
    sandboxing,
    secrets,
)
from mux.agents.adapter import without_refused
from mux.agents.headless_output import Reply
from mux.config.profile import Profile
from mux.config.schema import Config
from mux.errors import BadInput, Busy, MuxError, RateLimited, TimedOut
from mux.locks import Lock
from mux.model import Spec, Status
from mux.sandbox import bubblewrap
from mux.user_state import quotas
from mux.util import process
from mux.util.files import private_dir
from mux.util.text import duration, last_lines
from mux.workspace import Workspace

_POLL = 0.1


class CancelToken:
    """Lets one thread cancel the calls that other threads make, as on Ctrl-C."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self.marks: set[str] = set()

    def cancel(self) -> None:
        self._event.set()
        process.end_trees([], self.marks.copy())

    def pause(self, seconds: float) -> None:
        if self._event.wait(seconds):
            raise MuxError("the call was cancelled")


@dataclass(frozen=True, kw_only=True)
class Question:
    """A request for a headless call. Its usage is charged to `task_id`, if there is one.

    `time_limit` is for one answer, with its waits for a rate limit. The wait for a free slot has
    a limit only with `timeout`.
    """

    agent: str | None
    prompt: str
    purpose: str
    time_limit: float
    model: str | None = None
    task_id: int | None = None
    timeout: float = float("inf")
    halt: CancelToken = field(default_factory=CancelToken)


def agent_and_model(who: str) -> tuple[str, str | None]:
    """Split "claude" or "claude:opus" into the agent and the model."""
    agent, _, model = who.partition(":")
    return agent.strip(), model.strip() or None


def choose(
    config: Config, name: str | None, model: str | None, env: Mapping[str, str]
) -> tuple[str, Profile]:
    """The agent, which must be installed and able to take such a call."""
    name, agent = catalog.choose(config, name, env)
    if not agent.headless:
        raise BadInput(
            f"the agent `{name}` has no headless mode",
            f'Add headless = ["my-agent", "--once"] under [agents.{name}].',
        )
    launch.check_options(name, agent, Spec(model=model))
    return name, agent


def ask(
    ws: Workspace, config: Config, question: Question, env: Mapping[str, str], folder: Path
) -> str:
    """The agent's answer. It works in `folder`, in its read-only mode if it has one."""
    with Caller(ws, config, question, env, nullcontext(folder)) as caller:
        return caller.call(question.prompt).text


class Caller(ExitStack):
    """Calls one agent. The first call takes a slot and enters `place`; both are held until exit."""

    def __init__(
        self,
        ws: Workspace,
        config: Config,
        question: Question,
        env: Mapping[str, str],
        place: AbstractContextManager[Path],
        *,
        scratch: bool = False,
    ) -> None:
        super().__init__()
        self._ws, self._config, self._question, self._env = ws, config, question, env
        self.name, self._agent = name, agent = choose(config, question.agent, question.model, env)
        assert agent.headless
        words = [*agent.headless[1:], *agent.read_only_args]
        words += without_refused(agent, agent.scratch_args) if scratch else []
        words += agent.model_args if question.model else []
        self.words = [agent.headless[0], *launch.fill(words, {"model": question.model or ""})]
        self._place, self._scratch, self._name = place, scratch, f"`{name}`"
        self._folder: Path | None = None
        self._mark, self._account = "", accounts.of_agent(ws, config, name, env)

    def call(self, prompt: str, key: str | None = None) -> Reply:
        """Ask, retrying on rate limits. With a `key`, the answer is cached and may be empty."""
        question, settings = self._question, self._config.watchdog
        if self._folder is None:
            self._mark = self._take_slot()
            self._folder = self.enter_context(self._place)
        deadline = time.time() + question.time_limit
        retries = 0
        while True:
            shared = quotas.limited_until(self._account, self.name)
            wait = max(shared, self._ws.board.calls.limited_until(self.name)) - time.time()
            if time.time() + wait >= deadline:
                raise RateLimited(
                    f"{self._name} is rate-limited for another {duration(wait)}", "Try again then."
                )
            question.halt.pause(max(0, wait))
            backoff = settings.retry_after * 2 ** min(retries, 10)
            try:
                return self._once(self._folder, prompt, key, deadline, backoff)
            except RateLimited:
                retries += 1
                if retries > settings.retries or time.time() + backoff >= deadline:
                    raise

    def _once(
        self, folder: Path, prompt: str, key: str | None, deadline: float, backoff: float
    ) -> Reply:
        ws, config, question, began = self._ws, self._config, self._question, time.time()
        env = environment.for_worktree(ws, self._env, own=folder)
        given = secrets.for_agent(ws, config, self.name, env)
        program = catalog.find_program(self.words[0], self._env) or self.words[0]
        # With these, whatever it runs counts as an agent, and not as the user.
        marks = {"MUX_TASK": str(question.task_id or 0), "MUX_RUN": str(ws.state)}
        confined = self._sandbox(program, folder, env | given)
        try:
            finished = process.run_to_end(
                [*confined, *config.wrap, program, *self.words[1:]],
                cwd=folder,
                env=env | given | self._agent.read_only_env | (marks if self._scratch else {}),
                mark=self._mark,
                time_limit=deadline - began,
                question=prompt,
            )
        except OSError as error:
            raise MuxError(f"{self._name} could not be run: {error}") from error
        reply = headless_output.unwrap(self._agent.adapter, finished.answer)
        text, said, output = (
            secrets.hide(each, given) for each in (reply.text, reply.error, finished.output)
        )
        if self._scratch:
            text = text.replace(f"{folder}/", "")
        text = text.strip().encode(errors="replace").decode()
        failure = self._failure(finished.code, text, said, output, may_be_empty=bool(key))
        limited_until = None
        if isinstance(failure, RateLimited):
            named = limit_messages.end_of_limit(failure.output, time.time())
            limited_until = max(named or 0, time.time() + backoff)
            quotas.note_limit(self._account, self.name, limited_until)
        ws.board.calls.add(
            task_id=question.task_id,
            agent=self.name,
            model=question.model,
            purpose=question.purpose,
            seconds=time.time() - began,
            usage=reply.usage,
            limited_until=limited_until,
            key=None if failure else key,
            answer=text if key and not failure else "",
        )
        ws.share_cost()
        question.halt.pause(0)
        if failure:
            raise failure
        return replace(reply, text=text)

    def _sandbox(self, program: str, folder: Path, env: Mapping[str, str]) -> list[str]:
        """The CLI would obey the settings among a sandboxed task's files, so it runs inside too."""
        ws = self._ws
        if not bubblewrap.is_used_for(ws.board.tasks.find(self._question.task_id)):
            return []
        parent = private_dir(ws.task_dir(self._question.task_id or 0))
        root = Path(self.enter_context(TemporaryDirectory(prefix="call-", dir=parent)))
        return sandboxing.for_call(ws, self._config, self._agent, program, folder, root, env)

    def _failure(
        self, code: int | None, text: str, said: str, output: str, *, may_be_empty: bool
    ) -> MuxError | None:
        if code is None:
            late = f"gave no answer within {self._question.time_limit:g} s"
            return TimedOut(f"{self._name} {late}", output=output)
        if not (code or said) and (text or may_be_empty):
            return None
        output = "\n".join(filter(None, (output, said))) or last_lines(text[-4000:])
        if limit_messages.is_limit(said or last_lines(output, 15)):
            return RateLimited(f"{self._name} is rate-limited", "Try again later.", output=output)
        how = f"exited with code {code}" if code else "failed" if said else "gave no answer"
        return MuxError(f"{self._name} {how}", output=output)

    def _take_slot(self) -> str:
        """Wait for a slot, and end any call that a killed owner left in it. Returns its mark."""
        ws, question = self._ws, self._question
        line = sha256(os.fsencode(f"{ws.state}/{self.name}")).hexdigest()[:16]
        give_up = time.monotonic() + question.timeout
        while True:
            for slot in (f"{line}-{number}" for number in range(self._slots())):
                with suppress(Busy):
                    self.enter_context(ws.lock(Lock.HEADLESS_SLOT, slot, timeout=0))
                    self.callback(question.halt.marks.discard, mark := f"call-{slot}")
                    question.halt.marks.add(mark)
                    process.end_trees([], [mark])
                    return mark
            if time.monotonic() > give_up:
                raise TimedOut(f"{self._name} had no free slot within {question.timeout:g} s")
            question.halt.pause(_POLL)

    def _slots(self) -> int:
        """How many calls may run at once, at least 1. Working panes use up the agent's cap."""
        if not (cap := self._agent.max_parallel):
            return self._config.max_parallel
        runs = self._ws.board.runs.live()
        return max(1, cap - sum(r.agent == self.name and r.status is Status.WORKING for r in runs))

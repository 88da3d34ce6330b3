"""What could be adopted, and why something cannot be."""

import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from mux.adopting import pull_requests
from mux.agents import catalog, conversations, secrets
from mux.agents.conversations import Conversation, Running
from mux.config.profile import Profile
from mux.config.schema import Config
from mux.errors import BadInput, Busy, MuxError
from mux.git.repository import Checkout
from mux.model import OPEN
from mux.model.commit_messages import title_from
from mux.util.files import modified_at
from mux.util.text import listing, one_line, plain
from mux.workspace import AREA_SUFFIX, Workspace
from mux.worktrees import reconcile

_RECENT, _MOST_CONVERSATIONS, _MOST_LOGS_READ = 14 * 86400, 10, 500
_SHORTEST_ID = 8


@dataclass(frozen=True)
class Candidate:
    """`name` is a path, a conversation's id or a number. `obstacle` says why it must wait."""

    kind: Literal["worktree", "session", "pr"]
    name: str
    title: str
    detail: str
    at: float | None = None
    obstacle: str | None = None


@dataclass(frozen=True)
class Source:
    """Work on this machine: a checkout, and the conversation to go on with, if any."""

    checkout: Checkout
    conversation: Conversation | None
    is_main: bool


class Finder:
    """Looks through the repository's checkouts and the CLIs' logs, once."""

    def __init__(self, ws: Workspace, config: Config, env: Mapping[str, str]) -> None:
        self._ws, self._config, self._env = ws, config, env
        self.troubles: list[str] = []

    def everything(self) -> list[Candidate]:
        found = [self._of_worktree(each) for each in self._checkouts if self._is_free(each)]
        in_main = (c for c in self._recent if self._is_main(self._checkout_at(c.folder)))
        found += [self._of_conversation(each) for each in [*in_main][:_MOST_CONVERSATIONS]]
        try:
            for pull in pull_requests.not_adopted(self._ws, self._env):
                who = f"by {pull.author}{', a stranger' * pull.is_from_stranger}"
                found.append(Candidate("pr", str(pull.number), pull.safe_title, who))
        except MuxError as error:
            self.troubles.append(f"pull requests are not listed: {error.message}")
        return found

    def at_path(self, path: Path, agent: str | None) -> Source:
        """The worktree there, with its newest conversation, unless that is another agent's."""
        if not path.is_dir():
            raise BadInput(f"there is no folder {path}", "`mux adopt` lists what can be adopted.")
        if (checkout := self._checkout_at(path)) is None:
            raise BadInput(
                f"{path} is no worktree of this repository",
                "`mux adopt` lists them. For a branch, use `mux new --branch NAME`.",
            )
        if self._is_main(checkout):
            raise BadInput(
                f"{checkout.path} is your own checkout, where merges land",
                "`mux new --with-changes` starts a task with a copy of its edits.",
            )
        self._require_free(checkout)
        own = (each for each in self._within(checkout) if agent in (None, each.agent))
        return Source(checkout, next(own, None), is_main=False)

    def of_conversation(self, word: str, agent: str | None) -> Source:
        """The conversation whose id is that, or begins so."""
        word, shown = word.strip().lower(), one_line(word, 60)
        if len(word) < _SHORTEST_ID:
            raise BadInput(f"`{shown}` is too short", "Give at least the first 8 characters.")
        found = {each.id: each for each in reversed([*self._read(word, agent)])}
        if len(found) != 1:
            many = f"{len(found)} conversations begin with `{shown}`: {listing([*found])}"
            hint = "`mux adopt` lists those of Claude Code and Codex."
            raise BadInput(many if found else f"there is no conversation `{shown}`", hint)
        (conversation,) = found.values()
        if task := self._owner_of(conversation):
            raise BadInput(f"that conversation is task {task}'s", f"`mux resume {task}` goes on.")
        if (checkout := self._checkout_at(conversation.folder)) is None:
            is_there = conversation.folder.is_dir()
            raise BadInput(
                f"that conversation was held in {conversation.folder}, which "
                + ("is not in this repository" if is_there else "is gone"),
                "Run mux there." if is_there else "`mux new --branch NAME` takes up its branch.",
            )
        if run := next((each for each in self._running if each.id == conversation.id), None):
            raise Busy(f"that conversation {_still_runs(run)}", "End it there, then try again.")
        if not (is_main := self._is_main(checkout)):
            self._require_free(checkout)
        return Source(checkout, conversation, is_main)

    # Checkouts

    @cached_property
    def _checkouts(self) -> list[Checkout]:
        ws = self._ws  # A copy of a repository still lists the worktrees of the original.
        listed = ws.git.checkouts(ws.location.checkout)
        return [each for each in listed if not reconcile.belongs_elsewhere(ws, each.path)]

    def _checkout_at(self, folder: Path) -> Checkout | None:
        """The innermost one, as `claude --worktree` puts its own inside the main checkout."""
        if not (folder.is_absolute() and folder.is_dir()):
            return None
        folder = folder.resolve()
        by_path = {each.path: each for each in self._checkouts}
        tops = (top for top in (folder, *folder.parents) if os.path.lexists(top / ".git"))
        return by_path.get(next(tops, Path()))

    def _is_main(self, checkout: Checkout | None) -> bool:
        return bool(checkout and checkout.path == self._ws.home)

    def _is_free(self, checkout: Checkout) -> bool:
        is_ours = checkout.path.parent.suffix == AREA_SUFFIX
        has_task = self._ws.board.tasks.at_worktree(str(checkout.path))
        return not (self._is_main(checkout) or is_ours or has_task)

    def _require_free(self, checkout: Checkout) -> None:
        task = self._ws.board.tasks.at_worktree(str(checkout.path))
        if task and task.state in OPEN:
            raise BadInput(
                f"{checkout.path} is the worktree of task {task.id} already",
                f"`mux show {task.id}` shows it.",
            )
        if not self._is_free(checkout):
            raise BadInput(f"{checkout.path} is a folder of mux's own", "See `mux doctor`.")
        if run := self._running_in(checkout):
            raise Busy(
                f"{run.agent} {_still_runs(run)} in {checkout.path}",
                "End it there, and keep the worktree. Then try again.",
            )

    def _of_worktree(self, checkout: Checkout) -> Candidate:
        talk, run = next(self._within(checkout), None), self._running_in(checkout)
        detail = f"on {checkout.branch or 'a detached HEAD'}"
        detail += f", with a conversation of {talk.agent}" if talk else ""
        at = talk.at if talk else checkout.git.git_dir.stat().st_mtime
        obstacle = f"{run.agent} {_still_runs(run)}" if run else None
        title = title_of(Source(checkout, talk, is_main=False))
        return Candidate("worktree", str(checkout.path), title, detail, at, obstacle)

    # Conversations

    @cached_property
    def _agents(self) -> list[tuple[str, Profile, dict[str, str]]]:
        ws, config, found = self._ws, self._config, []
        for name in catalog.installed(config, self._env):
            if conversations.can_be_found(agent := catalog.profile(config, name)):
                found.append(
                    (name, agent, {**self._env, **secrets.for_agent(ws, config, name, self._env)})
                )
        return found

    def _read(self, start_of_id: str = "", only: str | None = None) -> Iterator[Conversation]:
        """Newest first. A log that several agents would find counts as the first one's."""
        owners: dict[Path, tuple[str, Profile]] = {}
        for name, agent, env in self._agents:
            for log in (
                conversations.logs_of(agent, env, start_of_id) if only in (None, name) else ()
            ):
                owners.setdefault(log, (name, agent))
        for log in sorted(owners, key=modified_at, reverse=True)[:_MOST_LOGS_READ]:
            if found := conversations.read(*owners[log], log):
                yield found

    @cached_property
    def _conversations(self) -> list[Conversation]:
        return [each for each in self._read() if not self._owner_of(each)]

    @property
    def _recent(self) -> list[Conversation]:
        return [each for each in self._conversations if time.time() - each.at < _RECENT]

    @cached_property
    def _known(self) -> dict[str, int]:
        return self._ws.board.runs.conversations()

    def _owner_of(self, conversation: Conversation) -> int | None:
        """The task whose it is. A closed one has given it back, along with its adopted worktree."""
        if not (task_id := self._known.get(conversation.id)):
            return None
        checkout = self._checkout_at(conversation.folder)
        is_back = checkout and self._is_free(checkout)
        return None if is_back and self._ws.board.tasks.get(task_id).state not in OPEN else task_id

    def _within(self, checkout: Checkout) -> Iterator[Conversation]:
        """Not those of an earlier worktree at that path. git writes `commondir` only once."""
        made_at = modified_at(checkout.git.git_dir / "commondir")
        since = (each for each in self._conversations if each.at > made_at)
        return (each for each in since if self._checkout_at(each.folder) is checkout)

    @cached_property
    def _running(self) -> list[Running]:
        return [run for each in self._agents for run in conversations.running(*each)]

    def _running_in(self, checkout: Checkout) -> Running | None:
        return next((r for r in self._running if self._checkout_at(r.folder) is checkout), None)

    def _of_conversation(self, talk: Conversation) -> Candidate:
        run = next((each for each in self._running if each.id == talk.id), None)
        title, detail = title_from(plain(talk.title)), f"of {talk.agent}, in your checkout"
        return Candidate(
            "session", talk.id, title, detail, talk.at, f"it {_still_runs(run)}" if run else None
        )


def title_of(source: Source) -> str:
    """The first line of its conversation, or else the name of its branch or folder."""
    said = title_from(plain(source.conversation.title)) if source.conversation else ""
    return said or one_line(source.checkout.branch or source.checkout.path.name)


def _still_runs(run: Running) -> str:
    return f"still runs as process {run.pid}"

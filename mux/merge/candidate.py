"""Builds the commits that a landing would put on its target. No ref moves here."""

from dataclasses import dataclass, field

from mux.errors import Conflict, LeftForUser
from mux.git import checkout, commits
from mux.git.commits import Commit
from mux.merge import history, messages, target
from mux.merge.hooks import HookFailed, HookRejection, Hooks
from mux.merge.scratch import Scratch
from mux.model import Landing, Strategy
from mux.model.commit_messages import CommitMessage, MessageSource
from mux.util import globs
from mux.util.text import count, listing
from mux.worktrees import conflicts


@dataclass
class Link:
    """One task's part of a chain of commits. It is empty if `before` equals `after`.

    If it was amended with files that the check rewrote, `before_rewrite` is the original commit.
    """

    landing: Landing
    before: str
    after: str
    notes: list[str] = field(default_factory=list)
    before_rewrite: str | None = None
    message: str = ""
    """The message of its last commit, before any hook added to it."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


@dataclass(frozen=True)
class Rewrite:
    """The `paths` that a check rewrote, as they are in `tree`."""

    tree: str
    paths: list[str]


class Builder:
    """Builds each landing's commits on the target's tip, or on an earlier landing's commits."""

    def __init__(self, scratch: Scratch) -> None:
        self._ws, self._env, self._tip = scratch.ws, scratch.env, scratch.base
        self._hooks = Hooks(scratch)
        self._sign = scratch.terms.lands and commits.signs(scratch.ws.git, scratch.env)

    def link(self, landing: Landing, onto: str, rewrite: Rewrite | None = None) -> Link:
        ws = self._ws
        tree = self._revert(landing, onto) if landing.undoes else self._merge(landing, onto)
        if rewrite and rewrite.paths:
            tree = checkout.with_paths_of(ws.git, tree, rewrite.tree, rewrite.paths)
        link = Link(landing, onto, onto)
        if tree == ws.git.tree_of(onto):
            return link
        if landing.lands:
            part = target.Part(landing.task_id, onto, tree)
            target.require_clear(ws, landing.target, self._tip, part)
        if landing.undoes and target.can_step_back(ws, landing.target, landing.fork):
            link.after = landing.snapshot
        elif landing.strategy is Strategy.REBASE:
            link.after = self._series(link, tree, hooks=True)
        elif landing.strategy is Strategy.NO_FF:
            parents = [onto, self._second_parent(link, tree)]
            offered = messages.commit_messages_last(self._offered(link))
            link.after = self._commit(link, tree, parents, offered, hooks=True)
        else:
            link.after = self.commit(link, tree, [onto])
        if landing.lands and not landing.undoes:
            self._hooks.pre_merge(landing.task_id, onto, link.after)
        return link

    def _revert(self, landing: Landing, onto: str) -> str:
        ws = self._ws
        tree, files = ws.git.merge_trees(landing.fork, onto, landing.snapshot, ws.location.checkout)
        if files:
            error = conflicts.conflict(landing.task_id, f"conflicts with `{landing.target}`", files)
            raise Conflict(
                f"the revert of {error.message}",
                "Nothing was changed. Take it back by hand, with `git revert`.",
                output=error.output,
            )
        return tree

    def _merge(self, landing: Landing, onto: str) -> str:
        ws, task_id = self._ws, landing.task_id
        tree = conflicts.merged_tree(
            ws, task_id, landing.target, landing.fork, onto, landing.snapshot
        )
        if landing.protected:
            guarded = [*landing.protected]
            if self._hooks.folder.is_relative_to(ws.home):
                guarded.append(f"/{self._hooks.folder.relative_to(ws.home)}")
            if touched := globs.matching(guarded, ws.git.changed(onto, tree)):
                raise LeftForUser(
                    f"task {task_id} touches protected paths: {listing(touched)}",
                    f"Read `mux diff {task_id}`, then land it with `mux merge {task_id}`.",
                )
        return tree

    def _second_parent(self, link: Link, tree: str) -> str:
        """Build the second parent of a merge commit. Hooks check its files only in the merge."""
        ws, landing = self._ws, link.landing
        own = history.own_commits(ws, landing, link.before)
        if not history.can_keep_commits(ws, landing, own, link.before, signed=self._sign):
            return self._series(link, tree, hooks=False)
        heads = commits.read(ws.git, landing.snapshot).parents
        work = ws.git.tree_of(landing.snapshot)
        if len(heads) == 1 and work == ws.git.tree_of(heads[0]) and own:
            return heads[0]
        offered = messages.commit_messages_last(self._offered(link))
        return self._commit(link, work, heads, offered, hooks=False)

    def _series(self, link: Link, final: str, *, hooks: bool) -> str:
        """Replay the agent's commits, then add one if needed to reach the `final` tree."""
        ws, landing, head = self._ws, link.landing, link.before
        own = history.own_commits(ws, landing, head)
        steps: list[tuple[Commit | None, str]] = [*history.replayed(ws, landing, own, head)]
        if not steps or steps[-1][1] != final:
            steps.append((None, final))
        folded = sum(len(commit.parents) == 1 for commit in own)
        for number, (original, tree) in enumerate(steps, 1):
            is_last = number == len(steps)
            offered = [CommitMessage(MessageSource.COMMITS, original.message)] if original else []
            if is_last:  # An earlier commit that a hook refuses is folded into the next.
                others = self._offered(link)
                offered += others if head == link.before else messages.commit_messages_last(others)
            try:
                if original and not hooks:
                    head = self.plain_commit(tree, [head], original.message, original)
                else:
                    head = self._commit(link, tree, [head], offered, hooks=hooks, like=original)
                folded -= bool(original)
            except (HookFailed, messages.MessageRefused):
                if is_last:
                    raise
        if folded:
            link.notes.append(f"{count(folded, 'commit')} of its own did not land separately")
        return head

    def commit(self, link: Link, tree: str, parents: list[str]) -> str:
        """Commit through the user's hooks, with the best message that they accept."""
        return self._commit(link, tree, parents, self._offered(link), hooks=True)

    def plain_commit(
        self, tree: str, parents: list[str], message: str, like: Commit | None = None
    ) -> str:
        """Commit with no hook. The author is the user, or that of `like`."""
        env = {**self._env, **(like.author if like else {})}
        return commits.make(self._ws.git, tree, parents, message, env, sign=self._sign)

    def _offered(self, link: Link) -> list[CommitMessage]:
        return messages.of_landing(self._ws, link.landing, link.before)

    def _commit(
        self,
        link: Link,
        tree: str,
        parents: list[str],
        offered: list[CommitMessage],
        *,
        hooks: bool,
        like: Commit | None = None,
    ) -> str:
        """Make a commit. With `hooks` false, only the message hooks run."""
        if hooks:
            merge = len(parents) > 1
            tree = self._hooks.on_tree(link.landing.task_id, parents[0], tree, merge=merge)
        else:
            self._hooks.stage(parents[0], tree)
        return self.plain_commit(tree, parents, self._first_accepted(link, offered), like)

    def _first_accepted(self, link: Link, offered: list[CommitMessage]) -> str:
        """The first message that the hooks accept, with their edits."""
        refusals: list[messages.Refusal] = []
        for message in offered:
            if any(message.text.strip() == tried.text.strip() for tried, _ in refusals):
                continue
            answer = self._hooks.on_message(message.text)
            if isinstance(answer, HookRejection):
                refusals.append((message, answer))
                continue
            if refusals:
                link.note(messages.fallback_note(refusals, message))
            link.message = message.text
            return answer
        self._hooks.require_setup(link.landing.task_id, refusals[-1][1].failure)
        error = messages.refused(link.landing, refusals)
        if link.landing.lands:
            raise error
        link.note(error.message)  # The work can be checked all the same.
        return offered[0].text

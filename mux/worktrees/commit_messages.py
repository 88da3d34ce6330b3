"""The commit messages that a task's agent has written for its unmerged work.

They are those of its commits, and the one that it proposed in a reply.
"""

import re
from collections.abc import Iterable, Sequence

from mux.model import PullState, Task
from mux.model.operations import Merge, Sync
from mux.workspace import Workspace
from mux.worktrees import bases, secret_scan
from mux.worktrees.selection import Scope

_AMEND = "amend! "
_FIXUP = ("fixup! ", "squash! ", _AMEND)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,})\b", re.MULTILINE)
_TRAILERS = re.compile(r"(?:(?:[\w-]+|BREAKING CHANGE): .*(?:\n[ \t].*)*(?:\n|$))+")
_MOST_WITH_BODIES = 20


def from_commits(
    ws: Workspace, task: Task, fork: str, work: str, *known: str, onto: str | None = None
) -> str:
    """One message for the task's own commits in `work`, other than those that `known` contain.

    `onto` is the commit that they will land on, by default the tip of the base.
    """
    tips = [*filter(None, [onto]), *bases.tips_of(ws, task.base or "")]
    others = [fork, *known, *settled(ws, task.id), *tips]
    found = ws.git.messages("--reverse", "--topo-order", "--no-merges", work, "--not", *others)
    if len(found) > 1 or task.excluded:
        void = _ineffective_commits(ws, task, found, (fork, work), tips[0] if tips else fork)
        found = {commit: text for commit, text in found.items() if commit not in void}
    text = joined(_without_reverted(found))
    return text and without_secrets(ws, task, text)


def _ineffective_commits(
    ws: Workspace, task: Task, commits: Iterable[str], span: tuple[str, str], tip: str
) -> set[str]:
    """The commits whose files are all excluded or already on the target, as from another task."""
    scope = Scope(span[0], included=task.included, excluded=task.excluded)
    on_target = ws.git.changed(*span).keys() - ws.git.changed(tip, span[1]).keys()

    def has_no_effect(commit: str) -> bool:
        paths = ws.git.fields("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", commit)
        return bool(paths) and all(p in on_target or scope.choice(p) is False for p in paths)

    return set(filter(has_no_effect, commits)) if on_target or task.excluded else set()


def _without_reverted(messages: dict[str, str]) -> list[str]:
    """The messages, without each pair of a commit and its revert. A reverted revert restores it."""
    standing = dict(messages)
    for commit in reversed(messages):
        named = _REVERTS.search(standing.get(commit, ""))
        if named and (reverted := next((c for c in standing if c.startswith(named[1])), None)):
            del standing[commit], standing[reverted]
    return list(standing.values())


def from_agent(ws: Workspace, task_id: int, work: str) -> str:
    """The agent's last proposed commit message since the task was last merged.

    If `work` matches an earlier turn, as after a rewind, the proposals of later turns are ignored.
    """
    board = ws.board
    turns = board.turns.of_task(task_id)
    if not any(turn.commit_message for turn in turns):
        return ""
    merges = (merge for merge in board.operations.of_kind(Merge, task_id) if merge.stands)
    since = max((board.landings.get(merge.landing).created_at for merge in merges), default=0)
    turns = [turn for turn in turns if turn.ended_at is None or turn.ended_at > since]
    if turns and turns[-1].snapshot and turns[-1].snapshot != work:
        tree = ws.git.tree_of(work)
        for number in range(len(turns), 0, -1):
            left = turns[number - 1].snapshot
            if left and ws.git.maybe("rev-parse", "-q", "--verify", f"{left}^{{tree}}") == tree:
                turns = turns[:number]
                break
    return next((turn.commit_message for turn in reversed(turns) if turn.commit_message), "")


def settled(ws: Workspace, task_id: int) -> list[str]:
    """Commits whose history is no longer the task's own: it was synced from, or has landed."""
    commits = []
    for operation in ws.board.operations.of_task(task_id):
        if operation.stands:
            if isinstance(operation, Sync):
                commits.append(operation.fork)
            elif isinstance(operation, Merge):
                commits.append(ws.board.landings.get(operation.landing).snapshot)
    return commits


def published(ws: Workspace, task_id: int) -> list[str]:
    """The commits already in the task's open pull request, from earlier rounds or from others."""
    pull = ws.board.pulls.find(task_id)
    is_open = pull and pull.state is PullState.OPEN
    return [commit for commit in (pull.snapshot, pull.head) if commit] if pull and is_open else []


def without_secrets(ws: Workspace, task: Task, text: str) -> str:
    """Hide well-known tokens, and the values that mux gave the task or copied in."""
    return secret_scan.hide(text, secret_scan.supplied_to(ws, task))


def joined(messages: Sequence[str]) -> str:
    """Combine commit messages: the first leads, the others are listed, and trailers come last.

    Commits that are marked for `git rebase --autosquash` add nothing, as they would not there. One
    that is marked `amend!` gives its body to the commit that it names.
    """
    amends = (message.partition("\n") for message in messages if message.startswith(_AMEND))
    reworded = {mark.removeprefix(_AMEND): body for mark, _, body in amends if body.strip()}
    texts = (
        reworded.get(message.partition("\n")[0], message).strip()
        for message in messages
        if not message.startswith(_FIXUP)
    )
    distinct = list(dict.fromkeys(filter(None, texts)))
    if len(distinct) < 2:
        return "".join(distinct)
    entries: list[str] = []
    trailers: list[str] = []
    for message in distinct:
        text, _, last = message.rpartition("\n\n")
        if text and _TRAILERS.fullmatch(last):
            trailers += re.split(r"\n(?![ \t])", last)
        else:
            text = message
        is_whole = not entries or len(distinct) <= _MOST_WITH_BODIES
        entries.append(text if is_whole else text.partition("\n")[0])
    gap = "\n\n" if any("\n" in entry for entry in entries[1:]) else "\n"
    listed = gap.join(f"* {entry}" for entry in entries[1:])
    ids = [trailer for trailer in trailers if trailer.startswith("Change-Id: ")]
    trailers = [line for line in trailers if line not in ids[1:] or line == ids[0]]  # For Gerrit.
    return "\n\n".join(filter(None, [entries[0], listed, "\n".join(dict.fromkeys(trailers))]))

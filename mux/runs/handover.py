"""Passing a task, in its worktree, to another agent or to a fresh conversation."""

import filecmp
from pathlib import Path

from mux.agents import catalog, prompts, secrets
from mux.config.schema import AGENT_FILES, Config
from mux.model import Outcome, Run, Spec, Task
from mux.util import globs
from mux.util.text import LABEL, plain
from mux.workspace import Workspace
from mux.worktrees import snapshot

_MAX_LINES, _MAX_CHARACTERS, _MAX_REPLY_LENGTH = 2000, 20_000, 4000


def changed_agent_files(ws: Workspace, task: Task) -> list[str]:
    """The agent configuration files that the task has changed. The next agent would obey them."""
    taken, worktree = snapshot.take(ws, task), Path(task.worktree or "")
    changed = globs.matching(AGENT_FILES, ws.git.changed(taken.fork, taken.commit))
    # Snapshots omit ignored files, so scan for them. Copies of the user's own files do not count.
    tracked = set(ws.git.fields("ls-tree", "-r", "-z", "--name-only", taken.commit))
    for top in (found for pattern in AGENT_FILES for found in worktree.glob(pattern)):
        for file in (top, *top.rglob("*")):
            path = str(file.relative_to(worktree))
            if file.is_file() and path not in tracked and not _is_copy(file, ws.root / path):
                changed.append(path)
    return sorted(set(changed))


def _is_copy(file: Path, original: Path) -> bool:
    return original.is_file() and filecmp.cmp(file, original, shallow=False)


def briefing(ws: Workspace, task: Task, previous: Run) -> str:
    """The prompt for the next agent: later messages, the last reply and the diff so far."""
    turns = ws.board.turns.of_task(task.id)
    said = next((turn.last_message for turn in reversed(turns) if turn.last_message), "")
    said = previous.watch.get("said") or said
    is_cut_off = bool(turns) and turns[-1].outcome is not Outcome.COMPLETED
    caption = "Its last message, which may be from before the turn that it did not finish:"
    parts = [
        f"{LABEL} You take over task {task.id} from {previous.agent}: {task.title}",
        *prompts.later_messages(ws, task),
        *(
            [
                caption if is_cut_off and len(turns) > 1 else "Its last message:",
                said[-_MAX_REPLY_LENGTH:],
            ]
            if said
            else []
        ),
        _work_so_far(ws, task),
    ]
    return secrets.hide(plain("\n\n".join(parts)), secrets.of_run(ws, previous))


def _work_so_far(ws: Workspace, task: Task) -> str:
    taken = snapshot.take(ws, task)
    size = ws.git.size(taken.fork, taken.commit)
    if not size.files:
        return "No file has been changed yet."
    diff = ws.git.diff(taken.fork, taken.commit) if size.added + size.removed < _MAX_LINES else ""
    if diff and len(diff) <= _MAX_CHARACTERS:
        return f"The changes so far:\n\n{diff}"
    stat = ws.git.diff(taken.fork, taken.commit, stat=True)[-_MAX_CHARACTERS:]
    return f"The changes so far, in full by `git diff {taken.fork} {taken.commit}`:\n\n{stat}"


def widens_permissions(config: Config, spec: Spec, old: str | None, new: str) -> str | None:
    """Why the agent `new` could do more on this task than the agent `old`, or None."""
    if new != old and spec.agent_args:
        return "its agent arguments would be dropped, and they may limit its permissions"
    if catalog.profile(config, new).unrestricted and not spec.yolo:
        return f"`{new}` runs any command without asking"
    return None

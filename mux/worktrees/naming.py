"""Names for a task's branch and folder that are valid, short and free."""

import re
import unicodedata
from itertools import count
from pathlib import Path

from mux.errors import BadInput
from mux.model import Task
from mux.util.text import one_line
from mux.workspace import Workspace
from mux.worktrees import bases

_LONGEST_SLUG = 40


def slug(title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9]+", "-", letters).strip("-")[:_LONGEST_SLUG].rstrip("-") or "task"


def check_branch(ws: Workspace, branch: str, base: str) -> None:
    is_valid = ws.git.maybe("check-ref-format", f"refs/heads/{branch}") is not None
    if not is_valid or branch.startswith("-") or branch in ("HEAD", "@"):
        raise BadInput(f"`{one_line(branch)}` is no valid branch name", "See `git help branch`.")
    if branch in (base, bases.local_branch(ws, base)):
        raise BadInput(
            f"`{branch}` is the base, so it cannot be the task's own branch",
            "Name another branch, or another `--base`.",
        )


def free_names(ws: Workspace, task: Task, prefix: str | None = None) -> tuple[str, Path]:
    """A branch and a folder that do not exist. Call this under the repository lock."""
    prefix, area = ws.settings().branch_prefix if prefix is None else prefix, ws.area
    branches = {ref.removeprefix("refs/heads/") for ref in ws.git.refs("refs/heads")}
    # A branch named like a part of the prefix rules out every name below it.
    for place in [found.start() for found in re.finditer("/", prefix)]:
        if prefix[:place] in branches:
            prefix = f"{prefix[:place]}-{prefix[place + 1 :]}"
    for number in count(1):
        name = f"{task.id}-{slug(task.title)}{f'-{number}' if number > 1 else ''}"
        clash = any(f"{branch}/".startswith(f"{prefix}{name}/") for branch in branches)
        leftover = ws.location.git_dir_of(name)
        if not (clash or (area / name).exists() or leftover.exists()):
            break
    return f"{prefix}{name}", area / name

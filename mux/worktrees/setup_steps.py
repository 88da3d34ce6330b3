"""Sets up a worktree, and detects when set-up has to run again.

What has been done is noted in the worktree's git folder.
"""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from mux.agents import environment, secrets
from mux.config.schema import Config
from mux.errors import MuxError
from mux.git.runner import Git
from mux.model import LockedTask, Task
from mux.util.text import listing, one_line
from mux.workspace import Workspace
from mux.worktrees import copied_files, folders, installed_hooks, lifecycle, scopes, submodules

LOCK_FILES = (
    "*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json",
    "npm-shrinkwrap.json", "go.sum", "Package.resolved", "pylock*.toml", "requirements*.txt",
    "**/requirements/*.txt", "pyproject.toml",
)  # fmt: skip
_SET_UP, _CREATED = "mux-set-up", "mux-created"


@dataclass(frozen=True)
class Step:
    name: str
    command: str


def populate(
    ws: Workspace, config: Config, git: Git, tree: str, env: Mapping[str, str]
) -> list[str]:
    """Add what a checkout lacks: submodules and ignored files. Returns warnings."""
    submodules.fill(ws, git, tree, env)
    if left_out := copied_files.copy_into(ws, config, git):
        return [f"not copied, since git does not ignore them in the worktree: {listing(left_out)}"]
    return []


def fingerprint(git: Git, setup: str | None) -> str:
    """Changes when the `setup` command or a lock file does."""
    digest = hashlib.sha256((setup or "").encode())
    wanted = [f":(glob,icase){'' if '/' in glob else '**/'}{glob}" for glob in LOCK_FILES]
    listed = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *wanted)
    for path in sorted(set(git.fields(*listed))) if setup else ():
        if (file := git.folder / path).is_file():
            with file.open("rb") as stream:
                digest.update(os.fsencode(path) + hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def pending_steps(ws: Workspace, config: Config, task: Task) -> list[Step]:
    git, steps = folders.git_of(task), []
    stamp = git.git_dir / _SET_UP
    if config.setup and not (
        stamp.is_file() and stamp.read_bytes() == fingerprint(git, config.setup).encode()
    ):
        steps.append(Step("the `setup` command", config.setup))
    if not is_created(task) and (command := lifecycle.hook(ws, config, "post_create")):
        steps.append(Step("the post_create hook", command))
    return steps


def is_created(task: Task) -> bool:
    return bool(task.git_dir and Path(task.git_dir, _CREATED).exists())


def mark_done(ws: Workspace, config: Config, task: Task) -> None:
    """Record that set-up passed. Call this after the steps, which may rewrite a lock file."""
    git = folders.git_of(task)
    if not is_created(task) and (folder := _missing_hooks(git)):
        ws.board.events.warn(
            task.id,
            f"core.hooksPath is {folder}, which the worktree lacks, so the agent's commits run no"
            " hooks. Have `setup` make it, or list it in .worktreeinclude",
        )
    forget(git)
    (git.git_dir / _SET_UP).write_text(fingerprint(git, config.setup))
    (git.git_dir / _CREATED).touch()


def forget(git: Git) -> None:
    for name in (_SET_UP, _CREATED):
        (git.git_dir / name).unlink(missing_ok=True)


def mark_pending(git: Git) -> None:
    (git.git_dir / _SET_UP).unlink(missing_ok=True)


def run_again(
    ws: Workspace,
    config: Config,
    task: LockedTask,
    env: Mapping[str, str],
    tell: Callable[[str], object],
    *,
    always: bool = False,
) -> None:
    """Run the pending set-up steps with no pane."""
    git = folders.git_of(task)
    if always:
        mark_pending(git)
    if always or not is_created(task):
        for warning in populate(ws, config, git, "HEAD", environment.for_worktree(ws, env)):
            ws.board.events.warn(task.id, warning)
    if steps := pending_steps(ws, config, task):
        given = secrets.for_agent(ws, config, task.agent or "", env)
        installed_hooks.remember(ws)
        with scopes.setting_up(ws, task):
            for step in steps:
                tell(f"running {step.name}: {one_line(step.command, 80)}")
                lifecycle.run(ws, config, task, step.name, step.command, env, secret=given)
        mark_done(ws, config, task)


def refresh(
    ws: Workspace,
    task: LockedTask,
    env: Mapping[str, str],
    tell: Callable[[str], object] = lambda _: None,
) -> None:
    """Rerun set-up if needed after mux changed the files. A failure warns and is retried later."""
    if task.worktree and Path(task.worktree).is_dir():
        try:
            run_again(ws, ws.settings(), task, env, tell)
        except (MuxError, OSError) as error:
            warn_of(ws, task.id, error)


def warn_of(ws: Workspace, task_id: int, failure: MuxError | OSError) -> None:
    text = f"{lifecycle.describe_error(failure)} `mux setup {task_id}` tries again."
    ws.board.events.warn(task_id, text)


def _missing_hooks(git: Git) -> str | None:
    folder = git.setting("core.hooksPath", "path", {})
    is_missing = folder and not Path(folder).is_absolute() and not (git.folder / folder).is_dir()
    return folder if is_missing else None

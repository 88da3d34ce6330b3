"""Sets up a worktree, and detects when set-up has to run again.

What has been done is noted in the worktree's git folder.
"""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from mux.agents import environment, secrets
from mux.config.schema import Config
from mux.errors import MuxError
from mux.git import file_times, hooks
from mux.git.runner import Git
from mux.model import LockedTask, Task
from mux.sandbox import bubblewrap
from mux.util import process
from mux.util.text import listing, one_line
from mux.workspace import Workspace
from mux.worktrees import (
    baseline,
    copied_files,
    folders,
    installed_hooks,
    lifecycle,
    scopes,
    submodules,
)

LOCK_FILES = (
    "*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json",
    "npm-shrinkwrap.json", "go.sum", "Package.resolved", "pylock*.toml", "requirements*.txt",
    "**/requirements/*.txt", "pyproject.toml",
)  # fmt: skip
_SET_UP, _CREATED = "mux-set-up", "mux-created"


def run_post_checkout(
    ws: Workspace, config: Config, task: Task, env: Mapping[str, str], mark: str
) -> None:
    """Run the user's `post-checkout` hooks as `git worktree add` does: a failure only warns.

    They are started directly, with `mark` on their processes. `git hook run` would add a `GIT_DIR`,
    which would aim their git commands in other folders at the user's repository.
    """
    git = folders.git_of(task)
    commands = hooks.find(folders.users_checkout(ws) or ws.git, env).for_event("post-checkout")
    if not commands:
        return
    file_times.renew(git)
    file_times.update_index(git)
    installed_hooks.remember(ws)
    head, programs = git.line("rev-parse", "HEAD"), git.line("--exec-path")
    env = environment.for_worktree(ws, env, own=git.folder) | lifecycle.variables(ws, task)
    env |= {"GIT_EXEC_PATH": programs, "GIT_PREFIX": "", "MUX_RUN": str(ws.state)}
    env["PATH"] = f"{programs}{os.pathsep}{env.get('PATH', os.defpath)}"
    confined = bubblewrap.prefix(ws, config, task, git.folder, env)
    scopes.begin_setup(ws, task)
    for command in commands:
        log = lifecycle.new_log(ws, task.id)
        ran = process.run_to_end(
            [*confined, *command, "0" * len(head), head, "1"],
            cwd=git.folder,
            env=env,
            mark=mark,
            time_limit=config.check_timeout,
            log_file=log,
        )
        if ran.code == 0:
            log.unlink()
        else:
            failure = lifecycle.failure(config, "the post-checkout hook", ran.code, log)
            ws.board.events.warn(task.id, lifecycle.describe_error(failure))
    baseline.finish(git)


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


def pending_steps(ws: Workspace, config: Config, task: Task) -> dict[str, str]:
    """The command of each step that has yet to run, by the step's name."""
    git, steps = folders.git_of(task), {}
    stamp = git.git_dir / _SET_UP
    if config.setup and not (
        stamp.is_file() and stamp.read_bytes() == fingerprint(git, config.setup).encode()
    ):
        steps["the `setup` command"] = config.setup
    if not is_created(task) and (command := lifecycle.hook(ws, config, "post_create")):
        steps["the post_create hook"] = command
    return steps


def is_created(task: Task) -> bool:
    return bool(task.git_dir and Path(task.git_dir, _CREATED).exists())


def mark_done(ws: Workspace, config: Config, task: Task) -> None:
    """Record that set-up passed. Call this after the steps, which may rewrite a lock file."""
    git = folders.git_of(task)
    if not (is_created(task) or task.sandbox) and (folder := _missing_hooks(git)):
        ws.board.events.warn(
            task.id,
            f"core.hooksPath is {folder}, which the worktree lacks, so the agent's commits run no"
            " hooks. Have `setup` make it, or list it in .worktreeinclude",
        )
    note_as_set_up(git, config)


def note_as_set_up(git: Git, config: Config) -> None:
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
            for name, command in steps.items():
                tell(f"running {name}: {one_line(command, 80)}")
                lifecycle.run(ws, config, task, name, command, env, secret=given)
        mark_done(ws, config, task)


def refresh(
    ws: Workspace,
    task: LockedTask,
    env: Mapping[str, str],
    tell: Callable[[str], object] = lambda _: None,
) -> None:
    """Rerun set-up if needed after mux changed the files. A failure warns and is retried later."""
    if task.worktree and Path(task.worktree).is_dir() and not task.stranger:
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

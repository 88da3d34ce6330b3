"""Runs the user's `post-checkout` hooks in a task's new worktree, as `git worktree add` does."""

import os
from collections.abc import Mapping

from mux.agents import environment
from mux.config.schema import Config
from mux.git import hooks
from mux.model import Task
from mux.util import process
from mux.workspace import Workspace
from mux.worktrees import baseline, folders, installed_hooks, lifecycle, scopes


def run(ws: Workspace, config: Config, task: Task, env: Mapping[str, str], mark: str) -> None:
    """Run the hooks, with `mark` on their processes. As in git, a failure keeps the worktree.

    They are started directly. `git hook run` would add a `GIT_DIR`, which `git worktree add` does
    not, and which would aim their git commands in other folders at the user's repository.
    """
    git = folders.git_of(task)
    commands = hooks.find(folders.users_checkout(ws) or ws.git, env).for_event("post-checkout")
    if not commands:
        return
    installed_hooks.remember(ws)
    head, programs = git.line("rev-parse", "HEAD"), git.line("--exec-path")
    env = environment.for_worktree(ws, env, own=git.folder) | lifecycle.variables(ws, task)
    env |= {"GIT_EXEC_PATH": programs, "GIT_PREFIX": "", "MUX_RUN": str(ws.state)}
    env["PATH"] = f"{programs}{os.pathsep}{env.get('PATH', os.defpath)}"
    scopes.begin_setup(ws, task)
    for command in commands:
        log = lifecycle.new_log(ws, task.id)
        ran = process.run_to_end(
            [*command, "0" * len(head), head, "1"],
            cwd=git.folder,
            env=env,
            mark=mark,
            time_limit=config.check_timeout,
            log_file=log,
        )
        if ran.code == 0:
            log.unlink()
            continue
        late = f"did not end within {config.check_timeout:g} s"
        how = late if ran.code is None else f"failed with code {ran.code}"
        text = f"the post-checkout hook {how}. The whole output is in {log}."
        ws.board.events.warn(task.id, text)
    baseline.finish(git)

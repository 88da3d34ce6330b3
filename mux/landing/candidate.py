"""Builds the commit that a landing would put on its target, and passes it through the gates.

All of it happens in a scratch worktree, under the landing lock, and changes nothing else.
"""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from mux import process
from mux.errors import CheckFailed, Conflict, MuxError
from mux.git import checkout
from mux.git.repository import check_out
from mux.git.runner import Git
from mux.model import Landing
from mux.text import count, listing, one_line
from mux.workspace import Workspace
from mux.worktrees import folders

Tell = Callable[[str], None]
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


def merged_tree(ws: Workspace, task_id: int, target: str, fork: str, tip: str, work: str) -> str:
    tree, conflicts = ws.git.merge_trees(fork, tip, work, ws.location.checkout)
    if conflicts:
        raise Conflict(
            f"task {task_id} conflicts with `{target}` in {listing(conflicts)}",
            f"Nothing was changed. Have its agent resolve it: mux send {task_id}"
            f' "Commit your work, merge {target} and resolve the conflicts"',
            output="\n".join(conflicts) if len(conflicts) > 10 else "",
        )
    return tree


def build(
    ws: Workspace, landing: Landing, tip: str, tree: str, env: Mapping[str, str], tell: Tell
) -> str:
    """The commit of `tree` on `tip`, as the hooks left it, once it has passed the check."""
    hooks = checkout.hooks_folder(Git(ws.location.common, ws.location.checkout))
    has_hooks = any(os.access(hooks / name, os.X_OK) for name in _COMMIT_HOOKS)
    clear(ws)
    try:
        with ws.lock(folders.REPOSITORY_LOCK):
            git = folders.add(ws, _scratch(ws), tip)
        (git.git_dir / "info/sparse-checkout").unlink(missing_ok=True)  # The check sees it all.
        # Hooks and checks run the agent's code, so a mux command in them counts as that agent's.
        env = {**env, "MUX_TASK": str(landing.task_id), "MUX_RUN": str(ws.state)}
        if has_hooks or landing.check_command:
            git.line("-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree)
            if landing.setup_command:
                _gate(ws, landing, "`setup`", landing.setup_command, env, tell)
                git.line("read-tree", "--reset", "-u", tree)
        else:
            git.line("read-tree", tree)
        made = checkout.commit(git, landing.message, hooks, env, _mark(ws), landing.time_limit)
        if made.code != 0:
            raise MuxError(
                f"git refused the commit of task {landing.task_id}",
                "A commit hook, signing or your git identity is the cause. Nothing was changed.",
                output=made.output,
            )
        commit = git.line("rev-parse", "HEAD")
        if landing.check_command:
            check_out(git)  # A hook's edits that it did not stage are not part of the commit.
            _gate(ws, landing, "the check", landing.check_command, env, tell)
        return commit
    finally:
        clear(ws)


def clear(ws: Workspace) -> None:
    """Remove the scratch worktree, and end what a killed landing left running in it."""
    if _scratch(ws).exists() or (ws.location.common / "worktrees" / _scratch(ws).name).exists():
        process.end_trees([], [_mark(ws)])
        folders.destroy(ws, _scratch(ws))


def _scratch(ws: Workspace) -> Path:
    return ws.area / "mux-landing"


def _mark(ws: Workspace) -> str:
    return f"landing-{hashlib.sha256(os.fsencode(ws.state)).hexdigest()[:16]}"


def _gate(
    ws: Workspace, landing: Landing, name: str, command: str, env: Mapping[str, str], tell: Tell
) -> None:
    tell(f"running {name} on the merged tree: {one_line(command, 80)}")
    ran = process.run_to_end(
        ["/bin/sh", "-c", command],
        cwd=_scratch(ws),
        env=env,
        mark=_mark(ws),
        time_limit=landing.time_limit,
    )
    if ran.code != 0:
        limit = count(round(landing.time_limit), "second")
        how = f"ran for more than {limit}" if ran.code is None else f"failed with code {ran.code}"
        raise CheckFailed(
            f"{name} {how} on the merged tree of task {landing.task_id}",
            "Nothing was changed. Fix the cause; `--no-check` goes ahead regardless.",
            output=ran.output,
        )

"""Puts an agent into its task's sandbox: a run in a pane, or a headless call."""

import glob
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mux.agents import environment, logs, prompts
from mux.agents.adapter import HasOwnSandbox, KeepsState, LaunchContext, adapter_of
from mux.agents.spool import Spool
from mux.config.profile import Profile
from mux.config.schema import Config
from mux.errors import NoSandbox
from mux.model import Task
from mux.sandbox import bubblewrap, cli_folders, logins, policies
from mux.sandbox.policy import Access, Policy, Rule
from mux.util import system
from mux.util.files import private_dir, write_private
from mux.util.text import LABEL
from mux.workspace import Workspace

BRIEF = (
    "You work in a sandbox. Only your current directory, /tmp and package caches can be written;"
    ' elsewhere a write fails with "Read-only file system". That is intended: do not look for a way'
    " around it, and tell the user if the task needs more. git can only read, so do not add, commit"
    " or stash: your files are taken as they are. To restore one, run `git checkout-index -f FILE`."
)
LEFT = "You no longer work in a sandbox, and git can write again."
_NOTICE = "sandbox-notice"


def require_possible(ws: Workspace, name: str, agent: Profile, env: Mapping[str, str]) -> None:
    if not system.is_macos():
        bubblewrap.require_worked(ws, env)
    elif not isinstance(adapter_of(agent), HasOwnSandbox):
        raise NoSandbox(
            f"on macOS, mux has no sandbox for the agent `{name}`",
            "Use `claude` or `codex`, whose own sandboxes it can set up, or give `--no-sandbox`.",
        )


def state_root(ws: Workspace, task_id: int) -> Path:
    """The folder with the task's own versions of its CLIs' folders."""
    return ws.task_dir(task_id) / "cli"


def with_notice(ws: Workspace, task: Task, prompt: str, *, was_inside: bool) -> str:
    """Tell a resumed conversation that it has changed sides: in this prompt or a later one."""
    if bubblewrap.is_used_for(task) != was_inside and not task.read_only:
        write_private(ws.task_dir(task.id) / _NOTICE, f"{LABEL} {LEFT if was_inside else BRIEF}")
    return prompt and "\n\n".join(filter(None, [prompt, pending_notice(ws, task.id)]))


def pending_notice(ws: Workspace, task_id: int) -> str:
    """What the agent has yet to be told of the sandbox, if anything."""
    file = ws.task_dir(task_id) / _NOTICE
    return file.read_text() if file.exists() else ""


def forget_notice(ws: Workspace, task_id: int) -> None:
    """Call this once the text with the notice has gone to the agent."""
    (ws.task_dir(task_id) / _NOTICE).unlink(missing_ok=True)


def log_pattern(ws: Workspace, task: Task, agent: Profile, env: Mapping[str, str]) -> str:
    """The glob of the task's logs, on its side of the sandbox."""
    pattern = logs.pattern_of(agent, env)
    return _inside(ws, task.id, pattern) if pattern and bubblewrap.is_used_for(task) else pattern


def can_move_conversation(agent: Profile) -> bool:
    """Whether its conversation can go into or out of a sandbox. It can if it is one log file."""
    return bool(agent.transcripts or not agent.adapter)


def move_conversation(
    ws: Workspace, task: Task, agent: Profile, env: Mapping[str, str], conversation: str
) -> None:
    """Copy the log to the task's side of the sandbox, if it has gone further somewhere else.

    That is on the other side, or in the sandbox of the last task that had the conversation.
    """
    if not (pattern := logs.pattern_of(agent, env)):
        return
    outside = logs.find(pattern, conversation)
    usual_path = {outside: outside} if outside else {}
    own = outside
    for task_id in {ws.board.runs.conversations().get(conversation, task.id), task.id}:
        inside = logs.find(_inside(ws, task_id, pattern), conversation)
        if inside and not (inside.is_file() and inside.resolve() == inside):
            return  # The agent may have put a link or a FIFO there.
        if inside:
            usual_path[inside] = "/" / inside.relative_to(state_root(ws, task_id))
        if task_id == task.id and bubblewrap.is_used_for(task):
            own = inside
    further = (log for log in usual_path if _continues(log, own))
    if not (log := max(further, key=lambda each: each.stat().st_size, default=None)):
        return
    if bubblewrap.is_used_for(task):
        cli_folders.copy_in(state_root(ws, task.id), usual_path[log], log)
    else:
        shutil.copy(log, private_dir(usual_path[log].parent) / log.name)


def _inside(ws: Workspace, task_id: int, pattern: str) -> str:
    return f"{glob.escape(str(state_root(ws, task_id)))}{pattern}"


def _continues(log: Path, earlier: Path | None) -> bool:
    return not earlier or (
        log.stat().st_size > earlier.stat().st_size
        and log.read_bytes().startswith(earlier.read_bytes())
    )


def for_run(
    ws: Workspace,
    config: Config,
    task: Task,
    agent: Profile,
    program: str,
    run_dir: Path,
    env: Mapping[str, str],
) -> list[str]:
    """What to put in front of the agent's command. In its run's folder, it can only signal."""
    if not bubblewrap.is_used_for(task):
        return []
    worktree = Path(task.worktree or "")
    policy = policies.for_folder(ws, config, worktree, env)
    logins.record(
        run_dir, _add_cli(ws, policy, state_root(ws, task.id), agent, program, worktree, env)
    )
    with suppress(FileExistsError):
        system.make_fifo(ws.wakeup_fifo)
    for path in (run_dir, private_dir(prompts.texts_dir(ws, task.id)), ws.wakeup_fifo):
        policy.rules[path] = Rule(Access.READ)
    for path in filter(Path.exists, (Spool(run_dir).folder, run_dir / prompts.STEERING_FOLDER)):
        policy.rules[path] = Rule(Access.WRITE)
    policy.rules[private_dir(own_files(ws, task))] = Rule(Access.WRITE)
    policies.hide(ws, policy, [run_dir / environment.RUN_ENV_FILE])
    return bubblewrap.enforcing(policy, env)


def with_own_sandbox(
    ws: Workspace, config: Config, task: Task, context: LaunchContext, args: list[str]
) -> list[str]:
    """On macOS, `args` with those that turn the CLI's own sandbox on."""
    if not task.sandbox or task.read_only or context.is_sandboxed:
        return args
    adapter = adapter_of(context.agent)
    assert isinstance(adapter, HasOwnSandbox)
    policy = policies.without_mounts(ws, config, context.worktree, context.env)
    return adapter.own_sandbox(context, policy, args)


def own_files(ws: Workspace, task: Task) -> Path:
    """What `{task_dir}` stands for in a profile. A sandbox reaches no other file of the task."""
    return ws.task_dir(task.id) / "files" if task.sandbox else ws.task_dir(task.id)


def for_call(
    ws: Workspace,
    config: Config,
    agent: Profile,
    program: str,
    folder: Path,
    root: Path,
    env: Mapping[str, str],
) -> list[str]:
    """What to put in front of a headless call that reads `folder`, with its state in `root`."""
    bubblewrap.require_working(env)
    policy = policies.for_folder(ws, config, folder, env)
    for path in {folder, folder / ".git"} & policy.rules.keys():
        policy.rules[path] = replace(policy.rules[path], access=Access.READ)
    _add_cli(ws, policy, root, agent, program, folder, env)
    return bubblewrap.enforcing(policy, env)


def _add_cli(
    ws: Workspace,
    policy: Policy,
    root: Path,
    agent: Profile,
    program: str,
    folder: Path,
    env: Mapping[str, str],
) -> list[Path]:
    bound = cli_folders.add(policy, root, agent.adapter, program, env)
    if isinstance(adapter := adapter_of(agent), KeepsState):
        policy.variables |= adapter.in_sandbox(root, [ws.root, folder], env)
    return bound

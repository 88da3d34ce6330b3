"""Checks that mux can work here, and names the fix for whatever is wrong."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from mux.admin.shutdown import supervisor_pid
from mux.agents import catalog, environment, headless, secrets
from mux.config.schema import Config
from mux.db.sqlite import require_capable_library
from mux.errors import BadBoard, MuxError, NoSandbox, RemoteFailed
from mux.git import remotes
from mux.git.github import OLDEST_GH
from mux.git.locate import OLDEST_GIT, ask_git_dir
from mux.merge import diagnosis
from mux.model import STARTED, Spec
from mux.runs import budgets, free_memory
from mux.sandbox import bubblewrap
from mux.tmux.server import OLDEST_TMUX
from mux.user_state import folder as user_state
from mux.util import system
from mux.util.files import user_file
from mux.util.text import count, listing, one_line
from mux.workspace import Workspace
from mux.worktrees.bases import for_new_card, tip_of
from mux.worktrees.remote_bases import remote_git

_INSTALLERS = {
    "brew": "brew install",
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "apk": "sudo apk add",
    "zypper": "sudo zypper install",
}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "error"]
    name: str
    detail: str
    fix: str = ""


def examine(folder: Path) -> list[Finding]:
    findings = [
        Finding("ok", "python", f"{sys.version.split()[0]} at {sys.executable}"),
        git := _program("git", "--version", OLDEST_GIT),
        _program("tmux", "-V", OLDEST_TMUX),
        _sqlite(),
        *_user_state(),
    ]
    if gh := shutil.which("gh") and _program("gh", "--version", OLDEST_GH):
        # Only pull requests and issues need it.
        findings.append(gh if gh.level == "ok" else replace(gh, level="note"))
    if git.level == "error":
        return findings
    try:
        ws = Workspace.open(folder)
    except MuxError as error:
        return [*findings, Finding("error", "repository", error.message, error.hint)]
    config = None
    with suppress(MuxError):  # `_config` reports the error.
        config = ws.sources.load()
    checks = {"repository": _repository(ws), "config": _config(ws)}
    if config:
        checks["base"] = _base(ws, config)
        checks["agents"] = _agents(config)
        checks["reviewers"] = _reviewers(config)
        checks["sandbox"] = _sandbox(ws, config)
        checks["secrets"] = _secrets(ws, config)
        checks["room"] = _room(ws, config)
    checks |= {"board": _board(ws, config), "processes": _processes(ws)}
    for name, check in checks.items():
        findings += [found for found in _guarded(name, check) if found not in findings]
    return findings


def _guarded(name: str, check: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from check
    except MuxError as error:
        yield Finding("error", name, error.message, error.hint)


def _program(name: str, flag: str, oldest: tuple[int, int]) -> Finding:
    installer = next((how for tool, how in _INSTALLERS.items() if shutil.which(tool)), None)
    wanted = f"{name} {oldest[0]}.{oldest[1]} or newer"
    fix = f"Install {wanted}{f': {installer} {name}' if installer else '.'}"
    try:
        ran = subprocess.run([name, flag], capture_output=True, text=True, timeout=10, check=True)
    except FileNotFoundError:
        return Finding("error", name, "is not installed", fix)
    except (OSError, subprocess.SubprocessError) as error:
        return Finding("error", name, f"does not run: {error}", fix)
    said = one_line(ran.stdout.partition("\n")[0])
    version = re.search(r"(\d+)\.(\d+)", said)
    if version and (int(version[1]), int(version[2])) < oldest:
        return Finding("error", name, f"{said} is too old", fix)
    return Finding("ok", name, said)


def _sqlite() -> Finding:
    try:
        return Finding("ok", "sqlite", require_capable_library())
    except MuxError as error:
        return Finding("error", "sqlite", error.message, error.hint)


def _repository(ws: Workspace) -> Iterator[Finding]:
    if _is_bare_by_mistake(common := ws.location.common):
        detail = f"core.bare is true, so git does not work in the checkout {common.parent}"
        fix = "Run there: git config core.bare false"
        yield Finding("error", "repository", detail, fix)
    else:
        yield Finding("ok", "repository", str(ws.root))
    if os.access(next(filter(Path.exists, [ws.area, *ws.area.parents])), os.W_OK):
        yield Finding("ok", "worktrees", str(ws.area))
    else:
        yield Finding("error", "worktrees", f"cannot write to {ws.area}", "Make that folder yours.")
    system.require_fifos(ws.state)
    if ask_git_dir(ws.location.common, "var", "GIT_COMMITTER_IDENT").returncode:
        fix = "Set it: git config --global user.name NAME, and the same for user.email"
        yield Finding("error", "identity", "git does not know who you are, so merges fail", fix)


def _is_bare_by_mistake(common: Path) -> bool:
    """Whether a checkout has `core.bare` set, as after a hook's `git init` in a linked worktree."""
    if common.name != ".git" or ask_git_dir(common, "config", "core.bare").stdout.strip() != "true":
        return False
    tracked = ask_git_dir(common, "ls-files", "-z").stdout.split("\0")[:-1]
    return any((common.parent / path).is_file() for path in tracked)


def _config(ws: Workspace) -> Iterator[Finding]:
    config = ws.config()
    files = [path for path in (user_file(), ws.sources.team, ws.sources.private) if path.exists()]
    yield Finding("ok", "config", listing(files) or "none; the defaults apply")
    for key, command in (("setup", config.setup), ("check", config.check)):
        if command:
            yield _command(ws, config, key, command)
    if not config.check:
        fix = f'Run `mux init`, or add check = "YOUR TEST COMMAND" to {ws.sources.private}'
        yield Finding("note", "check", "none is set, so merges land unchecked", fix)


def _command(ws: Workspace, config: Config, key: str, command: str) -> Finding:
    """Check the `setup` or `check` command without running it, unlike `mux init --try`."""
    env = environment.for_worktree(ws, os.environ)
    if cause := diagnosis.predict_failure(ws, command, env, is_wrapped=bool(config.wrap)):
        return Finding("error", key, cause.text, cause.cure)
    if cause := diagnosis.missing_sibling(ws, command, env):
        return Finding("note", key, cause.text, cause.cure)
    return Finding("ok", key, one_line(command))


def _base(ws: Workspace, config: Config) -> Iterator[Finding]:
    if config.base:
        tip = tip_of(ws, for_new_card(ws, config, config.base, create=False))
        yield Finding("ok", "base", f"{config.base}, at {tip[:7]}")


def _agents(config: Config) -> Iterator[Finding]:
    default = catalog.default_name(config, os.environ)
    needed = [*filter(None, [default]), *config.routing.values()]
    needed += [other for name in needed if (other := catalog.profile(config, name).fallback)]
    absent = []
    for name in dict.fromkeys([*catalog.names(config), *needed]):
        agent = catalog.profile(config, name)
        word = (agent.command or [""])[0]
        if program := catalog.find_program(word, os.environ):
            yield Finding("ok", f"agent {name}", f"{program}{' (the default)' * (name == default)}")
        elif name not in needed and name not in config.agents:
            absent.append(name)
        else:
            level: Literal["error", "note"] = "error" if name in needed else "note"
            yield Finding(level, f"agent {name}", f"`{word}` is not on PATH", agent.install)
    if absent:
        yield Finding("note", "not installed", listing(absent), "`mux agents` says more.")
    if default is None:
        fix = "Install one, or name any command under [agents.NAME]. `mux demo` needs none."
        yield Finding("note", "agents", "no coding agent is installed", fix)


def _reviewers(config: Config) -> Iterator[Finding]:
    for who in config.review.voters:
        try:
            headless.choose(config, *headless.agent_and_model(who), os.environ)
        except MuxError as error:
            yield Finding("error", f"reviewer {who}", f"cannot vote: {error.message}", error.hint)
        else:
            yield Finding("ok", f"reviewer {who}", "takes headless calls")


def _sandbox(ws: Workspace, config: Config) -> Iterator[Finding]:
    """Start one, with the user's paths. It is an error only if tasks are to use it."""
    if system.is_macos():
        yield Finding("note", "sandbox", "on macOS, only those of Claude Code and Codex themselves")
        return
    level: Literal["error", "note"] = "error" if config.sandbox else "note"
    try:
        with tempfile.TemporaryDirectory(prefix="mux-") as folder, suppress(BadBoard):
            confined = bubblewrap.prefix(ws, config, Spec(sandbox=True), Path(folder), os.environ)
            bubblewrap.require_start(confined, "Check the paths in your `sandbox_` settings.")
            use = "new tasks use it" if config.sandbox else "`--sandbox` uses it"
            yield Finding("ok", "sandbox", f"{bubblewrap.require_working(os.environ)} works; {use}")
    except NoSandbox as error:
        yield Finding(level, "sandbox", error.message, error.hint)
    for path in (*config.sandbox_writable, *config.sandbox_readable, *config.sandbox_hidden):
        if not os.access(ws.root / Path(path).expanduser(), os.F_OK):
            fix = "A sandbox gets a rule only for what exists when it starts."
            yield Finding("note", "sandbox", f"there is no {one_line(path)}", fix)


def _secrets(ws: Workspace, config: Config) -> Iterator[Finding]:
    agents = ("", *config.agents)
    given = {key for name in agents for key in secrets.for_agent(ws, config, name, os.environ)}
    if given:
        yield Finding("ok", "secrets", listing(sorted(given)))


def _user_state() -> Iterator[Finding]:
    try:
        user_state.require_writable()
    except MuxError as error:
        yield Finding("note", "state", error.message, error.hint)


def _room(ws: Workspace, config: Config) -> Iterator[Finding]:
    if free_memory.memory_allows(config) == 0:
        why = free_memory.low_memory_message(config)
        yield Finding("note", "memory", why, "No task starts now.")
    with suppress(BadBoard):  # `_board` reports the error.
        if spent := budgets.daily_limit_reason(ws, config):
            yield Finding("note", "budget", spent, "Raise it, or wait for midnight.")


def _board(ws: Workspace, config: Config | None) -> Iterator[Finding]:
    ws.board.check()
    cards = ws.board.cards()
    yield Finding("ok", "board", f"{count(len(cards), 'task')} in {ws.board.name}")
    if ws.address and config:
        yield from _machine(ws, config)
    cards = [card for card in cards if not ws.board.is_elsewhere(card.task)]
    known = {card.task.worktree for card in cards}
    for task in (card.task for card in cards if card.task.state in STARTED):
        if task.worktree and not Path(task.worktree).is_dir():
            fix = f"`mux resume {task.id}` makes it again, from the last snapshot."
            yield Finding("note", f"task {task.id}", f"its worktree is gone: {task.worktree}", fix)
    for stray in sorted(path for path in ws.area.glob("[0-9]*") if str(path) not in known):
        fix = "mux leaves it alone. Commit what you want of it, then `git worktree remove` it."
        yield Finding("note", "worktrees", f"not on the board: {stray}", fix)
    for operation in ws.board.operations.open():
        detail = f"its {operation.action} is under way, or was interrupted"
        yield Finding("note", f"task {operation.task_id}", detail, "The next command finishes it.")


def _machine(ws: Workspace, config: Config) -> Iterator[Finding]:
    name, own = str(ws.board.machine), config.machine
    if not own.remote:
        fix = 'To work with others, put remote = "origin" under [machine].'
        yield Finding("note", "machine", f"{name} names no remote, so it works alone", fix)
    for remote in dict.fromkeys(filter(None, [own.remote, own.remote and own.target_remote])):
        try:
            remotes.branches_like(remote_git(ws), remotes.RemoteBranch(remote, "mux/"), os.environ)
        except RemoteFailed as error:
            cause = one_line(error.output.partition("\n")[0])
            yield Finding("error", "machine", f"{error.message}: {cause}", error.hint)
        else:
            yield Finding("ok", "machine", f"{name} reaches the remote `{remote}`")


def _processes(ws: Workspace) -> Iterator[Finding]:
    pid = supervisor_pid(ws)
    log = ws.supervisor_log
    detail = f"process {pid}" if pid else "not running; it starts when it is needed"
    yield Finding("ok", "supervisor", f"{detail}; log: {log}" if log.exists() else detail)
    if server := ws.panes.server.record():
        panes = count(len(ws.panes.all()), "pane")
        yield Finding("ok", "tmux server", f"process {server.pid}, {panes}, at {server.socket}")
    if ws.panes.server.lacks_keychain:
        yield Finding("note", "keychain", system.NO_KEYCHAIN, system.KEYCHAIN_CURE)

"""Finds bubblewrap, and says why it cannot run here."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from mux.config.schema import Config
from mux.errors import NoSandbox
from mux.model import Spec
from mux.sandbox import policies
from mux.sandbox.policy import Policy, command
from mux.util import system
from mux.util.files import read_json, write_json
from mux.util.text import one_line
from mux.workspace import AREA_SUFFIX, Workspace

_RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_ELSE = "`--no-sandbox` runs a task outside it."


def is_used_for(task: Spec | None) -> bool:
    """macOS has no bubblewrap. There, only the agent is confined, by its CLI's own sandbox."""
    return bool(task and task.sandbox) and not system.is_macos()


def hint_for(task: Spec | None) -> str:
    """What to add to the hint when a command of the task has failed."""
    hint = " It ran in the sandbox, where `sandbox_writable` and `sandbox_readable` open paths."
    return hint if is_used_for(task) else ""


def is_available(env: Mapping[str, str]) -> bool:
    """Whether sandboxed tasks can start here."""
    with suppress(NoSandbox):
        return system.is_macos() or bool(require_working(env))
    return False


def prefix(
    ws: Workspace, config: Config, task: Spec | None, folder: Path, env: Mapping[str, str]
) -> list[str]:
    """What to put in front of a command that may run the task's code in that folder."""
    if not is_used_for(task):
        return []
    require_working(env)
    return enforcing(policies.for_command(ws, config, folder, env), env)


def enforcing(policy: Policy, env: Mapping[str, str]) -> list[str]:
    return command(policy, _find(env))


def require_working(env: Mapping[str, str]) -> str:
    """The path of a bubblewrap that has been tried."""
    _try(program := _find(env))
    return program


def require_worked(ws: Workspace, env: Mapping[str, str]) -> None:
    """Try it once for each boot, to save an agent's start 10 ms. A later failure shows there."""
    program, record = _find(env), ws.state / "sandbox" / "tried.json"
    tried = [program, Path(program).stat().st_mtime_ns, system.boot_id()]
    if read_json(record) != tried:
        _try(program)
        write_json(record, tried)


def _find(env: Mapping[str, str]) -> str:
    """No folder that a task can write to is searched."""
    entries = env.get("PATH", os.defpath).split(os.pathsep)
    safe = (each for each in entries if each.startswith("/") and f"{AREA_SUFFIX}/" not in each)
    if not (program := shutil.which("bwrap", path=os.pathsep.join(safe))):
        raise NoSandbox(
            "the sandbox needs bubblewrap, which is not installed",
            f"Install the package `bubblewrap`, from your system or conda-forge. {_ELSE}",
        )
    return program


@cache
def _try(program: str) -> None:
    require_start(command(Policy(), program), _cure(program))


def require_start(confined: list[str], cure: str) -> None:
    """Raise unless a command can run behind that prefix."""
    argv = [*confined, "/bin/sh", "-c", ":"]
    ran = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, cwd="/", check=False)
    if ran.returncode:
        cause = one_line(os.fsdecode(ran.stderr), 300) or f"exit code {ran.returncode}"
        raise NoSandbox(f"the sandbox cannot start here: {cause}", f"{cure} {_ELSE}")


def _cure(program: str) -> str:
    if _RESTRICTION.exists() and _RESTRICTION.read_text().strip() == "1":
        profile = f"profile bwrap {os.path.realpath(program)} flags=(unconfined) {{ userns, }}"
        return (
            "AppArmor denies it a user namespace, as on Ubuntu 24.04. To allow one, run:"
            f"\n  echo 'abi <abi/4.0>, {profile}' | sudo tee /etc/apparmor.d/bwrap"
            "\n  sudo apparmor_parser -r /etc/apparmor.d/bwrap\n"
        )
    return (
        "It needs coreutils 8.31 or newer, and user namespaces, which most containers and WSL 1"
        " lack. See `sysctl user.max_user_namespaces kernel.unprivileged_userns_clone`."
    )

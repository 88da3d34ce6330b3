"""The environment that a command would have had, if it had been given in another repository."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from mux.errors import MuxError
from mux.user_state import repositories

_DIRENV_TIMEOUT = 120
_ACTIVE = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")


def in_repository(root: Path) -> dict[str, str]:
    """This process's variables, without what is active for another repository."""
    env = _after_changing_folder(os.environ, root) if _uses_direnv() else dict(os.environ)
    env.pop("MUX_BOARD", None)  # The repository has recorded its own board.
    roots = {each.root for each in repositories.every()} - {Path.home(), *root.parents} | {root}

    def is_foreign(entry: str) -> bool:
        way = [Path(entry), *Path(entry).parents]
        return next((folder for folder in way if folder in roots), root) != root

    left = {Path(env.pop(name)) for name in _ACTIVE if is_foreign(env.get(name, ""))}

    def is_its_program_folder(entry: str) -> bool:
        return Path(entry).parent in left or ("node_modules" in entry and is_foreign(entry))

    for name, goes in (("PATH", is_its_program_folder), ("PYTHONPATH", is_foreign)):
        kept = [entry for entry in env.pop(name, "").split(os.pathsep) if not goes(entry)]
        env |= {name: os.pathsep.join(kept)} if any(kept) else {}
    return env


def _uses_direnv() -> bool:
    """Whether direnv has loaded a file into the shell that started this process."""
    return bool(os.environ.get("DIRENV_DIFF") and shutil.which("direnv"))


def _after_changing_folder(env: Mapping[str, str], root: Path) -> dict[str, str]:
    """Have direnv unload that file, and load the repository's own if the user has allowed it."""
    try:
        said = subprocess.run(
            ["direnv", "export", "json"],
            cwd=root,
            env={**env, "PWD": str(root)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_DIRENV_TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise MuxError(f"direnv does not finish in {root}", "Run mux there instead.") from None
    if said.returncode and not said.stdout:
        output = os.fsdecode(said.stderr)
        raise MuxError(f"direnv failed in {root}", "Run mux there instead.", output=output)
    changed = {**env, **json.loads(said.stdout or "{}")}
    return {name: value for name, value in changed.items() if value is not None}

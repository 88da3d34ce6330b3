"""Finds out why a `check` or `setup` that works in the user's checkout is wrong in a fresh one."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mux.agents import environment
from mux.errors import BadInput
from mux.merge import scratch
from mux.model import Landing
from mux.util import shell_words
from mux.workspace import Workspace
from mux.worktrees import folders

_LARGEST_SCRIPT = 2**16
_SCRIPTS_OF = {"make": "Makefile", "just": "justfile"}
_SCRIPTS_OF |= dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "package.json")
# As dash, bash, env and make say it.
_NOT_FOUND = re.compile(r"([\w./+-]+)['\u2019]?: (?:(?:command )?not found|No such file)")
_NO_MODULE = re.compile(r"No module named '?(\w+)")
_OWN_VIRTUALENV = (
    "Give each checkout a virtualenv of its own, as in"
    ' setup = "python3 -m venv .venv && .venv/bin/pip install -e . pytest" and'
    ' check = ".venv/bin/pytest -q". With both keys removed, `mux init` finds such commands.'
)
_INSTALL_IT = "Have `setup` install it, and name it by a relative path. `mux init` proposes that."


@dataclass(frozen=True)
class Cause:
    """Why a command fails, and the fix. `text` follows its name: "the check needs ..."."""

    text: str
    cure: str


def require_no_foreign_virtualenv(ws: Workspace, row: Landing, env: Mapping[str, str]) -> None:
    """Refuse a row whose commands would import code from another checkout."""
    for key, command in (("check", row.check_command), ("setup", row.setup_command)):
        if cause := wrong_virtualenv(ws, command or "", env):
            raise BadInput(f"`{key}` {cause.text}", cause.cure)


def wrong_virtualenv(
    ws: Workspace, command: str, env: Mapping[str, str], scripts_in: Path | None = None
) -> Cause | None:
    """Detect a command that uses a virtualenv with an editable install of another checkout.

    The scripts that it runs are read too, from the checkout `scripts_in`.
    """
    folder, env = scratch.folder(ws), _with_variables(ws, env)
    texts = [command, *_scripts(command, env, scripts_in)]
    named = [
        folder / path for text in texts for path in shell_words.paths(text, env) if "/" in path
    ]
    commands = [words for text in texts for words in shell_words.commands(text, env)]
    programs = {name for name in map(shell_words.program_of, commands) if name and "/" not in name}
    if not any(map(_changes_path, commands)):
        found = (shutil.which(name, path=env.get("PATH", "")) for name in sorted(programs))
        named += [Path(path) for path in found if path]
    virtualenvs = dict.fromkeys(root for path in named for root in _virtualenvs_of(path))
    checkouts = ws.git.checkouts(ws.location.checkout) if virtualenvs else []
    for root in virtualenvs:
        for source in (Path(os.path.realpath(s)) for s in environment.editable_sources(root)):
            is_foreign = any(source.is_relative_to(place.path) for place in checkouts)
            if is_foreign and not source.is_relative_to(folder):
                shown = root.relative_to(folder) if root.is_relative_to(folder) else root
                return Cause(
                    f"runs a program from the virtualenv {shown}, whose editable install imports"
                    f" {source} and not the task's code",
                    _OWN_VIRTUALENV,
                )
    return None


def predict_failure(
    ws: Workspace, command: str, env: Mapping[str, str], *, is_wrapped: bool
) -> Cause | None:
    """Predict a certain failure without running the command. A wrapper may change PATH."""
    if cause := wrong_virtualenv(ws, command, env, ws.home):
        return cause
    program = None if is_wrapped else _missing_program(ws, command, env)
    return _explain_missing(ws, program, env) if program else None


def _missing_program(ws: Workspace, command: str, env: Mapping[str, str]) -> str | None:
    """The first program that the command is sure to run, and that the shell would not find."""
    if re.search(r"\|\||\b(if|case|eval)\b|\(\)", command):
        return None  # The command may handle a missing program itself.
    for words in shell_words.commands(command, _with_variables(ws, env)):
        if _changes_path(words):
            break
        if (name := shell_words.program_of(words)) and re.fullmatch(r"[A-Za-z_][\w.+-]*", name):
            ask = ["/bin/sh", "-c", 'command -v "$0"', name]  # The shell knows its built-ins.
            ran = subprocess.run(ask, env=dict(env), cwd="/", capture_output=True, check=False)
            if ran.returncode:
                return name
    return None


def _explain_missing(ws: Workspace, program: str, env: Mapping[str, str]) -> Cause:
    """Why that program is not on the PATH of `env`."""
    for folder in _kept_off_path(ws, env):
        if shutil.which(program, path=folder):
            return _off_path(f"`{program}`", folder)
    return Cause(
        f"needs `{program}`, which is not on PATH",
        f"Install `{program}`, or use a command that does without it.",
    )


def explain(ws: Workspace, command: str, env: Mapping[str, str], output: str) -> Cause | None:
    """Work out what a fresh checkout lacks, from a failed command and its output."""
    if cause := wrong_virtualenv(ws, command, env, ws.home):
        return cause
    lacking = _NOT_FOUND.findall(output)
    for name in lacking:
        if "/" in name and not name.startswith(("/", "../")) and _is_untracked(ws, name):
            return Cause(
                f"needs {name}, which is in your checkout but not in git",
                "Have `setup` make it, or list it in `copy_files`. `mux init` proposes both.",
            )
    for folder in _kept_off_path(ws, env):
        for name in lacking:
            if "/" not in name and shutil.which(name, path=folder):
                return _off_path(f"`{name}`", folder)
        for module in _NO_MODULE.findall(output):
            if _provides(folder.parent, module) and not _uses_own_virtualenv(command):
                return _off_path(f"the module `{module}`", folder)
    if cause := missing_sibling(ws, "\n".join([command, output]), env):
        return cause
    program = _missing_program(ws, command, env)
    return _explain_missing(ws, program, env) if program and program in lacking else None


def missing_sibling(ws: Workspace, text: str, env: Mapping[str, str]) -> Cause | None:
    """Detect a path in `text` that exists beside the user's checkout but not the worktrees."""
    texts = [text, *_scripts(text, env, ws.home)]
    beside = rf"(?:(?<![\w./])(?:\./|\$PWD/)?\.\.|{re.escape(str(ws.area))})/(\w[\w.+-]*)"
    for name in (name.rstrip(".") for part in texts for name in re.findall(beside, part)):
        there, link = ws.home.parent / name, ws.area / name
        if there.exists() and there not in (ws.home, ws.area) and not link.exists():
            return Cause(
                f"needs ../{name}, which is beside your checkout but not beside mux's worktrees",
                f"Link it there: mkdir -p {shlex.quote(str(ws.area))} &&"
                f" {shlex.join(['ln', '-s', str(there), str(link)])}",
            )
    return None


def _off_path(what: str, folder: Path) -> Cause:
    is_virtualenv = _is_virtualenv(folder.parent)
    place = f"the virtualenv {folder.parent}" if is_virtualenv else folder
    return Cause(
        f"needs {what} from {place}, which mux takes off PATH because it leads to your checkout"
        " and not to the task's code",
        _OWN_VIRTUALENV if is_virtualenv else _INSTALL_IT,
    )


def _kept_off_path(ws: Workspace, env: Mapping[str, str]) -> list[Path]:
    """Folders that mux removes from PATH, and the virtualenvs in the user's checkout."""
    ours = ws.env.get("PATH", "").split(os.pathsep)
    kept = environment.for_worktree(ws, ws.env)["PATH"].split(os.pathsep)
    removed = [Path(entry) for entry in ours if entry not in kept]
    removed += [record.with_name("bin") for record in sorted(ws.home.glob("*/pyvenv.cfg"))]
    return [path for path in removed if str(path) not in env.get("PATH", "").split(os.pathsep)]


def _provides(virtualenv: Path, module: str) -> bool:
    places = [*virtualenv.glob("lib/*/site-packages")]
    places += map(Path, environment.editable_sources(virtualenv))
    return any(Path(place, name).exists() for place in places for name in (module, f"{module}.py"))


def _uses_own_virtualenv(command: str) -> bool:
    """Whether the command picks its own virtualenv, so PATH cannot explain a missing module."""
    return bool(re.search(r"/bin/|\b(uv|poetry|pdm|pipenv|hatch) run\b", command))


def _is_untracked(ws: Workspace, path: str) -> bool:
    listed = ("--literal-pathspecs", "ls-files", "-z", "--", path)
    home = folders.users_checkout(ws)
    return (
        os.path.lexists(ws.home / path) and home is not None and not home.ask(*listed, ok=None).out
    )


def _with_variables(ws: Workspace, env: Mapping[str, str]) -> dict[str, str]:
    folder = str(scratch.folder(ws))
    return {**env, "MUX_REPO": str(ws.home), "MUX_WORKTREE": folder, "PWD": folder}


def _changes_path(words: list[str]) -> bool:
    is_sourcing = shell_words.program_of(words) in (".", "source")
    return is_sourcing or any(word.startswith("PATH=") for word in words)


def _scripts(command: str, env: Mapping[str, str], checkout: Path | None) -> Iterator[str]:
    """The text of the shell scripts and task files that the command runs."""
    for words in shell_words.commands(command, env) if checkout else ():
        program = shell_words.program_of(words) or ""
        if program in ("sh", "bash", ".", "source"):
            program = shell_words.program_of(words[words.index(program) + 1 :]) or ""
        elif "/" not in program:
            program = _SCRIPTS_OF.get(program, "")
        with suppress(OSError, ValueError):  # No such file, or no text.
            file = Path(checkout or "", program)
            is_project = not _is_virtualenv(file.parent.parent)
            if is_project and file.is_file() and file.stat().st_size <= _LARGEST_SCRIPT:
                yield file.read_text()


def _virtualenvs_of(path: Path) -> Iterator[Path]:
    """The virtualenvs whose `bin` folder is or contains `path`, directly or through a link."""
    with suppress(OSError, ValueError):  # A word that is too long for a path, or holds a NUL.
        in_place = Path(os.path.realpath(path.parent), path.name)
        for place in (in_place, Path(os.path.realpath(path))):
            for folder in (place, place.parent):
                if folder.name == "bin" and _is_virtualenv(folder.parent):
                    yield folder.parent


def _is_virtualenv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file() or (folder / "conda-meta").is_dir()

"""Throwaway checkouts for agents that only read: a reviewer, a planner, a summariser.

Each is a repository of its own that borrows the objects, so it cannot change the user's refs.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from mux.config.schema import AGENT_FILES
from mux.errors import Busy
from mux.git import clone
from mux.git.checkout import with_paths_of
from mux.git.entries import GITLINK, LINK, in_tree
from mux.git.runner import Git
from mux.locks import Lock
from mux.util import globs
from mux.workspace import Workspace
from mux.worktrees import folders

_PREFIX = "mux-reading-"
_AGENT_CONFIG = [*AGENT_FILES, ".env"]  # Gemini CLI and Qwen Code take their endpoint from `.env`.
_IMPORT = re.compile(r"(?<!\S)@([\w./~+-]*\w)")
_COMMAND = re.compile(r"""(?:command|args|bash)"?\s*[:=]\s*(\[[^]]*]|"(?:\\.|[^"\\])*"|'[^']*')""")
_WORD = re.compile(r"[\w.+-]+(?:/[\w.+-]+)*")


def with_base_agent_files(
    ws: Workspace, commit: str, base: str, programs: Iterable[str] = ()
) -> str:
    """A child of `base` with the files of `commit`, except for those that configure an agent.

    These are taken from `base`: agent settings and instructions, the files that they link to,
    import or run, and the files named in `programs`.
    """
    git = ws.git
    changed = [*git.changed(base, commit)]
    exact = _agent_config_paths(ws, base, programs) if changed else set()
    kept = {*globs.matching(_AGENT_CONFIG, changed), *(p for p in changed if _overlaps(p, exact))}
    tree = with_paths_of(git, commit, base, sorted(kept)) if kept else git.tree_of(commit)
    return git.wrap(tree, base, message="The work to read")


def _overlaps(path: str, places: set[str]) -> bool:
    """Whether `path` is one of `places`, is inside one, or is a parent of one."""
    inside = f"{path.lower()}/"
    return any(inside.startswith(f"{p}/") or p.startswith(inside) for p in places)


def _agent_config_paths(ws: Workspace, base: str, programs: Iterable[str]) -> set[str]:
    """The base's agent configuration files and all paths that they refer to, in lower case."""
    files = {path: entry for path, entry in in_tree(ws.git, base).items() if entry[0] != GITLINK}
    reached = {*globs.matching(_AGENT_CONFIG, files), *_files_named(" ".join(programs), files)}
    unread = [*reached]
    while unread:
        mode, blob = files[path := unread.pop()]
        if mode != LINK and not path.lower().endswith((".md", ".json", ".jsonc", ".toml")):
            continue
        text, folder = ws.git.line("cat-file", "blob", blob), posixpath.dirname(path)
        if mode == LINK:
            target = posixpath.normpath(posixpath.join(folder, text))
            leads = {target, *(other for other in files if other.startswith(f"{target}/"))}
        elif path.lower().endswith(".md"):
            names = (posixpath.normpath(posixpath.join(folder, n)) for n in _IMPORT.findall(text))
            leads = {*names} & files.keys()
        else:  # A permission rule names files too, and those have to stay the work's.
            leads = _files_named(" ".join(_COMMAND.findall(text)), files)
        unread += (leads - reached) & files.keys()
        reached |= leads
    return {path.lower() for path in reached}


def _files_named(text: str, files: Iterable[str]) -> set[str]:
    """The files that `text` names, also after a variable or a dot: "$PROJECT/scripts/hook.sh"."""
    words = [word.split("/") for word in _WORD.findall(text)]
    return {"/".join(parts[cut:]) for parts in words for cut in (0, 1)}.intersection(files)


@contextmanager
def checkout(ws: Workspace, commit: str) -> Iterator[Path]:
    """Check out a commit in a temporary folder, clearing what a killed process left there."""
    with ExitStack() as held:
        for number in count(1):
            with suppress(Busy):
                held.enter_context(ws.lock(Lock.READONLY_CHECKOUT, str(number), timeout=0))
                break
        folder = ws.area / f"{_PREFIX}{number}"
        folders.remove_tree(folder)
        held.callback(folders.destroy, ws, folder)
        with ws.lock(Lock.REPOSITORY):
            folders.make_area(folder.parent)
            (folder / ".git").mkdir(parents=True)
        _fill(ws, folder, commit)
        yield folder


def _fill(ws: Workspace, folder: Path, commit: str) -> None:
    common, own = ws.location.common, Git(folder / ".git", folder)
    clone.init_borrowing(own, common, "sha1" if len(commit) == 40 else "sha256")
    own.line("update-ref", "--no-deref", "HEAD", commit)
    # The real repository has the filters, and the remote that a partial clone needs.
    whole = ("-c", "core.sparseCheckout=false", "-c", "checkout.workers=0")
    Git(common, folder, own.git_dir / "index").line(*whole, "read-tree", "--reset", "-u", commit)


def is_readonly_checkout(path: Path) -> bool:
    return path.name.startswith(_PREFIX) and path.name.removeprefix(_PREFIX).isdecimal()


def clear(ws: Workspace, folder: Path) -> None:
    """Remove a leftover checkout. Raises `Busy` if it is in use."""
    with ws.lock(Lock.READONLY_CHECKOUT, folder.name.removeprefix(_PREFIX), timeout=0):
        folders.destroy(ws, folder)

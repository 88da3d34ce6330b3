"""The refs that keep an operation's commits from being pruned.

`git push --mirror` sends every ref, so none of these reaches a file that was never committed. A
commit that mux made of such files is in the ref's reflog, as `NAME@{1}`. Since anyone may expire
reflogs, a worktree in the trash also has a pack of those commits.
"""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mux.errors import GitFailed
from mux.git.repository import INTERNAL_EMAIL, Repository
from mux.util.files import private_dir

_PACKS = "mux-packs"
_LANDED = ("before", "after")


def prefix_of(operation: int) -> str:
    return f"refs/mux/operations/{operation}"


def keep(git: Repository, refs: Mapping[str, str], published: Sequence[str] = ()) -> None:
    """Protect each commit under its ref. The search for snapshots stops at `published`."""
    shown = {commit: _committed_part(git, commit, published) for commit in {*refs.values()}}
    git.hold_all({ref: (commit, shown[commit]) for ref, commit in refs.items()})


def keep_hidden(git: Repository, operation: int, name: str, *commits: str) -> None:
    """Protect commits that may hold uncommitted files, with no ref reaching any part of them."""
    nothing = git.line("mktree")
    git.hold(f"{prefix_of(operation)}/{name}", git.wrap(nothing, *commits), git.wrap(nothing))


def hide(git: Repository, prefixes: Sequence[str], published: Sequence[str]) -> None:
    """Move any snapshot that is named by a ref under these prefixes to that ref's reflog."""
    refs = git.refs(*prefixes)
    keep(git, {r: c for r, c in refs.items() if r.rpartition("/")[2] not in _LANDED}, published)


def pack(git: Repository, operation: int, folder: Path) -> None:
    """Copy into `folder` the objects that only the reflogs of the operation's refs keep."""
    packs = folder / _PACKS
    if not folder.is_dir() or any(packs.glob("*.idx")):
        return
    if not (refs := git.refs(prefix_of(operation))):
        return
    with suppress(GitFailed):  # The reflogs still have them, and the trash has the files.
        held = git.line("rev-list", "--walk-reflogs", *refs, "--").split()
        wanted = "".join(f"{rev}\n" for rev in (*held, *(f"^{c}" for c in refs.values())))
        quickly = ("--window=0", "--compression=1", "--non-empty", "--quiet")
        git.line("pack-objects", "--revs", *quickly, str(private_dir(packs) / "pack"), stdin=wanted)


def unpack(git: Repository, folder: Path) -> None:
    """Move the packs from `pack` into the repository, index last: git sees a pack by its index."""
    packs, store = folder / _PACKS, git.git_dir / "objects/pack"
    for file in sorted(packs.glob("pack-*"), key=lambda file: file.suffix == ".idx"):
        store.mkdir(exist_ok=True)
        shutil.move(file, store / file.name)
    with suppress(FileNotFoundError):
        packs.rmdir()


def _committed_part(git: Repository, commit: str, published: Sequence[str]) -> str:
    """`commit` if its history has no snapshot; else the first one's parent, or an empty commit."""
    if commit in published:
        return commit
    by_mux = ("--fixed-strings", f"--committer=<{INTERNAL_EMAIL}>", "--topo-order", "--parents")
    if not (listed := git.line("rev-list", *by_mux, commit, "--not", *published, "--")):
        return commit
    _, *parents = listed.rpartition("\n")[2].split()
    return parents[0] if parents else git.wrap(git.line("mktree"))

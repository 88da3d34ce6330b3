"""Checks out a worktree's submodules, and finds work in them that a merge would leave behind."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from mux.errors import GitFailed, MuxError
from mux.git import entries
from mux.git.entries import GITLINK
from mux.git.runner import Git, pathspecs
from mux.util.text import listing
from mux.workspace import Workspace
from mux.worktrees import folders


def are_used(ws: Workspace) -> bool:
    return (ws.home / ".gitmodules").is_file()


def fill(ws: Workspace, git: Git, tree: str, env: Mapping[str, str]) -> None:
    """Check out the submodules that the user has, as clones of theirs.

    `git submodule update --init` would write to the user's configuration, download everything
    again, and take its addresses from a file that an agent can edit.
    """
    if are_used(ws) and (source := folders.users_checkout(ws)):
        _fill(source, git, tree, env)


def _fill(source: Git, git: Git, tree: str, env: Mapping[str, str]) -> None:
    links = _links(git, tree)
    for name, path in _declared(source):
        theirs, folder = _repository_at(source.folder / path), git.folder / path
        if not (theirs and path in links and folder.is_dir()) or any(folder.iterdir()):
            continue
        ours = Git(git.git_dir / "modules" / name, folder)
        if not ours.git_dir.resolve().is_relative_to(git.git_dir) or ours.git_dir.exists():
            continue
        ours.git_dir.parent.mkdir(parents=True, exist_ok=True)
        clone = ("clone", "-q", "--no-checkout", f"--separate-git-dir={ours.git_dir}", "--")
        Git(git.git_dir).line(*clone, str(theirs), str(folder), env=env)
        if address := Git(theirs).maybe("config", "remote.origin.url"):
            ours.line("config", "remote.origin.url", address)
        if not ours.maybe("rev-parse", "-q", "--verify", f"{links[path]}^{{commit}}"):
            try:
                ours.line("fetch", "-q", "origin", links[path], env=env)
            except GitFailed as error:
                (folder / ".git").unlink()  # Or a snapshot would take the clone's HEAD for work.
                folders.remove_tree(ours.git_dir)
                raise GitFailed(
                    f"the commit of the submodule {path} cannot be found: {links[path][:10]}",
                    "Push it, or fetch it into that submodule of your checkout.",
                    output=error.output,
                ) from error
        ours.line("checkout", "-q", "-f", "--detach", links[path], env=env)
        _fill(Git(theirs, source.folder / path), ours, links[path], env)


def require_movable(git: Git, old: str, new: str, fork: str) -> None:
    """Raise if a submodule that differs between the trees `old` and `new` holds work."""
    busy = with_work(git, old, fork)
    moving = _moving(git, old, new) if busy else []
    if blocked := [path for path in busy if any(Path(path).is_relative_to(m) for m in moving)]:
        raise MuxError(
            f"work inside a submodule is in the way: {listing(blocked)}",
            f"In {git.work_tree}, commit and push it there, or take it back.",
        )


def follow(ws: Workspace, git: Git, old: str, new: str) -> None:
    """Update the submodules from `old` to `new`, or a snapshot would revert the change.

    git never runs in a submodule that an agent could edit: it is moved aside and cloned again.
    """
    moving = _moving(git, old, new)
    for path in moving:
        folder = git.folder / path
        if folder.resolve() == folder and (real := _repository_at(folder)):
            aside = Path(tempfile.mkdtemp(prefix="mux-replaced-", dir=git.git_dir))
            if real.is_relative_to(git.git_dir / "modules"):
                real.rename(aside / "git")
            shutil.move(folder, aside / "files")
            if path in _links(git, new):
                folder.mkdir()
    if moving:
        with suppress(GitFailed):  # It stays empty. `mux setup` tries again, and says why.
            fill(ws, git, new, {})


def _moving(git: Git, old: str, new: str) -> list[str]:
    before, after = _links(git, old), _links(git, new)
    return [path for path in before | after if before.get(path) != after.get(path)]


def with_work(git: Git, tree: str, fork: str) -> list[str]:
    """The submodules that hold edits, or a new commit that is on no remote."""
    if not (git.folder / ".gitmodules").exists():
        return []
    before = _links(git, fork)
    return [
        found
        for path, commit in _links(git, tree).items()
        for found in _work_in(git.folder, path, commit, is_new=commit != before.get(path))
    ]


def unfilled_with_files(git: Git) -> list[str]:
    """The submodules of the index that are not checked out, and yet have something in them."""
    rows = (row.partition("\t") for row in git.fields("ls-files", "-z", "--stage"))
    places = {path: git.folder / path for head, _, path in rows if head.startswith(GITLINK)}
    return [
        f"{path}/"
        for path, folder in places.items()
        if folder.is_dir() and not _repository_at(folder)
        if any(not file.is_dir() for file in folder.rglob("*"))
    ]


def commits_between(git: Git, old: str, new: str, path: str) -> set[str]:
    """Each commit that the submodule at `path` has had, from one commit of ours to another."""
    span = ("--format=", "--no-show-signature", f"{old}...{new}", "--", *pathspecs([path]))
    changes = entries.raw(git, "log", "--ignore-submodules=none", *span)
    return {_links(git, old).get(path, ""), *(c for e in changes for c in (e.old_blob, e.blob))}


def _work_in(root: Path, path: str, commit: str, *, is_new: bool) -> Iterator[str]:
    """Yield the submodules at or below `path` that hold work. Their git config is never read."""
    folder = root / path
    if not (real := _repository_at(folder)):
        return
    with tempfile.TemporaryDirectory(prefix="mux-") as scratch:
        git = Git(Path(scratch), folder)
        Git(git.git_dir).line("init", "-q", "--bare", "--template=")
        (git.git_dir / "objects/info/alternates").write_bytes(os.fsencode(real / "objects"))
        for name in ("HEAD", "packed-refs", "shallow"):
            if (real / name).is_file():
                shutil.copy(real / name, git.git_dir)
        for name in ("refs/heads", "refs/remotes"):
            if (real / name).is_dir():
                shutil.copytree(real / name, git.git_dir / name, dirs_exist_ok=True)
        # One that lags behind `commit` has the files of its own HEAD.
        head = git.ask("rev-parse", "-q", "--verify", "HEAD", ok=None).out.strip() or commit
        is_new, commit = is_new and head == commit, head
        if git.ask("read-tree", commit, ok=None).code:
            return
        git.ask("update-index", "-q", "--ignore-submodules", "--refresh", ok=(0, 1))
        unpushed = is_new and git.line("rev-list", "-1", commit, "--not", "--remotes")
        if (
            unpushed
            or git.fields("diff-files", "-z", "--name-only", "--ignore-submodules=dirty")
            or git.fields("ls-files", "-z", "--others", "--exclude-standard")
        ):
            yield path
        for inner, inner_commit in _links(git, commit).items():
            yield from _work_in(root, f"{path}/{inner}", inner_commit, is_new=False)


def _links(git: Git, tree: str) -> dict[str, str]:
    return {path: commit for path, (_, commit) in entries.in_tree(git, tree, mode=GITLINK).items()}


def _declared(git: Git) -> Iterator[tuple[str, str]]:
    asked = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    for pair in git.fields(*asked, ok=(0, 1)):
        key, _, path = pair.partition("\n")
        yield key.removeprefix("submodule.").removesuffix(".path"), path


def _repository_at(folder: Path) -> Path | None:
    place = folder / ".git"
    if place.is_file():
        place = folder / os.fsdecode(place.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
    return place.resolve() if (place / "objects").is_dir() else None

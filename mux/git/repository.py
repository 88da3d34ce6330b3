"""Refs, commits and trees: all that needs no checkout."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from mux.git import entries, git_crypt, markers, object_cache
from mux.git.entries import BIG_FILES
from mux.git.runner import Git, pathspecs
from mux.model.work import Size

INTERNAL_EMAIL = "mux@localhost"
# With a fixed author and date, the same work always gives the same commit.
_INTERNAL_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "mux"), ("EMAIL", INTERNAL_EMAIL), ("DATE", "@946684800 +0000"))
}
_DIFF = (*BIG_FILES, "diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
class Checkout:
    path: Path
    branch: str | None
    git: Git


class Repository(Git):
    def commit_at(self, name: str) -> str | None:
        return self.maybe("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def missing(self, commits: Iterable[str]) -> set[str]:
        """Those of these ids that the repository does not have."""
        asked = "".join(f"{commit}\n" for commit in commits)
        lines = self.line("cat-file", "--batch-check", stdin=asked).split("\n") if asked else []
        return {line.split()[0] for line in lines if line.endswith(" missing")}

    def tree_of(self, commit: str) -> str:
        return object_cache.output(self, ("rev-parse", f"{commit}^{{tree}}"), commit).rstrip("\n")

    def tip(self, branch: str) -> str | None:
        """The commit of a local branch. Tags and revision expressions do not count."""
        return self.refs(f"refs/heads/{branch}").get(f"refs/heads/{branch}")

    def refs(self, *prefixes: str) -> dict[str, str]:
        lines = self.line("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
        return dict(line.split(" ") for line in lines.split("\n") if line)

    def set_ref(self, ref: str, new: str, *, old: str | None = None, why: str = "mux") -> None:
        """With `old`, only if the ref is still there; "" means that it must not exist."""
        self.line("update-ref", "-m", why, ref, new, *([] if old is None else [old]))

    def set_refs(self, refs: Mapping[str, str]) -> None:
        commands = "".join(f"update {ref} {new}\n" for ref, new in refs.items())
        self.line("update-ref", "--stdin", stdin=commands)

    def hold(self, ref: str, commit: str, shown: str, *, add: bool = False) -> None:
        """Protect `commit` from pruning through the reflog of a ref that points at `shown`.

        No push or clone carries a reflog, so the commit stays private. By git's default, it
        stays there for 30 days. Earlier commits are let go, unless this one is to `add` to them.
        """
        self.hold_all({ref: (commit, shown)}, add=add)

    def hold_all(self, refs: Mapping[str, tuple[str, str]], *, add: bool = False) -> None:
        """As `hold`, with each ref's `commit` and `shown`."""
        if plain := {ref: shown for ref, (commit, shown) in refs.items() if commit == shown}:
            self.set_refs(plain)
        steps = []
        for ref, (commit, shown) in refs.items():
            if commit != shown:
                steps += [] if add else [f"delete {ref}"]  # With its reflog.
                steps += [f"update {ref} {commit}", f"update {ref} {shown}"]
        if script := "".join(f"start\n{step}\ncommit\n" for step in steps):
            self.line("update-ref", "--create-reflog", "-m", "mux", "--stdin", stdin=script)

    def stamps(self, refs: Iterable[str]) -> list[object]:
        """A value that changes when one of these refs moves. No process is started."""
        found: list[object] = []
        for name in (*refs, "packed-refs", "reftable/tables.list"):
            with suppress(OSError):  # The ref is kept in one of the other files.
                stat = (self.git_dir / name).stat()
                found.append((name, stat.st_ino, stat.st_mtime_ns))
        return found

    def delete_refs(self, refs: dict[str, str]) -> None:
        """Delete each ref, provided that it is still at the given commit."""
        if refs:
            commands = "".join(f"delete {ref} {old}\n" for ref, old in refs.items())
            self.line("update-ref", "--stdin", stdin=commands)

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None

    def is_pushed(self, commit: str) -> bool:
        return bool(self.line("for-each-ref", "--count=1", "--contains", commit, "refs/remotes"))

    def messages(self, *revisions: str) -> dict[str, str]:
        """The message of each commit that `git rev-list` lists, except those made by `wrap`."""
        shape = ("--no-commit-header", "--encoding=UTF-8", "--format=%H%x00%ce%x00%B%x00")
        fields = self.fields("rev-list", "--ignore-missing", *shape, *revisions, "--")
        return {
            commit.strip(): message
            for commit, email, message in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
            if email != INTERNAL_EMAIL
        }

    def wrap(self, tree: str, *parents: str, message: str = "mux snapshot") -> str:
        """Commit a tree for mux's own records: unsigned, with no hooks, never put on a branch."""
        links = [arg for parent in dict.fromkeys(parents) for arg in ("-p", parent)]
        return self.line(
            "commit-tree", "--no-gpg-sign", *links, "-m", message, tree, env=_INTERNAL_IDENTITY
        )

    def merge_trees(
        self, base: str, ours: str, theirs: str, attributes: Path | None, names: Sequence[str] = ()
    ) -> tuple[str, list[str]]:
        """The three-way merge against a chosen commit, and the files that conflict.

        `attributes` is the checkout whose `.gitattributes` say how files are merged. `names` are
        what the conflict markers call the two sides.
        """
        if ours == base:
            return self.tree_of(theirs), []
        # git 2.39 has no --merge-base, so both sides become throwaway children of the base.
        sides = [self.wrap(f"{side}^{{tree}}", base) for side in (ours, theirs)]
        answer = replace(self, work_tree=attributes).ask(
            "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides, ok=(0, 1)
        )
        tree, *files = answer.out.split("\0")
        conflicts = [name for name in dict.fromkeys(files) if name]
        if names and conflicts:
            tree = markers.renamed(self, tree, conflicts, dict(zip(sides, names, strict=True)))
        # A clash of renamed folders is a conflict that names no file.
        return tree, conflicts or (["(renamed folders)"] if answer.code else [])

    def changed(self, old: str, new: str) -> dict[str, str]:
        """Each path that differs, with git's letter for how."""
        return {path: entry.status for path, entry in entries.between(self, old, new).items()}

    def size(self, old: str, new: str) -> Size:
        rows = [row.split("\t") for row in self.line(*_DIFF, "--numstat", old, new).split("\n")]
        text = [row for row in rows if row[0].isdigit()]
        added, removed = (sum(int(row[column]) for row in text) for column in (0, 1))
        return Size(sum(len(row) > 1 for row in rows), added, removed)

    def diff(self, old: str, new: str, *paths: str, stat: bool = False, context: int = 3) -> str:
        form = "--stat" if stat else f"--unified={context}"
        return self.ask(
            "-c", "core.quotePath=false", *_DIFF, form, old, new, "--", *pathspecs(paths)
        ).out

    def raw_diff(self, old: str, new: str, *paths: str) -> list[str]:
        """The files of `diff`, in its order: a header, then one name, or two for a rename."""
        return self.fields(*_DIFF, "--raw", "-z", old, new, "--", *pathspecs(paths))

    def ahead_of_upstream(self, branch: str) -> tuple[str, int, int] | None:
        """The upstream, and the commits ahead of it and behind it. None unless it is ahead."""
        shape = "--format=%(refname) %(upstream:short) %(upstream:track,nobracket)"
        for line in self.line("for-each-ref", shape, f"refs/heads/{branch}").split("\n"):
            if found := re.fullmatch(r"(\S+) (\S+) ahead (\d+)(?:, behind (\d+))?", line):
                return found[2], int(found[3]), int(found[4] or 0)
        return None

    def checkouts(self, main: Path | None) -> list[Checkout]:
        """All checkouts that exist, each paired with the git folder that git recorded for it."""
        git_dirs, found = self.linked_checkouts(), []
        listing = self.ask("worktree", "list", "--porcelain", "-z").out
        for number, block in enumerate(listing.split("\0\0")[:-1]):
            facts = dict(line.partition(" ")[::2] for line in block.split("\0"))
            path = Path(facts["worktree"]) if number else main
            path = path.resolve() if path and number and path not in git_dirs else path
            git_dir = git_dirs.get(path) if number and path else self.git_dir
            if path and git_dir and path.is_dir():
                branch = facts.get("branch", "").removeprefix("refs/heads/") or None
                found.append(Checkout(path, branch, Git(git_dir, path)))
        return found

    def linked_checkouts(self) -> dict[Path, Path]:
        """The git folder of each linked worktree, by its real path. No process is started."""
        found = {}
        with suppress(FileNotFoundError), os.scandir(self.git_dir / "worktrees") as records:
            for record in records:
                with suppress(OSError):  # It is being added or removed.
                    pointer = f"{record.path}/gitdir"
                    folder, git_dir = _checkout_at(pointer, os.lstat(pointer).st_ctime_ns)
                    found[folder] = git_dir
        return found

    def add_worktree(self, path: Path, start: str, branch: str | None = None) -> Git:
        """Register a worktree with no files yet. Call this under the repository lock."""
        how = ("--no-track", "-b", branch) if branch else ("--detach",)
        self.line("worktree", "add", "--quiet", "--no-checkout", *how, str(path), start)
        pointer = (path / ".git").read_text(errors="surrogateescape")
        git = Git((path / pointer.removeprefix("gitdir: ").rstrip("\n")).resolve(), path)
        git_crypt.link_keys(git)
        return git


@lru_cache(4096)
def _checkout_at(pointer: str, _changed_at: int) -> tuple[Path, Path]:
    """The checkout that a `gitdir` file names, and its git folder."""
    file = Path(pointer)
    named = file.parent / os.fsdecode(file.read_bytes()).rstrip("\n")
    return named.parent.resolve(), file.parent


def check_out(worktree: Git, env: Mapping[str, str] | None = None, *, alone: bool = True) -> None:
    """Make the files match HEAD. If it is `alone` at that, git uses all cores."""
    worktree.line("-c", f"checkout.workers={int(not alone)}", "reset", "--quiet", "--hard", env=env)

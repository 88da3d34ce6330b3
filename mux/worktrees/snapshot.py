"""Commits the work in a worktree without disturbing its agent.

A worktree is untrusted. `git add` and `git status` would start git inside nested repositories,
and so run whatever their configuration names; the plumbing used here never does.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from mux.errands import at_holder_if_it_answers
from mux.errors import BadInput, MuxError
from mux.files import private_dir
from mux.git.repository import Repository, Size
from mux.git.runner import Git
from mux.model import SUPERVISOR, Task
from mux.text import count
from mux.workspace import Workspace
from mux.worktrees import bases, sharing
from mux.worktrees.folders import git_of

_GITLINK = "160000"
_WHOLE = ("-c", "core.sparseCheckout=false")


class NotPushed(MuxError):
    """The task is on another machine, and the remote has none of its work."""


@dataclass(frozen=True)
class Snapshot:
    """`commit` is a child of the worktree's HEAD; the work is its difference from `fork`.

    It leaves out `nested` repositories, and new files that the base has `ignored` although the
    worktree no longer does.
    """

    commit: str
    tree: str
    fork: str
    fork_tree: str
    nested: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)

    @property
    def has_work(self) -> bool:
        return self.tree != self.fork_tree or bool(self.nested)


def refs_of(task_id: int) -> str:
    return f"refs/mux/tasks/{task_id}"


def ref_of(task_id: int) -> str:
    return f"{refs_of(task_id)}/work"


def fork_ref_of(task_id: int) -> str:
    """Holds a fork that is on no branch: the last round that was merged."""
    return f"{refs_of(task_id)}/fork"


def lock_of(task_id: int) -> str:
    return f"the snapshot of task {task_id}"


def take(ws: Workspace, task: Task) -> Snapshot:
    """The work as it is now. If someone has removed the folder, the work as last seen."""
    git = git_of(task)
    if not (git.work_tree and git.work_tree.is_dir()):
        return last_known(ws, task)
    heads = heads_of(git)
    fork = fork_at(ws, task, heads)
    with git.spare_index() as spare:
        nested, ignored = _stage(spare, fork)
        tree = spare.line("write-tree")
    commit = ws.git.wrap(tree, *heads or [fork])
    return Snapshot(commit, tree, fork, _tree_of(ws.git, fork), nested, ignored)


def heads_of(git: Git) -> list[str]:
    """The parents of the next commit there. An agent may leave a merge resolved but uncommitted."""
    names = ["HEAD", *(["MERGE_HEAD"] if (git.git_dir / "MERGE_HEAD").exists() else [])]
    return [head for name in names if (head := git.maybe("rev-parse", "-q", "--verify", name))]


def last_known(ws: Workspace, task: Task) -> Snapshot:
    """The newest snapshot, or the branch if that has commits which the snapshot lacks."""
    assert task.fork
    commit = task.snapshot or task.fork
    if (tip := ws.git.tip(task.branch or "")) and not ws.git.contains(commit, tip):
        commit = tip
    return of_commit(ws, task, commit)


def of_commit(ws: Workspace, task: Task, commit: str) -> Snapshot:
    fork = fork_at(ws, task, [commit])
    return Snapshot(commit, ws.git.tree_of(commit), fork, ws.git.tree_of(fork))


def measure(ws: Workspace, task_id: int) -> Snapshot | None:
    """Take a snapshot, keep it under a ref, and put its size on the card."""
    if ws.address and ws.board.is_elsewhere(task := ws.board.tasks.get(task_id)):
        return _from_afar(ws, task) if task.worktree else None
    with ws.lock(lock_of(task_id)), ws.board.fence(task_id):
        ws.require_here(task := ws.board.tasks.get(task_id))
        if not task.worktree:
            return None
        snapshot = take(ws, task)
        if (snapshot.fork, snapshot.commit) != (task.measured_from, task.snapshot):
            size = ws.git.size(snapshot.fork, snapshot.commit)
            ws.git.set_ref(ref_of(task.id), snapshot.commit)
            ends = {"measured_from": snapshot.fork, "snapshot": snapshot.commit}
            columns = {**ends, "tree": snapshot.tree, **vars(size)}
            same_size = size == Size(task.files, task.added, task.removed)
            if same_size and task.tree in (None, snapshot.tree):
                ws.board.tasks.update(task.id, **columns)
            else:
                text = f"{count(size.files, 'file')}, +{size.added} -{size.removed}"
                ws.board.tasks.change(task.id, SUPERVISOR, "changes", text, **columns)
        return snapshot


def _from_afar(ws: Workspace, task: Task) -> Snapshot | None:
    """From its machine; or, if that does not answer, what it last pushed."""
    sharing.require_remote(ws)
    taken, task = _pushed_now(ws, task.id), ws.board.tasks.get(task.id)
    if not task.worktree:
        return None
    sharing.fetch_new(ws, [task])
    if taken and not ws.git.missing([taken.commit, taken.fork]):
        return taken
    if not (ends := sharing.fetched(ws, task)):
        raise NotPushed(
            f"the machine {task.machine} has pushed no work of task {task.id}",
            "`mux workers` shows whether it answers.",
        )
    fork, commit = ends
    return Snapshot(commit, ws.git.tree_of(commit), fork, ws.git.tree_of(fork))


@at_holder_if_it_answers
def _pushed_now(ws: Workspace, task_id: int) -> Snapshot | None:
    if ws.board.is_elsewhere(ws.board.tasks.get(task_id)):
        return None
    if not ws.remote:
        raise BadInput(
            f"task {task_id} is on the machine {ws.board.machine}, which shares no work",
            "Set `remote` under [machine] there.",
        )
    taken = measure(ws, task_id)
    sharing.push(ws, [task_id])
    return taken


def of_parent(ws: Workspace, task: Task) -> Snapshot:
    """What a subtask starts from, and is merged with."""
    assert task.parent
    if taken := measure(ws, task.parent):
        return taken
    raise MuxError(
        f"the parent of task {task.id}, task {task.parent}, has no worktree",
        f"`mux merge {task.id} --into BRANCH` lands the subtask's own work.",
    )


def keep_for_rewinding(ws: Workspace, task_id: int, taken: Snapshot) -> None:
    """A turn's snapshot stays for as long as the worktree does."""
    with ws.lock(lock_of(task_id)):
        if ws.board.tasks.get(task_id).worktree:
            commits = (taken.commit, taken.fork)
            ws.git.set_refs({f"{refs_of(task_id)}/turns/{commit}": commit for commit in commits})


def fork_at(ws: Workspace, task: Task, heads: list[str]) -> str:
    """The recorded fork, or a later commit of the base that these commits have taken in."""
    assert task.fork
    fork = task.fork
    if heads in ([], [fork]) or task.parent:  # What a subtask takes in, its parent lacks.
        return fork
    for tip in bases.tips_of(ws, task.base or ""):
        shared = ws.git.maybe("merge-base", tip, *heads)
        if shared and shared != fork and not ws.git.contains(fork, shared):
            fork = shared
    return fork


def _stage(git: Git, fork: str) -> tuple[list[str], list[str]]:
    """Bring the temporary index up to the files. Returns what was left out."""
    fields = git.fields("diff-files", "-z", "--name-status", "--ignore-submodules=dirty")
    changes = dict(zip(fields[1::2], fields[::2], strict=True))
    _update(git, "--force-remove", [path for path, how in changes.items() if how == "D"])
    untracked = git.fields("ls-files", "-z", "--others", "--exclude-standard")
    bare_links, ignored = strip(git, fork, untracked)
    left_out = {*ignored, *bare_links}
    edited = [path for path, how in changes.items() if how != "D"]
    files = [path for path in untracked if not path.endswith("/")]
    _update(git, "--remove", [path for path in [*edited, *files] if path not in left_out])
    nested = [path[:-1] for path in untracked if path.endswith("/") and path not in left_out]
    return sorted([*nested, *bare_links]), ignored


def strip(git: Git, fork: str, untracked: Sequence[str] = ()) -> tuple[list[str], list[str]]:
    """Take out of a temporary index the new bare gitlinks and the new files that `fork` ignores.

    Returns both, the latter with those of `untracked` that it ignores.
    """
    raw = git.fields("diff-index", "-z", "--cached", "--diff-filter=A", "--no-renames", fork)
    added = {path: header.split()[1] for header, path in zip(raw[::2], raw[1::2], strict=True)}
    links = [path for path, mode in added.items() if mode == _GITLINK]
    bare_links = sorted(set(links) - _submodules(git)) if links else []
    ignored = _ignored_by(git, fork, [*untracked, *added])
    if added.keys() & ignored:
        # A file that was tracked in spite of a rule stays so when it is renamed.
        raw = git.fields("diff-index", "-z", "--cached", "--diff-filter=R", "-M", fork)
        renamed = dict(zip(raw[1::3], raw[2::3], strict=True))
        exempt = {renamed[source] for source in _ignored_by(git, fork, list(renamed))}
        ignored = [path for path in ignored if path not in exempt]
    if unwanted := sorted(added.keys() & {*ignored, *bare_links}):
        removals = (f"0 {'0' * len(fork)}\t{path}" for path in unwanted)
        git.fields("update-index", "-z", "--index-info", paths=removals)
    return bare_links, ignored


def _update(git: Git, how: str, paths: list[str]) -> None:
    if paths:
        update = ("update-index", "--add", "--replace", how, "-z", "--stdin")
        git.fields("-c", "core.safecrlf=false", *update, paths=paths)


def _submodules(git: Git) -> set[str]:
    """The paths that `.gitmodules` names. A missing or broken file names none."""
    source = ("--file", ".gitmodules") if git.work_tree else ("--blob", ":.gitmodules")
    asked = ("config", "-z", *source, "--get-regexp", r"\.path$")
    return {pair.partition("\n")[2] for pair in git.fields(*asked, ok=(0, 1, 3, 128))}


@lru_cache(256)
def _ignore_files(git_dir: Path, commit: str) -> list[str]:
    """Index entries. `commit` is an id, so they never change."""
    entries = Git(git_dir).fields("ls-tree", "-r", "-z", "--full-tree", commit)
    return [entry for entry in entries if entry.endswith(".gitignore")]


@lru_cache(256)
def _tree_of(git: Repository, commit: str) -> str:
    return git.tree_of(commit)


def _ignored_by(git: Git, commit: str, paths: list[str]) -> list[str]:
    """Which of these paths the `.gitignore` files of that commit rule out."""
    if not paths:
        return []
    folders = {folder for path in paths for folder in Path(path).parents}
    wanted = {str(folder / ".gitignore") for folder in folders}
    rules = _ignore_files(git.git_dir, commit)
    entries = [entry for entry in rules if entry.partition("\t")[2] in wanted]
    if not entries:
        return []
    with tempfile.TemporaryDirectory(prefix="mux-") as scratch:
        base = Git(git.git_dir, private_dir(Path(scratch, "rules")), Path(scratch, "index"))
        base.fields(*_WHOLE, "update-index", "-z", "--index-info", paths=entries)
        base.line(*_WHOLE, "checkout-index", "--all")
        # With `./` in front, a name that begins with a colon is not taken for a pathspec's magic.
        asked = (f"./{path}" for path in paths)
        found = base.fields("check-ignore", "-z", "--no-index", "--stdin", paths=asked, ok=(0, 1))
    return [path.removeprefix("./") for path in found]

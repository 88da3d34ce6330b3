"""Makes a throwaway clone in which git behaves as it does in the user's checkout.

It borrows the user's objects and has its own copy of all else, so no git command in it changes
the user's repository. A linked worktree would share the configuration, the refs and the stash,
could not be on a branch that the user has checked out, and would give its hooks a `GIT_DIR` that
aims even a `git init` in another folder at the user's repository.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from mux.git import entries
from mux.git.locate import OWNER_FILE
from mux.git.runner import Git, Setting

# The includes are resolved already, and the rest describes how the original is laid out on disk.
_NOT_COPIED = re.compile(
    r"include(if)?\..*|extensions\.(?!partialclone).*|index\.sparse"
    r"|core\.(bare|worktree|repositoryformatversion|sparsecheckout(cone)?)"
)
_NO_BACKGROUND_JOBS = [("core.fsmonitor", "false"), ("gc.auto", "0"), ("maintenance.auto", "false")]
_PRIVATE_REFS = ("refs/mux/", "refs/stash ", "refs/bisect/", "refs/worktree/", "refs/rewritten/")
_STEERING = ("config", "commondir", "objects/info/alternates", "info/attributes", OWNER_FILE)
_REMOTE_URL = re.compile(r"remote\..+\.(push)?url")


def make(source: Git, folder: Path, env: Mapping[str, str]) -> Git:
    """A clone with no files yet, in a `folder` that holds nothing but an empty `.git`.

    The `Git` that is returned writes its objects to the source, so they outlive the clone.
    """
    common, git = source.common_dir, Git(folder / ".git", folder)
    settings = source.settings(env)
    hashing = dict(settings).get("extensions.objectformat") or "sha1"
    init_borrowing(git, common, hashing)
    (git.git_dir / OWNER_FILE).write_bytes(os.fsencode(common))
    for part in (common / "info", common / "git-crypt", source.git_dir / "git-crypt"):
        if part.is_dir():
            _copy_folder(part, git.git_dir / part.name)
    (git.git_dir / "info/sparse-checkout").unlink(missing_ok=True)
    _copy_hooks(common / "hooks", git, links=False)
    _copy_refs(source, git)
    _copy_settings(source, git, settings, env)
    return replace(git, objects=common / "objects")


def init_borrowing(git: Git, common: Path, hashing: str) -> None:
    """Make an empty repository that reads the objects of the one in `common`."""
    init = ("init", "--quiet", "--template=", f"--object-format={hashing}")
    git.line(*init, env={"GIT_DEFAULT_REF_FORMAT": "files"})
    (git.git_dir / "objects/info/alternates").write_bytes(os.fsencode(f"{common}/objects\n"))
    if (common / "shallow").is_file():
        shutil.copy(common / "shallow", git.git_dir)


@contextmanager
def with_hooks(git: Git, source: Git, folder: Path) -> Iterator[None]:
    """Temporarily use the hooks in the user's `folder`, over any installed in the clone.

    This is not done with `git -c`, which a hook would pass on to git in other repositories.
    Afterwards nothing links to the user's files, so that no installer writes to them.
    """
    default, config = source.common_dir / "hooks", git.git_dir / "config"
    setting = ""
    if folder != default or folder.is_symlink():
        setting = _as_text("core.hooksPath", str(folder))
    elif git.setting("core.hooksPath", "path", {}) is not None:
        setting = _as_text("core.hooksPath", str(git.git_dir / "hooks"))
    before = config.read_bytes()
    config.write_bytes(before + os.fsencode(setting))
    # As a copy, a hook that finds the checkout from its own path gets the clone.
    _copy_hooks(default, git, links=True)
    try:
        yield
    finally:
        _copy_hooks(default, git, links=False)
        if setting:
            config.write_bytes(before)


@contextmanager
def distrusted(git: Git) -> Iterator[None]:
    """Take back whatever a command leaves in the git folder that would steer git outside a sandbox.

    That is its settings, its pointers to other folders, and every link. None of the command's
    processes may still run at the end.
    """
    files = (git.git_dir / name for name in _STEERING)
    before = {file: file.read_bytes() if file.exists() else None for file in files}
    try:
        yield
    finally:
        _keep_plain_files(git.git_dir)
        for file, content in before.items():
            shutil.rmtree(file, ignore_errors=True)
            file.unlink(missing_ok=True)
            if content is not None:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)


def _keep_plain_files(folder: Path) -> None:
    folder.chmod(0o700)
    for entry in [*os.scandir(folder)]:
        if entry.is_dir(follow_symlinks=False):
            _keep_plain_files(Path(entry))
        elif not entry.is_file(follow_symlinks=False):
            Path(entry).unlink()


def export_staged(git: Git, tree: str) -> None:
    """Copy to the source the files that a command in the clone has staged on top of `tree`."""
    assert git.objects
    if not any((git.git_dir / "objects").glob("??/*")) and not any(
        (git.git_dir / "objects/pack").glob("*.pack")
    ):
        return
    own = replace(git, objects=None)
    staged = entries.raw(own, "diff-index", "--cached", "--diff-filter=AMT", tree)
    if blobs := "".join(f"{entry.blob}\n" for entry in staged if entry.mode != entries.GITLINK):
        pack = own.ask("pack-objects", "--quiet", "--stdout", stdin=blobs).out
        git.ask("unpack-objects", "-q", stdin=pack)


def _copy_hooks(folder: Path, git: Git, *, links: bool) -> None:
    own = git.git_dir / "hooks"
    if own.is_symlink():
        own.unlink()
    shutil.rmtree(own, ignore_errors=True)
    if folder.is_dir():
        _copy_folder(folder, own, links=links)


def _copy_folder(source: Path, copy: Path, *, links: bool = False) -> None:
    """Copy a folder. `links` keeps symlinks, as a script may look for files beside its target."""
    copy.mkdir(exist_ok=True)
    for entry in source.iterdir():
        place = copy / entry.name
        if entry.is_symlink() and links:
            place.symlink_to(os.path.realpath(entry))
        elif entry.is_dir() and not entry.is_symlink():
            _copy_folder(entry, place, links=links)
        elif entry.is_file() and entry.suffix != ".sample":
            shutil.copy(entry, place)


def _copy_refs(source: Git, git: Git) -> None:
    """Copy the refs as one `packed-refs` file, since a repository may have many thousands."""
    listed = source.line("for-each-ref", "--format=%(refname) %(objectname) %(symref)").split("\n")
    rows = [row.split(" ") for row in listed if row and not row.startswith(_PRIVATE_REFS)]
    packed = "".join(f"{commit} {ref}\n" for ref, commit, target in rows if not target)
    (git.git_dir / "packed-refs").write_bytes(os.fsencode(packed))
    for ref, _, target in rows:
        if target:
            git.line("symbolic-ref", ref, target)


def _copy_settings(source: Git, git: Git, settings: list[Setting], env: Mapping[str, str]) -> None:
    """Add what the clone does not get by itself, such as an `includeIf` for the user's folder."""
    inherited, added = _by_key(git.settings(env)), []
    for key, values in _by_key(settings).items():
        known = inherited.get(key, [])
        if not _NOT_COPIED.fullmatch(key):
            missing = values[len(known) :] if values[: len(known)] == known else values
            added += [(key, _relocated(source, key, value)) for value in missing]
    lfs = source.common_dir / (dict(settings).get("lfs.storage") or "lfs")
    with (git.git_dir / "config").open("ab") as file:
        for key, value in (*added, ("lfs.storage", str(lfs)), *_NO_BACKGROUND_JOBS):
            file.write(os.fsencode(_as_text(key, value)))


def _by_key(settings: Iterable[Setting]) -> dict[str, list[str | None]]:
    values: dict[str, list[str | None]] = {}
    for key, value in settings:
        values.setdefault(key, []).append(value)
    return values


def _relocated(source: Git, key: str, value: str | None) -> str | None:
    """A remote's path as it is seen from the clone. One to the user's repository becomes `.`."""
    if value and _REMOTE_URL.fullmatch(key):
        place = (source.work_tree or source.git_dir) / value.removeprefix("file://")
        if os.access(place, os.F_OK):
            if place.resolve() in (source.work_tree, source.common_dir):
                return "."
            return value if value.startswith(("/", "file://")) else str(place.resolve())
    return value


def _as_text(key: str, value: str | None) -> str:
    section, _, rest = key.partition(".")
    subsection, dot, name = rest.rpartition(".")
    header = f"{section} {_quoted(subsection)}" if dot else section
    return f"[{header}]\n\t{name}{'' if value is None else f' = {_quoted(value)}'}\n"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'

"""Saves space in the trash by deleting the files that git can restore, and restores them.

A file goes only if its bytes are those of a committed blob, perhaps with CRLF for LF, or of an
object in the LFS store. No filter runs and no setting is read, so the same bytes come back
whatever has changed since. A list inside the folder names what has gone: it is written before the
first file is removed, and removed after the last is back, so both steps can be repeated.
"""

import filecmp
import gzip
import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from mux.errors import MuxError
from mux.git import entries
from mux.git.repository import Repository
from mux.git.runner import Git
from mux.util.files import private_dir
from mux.util.text import one_line

_IN_MEMORY = 32 * 2**20
"""A larger file is not read into memory: it stays, unless LFS has it."""


class Source(StrEnum):
    """Where the bytes of a removed file are."""

    BLOB = "blob"
    BLOB_WITH_CRLF = "crlf"
    LFS = "lfs"


class _File(NamedTuple):
    path: str
    mode: int
    written_at: int
    source: Source
    id: str


class _Folder(NamedTuple):
    path: str
    mode: int
    written_at: int


def slim(git: Git, root: Path, blobs: Mapping[str, str], name: str) -> None:
    """Remove the files that equal their `blobs`. `name` is for mux's own folder in `root`."""
    own = root / name
    if not (own / "list").exists():
        _write_list(own, *_find_removable(git, root, blobs, private_dir(own)))
    files, folders = _read_list(own)
    for file in files:
        with suppress(OSError):  # It has gone already, or it stays.
            if (path := root / file.path).lstat().st_mtime_ns == file.written_at:
                path.unlink()
    for folder in reversed(folders):
        with suppress(OSError):  # It holds something else.
            (root / folder.path).rmdir()


def restore(git: Repository, root: Path, name: str) -> bool:
    """Write what `slim` has removed, with its modes and times. False if it removed nothing."""
    own = root / name
    if root.is_symlink() or not own.is_dir():
        return False
    files, folders = _read_list(own) if (own / "list").exists() else ([], [])
    for folder in folders:
        (root / folder.path).mkdir(exist_ok=True)
    lacking = [file for file in files if not os.path.lexists(root / file.path)]
    draft = own / "draft"
    for file, content in _contents(git, lacking):
        draft.unlink(missing_ok=True)
        if content is None:
            shutil.copyfile(own / file.id, draft)
        else:
            draft.write_bytes(content)
        _stamp(draft, file)
        draft.rename(root / file.path)
    for folder in reversed(folders):
        _stamp(root / folder.path, folder)
    (own / "list").unlink(missing_ok=True)
    shutil.rmtree(own)
    return True


def _find_removable(
    git: Git, root: Path, blobs: Mapping[str, str], own: Path
) -> tuple[list[_File], list[_Folder]]:
    """The files that can be deleted, and their parent folders. No link is followed."""
    tracked = {folder for path in blobs for folder in _folders_above(path)}
    files, folders, pending = [], [], [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(root / prefix) as listed:
            for entry in listed:
                path, found = prefix + entry.name, entry.stat(follow_symlinks=False)
                mode = stat.S_IMODE(found.st_mode)
                if stat.S_ISDIR(found.st_mode):
                    if path in tracked and mode & stat.S_IRWXU == stat.S_IRWXU:
                        folders.append(_Folder(path, mode, found.st_mtime_ns))
                        pending.append(f"{path}/")
                elif stat.S_ISREG(found.st_mode) and path in blobs and found.st_nlink == 1:
                    with suppress(OSError):  # What cannot be read stays.
                        if kept := _source_of(git, Path(entry), found.st_size, blobs[path], own):
                            files.append(_File(path, mode, found.st_mtime_ns, *kept))
    return files, folders


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _source_of(git: Git, file: Path, size: int, blob: str, own: Path) -> tuple[Source, str] | None:
    if size <= _IN_MEMORY:
        content = file.read_bytes()
        if _is_blob(content, blob):
            return Source.BLOB, blob
        plain = content.replace(b"\r\n", b"\n")
        if _with_crlf(plain) == content != plain and _is_blob(plain, blob):
            return Source.BLOB_WITH_CRLF, blob
    if not (store := git.git_dir / "lfs/objects").is_dir():
        return None
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    stored = store / digest[:2] / digest[2:4] / digest
    if not (stored.is_file() and filecmp.cmp(stored, file, shallow=False)):
        return None
    with suppress(FileExistsError):  # A hard link takes no space and survives `git lfs prune`.
        (own / digest).hardlink_to(stored)
    return Source.LFS, digest


def _is_blob(content: bytes, blob: str) -> bool:
    digest = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % len(content))
    digest.update(content)
    return digest.hexdigest() == blob


def _with_crlf(content: bytes) -> bytes:
    return content.replace(b"\n", b"\r\n")


def _contents(git: Repository, files: Sequence[_File]) -> Iterator[tuple[_File, bytes | None]]:
    """Each file with its bytes; or with None, if they are in a file of LFS."""
    by_blob: dict[str, list[_File]] = {}
    for file in files:
        if file.source == Source.LFS:
            yield file, None
        else:
            by_blob.setdefault(file.id, []).append(file)
    if lost := sorted(git.missing(by_blob)):
        raise MuxError(
            f"the repository no longer has the content of {one_line(by_blob[lost[0]][0].path)}",
            f"Fetch a commit that has the object {lost[0]}, then run `mux undo` again.",
        )
    for blob, content in entries.contents(git, entries.sizes(git, by_blob)):
        for file in by_blob[blob]:
            yield file, _with_crlf(content) if file.source == Source.BLOB_WITH_CRLF else content


def _stamp(path: Path, like: _File | _Folder) -> None:
    os.utime(path, ns=(like.written_at, like.written_at))
    path.chmod(like.mode)


def _write_list(own: Path, files: list[_File], folders: list[_Folder]) -> None:
    """Write and fsync the list before any file is removed, so that a power cut loses none."""
    with (draft := own / "draft").open("wb") as stream:
        stream.write(gzip.compress(json.dumps([files, folders]).encode(), compresslevel=3))
        stream.flush()
        os.fsync(stream.fileno())
    draft.rename(own / "list")


def _read_list(own: Path) -> tuple[list[_File], list[_Folder]]:
    files, folders = json.loads(gzip.decompress((own / "list").read_bytes()))
    return [_File(*row) for row in files], [_Folder(*row) for row in folders]

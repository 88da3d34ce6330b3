"""Finds secrets in what a task adds: by what mux supplied, by their form, and by a file's name.

A finding names the path and the kind of secret, never its value.
"""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from mux.agents import secrets
from mux.git import entries, git_crypt
from mux.git.entries import Entry
from mux.git.runner import Git
from mux.model import Task
from mux.workspace import Workspace
from mux.worktrees import copied_files, folders

_TOKENS = {
    "a GitHub token": rb"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,}",
    "a GitLab token": rb"glpat-[\w-]{20,}",
    "an AWS access key": rb"A[KS]IA[A-Z0-9]{16}\b",
    "a Slack token": rb"xox[abprs]-\d{8,}-[\w-]{10,}",
    "a model provider's key": rb"sk-(?:(?:ant-[a-z]+\d\d|proj|svcacct)-[\w-]{32,}|[A-Za-z0-9]{48})",
    "a Stripe key": rb"[sr]k_live_[A-Za-z0-9]{20,}",
    "a Google API key": rb"AIza[\w-]{35}(?![\w-])",
    "an npm token": rb"npm_[A-Za-z0-9]{36}\b",
    "a PyPI token": rb"pypi-AgE[\w-]{50,}",
    "a private key": rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]|[\w-]+: .*\n)+([A-Za-z0-9+/]{16,})",
}
_PATTERNS = {what: re.compile(pattern) for what, pattern in _TOKENS.items()}
_PLACEHOLDER = re.compile(rb"example|x{8}", re.IGNORECASE)
_SECRET_FILE = re.compile(
    r"(\.env([._-].*)?|.*\.env|\.dev\.vars|id_(rsa|dsa|ecdsa|ed25519)|.*\.(key|p12|pfx|jks|keystore)"
    r"|\.(netrc|pypirc|pgpass|git-credentials)|.*\.tfstate|(credentials|service[-_]account.*)\.json"
    r"|credentials|secrets?\.(json|ya?ml|toml|ini))(\.(bak|backup|old|orig|save)|~)?",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(
    r"example|sample|template|[._-](tmpl|tpl|dist|defaults?|schema)\b|\.([cm]?[jt]s|md)$",
    re.IGNORECASE,
)
MESSAGE = "a commit message"
UNENCRYPTED = "is not encrypted, although it is a file for git-crypt"
_STOCK_VALUES = frozenset(("password", "secret", "changeme", "postgres", "example", "minioadmin"))
_SETTING = re.compile(
    r"(\w+_)?(PROVIDER|MODE|MODEL|TYPE|METHOD|BACKEND|DRIVER|ALGORITHM|REGION|TIME_?ZONE|TZ|MODULE)",
    re.IGNORECASE,
)
_LOCAL_ADDRESS = re.compile(r"[\w+]+://(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?(/[\w/-]{0,15})?")
_ADDRESS_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_WORDS = re.compile(r"[a-z_-]{1,15}|\$\{?\w+\}?")
_LARGEST_PARSED, _MOST_PARSED = 2**16, 200


@dataclass(frozen=True)
class Supplied:
    """What mux gave a task: secret values with what each is, and the copied files by digest."""

    values: Mapping[bytes, str]
    copies: Mapping[str, str]


def supplied_to(ws: Workspace, task: Task) -> Supplied:
    """The secrets that mux gave the task. They are reloaded each time, so no copy is stored.

    Those of every agent count, since a subtask's work goes into its parent.
    """
    is_here = task.git_dir and Path(task.git_dir).is_dir() and not ws.board.is_elsewhere(task)
    copied = copied_files.copied(ws, folders.git_of(task)) if is_here else {}
    values: dict[bytes, str] = {}
    for path in list(copied)[:_MOST_PARSED]:
        copy = Path(task.worktree or ws.home, path)
        is_edited = copied_files.digest_of_file(copy) not in copied[path]
        values |= _values_in(copy, path, only_named=is_edited) | _values_in(ws.home / path, path)
    for name, value in secrets.of_task(ws, task):
        values |= _passwords_in(value, f"the value of {name}")
        if _is_real_secret(name, value):
            values[os.fsencode(value)] = f"the value of {name}"
    return Supplied(values, {digest: path for path in copied for digest in copied[path]})


def in_files(git: Git, fork: str, changed: Sequence[Entry], supplied: Supplied) -> dict[str, str]:
    """Each path that gains a secret, with a phrase that completes "PATH ...".

    What the fork holds already is not the task's doing, wherever the task has moved it.
    """
    moved = {e.old_blob for e in changed if e.status == "D" and _has_secret_name(e.path)}
    moved = {blob for blob in moved if _has_blob(git, fork, blob)}
    files = [entry for entry in changed if entry.is_file and entry.blob != entry.old_blob]
    found = {
        entry.path: "is named as files of secrets are"
        for entry in files
        if entry.is_new and entry.blob not in moved and _has_secret_name(entry.path)
    }
    by_blob = {}
    sized = entries.sizes(git, [entry.blob for entry in files])
    known: dict[bytes, bool] = {}
    for blob, content in entries.contents(git, sized):
        if what := _first_new(git, fork, _matches(content, supplied), known):
            by_blob[blob] = f"holds {what}"
        original = supplied.copies.get(copied_files.digest(content))
        if original and len(content.strip()) >= secrets.SHORTEST and not _has_blob(git, fork, blob):
            by_blob[blob] = f"is a copy of {original} from your checkout"
    found |= {entry.path: by_blob[entry.blob] for entry in files if entry.blob in by_blob}
    return found | dict.fromkeys(git_crypt.unencrypted(git, fork, files), UNENCRYPTED)


def in_history(git: Git, fork: str, heads: str, supplied: Supplied) -> dict[str, str]:
    """As `in_files`, for every commit since the fork. `MESSAGE` stands for their messages."""
    span = ("--no-show-signature", heads, "--not", fork)
    changed = entries.raw(git, "log", "--format=", "--diff-merges=first-parent", *span)
    found = in_files(git, fork, changed, supplied)
    what = in_messages(git, fork, heads, supplied)
    return found | ({MESSAGE: f"holds {what}"} if what else {})


def in_messages(git: Git, fork: str, heads: str, supplied: Supplied) -> str | None:
    """The first secret in the messages of the commits since the fork."""
    text = git.line("log", "--no-show-signature", "--format=%B", heads, "--not", fork)
    return _first_new(git, fork, _matches(os.fsencode(text), supplied), {})


def hide(text: str, supplied: Supplied) -> str:
    """The text with `[secret]` in place of each secret."""
    found = {value for value, _ in _matches(os.fsencode(text), supplied)}
    for value in sorted(found, key=len, reverse=True):
        text = text.replace(os.fsdecode(value), "[secret]")
    return text


def _has_secret_name(path: str) -> bool:
    name = PurePosixPath(path).name
    return bool(_SECRET_FILE.fullmatch(name) and not _EXAMPLE.search(name))


def _matches(content: bytes, supplied: Supplied) -> Iterator[tuple[bytes, str]]:
    yield from ((value, what) for value, what in supplied.values.items() if value in content)
    for what, pattern in _PATTERNS.items():
        for match in pattern.finditer(content):
            if not _PLACEHOLDER.search(match[0]):
                yield match[match.lastindex or 0], what


def _first_new(
    git: Git, fork: str, matches: Iterable[tuple[bytes, str]], known: dict[bytes, bool]
) -> str | None:
    """Describe the first match that is not in the fork. `known` caches the look-ups.

    Values reach git on stdin, never as arguments.
    """
    for value, what in matches:
        if value not in known:
            line = os.fsdecode(max(value.splitlines(), key=len))
            asked = ("grep", "-q", "-F", "--no-textconv", "-f", "-")
            known[value] = not git.ask(*asked, fork, stdin=f"{line}\n", ok=(0, 1)).code
        if not known[value]:
            return what
    return None


def _has_blob(git: Git, commit: str, blob: str) -> bool:
    return blob in git.line("ls-tree", "-r", "--full-tree", "--object-only", commit)


def _is_real_secret(name: str, value: str) -> bool:
    """Whether a value is a secret, and not a stock password, plain setting or local address."""
    is_stock = value.lower() in _STOCK_VALUES or value.lower() in name.lower().split("_")
    is_plain = is_stock or _SETTING.fullmatch(name) or _LOCAL_ADDRESS.fullmatch(value)
    return secrets.is_secret(name, value) and not is_plain


def _values_in(file: Path, name: str, *, only_named: bool = False) -> dict[bytes, str]:
    """The secrets of a copied file: its NAME=value lines, or its only word, as in a key file.

    With `only_named`, only those whose name says that they are secret.
    """
    from dotenv.parser import parse_stream

    if not (file.is_file() and file.stat().st_size <= _LARGEST_PARSED):
        return {}
    text = file.read_text("utf-8-sig", "surrogateescape")
    if len(text.split()) == 1 and "=" not in text.rstrip("=\r\n"):
        found = [(file.name, text.strip(), f"the content of {name}")]
    else:
        pairs = ((line.key, line.value) for line in parse_stream(io.StringIO(text)))
        found = [(k, value, f"the value of {k} from {name}") for k, value in pairs if k and value]
    values: dict[bytes, str] = {}
    for key, value, what in found:
        if _is_real_secret(key, value) and (secrets.SECRET_NAME.search(key) or not only_named):
            values[os.fsencode(value)] = what
        values |= _passwords_in(value, what)
    return values


def _passwords_in(value: str, what: str) -> dict[bytes, str]:
    """The passwords in URLs in `value`, raw and decoded. Plain words would match any source."""
    return {
        os.fsencode(password): f"the password in {what}"
        for written in _ADDRESS_PASSWORD.findall(value)
        for password in (written, unquote(written))
        if _is_real_secret("PASSWORD", password) and not _WORDS.fullmatch(password)
    }

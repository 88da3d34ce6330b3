"""Finds and opens a clone's board: the SQLite file, or a shared PostgreSQL database.

Every command runs this, so the SQLite case must cost only a few file reads.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mux.db import Board
from mux.db.sqlite import Sqlite
from mux.errors import BadInput
from mux.git.locate import ask_git_dir
from mux.util import system
from mux.util.files import read_json, read_text, user_file, wake, write_json, write_private

VARIABLE = "MUX_BOARD"
RECORD = "board.json"
FILE = "board.db"
_EXAMPLE = "For example: postgresql://mux@db.example.org/myproject"
_PASSWORDS: dict[str, str] = {}
"""By URL, the passwords that this process has taken out of its environment."""


class Address(NamedTuple):
    """A shared board's address. `url` has no password, so it is safe to show."""

    url: str
    password: str | None = None


def parse(text: str, origin: str) -> Address:
    """Parse a PostgreSQL URL. Errors never quote it: any part of it may be the password."""
    from urllib.parse import unquote

    found = re.fullmatch(
        r"(?i)(postgres(?:ql)?://)(?:([^:@/?]*)(?::(.*))?@)?([^@\s]*)", text.strip()
    )
    if not found:
        raise BadInput(f"{origin} is not a postgresql:// URL", _EXAMPLE)
    if re.match(r"[^/?]*:(?!\d+([,/?]|$))[^,/?]", re.sub(r"\[.*?]", "", found[4])):
        raise BadInput(f"{origin} has a port that is no number, or lacks its @", _EXAMPLE)
    scheme, user, password, rest = found.groups()
    place, _, query = rest.partition("?")
    terms = [term for term in query.split("&") if term]
    for term in [term for term in terms if term.startswith("password=")]:
        terms.remove(term)
        password = term.removeprefix("password=")
    url = f"{scheme.lower()}{f'{user}@' if user else ''}{place}{'?' * bool(terms)}{'&'.join(terms)}"
    return Address(url, unquote(password) if password else None)


def address_of(state: Path, *, reads_variables: bool = True) -> Address | None:
    """The address of the clone's shared board, or None if it uses the SQLite file.

    Without `reads_variables`, the environment is taken to be meant for another repository.
    """
    if reads_variables and (given := os.environ.get(VARIABLE)):
        address = parse(given, VARIABLE)
        os.environ[VARIABLE] = address.url
    elif configured := _configured(state):
        address = configured
    elif not (state / RECORD).exists():
        return None
    elif not (_has_tasks(state) or not (state / FILE).exists() or _supervisor_runs(state)):
        (state / RECORD).unlink(missing_ok=True)  # The clone never used that board.
        return None
    elif known := recorded(state):
        address = Address(known["url"])
    else:
        raise BadInput(
            f"{state / RECORD} is empty, as after a power cut, so this clone's board is unknown",
            f"Name it once: {VARIABLE}=postgresql://... mux ls",
        )
    return with_password(state, address, reads_variables=reads_variables)


def with_password(state: Path, address: Address, *, reads_variables: bool = True) -> Address:
    """Add the password from wherever it was given, and remove it from the environment."""
    from urllib.parse import unquote

    known = (recorded(state) or {}).get("passwords", {}) | _PASSWORDS
    given = os.environ.get("PGPASSWORD") if reads_variables else None
    password = address.password or given or known.get(address.url)
    if password:
        _PASSWORDS[address.url] = password
    word = re.escape(password or "")
    for name, value in list(os.environ.items()) if password else ():
        is_in_url = re.search(f":{word}@|password='?{word}", f"{value} {unquote(value)}")
        if is_in_url or (value == password and "PASS" in name):
            del os.environ[name]
    return Address(address.url, password)


def recorded(state: Path) -> dict[str, Any] | None:
    record = read_json(state / RECORD)
    return None if record is None else dict(record)


def open_board(state: Path, address: Address | None, *, may_migrate: bool = True) -> Board:
    if address is None:
        return Board(Sqlite(state / FILE, may_migrate=may_migrate))
    known = recorded(state)
    if not known and _has_tasks(state) and not _record_is_empty(state):
        raise BadInput(
            f"this clone has tasks on a board of its own, so it cannot use {address.url}",
            "`mux board copy URL` moves them to an empty database. Or use a fresh clone.",
        )
    board = connect(state, address, may_migrate=may_migrate)
    try:
        bind(state, address, board)
    except BaseException:
        board.close()
        raise
    return board


def connect(state: Path, address: Address, *, may_migrate: bool = True) -> Board:
    try:
        from mux.db.postgres import Postgres
    except ImportError as error:
        raise BadInput(
            "a board on PostgreSQL needs psycopg", "Install the package as `mux-agents[postgres]`."
        ) from error
    machine = _machine_name(state)
    return Board(Postgres(address.url, address.password, machine, state, may_migrate=may_migrate))


def bind(state: Path, address: Address, board: Board) -> None:
    """Record the board in the clone, for the supervisor and the commands that agents run."""
    known = recorded(state)
    roots = known["roots"] if known else _roots(state)
    board_id, theirs = board.machines.identity(roots)
    if roots and set(roots.split()).isdisjoint(theirs.split()):
        raise BadInput(
            f"{address.url} is the board of another repository", "One database is one board."
        )
    is_unknown_machine = _record_is_empty(state) and not board.machines.named(board.machine)
    if (is_unknown_machine or (known and known["id"] != board_id)) and _has_tasks(state):
        raise BadInput(
            f"this clone has tasks of another board than the one at {address.url}",
            "Restore that board's database, or use a fresh clone.",
        )
    # One board can have several URLs, and a running worker may use another.
    passwords = known["passwords"] if known and known["id"] == board_id else {}
    passwords = passwords | ({address.url: address.password} if address.password else {})
    record = {"url": address.url, "id": board_id, "roots": roots, "passwords": passwords}
    if record != known:
        state.chmod(0o700)  # The user may have made it, for a configuration with the password.
        write_json(state / RECORD, record)


def _configured(state: Path) -> Address | None:
    """Read the `board` setting without `config.sources`, which takes ten times as long to load."""
    for path in (state / "config.toml", state / "trusted.toml", user_file()):
        with suppress(OSError):
            if re.search(rb"""(?m)^\W*board['"]?\s*=""", path.read_bytes()):
                import tomllib

                try:
                    value = tomllib.loads(text := read_text(path, 2**20)).get("board")
                except (ValueError, RecursionError) as error:
                    problem = f"{path} is not valid TOML: {error}"
                    raise BadInput(problem, "Correct that line.") from error
                if value is not None:
                    return parse(str(value), f"{path}: `board`")
                if re.search(r"(?im)^\s*board\s*=\s*.postgres", text):
                    raise BadInput(
                        f"{path}: `board` is inside a table", "Put it above the first [table]."
                    )
    return None


def _record_is_empty(state: Path) -> bool:
    """Whether the record is there, but empty."""
    return (state / RECORD).exists() and not recorded(state)


def _has_tasks(state: Path) -> bool:
    """Whether the clone has task folders. Their ids would collide with another board's."""
    return any(state.glob("tasks/*"))


def _supervisor_runs(state: Path) -> bool:
    """Whether a supervisor is running, or this process is one."""
    return wake(state / "bell", b"") or os.environ.get("MUX_MARK") == f"supervisor:{state}"


def _roots(state: Path) -> str:
    """The repository's root commits. Empty in a shallow clone, which does not know them."""
    if (state.parent / "shallow").exists():
        return ""
    listed = ask_git_dir(state.parent, "rev-list", "--max-parents=0", "--all")
    return " ".join(listed.stdout.split())


def _machine_name(state: Path) -> str:
    """This clone's machine name, generated once. A random suffix tells a host's clones apart."""
    import socket

    if not (file := state / "machine").exists():
        system.require_fifos(state)  # A FAT disk has no hard links either.
        host = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().partition(".")[0].lower())
        name = f"{host[:24].strip('-') or 'machine'}-{os.urandom(2).hex()}"
        draft = write_private(state / f".{name}", name)
        with draft.open("rb") as stream:
            os.fsync(stream.fileno())  # Nothing else says which tasks are this clone's.
        with suppress(FileExistsError):  # Another process was quicker.
            os.link(draft, file)
        draft.unlink()
    return file.read_text(encoding="utf-8").strip()

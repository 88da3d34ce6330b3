"""The board in a SQLite file."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from mux.db.database import OUTDATED, Database
from mux.db.migrations import MIGRATIONS
from mux.errors import BadBoard, BadInput, MuxError, NewerBoard
from mux.util import system
from mux.util.text import one_line

BACKUPS = "backups"
OLDEST_SQLITE = (3, 35)  # For RETURNING and DROP COLUMN.
_EXTENSIONS = {"FTS5": "CREATE VIRTUAL TABLE probe USING fts5 (text)", "JSON": "SELECT json('1')"}
_BUSY_TIMEOUT_MS = 60_000
_MAX_SPARES = 4
_SIGNS_OF_DAMAGE = ("no such", "Could not decode", "unsupported file format")


def require_capable_library() -> str:
    """Raise unless Python's SQLite has all that the board needs. Returns its version."""
    version, cause = sqlite3.sqlite_version, ""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        cause = "is too old"
    for name, statement in _EXTENSIONS.items():
        try:
            with closing(sqlite3.connect(":memory:")) as connection:
                connection.execute(statement)
        except sqlite3.OperationalError:
            cause = cause or f"was built without {name}"
    if cause:
        raise BadInput(
            f"this Python's SQLite {version} {cause}",
            "mux needs 3.35 or newer, with FTS5 and JSON. Install it with a Python that has one,"
            " as `uv tool install --managed-python` does.",
        )
    return version


class Sqlite(Database):
    """A SQLite file in WAL mode, with a connection for each thread."""

    has_text_index = True
    floor = "CAST({} AS INTEGER)"

    def __init__(self, path: Path, *, may_migrate: bool = True) -> None:
        self.path, self.name, self.folder = path, str(path), path.parent
        self.has_written = False
        self._migrations = len(MIGRATIONS)
        self._local = threading.local()
        self._spares: list[sqlite3.Connection] = []
        if not path.exists():
            self._create()
        self.migrate(allowed=may_migrate)

    def query(self, sql: str, values: Sequence[object] = ()) -> list[sqlite3.Row]:
        try:
            connection = self._connection()
            if sql.startswith(("INSERT", "UPDATE", "DELETE")):
                self._require_current(connection)
            rows = connection.execute(sql, values).fetchall()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise self._to_mux_error(error) from error
        if not connection.in_transaction and connection.total_changes != self._local.announced:
            self._local.announced, self.has_written = connection.total_changes, True
            self.announce()
        return rows

    def _require_current(self, connection: sqlite3.Connection) -> None:
        """Refuse to write once a newer mux has migrated the board under this process."""
        if connection.execute("SELECT count(*) FROM migrations").fetchone()[0] > self._migrations:
            raise NewerBoard(f"cannot use the board {self.path}: {OUTDATED}")

    def version(self) -> int:
        return int(self.query("PRAGMA data_version")[0][0])

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        if (connection := getattr(self._local, "connection", None)) and connection.in_transaction:
            yield
            return
        self.query("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self.query("COMMIT")
        finally:
            self._connection().rollback()

    def check(self) -> None:
        if (verdict := self.query("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self.damaged(verdict)

    def copy_to(self, path: Path) -> None:
        """Copy the database as this thread's transaction sees it. Raises if the copy is damaged."""
        path.touch(0o600)
        try:
            with closing(sqlite3.connect(path, isolation_level=None)) as copy:
                copy.execute("PRAGMA journal_mode = OFF")
                self._connection().backup(copy)
                (verdict,) = copy.execute("PRAGMA quick_check(1)").fetchone()
        except sqlite3.DatabaseError as error:
            raise self._to_mux_error(error) from error
        if verdict != "ok":
            raise self.damaged(verdict)

    def skip_ids(self, table: str, highest: int) -> None:
        self.query(
            "INSERT INTO sqlite_sequence SELECT ?, 0"
            " WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = ?)",
            (table, table),
        )
        self.query("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", (highest, table))

    @contextmanager
    def secure_delete(self) -> Iterator[None]:
        self.query("PRAGMA secure_delete = ON")
        with self.transaction():
            yield
            self.query("INSERT INTO text_index (text_index) VALUES ('optimize')")
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Close this thread's connection."""
        if connection := self._local.__dict__.pop("connection", None):
            connection.close()

    def release(self) -> None:
        """Keep this thread's connection for reuse, since a new one must reread the schema."""
        if len(self._spares) >= _MAX_SPARES:
            self.close()
        elif connection := self._local.__dict__.pop("connection", None):
            self._spares.append(connection)

    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            try:
                connection = self._spares.pop()
            except IndexError:
                connection = self._connect()
            self._local.connection, self._local.announced = connection, connection.total_changes
        return connection

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw",
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        connection.row_factory = sqlite3.Row
        connection.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_MS}")
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    def _create(self) -> None:
        """Create the database atomically, so that an empty file can only mean damage."""
        require_capable_library()
        system.require_fifos(self.path.parent)  # A FAT disk has no hard links either.
        # SQLite would replay a log into the new file, and a new board would overwrite the backups.
        for name in (f"{self.path.name}-wal", BACKUPS):
            if self.path.with_name(name).exists() and not self.path.exists():
                raise self.damaged(f"it is gone, but {name} is still there")
        draft = self.path.with_name(f".new-{os.urandom(4).hex()}")
        draft.touch(0o600)
        try:
            with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
                connection.execute("CREATE TABLE migrations (name TEXT PRIMARY KEY, at REAL)")
                connection.execute("PRAGMA journal_mode = WAL")
            with suppress(FileExistsError):  # Another process was quicker.
                os.link(draft, self.path)
        except sqlite3.DatabaseError as error:
            raise self._to_mux_error(error) from error
        finally:
            draft.unlink()

    def _to_mux_error(self, error: Exception) -> MuxError:
        name = getattr(error, "sqlite_errorname", None) or ""
        if name == "SQLITE_ERROR":  # Which a library that lacks a feature reports too.
            require_capable_library()
        if (
            name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
            or str(error).startswith(_SIGNS_OF_DAMAGE)
            or isinstance(error, UnicodeDecodeError)
        ):
            return self.damaged(str(error))
        if not os.access(self.path.parent, os.W_OK):
            return MuxError(f"the folder {self.path.parent} is read-only", "Make it writable.")
        return MuxError(f"cannot use the board {self.path}: {error}", "`mux doctor` checks it.")

    def damaged(self, cause: str) -> BadBoard:
        return BadBoard(
            f"the board {self.path} is damaged ({one_line(cause, 100)})",
            "Worktrees and branches are untouched. `mux doctor --repair` restores the backup.",
        )

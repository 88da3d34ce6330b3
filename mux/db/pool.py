"""Connections to a PostgreSQL server: a few that the threads share, and one that listens."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.sql import SQL, Identifier
from psycopg.types.numeric import Int8Dumper, IntLoader

from mux.db.migrations import MIGRATIONS

Connection = psycopg.Connection[Any]
POOL_SIZE = 3
_PEER_TIMEOUT = 10
"""Seconds of silence after which either end disconnects, and the server frees its locks."""
_CLIENT_OPTIONS = {
    "connect_timeout": _PEER_TIMEOUT // 2,
    "keepalives_idle": _PEER_TIMEOUT // 2,
    "keepalives_interval": 1,
    "keepalives_count": _PEER_TIMEOUT // 2,
    "tcp_user_timeout": _PEER_TIMEOUT * 1000,
    "fallback_application_name": "mux",
}
_SERVER_SETTINGS = {
    "tcp_keepalives_idle": _PEER_TIMEOUT // 2,
    "tcp_keepalives_interval": 1,
    "tcp_keepalives_count": _PEER_TIMEOUT // 2,
    "tcp_user_timeout": _PEER_TIMEOUT * 1000,
    "idle_in_transaction_session_timeout": _PEER_TIMEOUT * 3000,
    "default_transaction_isolation": "read committed",
    "enable_seqscan": "off",  # A plan that was made for an empty table must suit a full one.
    "jit": "off",  # Compiling takes longer than any of mux's statements.
}
_SET = "SELECT set_config(key, value, FALSE) FROM unnest($1::text[], $2::text[]) AS s (key, value)"


@lru_cache(256)
def _row_type(names: tuple[str, ...]) -> type:
    class Row(tuple[Any, ...]):
        def keys(self) -> list[str]:
            return list(names)

        def __getitem__(self, key: Any) -> Any:
            return super().__getitem__(names.index(key) if isinstance(key, str) else key)

    return Row


def _rows(cursor: psycopg.Cursor[Any]) -> Callable[[Sequence[Any]], Any]:
    result = cursor.pgresult
    names = [result.fname(n) or b"" for n in range(result.nfields)] if result else []
    return _row_type(tuple(map(bytes.decode, names)))


@contextmanager
def keepalive(connection: Connection) -> Iterator[None]:
    """Keep pinging, so that the server ends the session if this process is suspended.

    TCP keepalives cannot detect that, since the kernel still answers them.
    """
    ended = threading.Event()

    def ping() -> None:
        with suppress(psycopg.Error):  # The connection has already closed.
            while not ended.wait(_PEER_TIMEOUT / 5):
                connection.execute("SELECT 1")

    with suppress(psycopg.Error):
        connection.execute(SQL("SET idle_session_timeout = {}").format(_PEER_TIMEOUT * 1000))
    (pinger := threading.Thread(target=ping, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        pinger.join()


class Pool:
    def __init__(self, url: str, password: str | None, machine: str) -> None:
        self._url, self._password, self._machine = url, password, machine
        self._idle: list[Connection] = []
        self._free_slots = threading.Semaphore(POOL_SIZE)

    def without_password(self, text: str) -> str:
        return text.replace(self._password, "***") if self._password else text

    def connect(self) -> Connection:
        given = psycopg.conninfo.conninfo_to_dict(self._url)
        options: dict[str, Any] = _CLIENT_OPTIONS | given | {"client_encoding": "utf8"}
        connection = psycopg.connect(
            autocommit=True,
            cursor_factory=psycopg.RawCursor,
            row_factory=_rows,
            password=self._password,
            **options,
        )
        connection.adapters.register_dumper(int, Int8Dumper)
        connection.adapters.register_loader("numeric", IntLoader)  # The sum of whole numbers.
        own = {"mux.machine": self._machine, "mux.migrations": len(MIGRATIONS)}
        settings = _SERVER_SETTINGS | own
        connection.execute(_SET, [list(settings), [*map(str, settings.values())]])
        return connection

    def take(self, connect: Callable[[], Connection]) -> tuple[Connection, bool]:
        """Take a connection from the pool. Also returns whether it has been used before."""
        self._free_slots.acquire()
        with suppress(IndexError):
            return self._idle.pop(), True
        try:
            return connect(), False
        except BaseException:
            self._free_slots.release()
            raise

    def give_back(self, connection: Connection) -> None:
        """Return a connection to the pool, rolling back anything uncommitted."""
        try:
            with suppress(psycopg.Error):  # The server rolls back a broken connection.
                connection.rollback()
            if connection.info.transaction_status is TransactionStatus.IDLE:
                self._idle.append(connection)
            else:
                connection.close()
        finally:
            self._free_slots.release()

    def close(self) -> None:
        """Close the idle connections."""
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def hear(self, channels: Sequence[str], tell: Callable[[str, str], None]) -> Callable[[], None]:
        """Call `tell(channel, text)` for each notification. Returns a function that stops it.

        After each connect, `tell` gets an empty text, since notifications may have been missed.
        """
        ended = threading.Event()

        def listen() -> None:
            with closing(self.connect()) as connection:
                for channel in channels:
                    connection.execute(SQL("LISTEN {}").format(Identifier(channel)))
                    tell(channel, "")
                while not ended.is_set():
                    for heard in connection.notifies(timeout=2):
                        tell(heard.channel, heard.payload)

        def keep_listening() -> None:
            while not ended.is_set():
                with suppress(psycopg.Error):  # The server is down; queries report that.
                    listen()
                ended.wait(1)

        threading.Thread(target=keep_listening, daemon=True).start()
        return ended.set

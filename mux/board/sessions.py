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

Connection = psycopg.Connection[Any]
MOST_SHARED = 3
_SILENCE = 10
"""Seconds after which either end takes the other for gone, and the server frees its locks."""
_OF_THE_CLIENT = {
    "connect_timeout": _SILENCE // 2,
    "keepalives_idle": _SILENCE // 2,
    "keepalives_interval": 1,
    "keepalives_count": _SILENCE // 2,
    "tcp_user_timeout": _SILENCE * 1000,
    "fallback_application_name": "mux",
}
_OF_THE_SERVER = {
    "tcp_keepalives_idle": _SILENCE // 2,
    "tcp_keepalives_interval": 1,
    "tcp_keepalives_count": _SILENCE // 2,
    "tcp_user_timeout": _SILENCE * 1000,
    "idle_in_transaction_session_timeout": _SILENCE * 3000,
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
def while_awake(connection: Connection) -> Iterator[None]:
    """The server ends it if this process is suspended, in which case the kernel still answers."""
    ended = threading.Event()

    def ping() -> None:
        with suppress(psycopg.Error):  # It has ended already.
            while not ended.wait(_SILENCE / 5):
                connection.execute("SELECT 1")

    with suppress(psycopg.Error):
        connection.execute(SQL("SET idle_session_timeout = {}").format(_SILENCE * 1000))
    (pinger := threading.Thread(target=ping, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        pinger.join()


class Server:
    def __init__(self, url: str, password: str | None, machine: str) -> None:
        self._url, self._password, self._machine = url, password, machine
        self._spares: list[Connection] = []
        self._room = threading.Semaphore(MOST_SHARED)

    def without_password(self, text: str) -> str:
        return text.replace(self._password, "***") if self._password else text

    def connect(self) -> Connection:
        given = psycopg.conninfo.conninfo_to_dict(self._url)
        options: dict[str, Any] = _OF_THE_CLIENT | given | {"client_encoding": "utf8"}
        connection = psycopg.connect(
            autocommit=True,
            cursor_factory=psycopg.RawCursor,
            row_factory=_rows,
            password=self._password,
            **options,
        )
        connection.adapters.register_dumper(int, Int8Dumper)
        connection.adapters.register_loader("numeric", IntLoader)  # The sum of whole numbers.
        settings = _OF_THE_SERVER | {"mux.machine": self._machine}
        connection.execute(_SET, [list(settings), [*map(str, settings.values())]])
        return connection

    def take(self, connect: Callable[[], Connection]) -> tuple[Connection, bool]:
        """One of the shared ones, and whether it has been used before."""
        self._room.acquire()
        with suppress(IndexError):
            return self._spares.pop(), True
        try:
            return connect(), False
        except BaseException:
            self._room.release()
            raise

    def give_back(self, connection: Connection) -> None:
        """What it has not committed is undone."""
        try:
            with suppress(psycopg.Error):  # It is broken, and so the server undoes it.
                connection.rollback()
            if connection.info.transaction_status is TransactionStatus.IDLE:
                self._spares.append(connection)
            else:
                connection.close()
        finally:
            self._room.release()

    def close(self) -> None:
        """All that are not in use."""
        with suppress(IndexError):
            while True:
                self._spares.pop().close()

    def hear(self, channels: Sequence[str], tell: Callable[[str, str], None]) -> Callable[[], None]:
        """Call `tell` with each notification's channel and text, until the result is called.

        After each new connection it is called with no text, since some may have been missed.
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
                with suppress(psycopg.Error):  # The server is away; its users say so.
                    listen()
                ended.wait(1)

        threading.Thread(target=keep_listening, daemon=True).start()
        return ended.set

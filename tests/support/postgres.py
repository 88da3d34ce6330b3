"""A throwaway PostgreSQL server, with a role that needs a password."""

import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

PASSWORD = "made-up-7c1e9d04"
_ON_PATH = shutil.which("pg_ctl")
_PLACES = [
    *Path("/usr/lib/postgresql").glob("*/bin"),
    *([Path(_ON_PATH).parent] if _ON_PATH else []),
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    """`prefix` is a command that the server runs under, which makes it a user other than root."""

    def __init__(self, host="127.0.0.1", *, prefix=(), encoding="UTF8", durable=False):
        if not _PLACES:
            pytest.skip("PostgreSQL is not installed")
        self.host, self.port, self._prefix = host, free_port(), list(prefix)
        self.folder = Path(tempfile.mkdtemp(prefix="mux-pg-", dir="/tmp"))
        self._numbers = itertools.count(1)
        if os.geteuid() == 0 and not prefix:  # The server refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            ids = f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"
            self._prefix += [shutil.which("setpriv", path=os.defpath), *ids]
        self._do("initdb", "-U", "admin", "-E", encoding, "--no-locale", "--no-sync", "-A", "trust")
        rules = "local all admin trust\nhost all mux all scram-sha-256\n"
        (self.folder / "data/pg_hba.conf").write_text(rules)
        with (self.folder / "data/postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '{host}'\nport = {self.port}\nmax_connections = 400\n"
                f"unix_socket_directories = '{self.folder}'\nfsync = {durable}\n"
            )
        self.start()
        self.sql("postgres", f"CREATE ROLE mux LOGIN PASSWORD '{PASSWORD}'")

    def _do(self, program, *args):
        command = [*self._prefix, _PLACES[-1] / program, "-D", self.folder / "data", *args]
        done = subprocess.run(command, env={}, cwd="/", capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    def start(self):
        self._do("pg_ctl", "start", "-w", "-l", self.folder / "log")

    def stop(self, how="fast"):
        self._do("pg_ctl", "stop", "-w", "-m", how)

    @property
    def pid(self):
        return int((self.folder / "data/postmaster.pid").read_text().split()[0])

    def sql(self, url, statement):
        """As the administrator, in the database of that URL or name."""
        place = {"host": str(self.folder), "port": self.port, "dbname": url.rpartition("/")[2]}
        with psycopg.connect(**place, user="admin", autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def database(self, options=""):
        """The URL of a new, empty one."""
        name = f"board{next(self._numbers)}"
        self.sql("postgres", f"CREATE DATABASE {name} OWNER mux {options}")
        return f"postgresql://mux:{PASSWORD}@{self.host}:{self.port}/{name}"

    def disconnect(self, url):
        """End all connections to that database, and so free its locks."""
        others = "datname = current_database() AND pid != pg_backend_pid()"
        self.sql(
            url, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}"
        )

    def drop(self, url):
        self.sql("postgres", f"DROP DATABASE {url.rpartition('/')[2]} (FORCE)")

    def pass_time(self, url, seconds):
        """Move on the clock by which that board's leases end."""
        ((source,),) = self.sql(url, "SELECT prosrc FROM pg_proc WHERE proname = 'mux_now'")
        function = "mux_now() RETURNS float8 LANGUAGE sql"
        self.sql(url, f"CREATE OR REPLACE FUNCTION {function} AS '{source} + {seconds}'")

    def close(self):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

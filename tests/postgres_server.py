"""A throwaway PostgreSQL server on this machine, for the tests and the benchmarks."""

import contextlib
import itertools
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

PASSWORD = "s3cret-word"


def programs():
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    return found and Path(found).resolve().parent


def pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def execute(storage, sql):
    """Run one statement on a SQLite file or a PostgreSQL database, apart from cutline."""
    if "://" not in str(storage):
        with contextlib.closing(sqlite3.connect(storage, isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()
    import psycopg

    with psycopg.connect(storage, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else []


class Server:
    def __init__(self, folder):
        self.folder, self.numbers = folder, itertools.count()
        # The server refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        self.port = free_port()
        (folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(folder, self.user)
        self.run(
            "initdb", "-D", "data", "-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "--no-sync"
        )

    def run(self, program, *arguments):
        command = [programs() / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def crash(self):
        self.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def url(self, database):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"study{next(self.numbers)}"
        execute(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    @contextlib.contextmanager
    def pooled(self, url):
        """The address of a database behind PgBouncer, whose two sessions take transactions in turn."""
        port = free_port()
        (self.folder / "users.txt").write_text(f'"tester" "{PASSWORD}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users.txt\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )
        with subprocess.Popen(
            [pgbouncer(), "-q", "pgbouncer.ini"], cwd=self.folder, user=self.user
        ) as pooler:
            try:
                while pooler.poll() is None:
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.01)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.terminate()


@contextlib.contextmanager
def running():
    # A test may have pointed tempfile at a folder of its own, which the server's user can't enter.
    with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/tmp")) as folder:
        server = Server(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash()

"""Loading the frozen studies of a format into SQLite or PostgreSQL."""

import sqlite3
from contextlib import closing


def restore(folder, storage):
    is_file = "://" not in str(storage)
    with closing(sqlite3.connect(storage if is_file else ":memory:")) as source:
        source.executescript(f"PRAGMA journal_mode=WAL; {(folder / 'mid_run.sql').read_text('utf-8')}")
        if not is_file:
            import psycopg

            with psycopg.connect(storage) as target:
                target.execute((folder / "postgresql.sql").read_text())
                for (table,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
                    with target.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                        for row in source.execute(f"SELECT * FROM {table}"):
                            copy.write_row(row)
    return storage

"""Kill workers at random moments, on SQLite and on a PostgreSQL server of its own, and audit the study.

Usage: PYTHONPATH=tests python benchmarks/crashes.py [--kills 200]
"""

import argparse
import tempfile
from pathlib import Path

import postgres_server
from kills import kill_and_audit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="on each storage")
    kills = parser.parse_args().kills
    print("Every count but the acknowledged results must be 0.")
    with tempfile.TemporaryDirectory() as folder, postgres_server.running() as server:
        for name, storage in ("SQLite", f"{folder}/study.db"), ("PostgreSQL", server.new_database()):
            print(f"{name}, {kills} kills:", kill_and_audit(storage, Path(folder, name), kills))


if __name__ == "__main__":
    main()

"""Write schema_N.db for the current schema. A released file is never rewritten."""

import contextlib
import sqlite3
import tempfile
from pathlib import Path

import shaftwise as sw
from shaftwise.io.tables import write_table
from shaftwise.monitoring.history.database import SCHEMA_VERSION

if __name__ == "__main__":
    path = Path(__file__).resolve().with_name(f"schema_{SCHEMA_VERSION}.db")
    if path.exists():
        raise SystemExit(f"{path} exists.")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        _, rows = sw.write_dataset("plant", ".", count=8)
        rows = [row for row in rows if (row["machine"], row["point"]) == ("P-101", "DE")]
        write_table([row | {"label": None} for row in rows], "route.csv")
        history = sw.open_history(path)
        history.add_recordings("route.csv")
    history.record_event("P-101", "acknowledge", note="Work order 12")
    history.record_event("P-101", "label", label="outer_race")
    with contextlib.closing(sqlite3.connect(path, autocommit=True)) as connection:
        connection.execute("UPDATE measurement SET options = json_set(options, '$.path', file)")
        connection.execute("VACUUM")

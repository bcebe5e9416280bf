"""Outcomes stored as they arrive, so that an interrupted run can be resumed."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from shaftwise import __version__
from shaftwise.diagnostics import Message
from shaftwise.errors import WriteError
from shaftwise.io.entry import Entry
from shaftwise.monitoring.outputs import stat_or_none
from shaftwise.monitoring.task import Outcome, Task

CACHE_WRITE_FAILED = Message(
    "cache_write_failed",
    "{path} could not be written: {reason}. Free some disk space, then repeat the run with "
    "`resume`.",
)
_CORRUPTION_ERRORS = ("SQLITE_NOTADB", "SQLITE_CORRUPT")


class ResumeCache:
    """The successful outcomes of one task, in an SQLite file."""

    def __init__(self, connection: sqlite3.Connection, task: Task[Any]) -> None:
        self._connection = connection
        settings = (__version__, task.title, task.settings)
        self._task_key = _compute_key(settings, task.get_input_paths())

    def compute_key(self, entry: Entry) -> bytes:
        """Return a key that changes with the task, the entry's options and its files."""
        settings = (self._task_key, str(entry.path), entry.machine, entry.point, entry.options)
        return _compute_key((settings, entry.error), entry.get_input_paths())

    def get_outcome(self, key: bytes) -> Outcome | None:
        """Return the outcome that is stored under `key`, if any."""
        row = self._connection.execute("SELECT json FROM outcome WHERE key = ?", (key,)).fetchone()
        return Outcome(**json.loads(row[0])) if row else None

    def store_outcome(self, key: bytes, outcome: Outcome) -> None:
        """Commit an outcome. A failed one is not stored, so the next run retries it."""
        if outcome.status != "failed":
            text = json.dumps(outcome.to_dict())
            self._connection.execute("REPLACE INTO outcome VALUES (?, ?)", (key, text))


@contextmanager
def open_resume_cache(table_path: Path, task: Task[Any], *, resume: bool) -> Iterator[ResumeCache]:
    """Open the hidden cache file beside `table_path`. It is emptied unless `resume` is set.

    Raises:
        WriteError: The cache cannot be written.
    """
    path = table_path.with_name(f".{table_path.name}.resume")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not resume or not _is_intact(path):
            path.unlink(missing_ok=True)
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
        connection = sqlite3.connect(path, autocommit=True)
    except (OSError, sqlite3.OperationalError) as error:
        raise WriteError(CACHE_WRITE_FAILED(path=str(table_path), reason=str(error))) from error
    try:
        # A cache that a power failure corrupts is discarded, so commits need not wait for the disk.
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS outcome (key BLOB PRIMARY KEY, json TEXT)")
        yield ResumeCache(connection, task)
    except sqlite3.OperationalError as error:
        raise WriteError(CACHE_WRITE_FAILED(path=str(table_path), reason=str(error))) from error
    finally:
        connection.close()


def _is_intact(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as connection:
            return bool(connection.execute("PRAGMA quick_check").fetchone() == ("ok",))
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in _CORRUPTION_ERRORS:
            raise
        return False


def _compute_key(settings: Any, paths: Iterable[Path]) -> bytes:
    # The change time detects a copy that preserved the modification time.
    file_versions = [
        stat and (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for stat in map(stat_or_none, paths)
    ]
    return hashlib.blake2b(ascii((settings, file_versions)).encode(), digest_size=16).digest()

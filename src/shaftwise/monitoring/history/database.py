"""The history file: its SQLite schema, its version, transactions and errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from shaftwise.diagnostics import Message
from shaftwise.errors import ReadError, ShaftwiseError, WriteError

APPLICATION_ID = int.from_bytes(b"SWhs")
SCHEMA_VERSION = 1
LOCK_TIMEOUT_S = 120.0

# Times are UTC, in ISO format with microseconds, which sorts as text. A key is a normalized name.
SCHEMA = """
CREATE TABLE point (
    id INTEGER PRIMARY KEY,
    machine_key TEXT NOT NULL,
    point_key TEXT NOT NULL,
    machine TEXT NOT NULL,
    point TEXT NOT NULL,
    alarm_version INTEGER NOT NULL DEFAULT 0, -- 0 while the derived columns are out of date
    condition TEXT, -- derived: JSON
    UNIQUE (machine_key, point_key)
) STRICT;
CREATE TABLE tracker ( -- derived
    point_id INTEGER PRIMARY KEY REFERENCES point,
    time TEXT NOT NULL, -- of the latest measurement or event that the state includes
    state TEXT NOT NULL -- JSON
) STRICT;
CREATE TABLE indicator_layout (
    id INTEGER PRIMARY KEY,
    indicators TEXT NOT NULL UNIQUE -- JSON: the definition of each value
) STRICT;
CREATE TABLE measurement (
    id INTEGER PRIMARY KEY,
    point_id INTEGER NOT NULL REFERENCES point,
    time TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    selection TEXT NOT NULL, -- JSON: the channels, start and stop within the file
    options_hash TEXT NOT NULL,
    file TEXT NOT NULL,
    label TEXT,
    rpm REAL,
    duration_s REAL NOT NULL,
    status TEXT NOT NULL,
    severity REAL NOT NULL,
    zone TEXT,
    limit_reached TEXT NOT NULL,
    interval_days REAL,
    findings TEXT NOT NULL, -- JSON
    cautions TEXT NOT NULL, -- JSON
    options TEXT NOT NULL, -- JSON
    indicator_layout_id INTEGER NOT NULL REFERENCES indicator_layout,
    indicator_values BLOB NOT NULL, -- little-endian float32
    alarm TEXT, -- derived
    alarm_fault TEXT, -- derived
    UNIQUE (point_id, time, content_hash, selection)
) STRICT;
CREATE INDEX measurement_content ON measurement (point_id, content_hash);
CREATE TABLE spectrum (
    measurement_id INTEGER NOT NULL REFERENCES measurement ON DELETE CASCADE,
    channel TEXT NOT NULL,
    kind TEXT NOT NULL,
    unit TEXT,
    levels BLOB NOT NULL -- little-endian float16: dB of the peak, per 1/32 octave from 1 Hz
) STRICT;
CREATE INDEX spectrum_measurement ON spectrum (measurement_id);
CREATE TABLE event (
    id INTEGER PRIMARY KEY,
    machine_key TEXT NOT NULL,
    point_key TEXT, -- NULL for the whole machine
    kind TEXT NOT NULL,
    time TEXT NOT NULL,
    since TEXT,
    label TEXT,
    note TEXT NOT NULL
) STRICT;
CREATE INDEX event_machine ON event (machine_key);
"""

HISTORY_MISSING = Message(
    "history_missing", "There is no history at {path}. Adding recordings creates one."
)
NOT_A_HISTORY = Message(
    "not_a_history",
    "{path} is not a shaftwise history, or its header is damaged. Name another file.",
)
HISTORY_TOO_NEW = Message(
    "history_too_new",
    "{path} has schema version {version}, from a newer shaftwise. This one reads up to version "
    "{supported}. Upgrade shaftwise.",
)
HISTORY_CORRUPT = Message(
    "history_corrupt",
    "{path} is damaged: {reason}. Restore it from a backup, or start a new history.",
)
HISTORY_LOCKED = Message(
    "history_locked", "{path} has been locked by another process for {timeout_s:g} s. Try again."
)
HISTORY_NOT_WRITABLE = Message(
    "history_not_writable",
    "{path} could not be opened or written: {reason}. What it already held is intact. Check the "
    "directory, its permissions and its free space, then repeat the command.",
)
_WRITE_ERRORS = (
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY),
    *(sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM),
)


class CorruptValueError(Exception):
    """A stored value cannot be decoded."""


@contextmanager
def connect_database(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Connect to a history, and convert the database errors of the block.

    Args:
        path: The history file.
        create: Whether to create the file if it is absent or empty.

    Raises:
        ReadError: The file is missing, is no history, is damaged or has a newer schema.
        WriteError: The file is locked, or cannot be written.
    """
    if not create and not path.exists():
        raise ReadError(HISTORY_MISSING(path=str(path)))
    try:
        if create and not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WriteError(HISTORY_NOT_WRITABLE(path=str(path), reason=error.strerror)) from error
    try:
        connection = sqlite3.connect(path.absolute(), timeout=LOCK_TIMEOUT_S, autocommit=True)
        with closing(connection):
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            _prepare_schema(connection, path, create=create)
            yield connection
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.ProgrammingError):
            raise
        raise _convert_error(error, path) from error
    # sqlite3 raises UnicodeDecodeError when its own error message quotes a damaged schema.
    except (CorruptValueError, UnicodeDecodeError) as error:
        raise ReadError(HISTORY_CORRUPT(path=str(path), reason=str(error))) from error


@contextmanager
def write_transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Hold the write lock for a block, and commit all of its changes or none."""
    connection.execute("BEGIN IMMEDIATE")
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


def _prepare_schema(connection: sqlite3.Connection, path: Path, *, create: bool) -> None:
    if _is_empty(connection):
        if not create:
            raise ReadError(HISTORY_MISSING(path=str(path)))
        with write_transaction(connection):
            # Another process may have created the tables while this one waited for the lock.
            if _is_empty(connection):
                connection.executescript(SCHEMA)
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise ReadError(NOT_A_HISTORY(path=str(path)))
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise ReadError(HISTORY_TOO_NEW(path=str(path), version=version, supported=SCHEMA_VERSION))


def _is_empty(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_schema").fetchone() is None


def _convert_error(error: sqlite3.DatabaseError, path: Path) -> ShaftwiseError:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if primary_code == sqlite3.SQLITE_NOTADB:
        return ReadError(NOT_A_HISTORY(path=str(path)))
    if primary_code == sqlite3.SQLITE_BUSY:
        return WriteError(HISTORY_LOCKED(path=str(path), timeout_s=LOCK_TIMEOUT_S))
    if primary_code in _WRITE_ERRORS:
        return WriteError(HISTORY_NOT_WRITABLE(path=str(path), reason=str(error)))
    return ReadError(HISTORY_CORRUPT(path=str(path), reason=str(error)))

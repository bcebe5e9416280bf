"""Which machine, point and time an input belongs to, and whether the history already has it."""

import hashlib
import json
import stat
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from shaftwise.diagnostics import Message
from shaftwise.errors import ReadError, warn
from shaftwise.formatting import to_builtin
from shaftwise.io.entry import Entry
from shaftwise.monitoring.history.store import MeasurementKey, Store
from shaftwise.monitoring.history.times import find_time_in_name
from shaftwise.monitoring.outputs import stat_or_none

MACHINE_FROM_DIRECTORY = Message(
    "machine_from_directory",
    "Recordings without a machine are named after their directories, as MACHINE/ or "
    "MACHINE/POINT/. Each point needs its own name: set `machine` and `point`, or use a manifest.",
)
TIME_FROM_FILE = Message(
    "time_from_file",
    "Recordings without a time, in a manifest or in their names, are dated by the file's "
    "modification time. Set `time`, or use a manifest with a 'time' column.",
)
RECORDING_NOT_READABLE = Message("recording_not_readable", "{file} cannot be read: {reason}.")
OPTIONS_CHANGED = Message(
    "options_changed",
    "Stored recordings whose options have changed are analysed again, and their results replaced.",
)
ARCHIVED_OPTIONS_CHANGED = Message(
    "archived_options_changed",
    "Stored recordings whose files are absent keep their results, although their options have "
    "changed. Restore the files to analyse them again.",
)
SAME_CONTENT = Message(
    "same_content",
    "{file} has the same content as this point's measurement of {time}. Both are kept; remove "
    "the one whose time is wrong.",
)


def assign_location(
    entry: Entry, input_directories: Sequence[Path], machine: str | None, point: str | None
) -> Entry:
    """Return the entry with a machine: its own, else `machine`, else its directory's name."""
    if not entry.machine:
        # Outside a manifest, the label is only a directory's name.
        is_listed = entry.file != str(entry.path)
        entry = replace(entry, label=entry.label if is_listed or entry.time else None)
    machine, point = entry.machine or machine, entry.point or point
    root = next((path for path in input_directories if entry.path.is_relative_to(path)), None)
    names = list(entry.path.parent.relative_to(root).parts) if root else []
    if entry.machine:
        names = []
    elif not machine:
        warn(MACHINE_FROM_DIRECTORY())
        machine = names.pop(0) if names else entry.path.absolute().parent.name or "machine"
    point = point or next(iter(names), None)
    if not point and "channels" in entry.options and "plant" not in entry.options:
        # Rows that select different channels are different sensors, which share no baseline.
        point = ", ".join(_list_channels(entry.options["channels"]))
    return replace(entry, machine=to_builtin(machine), point=to_builtin(point))


def identify_measurement(
    entry: Entry, default_time: datetime | None, store: Store
) -> tuple[MeasurementKey, bool]:
    """Compute an entry's key, and find out whether the history has it with the same options.

    A manifest may go on listing a stored recording whose file has been archived.

    Raises:
        ShaftwiseError: The recording cannot be read, or the entry or its options are invalid.
    """
    measuring_point = entry.get_measuring_point()
    read_options = to_builtin(entry.get_read_options())
    channels = _list_channels(read_options.pop("channels", None))
    span_s = [float(read_options.pop(name, None) or 0) for name in ("start_s", "stop_s")]
    selection = json.dumps([channels, *span_s])
    references = [
        Path(reference).name if isinstance(reference, str | Path) else None
        for reference in (measuring_point.baseline, measuring_point.slow_roll)
    ]
    options = [
        read_options,
        *(measuring_point.machine.to_dict(), measuring_point.nominal_rpm),
        *(measuring_point.interval_days, references, entry.label),
    ]
    text = json.dumps(to_builtin(options), sort_keys=True)
    options_hash = hashlib.sha256(text.encode()).hexdigest()[:16]

    location = (entry.machine or "", entry.point or "")
    time = entry.time or default_time or find_time_in_name(entry.path.name)
    if time and not stat_or_none(entry.path):
        file = to_builtin(entry.file)
        if archived := store.find_key_by_file(*location, file=file, time=time, selection=selection):
            if archived.options_hash != options_hash:
                warn(ARCHIVED_OPTIONS_CHANGED())
            return archived, True
    content_hash, modification_time = _inspect_file(entry)
    stored_keys = store.find_keys(*location, content_hash)
    stored_keys = [key for key in stored_keys if key.selection == selection]
    if time is None and stored_keys:
        time = min(key.time for key in stored_keys)
    elif time is None:
        warn(TIME_FROM_FILE())
        time = modification_time
    elif stored_keys and all(key.time != time for key in stored_keys):
        warn(SAME_CONTENT(file=entry.file, time=stored_keys[0].time.isoformat(" ")))
    key = MeasurementKey(time, content_hash, selection, options_hash)
    if key not in stored_keys and any(stored.time == time for stored in stored_keys):
        warn(OPTIONS_CHANGED())
    return key, key in stored_keys


def _list_channels(channels: Any) -> list[str]:
    if channels is None:
        return []
    return [str(name) for name in ([channels] if isinstance(channels, str | int) else channels)]


def _inspect_file(entry: Entry) -> tuple[str, datetime]:
    """Return a recording's SHA-256 and its modification time."""
    try:
        file_stat = entry.path.stat()
        if not stat.S_ISREG(file_stat.st_mode):
            raise ValueError("it is not a regular file")
        with entry.path.open("rb") as file:
            content_hash = hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise ReadError(RECORDING_NOT_READABLE(file=entry.file, reason=reason)) from error
    return content_hash, datetime.fromtimestamp(file_stat.st_mtime, UTC).replace(tzinfo=None)

"""Reading and writing a history's rows, and keeping the derived alarms consistent with them."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from shaftwise.monitoring.history.alarms import AlarmTracker, PointCondition
from shaftwise.monitoring.history.database import CorruptValueError, write_transaction
from shaftwise.monitoring.history.parameters import ALARM_VERSION
from shaftwise.monitoring.history.records import (
    ALARMS,
    Alarm,
    CompactSpectrum,
    Event,
    Indicator,
    Measurement,
)
from shaftwise.names import normalize_name
from shaftwise.status import STATUSES

VALUE_DTYPE = "<f4"
# The stored order of an indicator's fields. It is part of the schema.
_INDICATOR_FIELDS = (
    *("name", "channel", "kind", "label", "unit", "bandwidth_hz"),
    *("fault", "component", "alert", "danger"),
)
_SCALAR_COLUMNS = (
    *("file", "content_hash", "label", "rpm", "duration_s", "status", "severity", "zone"),
    *("limit_reached", "interval_days"),
)
_JSON_COLUMNS = ("findings", "cautions", "options")
_FINDING_KEYS = {"fault", "component", "severity", "strength", "evidence", "action"}


class Point(NamedTuple):
    """A measuring point, with the names under which it was first added."""

    id: int
    machine: str
    point: str


class MeasurementKey(NamedTuple):
    """What identifies a measurement within its point, and what it was analysed with."""

    time: datetime
    content_hash: str
    selection: str
    options_hash: str


class Addition(NamedTuple):
    """A measurement to store, with its location and spectra."""

    machine: str
    point: str
    key: MeasurementKey
    measurement: Measurement
    spectra: Sequence[CompactSpectrum]


class StoredMeasurement(NamedTuple):
    """A measurement with its row id, and its point's alarm at that time."""

    id: int
    measurement: Measurement
    alarm: Alarm
    alarm_fault: str | None


class Store:
    """The rows of one open history. Every method that writes is one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._layouts: dict[int, list[Indicator]] = {}

    def list_points(self, machine: str | None = None) -> list[Point]:
        """List the points of one machine, or of all."""
        condition, parameters = (
            ("", ()) if machine is None else ("WHERE machine_key = ?", (normalize_name(machine),))
        )
        rows = self._execute(f"SELECT id, machine, point FROM point {condition}", *parameters)
        return [Point(*row) for row in rows]

    def iterate_conditions(self) -> Iterator[tuple[Point, PointCondition]]:
        """Yield every point's present condition. No measurement is read."""
        query = "SELECT id, machine, point, condition FROM point WHERE condition IS NOT NULL"
        for *point, condition in self._execute(query).fetchall():
            with _report_decode_errors("a point's condition"):
                decoded = PointCondition(**json.loads(condition))
                for time in filter(None, (decoded.time, *decoded.valid_times)):
                    _parse_time(time)
                if decoded.alarm not in ALARMS or decoded.status not in (None, *STATUSES):
                    raise ValueError("The alarm or the status is unknown.")
            yield Point(*point), decoded

    def find_keys(self, machine: str, point: str, content_hash: str) -> list[MeasurementKey]:
        """Find the measurements of a point that were made from a file with this content."""
        rows = self._execute(
            "SELECT time, content_hash, selection, options_hash FROM measurement "
            "INDEXED BY measurement_content WHERE point_id = ? AND content_hash = ?",
            self._find_point_id(machine, point),
            content_hash,
        )
        return [MeasurementKey(_parse_time(time), *others) for time, *others in rows]

    def find_key_by_file(
        self, machine: str, point: str, *, file: str, time: datetime, selection: str
    ) -> MeasurementKey | None:
        """Find the measurement of a point that was added under this file name and time."""
        row = self._execute(
            "SELECT content_hash, options_hash FROM measurement "
            "WHERE point_id = ? AND time = ? AND selection = ? AND file = ?",
            *(self._find_point_id(machine, point), _format_time(time), selection, file),
        ).fetchone()
        return row and MeasurementKey(time, row["content_hash"], selection, row["options_hash"])

    def get_measurement(
        self, machine: str, point: str, key: MeasurementKey
    ) -> StoredMeasurement | None:
        """Return one measurement, if it is stored."""
        row = self._execute(
            "SELECT * FROM measurement "
            "WHERE point_id = ? AND time = ? AND content_hash = ? AND selection = ?",
            *(self._find_point_id(machine, point), _format_time(key.time)),
            *(key.content_hash, key.selection),
        ).fetchone()
        return row and self._decode_measurement(row)

    def list_measurements(self, point_id: int) -> list[StoredMeasurement]:
        """List a point's measurements in time order, with ties broken by content."""
        rows = self._execute(
            "SELECT * FROM measurement WHERE point_id = ? ORDER BY time, content_hash, selection",
            point_id,
        )
        return [self._decode_measurement(row) for row in rows.fetchall()]

    def get_latest_time(self, point_id: int, until: datetime = datetime.max) -> datetime | None:
        """Return the time of a point's latest measurement up to `until`."""
        query = "SELECT max(time) FROM measurement WHERE point_id = ? AND time <= ?"
        (time,) = self._execute(query, point_id, _format_time(until)).fetchone()
        return time and _parse_time(time)

    def list_spectra(self, measurement_id: int) -> list[CompactSpectrum]:
        """List a measurement's compact spectra."""
        query = "SELECT channel, kind, unit, levels FROM spectrum WHERE measurement_id = ?"
        return [CompactSpectrum(*row) for row in self._execute(query, measurement_id)]

    def list_events(self, point_id: int) -> list[Event]:
        """List the events of a point and of its whole machine, in the order of recording."""
        rows = self._execute(
            "SELECT kind, time, since, label, note, event.point_key, point FROM point "
            "JOIN event USING (machine_key) WHERE point.id = ? "
            "AND (event.point_key IS NULL OR event.point_key = point.point_key) ORDER BY event.id",
            point_id,
        )
        return [
            Event(
                kind=row["kind"],
                time=_parse_time(row["time"]),
                point=None if row["point_key"] is None else row["point"],
                label=row["label"],
                since=row["since"] and _parse_time(row["since"]),
                note=row["note"],
            )
            for row in rows
        ]

    def add_measurements(self, additions: Sequence[Addition]) -> None:
        """Store measurements, replacing those with the same keys.

        A point's latest measurement advances its alarm at once. Any other leaves the alarms out of
        date until `update_alarms`.
        """
        with write_transaction(self._connection):
            for addition in additions:
                self._add_measurement(addition)

    def remove_measurements(self, point_ids: Sequence[int], time: datetime | None) -> int:
        """Delete the points' measurements at `time`, or all of them. Return their number."""
        count = 0
        with write_transaction(self._connection):
            for point_id in point_ids:
                count += self._execute(
                    "DELETE FROM measurement WHERE point_id = ? AND time = coalesce(?, time)",
                    *(point_id, time and _format_time(time)),
                ).rowcount
                self._invalidate_alarms(point_id)
        return count

    def add_events(self, machine: str, events: Sequence[Event]) -> None:
        """Store events. The machine's alarms are out of date until `update_alarms`."""
        with write_transaction(self._connection):
            for event in events:
                self._insert(
                    "event",
                    machine_key=normalize_name(machine),
                    point_key=None if event.point is None else normalize_name(event.point),
                    kind=event.kind,
                    time=_format_time(event.time),
                    since=event.since and _format_time(event.since),
                    label=event.label,
                    note=event.note,
                )
            for point in self.list_points(machine):
                self._invalidate_alarms(point.id)

    def update_alarms(self) -> None:
        """Replay each point whose alarms are out of date, or are from another alarm version."""
        query = "SELECT id FROM point WHERE alarm_version != ?"
        for (point_id,) in self._execute(query, ALARM_VERSION).fetchall():
            with write_transaction(self._connection):
                self._replay_point(point_id)

    def _add_measurement(self, addition: Addition) -> None:
        machine, point, key, measurement, spectra = addition
        point_id = self._find_point_id(machine, point) or self._insert(
            "point",
            machine_key=normalize_name(machine),
            point_key=normalize_name(point),
            machine=machine,
            point=point,
        )
        tracker = self._load_tracker(point_id, before=key.time)
        assessment = tracker and tracker.apply_measurement(measurement)
        measurement_id = self._insert(
            "measurement",
            point_id=point_id,
            time=_format_time(key.time),
            selection=key.selection,
            options_hash=key.options_hash,
            **{name: getattr(measurement, name) for name in _SCALAR_COLUMNS},
            **{name: _encode_json(getattr(measurement, name)) for name in _JSON_COLUMNS},
            indicator_layout_id=self._get_layout_id(list(measurement.indicators)),
            indicator_values=np.array([*measurement.indicators.values()], VALUE_DTYPE).tobytes(),
            alarm=assessment and assessment.alarm,
            alarm_fault=assessment and assessment.fault,
        )
        for channel, kind, unit, levels in spectra:
            values = {"channel": channel, "kind": kind, "unit": unit, "levels": levels}
            self._insert("spectrum", measurement_id=measurement_id, **values)
        if tracker:
            self._save_tracker(point_id, tracker, key.time)
        else:
            self._invalidate_alarms(point_id)

    def _replay_point(self, point_id: int) -> None:
        stored, events = self.list_measurements(point_id), self.list_events(point_id)
        if not stored:
            self._execute("DELETE FROM tracker WHERE point_id = ?", point_id)
            self._execute("DELETE FROM point WHERE id = ?", point_id)
            return
        tracker = AlarmTracker()
        assessments = tracker.replay((row.measurement for row in stored), events)
        changes = [
            (assessment.alarm, assessment.fault, row.id)
            for assessment, row in zip(assessments, stored, strict=True)
            if (assessment.alarm, assessment.fault) != (row.alarm, row.alarm_fault)
        ]
        self._connection.executemany(
            "UPDATE measurement SET alarm = ?, alarm_fault = ? WHERE id = ?", changes
        )
        time = max([stored[-1].measurement.time, *(event.time for event in events)])
        self._save_tracker(point_id, tracker, time)

    def _load_tracker(self, point_id: int, *, before: datetime) -> AlarmTracker | None:
        """Return the point's state, if it is up to date and includes nothing from `before` on."""
        row = self._execute(
            "SELECT state FROM tracker JOIN point ON id = point_id "
            "WHERE id = ? AND alarm_version = ? AND time < ?",
            *(point_id, ALARM_VERSION, _format_time(before)),
        ).fetchone()
        with _report_decode_errors("a point's alarm state"):
            return row and AlarmTracker.from_dict(json.loads(row["state"]))

    def _save_tracker(self, point_id: int, tracker: AlarmTracker, time: datetime) -> None:
        state = tracker.to_dict()
        self._insert(
            "tracker", point_id=point_id, time=_format_time(time), state=_encode_json(state)
        )
        self._execute(
            "UPDATE point SET alarm_version = ?, condition = ? WHERE id = ?",
            *(ALARM_VERSION, _encode_json(state["condition"]), point_id),
        )

    def _invalidate_alarms(self, point_id: int) -> None:
        self._execute("UPDATE point SET alarm_version = 0 WHERE id = ?", point_id)

    def _find_point_id(self, machine: str, point: str) -> int | None:
        query = "SELECT id FROM point WHERE machine_key = ? AND point_key = ?"
        row = self._execute(query, normalize_name(machine), normalize_name(point)).fetchone()
        return row and int(row["id"])

    def _get_layout_id(self, indicators: Sequence[Indicator]) -> int:
        text = _encode_json(
            [[getattr(indicator, name) for name in _INDICATOR_FIELDS] for indicator in indicators]
        )
        row = self._execute("SELECT id FROM indicator_layout WHERE indicators = ?", text).fetchone()
        return int(row["id"]) if row else self._insert("indicator_layout", indicators=text)

    def _get_layout(self, layout_id: int) -> list[Indicator]:
        if layout_id not in self._layouts:
            query = "SELECT indicators FROM indicator_layout WHERE id = ?"
            self._layouts[layout_id] = [
                Indicator(**dict(zip(_INDICATOR_FIELDS, values, strict=True)))
                for values in json.loads(self._execute(query, layout_id).fetchone()[0])
            ]
        return self._layouts[layout_id]

    def _decode_measurement(self, row: sqlite3.Row) -> StoredMeasurement:
        with _report_decode_errors(f"measurement {row['id']}"):
            values = np.frombuffer(row["indicator_values"], VALUE_DTYPE).tolist()
            if not all(0 < value < np.inf for value in values):
                raise ValueError("An indicator is not positive and finite.")
            layout = self._get_layout(row["indicator_layout_id"])
            measurement = Measurement(
                time=_parse_time(row["time"]),
                indicators=dict(zip(layout, values, strict=True)),
                **{name: row[name] for name in _SCALAR_COLUMNS},
                **{name: json.loads(row[name]) for name in _JSON_COLUMNS},
            )
            if not all(_FINDING_KEYS.issubset(finding) for finding in measurement.findings):
                raise ValueError("A finding lacks a required key.")
        return StoredMeasurement(row["id"], measurement, row["alarm"], row["alarm_fault"])

    def _insert(self, table: str, **values: Any) -> int:
        placeholders = ", ".join(["?"] * len(values))
        query = f"REPLACE INTO {table} ({', '.join(values)}) VALUES ({placeholders})"
        return self._execute(query, *values.values()).lastrowid or 0

    def _execute(self, query: str, *parameters: Any) -> sqlite3.Cursor:
        return self._connection.execute(query, parameters)


@contextmanager
def _report_decode_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        raise CorruptValueError(f"{subject} cannot be decoded") from error


def _encode_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _format_time(time: datetime) -> str:
    return time.isoformat(timespec="microseconds")


def _parse_time(text: str) -> datetime:
    with _report_decode_errors("a time"):
        time = datetime.fromisoformat(text)
        if time.tzinfo:
            raise ValueError("Stored times must be naive.")
        return time

"""A point's measurements as rows of the history table, and as rows of a training manifest."""

from collections.abc import Iterator, Sequence

from shaftwise.monitoring.history.records import Event, Measurement
from shaftwise.monitoring.history.store import Point, StoredMeasurement
from shaftwise.options.read import ReadOptions
from shaftwise.options.spec import get_option_specs
from shaftwise.results import Row

MEASUREMENT_COLUMNS = (
    *("file", "machine", "point", "time", "status", "alarm", "fault", "finding", "severity"),
    *("zone", "rpm", "level_rms", "peak", "envelope_rms", "unit", "velocity_rms_mm_s", "label"),
    *("events", "content_hash"),
)


def iterate_measurement_rows(
    point: Point, stored: Sequence[StoredMeasurement], events: Sequence[Event]
) -> Iterator[Row]:
    """Yield a row for each measurement. Its levels are those of the channel with the most."""
    for index, row in enumerate(stored):
        measurement = row.measurement
        next_time = stored[index + 1].measurement.time if index + 1 < len(stored) else None
        unit = next((indicator.unit for indicator in measurement.indicators), None)
        yield {
            "file": measurement.file,
            "machine": point.machine,
            "point": point.point or None,
            "time": measurement.time.isoformat(),
            "status": measurement.status,
            "alarm": row.alarm,
            "fault": row.alarm_fault or measurement.fault,
            "finding": measurement.fault,
            "severity": round(measurement.severity, 3) or None,
            "zone": measurement.zone,
            "rpm": measurement.rpm,
            "level_rms": _get_max_value(measurement, "rms", unit),
            "peak": _get_max_value(measurement, "peak", unit),
            "envelope_rms": _get_max_value(measurement, "envelope_rms", unit),
            "unit": unit,
            "velocity_rms_mm_s": _get_max_value(measurement, "velocity_rms", "mm/s"),
            "label": get_label(measurement, events),
            "events": [
                event.kind
                for event in events
                if measurement.time <= event.time and (next_time is None or event.time < next_time)
            ],
            "content_hash": measurement.content_hash,
        }


def iterate_manifest_rows(
    point: Point, stored: Sequence[StoredMeasurement], events: Sequence[Event]
) -> Iterator[Row]:
    """Yield a manifest row, with the original options, for each valid labelled measurement."""
    specs = get_option_specs(ReadOptions)
    for measurement in (row.measurement for row in stored):
        if measurement.is_valid and (label := get_label(measurement, events)):
            options = dict(measurement.options)
            row = {
                "file": options.pop("path"),
                "label": label,
                "machine": point.machine,
                "point": point.point or None,
                "time": measurement.time.isoformat(),
            }
            for keyword, value in options.items():
                column = (keyword in specs and specs[keyword].external_name) or keyword
                separator = "," if keyword in ("teeth", "probe_angles") else "|"
                row[column] = separator.join(map(str, value)) if isinstance(value, list) else value
            yield row


def get_label(measurement: Measurement, events: Sequence[Event]) -> str | None:
    """Return the label of the last recorded event that covers a measurement, or else its own."""
    labels = (
        event.label
        for event in reversed(events)
        if event.kind == "label" and (event.since or event.time) <= measurement.time <= event.time
    )
    return next(labels, measurement.label)


def _get_max_value(measurement: Measurement, name: str, unit: str | None) -> float | None:
    values = (
        float(f"{value:.6g}")
        for indicator, value in measurement.indicators.items()
        if indicator.name == name and indicator.unit == unit
    )
    return max(values, default=None)

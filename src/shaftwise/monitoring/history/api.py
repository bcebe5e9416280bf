"""`open_history`, and the operations on a history."""

import difflib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError
from shaftwise.files import PathLike
from shaftwise.formatting import to_builtin
from shaftwise.monitoring.history.alarms import AlarmTracker
from shaftwise.monitoring.history.database import connect_database
from shaftwise.monitoring.history.records import EVENT_KINDS, Event, EventKind
from shaftwise.monitoring.history.store import Point, Store
from shaftwise.monitoring.history.tables import iterate_manifest_rows, iterate_measurement_rows
from shaftwise.monitoring.history.times import TimeLike, parse_time
from shaftwise.monitoring.history.trend import Trend, select_spectrum_indices
from shaftwise.monitoring.history.work_list import build_work_list
from shaftwise.names import get_natural_sort_key, normalize_name
from shaftwise.options.fleet import FleetOptions
from shaftwise.results import Row

if TYPE_CHECKING:
    from shaftwise.monitoring.result import FleetResult
    from shaftwise.monitoring.runner import Inputs, Progress

MAX_LISTED_NAMES = 8
# A local time that is taken for UTC can be this far ahead of the clock.
MAX_TIME_ZONE_OFFSET = timedelta(hours=14)

UNKNOWN_HISTORY_NAME = Message(
    "unknown_history_name", "{path} has no {kind} {name!r}. Choose from {choices}."
)
POINT_REQUIRED = Message(
    "point_required", "The machine {machine!r} has several points. Set `point` to one of {choices}."
)
UNKNOWN_EVENT_KIND = Message(
    "unknown_event_kind",
    "{kind!r} is neither an event nor the name of a fault. Choose from {choices}.",
)
LABEL_MISMATCH = Message(
    "event_label_mismatch", "The event 'label' needs `label`. Only it takes `label` and `since`."
)
EVENT_IN_FUTURE = Message(
    "event_in_future", "`time={time}` is in the future. Record an event once it has happened."
)
NO_MEASUREMENT_IN_RANGE = Message(
    "no_measurement_in_range", "The machine {machine!r} has no measurement {range}."
)


def open_history(path: PathLike, *, create: bool = True) -> History:
    """Open the history of a plant.

    Args:
        path: An SQLite file.
        create: Whether to create an empty history if there is no file.

    Raises:
        ReadError: The file is no history, is damaged, is from a newer shaftwise, or is missing
            although `create` is False.
        WriteError: The file cannot be created.
    """
    with connect_database(Path(path), create=create):
        return History(Path(path))


@dataclass(frozen=True)
class History:
    """The measurements, alarms and events of a plant's machines. Get one from `open_history`.

    The file is open only during a call, so nothing needs closing, and several processes may share
    it. Machine and point names are matched in any letter case. All times are in UTC. Every method
    raises `ReadError` for a damaged file, and `WriteError` for one that cannot be written.
    """

    path: Path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def add_recordings(
        self,
        inputs: "Inputs",  # noqa: UP037 - `inspect.signature` cannot resolve the name.
        *,
        machine: str | None = None,
        point: str | None = None,
        time: TimeLike | None = None,
        progress: "Progress | None" = None,  # noqa: UP037
        **options: Unpack[FleetOptions],
    ) -> "FleetResult":  # noqa: UP037
        """Analyse the recordings that the history lacks, and store the results.

        A recording that is already stored is analysed again only if its options have changed.

        Args:
            inputs: One or more recordings, directories and manifests.
            machine: The machine of the inputs that name none. By default, their directory.
            point: The measuring point of the inputs that name none.
            time: The time of the inputs that state none. The default is a date in the file's name,
                or else its modification time.
            progress: Called with a stage's name, the number of recordings done, and their total.
            options: The keywords of `read` and `analyze`, and `jobs` or `scheduler`.

        Returns:
            A row for each input, with `added`, `status`, `alarm` and `fault`. An input that cannot
            be analysed has the status "failed", and is not stored.

        Raises:
            UsageError: An option is unknown or invalid.
            ReadError: A manifest is invalid, or there is no recording.
        """
        # The other methods do without the analysis, whose import takes most of their time.
        from shaftwise.monitoring.history.adding import add_entries, collect_history_entries

        default_time = None if time is None else parse_time(time, "time")
        entries, run_options = collect_history_entries(self.path, inputs, machine, point, options)
        with self._open_store() as store:
            return add_entries(
                store, entries, default_time=default_time, progress=progress, **run_options
            )

    def get_work_list(self, *, time: TimeLike | None = None) -> list[Row]:
        """Return a row for each machine, the most urgent first. No measurement is read.

        Args:
            time: The time at which `overdue` is decided. The default is now.

        Returns:
            Rows with the keys of `work_list.WORK_LIST_COLUMNS`.
        """
        now = parse_time(datetime.now(UTC) if time is None else time, "time")
        with self._open_store() as store:
            return build_work_list(store.iterate_conditions(), now)

    def list_points(
        self, machine: str | None = None, point: str | None = None
    ) -> list[tuple[str, str]]:
        """List the machine and point names, optionally of one machine or one point name only.

        Raises:
            UsageError: The history has no such machine or point.
        """
        with self._open_store() as store:
            return [
                (item.machine, item.point) for item in self._select_points(store, machine, point)
            ]

    def iterate_measurements(
        self, machine: str | None = None, point: str | None = None
    ) -> Iterator[Row]:
        """Yield a row for each measurement, by machine, point and time.

        Yields:
            Rows with the keys of `tables.MEASUREMENT_COLUMNS`.

        Raises:
            UsageError: The history has no such machine or point.
        """
        with self._open_store() as store:
            for item in self._select_points(store, machine, point):
                stored, events = store.list_measurements(item.id), store.list_events(item.id)
                yield from iterate_measurement_rows(item, stored, events)

    def get_measurements(self, machine: str | None = None, point: str | None = None) -> list[Row]:
        """Return the rows of `iterate_measurements` as a list."""
        return list(self.iterate_measurements(machine, point))

    def get_trend(self, machine: str, point: str | None = None) -> Trend:
        """Return one point's indicators against time, with their limits, alarms and events.

        Args:
            machine: The machine's name.
            point: The point's name. It may be omitted if the machine has only one.

        Raises:
            UsageError: A name is unknown, or `point` is needed to choose among several.
        """
        with self._open_store() as store:
            selected, *others = self._select_points(store, machine, point)
            if others:
                choices = [repr(item.point) for item in (selected, *others)]
                raise UsageError(POINT_REQUIRED(machine=machine, choices=choices))
            stored, events = store.list_measurements(selected.id), store.list_events(selected.id)
            assessments = list(AlarmTracker().replay((row.measurement for row in stored), events))
            spectra = {
                index: store.list_spectra(stored[index].id)
                for index in select_spectrum_indices(assessments)
            }
        return Trend(selected.machine, selected.point, assessments, events, spectra)

    def record_event(
        self,
        machine: str,
        kind: EventKind | str,
        *,
        point: str | None = None,
        time: TimeLike | None = None,
        label: str | None = None,
        since: TimeLike | None = None,
        note: str = "",
    ) -> Event:
        """Record an acknowledgement, a repair or a corrected label.

        Args:
            machine: The machine's name.
            kind: "acknowledge" marks the alarm as seen, so that it clears sooner once the levels
                are normal. "repair" clears it and starts a new baseline. "label" labels
                measurements for `get_training_manifest`. "normal", "healthy" or a fault's name is
                a "label" event with that label.
            point: The point that the event concerns. The default is every point of the machine.
            time: When it happened. It takes effect after the measurements up to that time. The
                default is the time of the latest measurement, so that none added later is hidden.
            label: The class label, for "label".
            since: The start of the labelled period. By default only each point's last measurement
                up to `time` is labelled.
            note: Free text.

        Returns:
            The event, with its time.

        Raises:
            UsageError: A name or an argument is invalid, `time` is in the future, or there is no
                measurement to label.
        """
        kind, label = _resolve_event_kind(kind, label)
        label = to_builtin(label and str(label).strip())
        if (kind == "label") != bool(label) or (since is not None and kind != "label"):
            raise UsageError(LABEL_MISMATCH())
        with self._open_store() as store:
            points = self._select_points(store, machine, point)
            until = datetime.max if time is None else parse_time(time, "time")
            latest_times = {item: store.get_latest_time(item.id, until) for item in points}
            latest_time = max(filter(None, latest_times.values()), default=None)
            event = Event(
                kind=kind,
                time=latest_time if time is None and latest_time else until,
                point=None if point is None else points[0].point,
                label=label,
                since=None if since is None else parse_time(since, "since"),
                note=to_builtin(note or ""),
            )
            # It would stay last in time order, and so hide every alarm until then. Only a history
            # that is itself dated in the future, as a simulated one may be, can have such an event.
            now = parse_time(datetime.now(UTC) + MAX_TIME_ZONE_OFFSET, "time")
            if kind != "label" and (latest_time or now) <= now < event.time:
                raise UsageError(EVENT_IN_FUTURE(time=time))
            if kind == "label" and (not latest_time or latest_time < (event.since or latest_time)):
                period = f"from {event.since} to" if event.since else "up to"
                raise UsageError(
                    NO_MEASUREMENT_IN_RANGE(machine=machine, range=f"{period} {event.time}")
                )
            events = [event]
            if kind == "label" and since is None:
                events = [
                    replace(event, point=item.point, time=item_time)
                    for item, item_time in latest_times.items()
                    if item_time
                ]
            store.add_events(machine, events)
            store.update_alarms()
        return event

    def remove_measurements(
        self, machine: str, point: str | None = None, *, time: TimeLike | None = None
    ) -> int:
        """Delete measurements that were added under a wrong name or time, and update the alarms.

        Args:
            machine: The machine's name.
            point: The point's name. The default is every point of the machine.
            time: The exact time of the measurements. The default is all times.

        Returns:
            The number of measurements deleted.

        Raises:
            UsageError: A name is unknown, or no measurement has this time.
        """
        exact_time = None if time is None else parse_time(time, "time")
        with self._open_store() as store:
            point_ids = [item.id for item in self._select_points(store, machine, point)]
            count = store.remove_measurements(point_ids, exact_time)
            store.update_alarms()
        if not count:
            raise UsageError(NO_MEASUREMENT_IN_RANGE(machine=machine, range=f"at {exact_time}"))
        return count

    def get_training_manifest(
        self, machine: str | None = None, point: str | None = None
    ) -> list[Row]:
        """Return the labelled measurements as the rows of a manifest for `train`.

        Raises:
            UsageError: The history has no such machine or point.
        """
        rows: list[Row] = []
        with self._open_store() as store:
            for item in self._select_points(store, machine, point):
                stored, events = store.list_measurements(item.id), store.list_events(item.id)
                rows += iterate_manifest_rows(item, stored, events)
        return rows

    @contextmanager
    def _open_store(self) -> Iterator[Store]:
        with connect_database(self.path) as connection:
            store = Store(connection)
            # An interrupted run, or another release, may have left alarms out of date.
            store.update_alarms()
            yield store

    def _select_points(self, store: Store, machine: str | None, point: str | None) -> list[Point]:
        points = store.list_points(to_builtin(machine))
        if machine is not None and not points:
            self._raise_unknown("machine", machine, [item.machine for item in store.list_points()])
        if point is not None:
            names = [item.point for item in points]
            key = normalize_name(to_builtin(point))
            points = [item for item in points if normalize_name(item.point) == key]
            if not points:
                self._raise_unknown("point", point, names)
        return sorted(
            points,
            key=lambda item: (get_natural_sort_key(item.machine), get_natural_sort_key(item.point)),
        )

    def _raise_unknown(self, kind: str, name: str, names: Sequence[str]) -> None:
        names = sorted(set(names), key=get_natural_sort_key)
        choices = difflib.get_close_matches(name, names) or names[:MAX_LISTED_NAMES]
        raise UsageError(
            UNKNOWN_HISTORY_NAME(
                path=str(self.path),
                kind=kind,
                name=name,
                choices=[repr(choice) for choice in choices] or "none: it is empty",
            )
        )


def _resolve_event_kind(kind: str, label: str | None) -> tuple[EventKind, str | None]:
    """Return the kind and the label. Only a known class can stand for a kind, unlike a typo."""
    for event_kind in EVENT_KINDS:
        if kind == event_kind:
            return event_kind, label
    from shaftwise.classification.labels import HEALTHY_LABELS
    from shaftwise.rules.registry import RULES

    known_labels = {*HEALTHY_LABELS, *(fault for rule in RULES for fault in rule.faults)}
    if label is None and kind in known_labels:
        return "label", kind
    raise UsageError(UNKNOWN_EVENT_KIND(kind=kind, choices=EVENT_KINDS))

"""One input to a command: a file, and what is known about it before it is read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.errors import ReadError, UsageError
from shaftwise.io.reading import RecordingReader, read
from shaftwise.options.read import ReadOptions
from shaftwise.options.spec import select_options
from shaftwise.recording import Recording

if TYPE_CHECKING:
    from shaftwise.machine.description import Machine
    from shaftwise.machine.plant import MeasuringPoint

INVALID_MACHINE = Message("invalid_machine_description", "{file}: {cause}")

# These describe one recording, so a reference recording of the same sensor does not inherit them.
_RECORDING_KEYWORDS = ("rpm", "start_s", "stop_s", "baseline", "slow_roll")


@dataclass(frozen=True)
class Entry:
    """A row of a manifest, or a file that was named directly or found in a directory.

    Attributes:
        path: The path of the recording.
        file: The path as the user wrote it.
        label: The class label.
        condition: The name of the operating condition.
        machine: The name of the machine or specimen.
        point: The name of the measuring point.
        time: The time of the measurement, naive. A time with a zone is converted to UTC.
        options: Read and machine options by keyword, and `baseline`. From a manifest, machine
            options are the cell's text, and options that name a file are paths.
        extra_columns: The cells of all other columns, by normalized heading.
        error: Why the row is invalid. The methods raise it, so it fails this entry only.
    """

    path: Path
    file: str
    label: str | None = None
    condition: str | None = None
    machine: str | None = None
    point: str | None = None
    time: datetime | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    extra_columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    error: Diagnostic | None = None

    @property
    def time_utc(self) -> datetime | None:
        """The time of the measurement as an aware time. A time with no zone counts as UTC."""
        return self.time and self.time.replace(tzinfo=UTC)

    # The two types are quoted, or `inspect.signature` would fail on names that are not imported.
    def get_measuring_point(self) -> "MeasuringPoint":  # noqa: UP037
        """Resolve the options against the plant file, if there is one.

        Raises:
            ReadError: The manifest row is invalid.
            UsageError: A machine option is invalid, or the plant file lacks the point.
        """
        from shaftwise.machine.plant import resolve_point

        self._raise_row_error()
        try:
            return resolve_point(self.options, machine=self.machine, point=self.point)
        except UsageError as error:
            cause = error.diagnostic or str(error)
            raise UsageError(INVALID_MACHINE(file=self.file, cause=cause)) from error

    def get_machine(self) -> "Machine":  # noqa: UP037
        """Return the machine that the options and the plant file describe."""
        return self.get_measuring_point().machine

    def get_read_options(self, **overrides: Unpack[ReadOptions]) -> ReadOptions:
        """Return the keywords for `read`: `overrides`, else the entry's, else the plant's."""
        self._raise_row_error()
        options = self.get_measuring_point().read_options if self._has_plant else self.options
        explicit = {keyword: value for keyword, value in overrides.items() if value is not None}
        return cast("ReadOptions", select_options(options, ReadOptions) | explicit)

    def open(self, **overrides: Unpack[ReadOptions]) -> RecordingReader:
        """Open the recording. The plant's nominal speed applies if it has none of its own."""
        reader = RecordingReader(self.path, **self.get_read_options(**overrides))
        if self._has_plant and reader.stated_rpm is None and not reader.has_tacho:
            reader.stated_rpm = self.get_measuring_point().nominal_rpm
        return reader

    def read(self, **overrides: Unpack[ReadOptions]) -> Recording:
        """Read the recording with its effective read options. See `shaftwise.read`."""
        recording = read(self.path, **self.get_read_options(**overrides))
        if not self._has_plant:
            return recording
        return self.get_measuring_point().apply_nominal_rpm(recording)

    def read_blocks(
        self, duration_s: float, **overrides: Unpack[ReadOptions]
    ) -> Iterator[Recording]:
        """Yield consecutive blocks of `duration_s`. The last is 0.5 to 1.5 times as long."""
        with self.open(**overrides) as reader:
            yield from reader.read_blocks(duration_s)

    def get_baseline_entry(self) -> Entry | None:
        """Return the entry for this point's baseline recording, if it has one."""
        path = self.options.get("baseline")
        if path is None and self._has_plant:
            path = self.get_measuring_point().baseline
        return None if path is None else self.create_reference_entry(Path(path))

    def create_reference_entry(self, path: Path) -> Entry:
        """Return an entry for another recording of the same sensors, such as a slow roll."""
        options = {
            keyword: value
            for keyword, value in self.options.items()
            if keyword not in _RECORDING_KEYWORDS
        }
        return replace(self, path=path, file=str(path), label=None, time=None, options=options)

    def get_input_paths(self) -> list[Path]:
        """Return the recording and every file that an option names."""
        return [self.path, *(value for value in self.options.values() if isinstance(value, Path))]

    def resolve_paths(self, directory: Path) -> Entry:
        """Return the entry with its relative paths joined to `directory`."""
        options = {
            keyword: directory / value if isinstance(value, Path) else value
            for keyword, value in self.options.items()
        }
        return replace(self, path=directory / self.path, options=options)

    @property
    def _has_plant(self) -> bool:
        return self.options.get("plant") is not None

    def _raise_row_error(self) -> None:
        if self.error:
            raise ReadError(self.error)

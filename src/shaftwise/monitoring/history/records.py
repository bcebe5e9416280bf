"""What a history stores: measurements with their indicators and spectra, and events."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from shaftwise.results import Row
from shaftwise.status import INVALID_STATUSES, Status

type Alarm = Literal["none", "attention", "danger"]
type EventKind = Literal["acknowledge", "repair", "label"]
type IndicatorKind = Literal["overall", "peak", "band", "line", "impacts", "envelope_line"]

ALARMS: tuple[Alarm, ...] = get_args(Alarm.__value__)
"""Every alarm state, in order of increasing urgency."""
EVENT_KINDS: tuple[EventKind, ...] = get_args(EventKind.__value__)


class Indicator(NamedTuple):
    """The definition of one trended quantity of one channel.

    Attributes:
        name: Its identifier, such as "velocity_rms", "1x" or "bpfo".
        channel: The channel's name, or "" for a point with one channel.
        kind: What it measures, which decides its weight in an alarm.
        label: Its name for display, with the amplitude convention.
        unit: The unit of its values.
        bandwidth_hz: The recording's bandwidth, if the value depends on it.
        fault: The fault that a rise of this indicator alone suggests.
        component: The part that generates it.
        alert: The lowest absolute alert limit, from the user or a standard.
        danger: The lowest absolute danger limit.
    """

    name: str
    channel: str
    kind: IndicatorKind
    label: str
    unit: str | None = None
    bandwidth_hz: float | None = None
    fault: str | None = None
    component: str | None = None
    alert: float | None = None
    danger: float | None = None

    @property
    def key(self) -> str:
        """An identifier that is equal only for indicators whose values are comparable."""
        return f"{self.name}|{self.unit or ''}|{self.bandwidth_hz or ''}|{self.channel}"

    @property
    def title(self) -> str:
        """`label`, with the channel if the point has several."""
        return f"{self.label}, channel {self.channel}" if self.channel else self.label


class CompactSpectrum(NamedTuple):
    """One channel's spectrum or envelope spectrum. See `spectra` for the format of `levels`."""

    channel: str
    kind: Literal["spectrum", "envelope"]
    unit: str | None
    levels: bytes


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """What is kept of one analysed recording.

    Attributes:
        time: When it was recorded, in UTC and naive.
        file: Its name as the user wrote it.
        content_hash: The SHA-256 of the file, in hexadecimal.
        rpm: The shaft speed, if it is known.
        duration_s: The length of the analysed segment.
        status: The status of this recording alone.
        severity: The severity of its analysis.
        zone: Its severity zone, where a standard applies.
        limit_reached: The highest absolute limit that one of its levels has reached.
        findings: Each finding's row with its `domain` and `marks`, the most severe first.
        cautions: The text of each diagnostic that affects the status, by code.
        indicators: The value of each indicator.
        interval_days: The plant file's time between measurements.
        label: The class label from the manifest.
        options: The absolute `path` and the options that the recording was read and analysed with.
    """

    time: datetime
    file: str = ""
    content_hash: str = ""
    rpm: float | None = None
    duration_s: float = math.inf
    status: Status = "healthy"
    severity: float = 0.0
    zone: str | None = None
    limit_reached: Alarm = "none"
    findings: Sequence[Row] = ()
    cautions: Mapping[str, str] = field(default_factory=dict)
    indicators: Mapping[Indicator, float] = field(default_factory=dict, repr=False)
    interval_days: float | None = None
    label: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def fault(self) -> str | None:
        """The fault of the most severe finding."""
        return self.findings[0]["fault"] if self.findings else None

    @property
    def is_valid(self) -> bool:
        """Whether it is a trustworthy measurement of a running machine."""
        return self.status not in INVALID_STATUSES


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that a person did. It takes effect after the measurements up to `time`.

    Attributes:
        kind: "acknowledge", "repair" or "label".
        time: When it happened, in UTC and naive.
        point: The point that it concerns, or None for the whole machine.
        label: The corrected class label.
        since: The time of the first measurement that `label` applies to.
        note: Free text.
    """

    kind: EventKind
    time: datetime
    point: str | None = None
    label: str | None = None
    since: datetime | None = None
    note: str = ""

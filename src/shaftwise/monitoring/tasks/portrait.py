"""`portrait` as a fleet task: from a manifest entry to its portraits and their table rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from shaftwise.diagnostics import Message
from shaftwise.errors import warn
from shaftwise.io.entry import Entry
from shaftwise.monitoring.task import Outcome, Task
from shaftwise.monitoring.tasks.analysis import analyze_entry
from shaftwise.phase.portraits import compute_portrait
from shaftwise.phase.result import Portrait
from shaftwise.phase.settings import PortraitSettings
from shaftwise.results import Row
from shaftwise.status import get_urgency

MAX_EMBEDDED_SAMPLES = 1 << 20
"""More samples add time and memory, but no detail to a figure."""

PORTRAIT_TRUNCATED = Message(
    "portrait_truncated",
    "The portrait of {file} covers {duration_s:.4g} s of its {total_s:.4g} s; the status covers "
    "all of it. Select another part with `start_s`.",
)


def create_portrait_task(
    settings: PortraitSettings,
    pairs: Sequence[tuple[int, int]] | None = None,
    *,
    include_nonlinear: bool = True,
) -> Task[list[Portrait]]:
    """Create the task. Without `include_nonlinear`, its rows omit the nonlinear measures."""
    return Task(
        "Portrait",
        compute=partial(compute_entry_portraits, settings, pairs),
        summarize=partial(summarize_portraits, include_nonlinear=include_nonlinear),
        settings=settings._asdict() | {"pairs": pairs},
        empty_row=dict.fromkeys(["channel", "dimension", "fault", "pair"]),
    )


def compute_entry_portraits(
    settings: PortraitSettings, pairs: Sequence[tuple[int, int]] | None, entry: Entry
) -> list[Portrait]:
    """Compute the portrait of each channel that an entry selects, or else of its first."""
    with entry.open() as reader:
        recording = reader.read(0, MAX_EMBEDDED_SAMPLES)
        reader.check_tacho(recording)
        total_s = reader.sample_count / recording.fs
    if total_s > recording.duration_s:
        warn(PORTRAIT_TRUNCATED(file=entry.file, duration_s=recording.duration_s, total_s=total_s))
    recording = entry.get_measuring_point().apply_nominal_rpm(recording)
    selection = entry.get_read_options().get("channels") or recording.channels[:1]
    channels = [selection] if isinstance(selection, str | int) else selection
    portraits = []
    for index, channel in enumerate(channels):
        channel_entry = replace(entry, options={**entry.options, "channels": [channel]})
        analyze_channel = partial(analyze_entry, channel_entry)
        portraits.append(compute_portrait(recording.pick(index), settings, pairs, analyze_channel))
    return portraits


def summarize_portraits(portraits: list[Portrait], *, include_nonlinear: bool) -> Outcome:
    """Convert an entry's portraits to table rows, one JSON object and terminal rows."""
    first, *others = (item.to_dict(include_nonlinear=include_nonlinear) for item in portraits)
    worst = max(portraits, key=lambda item: (get_urgency(item.status), item.severity))
    levels = worst.analysis.worst_levels if worst.analysis else None
    return Outcome(
        f"{worst.findings_summary}: {worst.summary}" if worst.fault else worst.summary,
        [
            portrait.to_row(include_nonlinear=include_nonlinear) | row
            for portrait in portraits
            for row in portrait.rows() or [{"pair": None}]
        ],
        status=worst.status,
        severity=worst.severity,
        note=" ".join(filter(None, (worst.reason, *worst.notes))),
        level_rms=levels.rms if levels else None,
        unit=levels.unit if levels else worst.unit,
        document=first | {"status": worst.status, "other_channels": others},
        display_rows=[row for portrait in portraits for row in _build_display_rows(portrait)],
    )


def _build_display_rows(portrait: Portrait) -> Iterator[Row]:
    summary, unit = portrait.findings_summary, f" {portrait.unit}" if portrait.unit else ""
    yield {"channel": portrait.channel, "status": portrait.status, "portrait": summary}
    lines = [portrait.reason] if portrait.reason else []
    settings = f"window {portrait.window}, decimation {portrait.decimation}"
    lines.append(
        f"{portrait.dimension} dimensions, {settings}" if portrait.dimension else portrait.summary
    )
    lines += [
        f"{pair.label}: {pair.amplitude:.3g}{unit} peak, {pair.share:.0%} of the power"
        for pair in portrait.pairs
    ]
    lines += [f"{name.lower()} {value}" for name, value in portrait.format_measures().items()]
    yield from ({"portrait": line} for line in (*lines, *portrait.notes))

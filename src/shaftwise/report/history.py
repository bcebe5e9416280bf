"""The report on a history: the work list, then each machine's trends, waterfalls and evidence."""

import textwrap
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from shaftwise.files import PathLike
from shaftwise.monitoring.history.api import History
from shaftwise.monitoring.history.evidence import convert_from_db, select_exceeded
from shaftwise.monitoring.history.times import TimeLike
from shaftwise.monitoring.history.trend import Trend, find_first_alarm_index, list_valid_indices
from shaftwise.monitoring.history.work_list import format_alarm_counts
from shaftwise.monitoring.outputs import check_outputs
from shaftwise.plot.history import SpectrumKind, plot_spectrum_change, plot_trend, plot_waterfall
from shaftwise.report.fleet import MAX_BODY_BYTES, get_machine_anchor, render_within_budget
from shaftwise.report.page import (
    STATUS_TONES,
    Block,
    Cell,
    Chart,
    Columns,
    Page,
    Section,
    Table,
    Text,
    Tiles,
    write_page,
)
from shaftwise.results import Row
from shaftwise.units import format_unit

# These bound the report's time, since each point is replayed to draw its limits.
MAX_MACHINE_COUNT = 20
MAX_POINTS_PER_MACHINE = 12
MAX_DEVIATION_ROWS = 6
MAX_COMPONENT_LENGTH = 32
WORK_LIST_ROW_BYTES = 600


def write_history_report(history: History, path: PathLike, *, time: TimeLike | None = None) -> None:
    """Write the work list and the most urgent machines' trends as one HTML file.

    No waveform is read.

    Args:
        history: From `open_history`.
        path: The .html file to write.
        time: The time at which `overdue` is decided. The default is now.

    Raises:
        UsageError: `path` does not end in .html, or is the history itself.
        WriteError: The file cannot be written.
    """
    check_outputs([history.path], report=Path(path))
    rows = history.get_work_list(time=time)
    sections, _ = render_within_budget(
        (
            _build_machine_section(history, row, is_folded=rank > 0)
            for rank, row in enumerate(islice(rows, MAX_MACHINE_COUNT))
        ),
        MAX_BODY_BYTES - WORK_LIST_ROW_BYTES * len(rows),
    )
    machine_blocks: list[Block] = list(sections.values())
    if len(sections) < len(rows):
        machine_blocks.append("The machines in better condition are omitted, to limit the size.")
    blocks = [
        _build_tiles(rows),
        Section("Work list", [Table([_build_row(row, sections) for row in rows])], "work-list"),
        Section("Machines", machine_blocks),
    ]
    summary = format_alarm_counts(rows)
    if rows and rows[0]["alarm"] != "none":
        summary += f" The most urgent is {rows[0]['machine']}: {_format_name(rows[0]['fault'])}."
    settings = {"history": history.path, "time": time}
    write_page(Page(f"Work list of {history.path.name}", summary, blocks, settings), path)


def _build_tiles(rows: Sequence[Row]) -> Tiles:
    alarms = Counter(row["alarm"] for row in rows)
    unconfirmed_count = sum(row["alarm"] == "none" and row["fault"] is not None for row in rows)
    counts = {
        "at danger level": (alarms["danger"], STATUS_TONES["danger"]),
        "needing attention": (alarms["attention"], STATUS_TONES["attention"]),
        "to confirm": (unconfirmed_count, STATUS_TONES["uncertain"]),
        "overdue": (sum(row["overdue"] for row in rows), STATUS_TONES["uncertain"]),
        "machines": (len(rows), None),
    }
    return Tiles(
        {label: Cell(count, tone if count else None) for label, (count, tone) in counts.items()}
    )


def _build_row(row: Row, anchors: Collection[str]) -> Row:
    anchor = get_machine_anchor(row["machine"])
    alarm = f"{row['alarm']}, acknowledged" if row["acknowledged"] else row["alarm"]
    is_normal = row["status"] == "healthy" and not row["fault"]
    component = textwrap.shorten(row["component"] or "", MAX_COMPONENT_LENGTH, placeholder="")
    return {
        "machine": Cell(row["machine"], link=anchor if anchor in anchors else None),
        "alarm": Cell(alarm, STATUS_TONES.get(row["alarm"])),
        "point": None if is_normal else row["point"],
        "fault": ", ".join(filter(None, (_format_name(row["fault"]), component))),
        "severity": row["severity"] and round(row["severity"], 2),
        "since": _format_date(row["first_alarm"]),
        "change": row["change"] and f"{row['change'] - 1:+.0%}",
        "measured": Cell(_format_date(row["last_measured"]), "warn" if row["overdue"] else None),
        "latest": _format_name(row["status"]),
        "action": row["action"],
    }


def _build_machine_section(history: History, row: Row, *, is_folded: bool) -> Section:
    names = [point for _, point in history.list_points(row["machine"])]
    names.sort(key=lambda name: name != (row["point"] or ""))
    blocks: list[Block] = []
    if row["other_points"]:
        others = ", ".join(row["other_points"])
        blocks.append(f"The likeliest source is {row['point']}. Also in alarm: {others}.")
    for rank, name in enumerate(names[:MAX_POINTS_PER_MACHINE]):
        trend = history.get_trend(row["machine"], name)
        alarm = trend.assessments[-1].alarm
        title = f"Point {name}" if name else "Measurements"
        tone = None if alarm == "none" else STATUS_TONES[alarm]
        blocks.append(
            Section(title, list(_iterate_point_blocks(trend)), folded=rank > 0, tone=tone)
        )
    if len(names) > MAX_POINTS_PER_MACHINE:
        blocks.append(f"{len(names) - MAX_POINTS_PER_MACHINE:,} more points are omitted.")
    headline = _format_name(row["fault"]) if row["alarm"] != "none" else "no alarm"
    return Section(
        f"{row['machine']}: {headline}",
        blocks,
        anchor=get_machine_anchor(row["machine"]),
        folded=is_folded,
        tone=STATUS_TONES.get(row["alarm"]),
    )


def _iterate_point_blocks(trend: Trend) -> Iterator[Block]:
    valid_indices = list_valid_indices(trend.assessments)
    latest = trend.assessments[-1].measurement
    if not latest.is_valid:
        cautions = " ".join(latest.cautions.values())
        yield Text(f"The latest recording, {latest.file}, is not used. {cautions}", "warn")
    if valid_indices:
        yield Chart(plot_trend(trend), "The learned limit depends on the speed.")
    if trend.events:
        yield Table(
            [
                {"time": f"{event.time:%Y-%m-%d %H:%M}", "event": event.kind}
                | {"label": event.label, "since": event.since, "note": event.note}
                for event in trend.events
            ],
            "Events",
        )
    if not valid_indices:
        return
    channel, kinds = _select_channel(trend, valid_indices[-1])
    if len(valid_indices) > 1:
        of_channel = f" of channel {channel}" if channel else ""
        charts = [Chart(plot_waterfall(trend, channel, kind)) for kind in kinds]
        yield Section(f"Waterfall{of_channel}", [Columns(charts)])
    first_alarm_index = find_first_alarm_index(trend.assessments)
    if first_alarm_index is not None and first_alarm_index != valid_indices[-1]:
        yield _build_evidence_section("First alarm", trend, first_alarm_index, valid_indices[0])
    yield _build_evidence_section("Latest measurement", trend, valid_indices[-1], valid_indices[0])


def _build_evidence_section(title: str, trend: Trend, index: int, reference_index: int) -> Section:
    assessment = trend.assessments[index]
    measurement = assessment.measurement
    speed = f" at {measurement.rpm:.0f} rpm" if measurement.rpm else ""
    blocks: list[Block] = [f"{measurement.file}{speed}. Its own status is {measurement.status}."]
    for finding in measurement.findings:
        name = _format_name(finding["fault"]).capitalize()
        text = f"{name}, {finding['component']}. {finding['evidence']}"
        blocks.append(Text(text, STATUS_TONES.get(measurement.status)))
    blocks += [Text(caution, "muted") for caution in measurement.cautions.values()]
    if exceeded := select_exceeded(assessment.deviations)[:MAX_DEVIATION_ROWS]:
        rows = [
            {
                "indicator": deviation.indicator.title,
                "value": deviation.value,
                "learned limit": convert_from_db(deviation.expectation.limit_db),
                "baseline": convert_from_db(deviation.expectation.normal_db),
                "unit": format_unit(deviation.indicator.unit),
            }
            for deviation in exceeded
        ]
        blocks.append(Table(rows, "The indicators furthest above their limits"))
    channel, kinds = _select_channel(trend, index)
    figures = [plot_spectrum_change(trend, index, reference_index, channel, kind) for kind in kinds]
    return Section(f"{title}, {measurement.time:%Y-%m-%d %H:%M}", [*blocks, Columns(figures)])


def _select_channel(trend: Trend, index: int) -> tuple[str, list[SpectrumKind]]:
    """Return the channel that is furthest above its baseline, and the kinds of its spectra."""
    spectra, deviations = trend.spectra[index], trend.assessments[index].deviations
    channel = deviations[0].indicator.channel if deviations else spectra[0].channel
    return channel, [spectrum.kind for spectrum in spectra if spectrum.channel == channel]


def _format_name(identifier: str | None) -> str:
    return (identifier or "").replace("_", " ")


def _format_date(time: str | None) -> str | None:
    return time and time[: len("YYYY-MM-DD")]

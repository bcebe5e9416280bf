"""The report on any number of inputs: what needs attention, the trends, then the evidence."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from markupsafe import escape

from shaftwise.files import PathLike
from shaftwise.monitoring.outputs import check_outputs
from shaftwise.monitoring.ranking import (
    InputResult,
    describe_status,
    format_status_counts,
    group_by_point,
    sort_by_urgency,
)
from shaftwise.monitoring.result import FleetResult
from shaftwise.monitoring.runner import Progress
from shaftwise.options.run import RunOptions
from shaftwise.options.spec import reject_unknown_options
from shaftwise.plot.fleet import plot_level_trend
from shaftwise.report.fleet_evidence import collect_evidence
from shaftwise.report.page import (
    STATUS_TONES,
    Block,
    Cell,
    Chart,
    Page,
    Rendered,
    Section,
    Table,
    Text,
    Tiles,
    render_blocks,
    write_page,
)
from shaftwise.results import Row
from shaftwise.status import ALARM_STATUSES, Status

# With plotly's own 5 MB, a page stays small enough to send by email.
MAX_BODY_BYTES = 9_500_000
TREND_BYTES_FRACTION = 0.5
MAX_ROW_COUNT = 10_000
MAX_TOTAL_NOTE_BYTES = 2_000_000
# What a row of a list takes besides its names, summary and note.
ROW_OVERHEAD_BYTES = 130
MAX_UNFOLDED_COUNT = 4
# The trends of any further machines are nested in one folded section.
MAX_TOP_LEVEL_TREND_COUNT = 20
# Results with the status "done" are counted by summary, up to this many distinct summaries.
MAX_SUMMARY_COUNT = 8
LIST_TITLES = {
    "attention": "Needs attention",
    "uncertain": "Uncertain",
    "incomplete": "Incomplete",
    "bad_data": "Bad data",
    "stopped": "Stopped",
    "failed": "Failed",
    "healthy": "Healthy",
    "done": "Results",
    "earlier": "Earlier recordings",
}


def write_fleet_report(
    fleet: FleetResult,
    path: PathLike,
    *,
    progress: Progress | None = None,
    **run_options: Unpack[RunOptions],
) -> None:
    """Write the report of a fleet run as one HTML file that works offline.

    The 40 most urgent recordings are read again, to draw their evidence.

    Args:
        fleet: The result of `analyze_fleet` or `diagnose_fleet`.
        path: The .html file to write.
        progress: Called with a stage's name, the number of recordings drawn, and their total.
        run_options: `jobs` or `scheduler`, for drawing the evidence.

    Raises:
        UsageError: `path` does not end in .html, or is one of the inputs.
        WriteError: The file cannot be written.
    """
    reject_unknown_options(run_options, RunOptions, function_name="write_fleet_report")
    input_paths = (fleet.working_directory / result.entry.path for result in fleet.results)
    check_outputs(input_paths, report=Path(path))
    write_page(build_fleet_page(fleet, collect_evidence(fleet, progress, **run_options)), path)


def build_fleet_page(fleet: FleetResult, evidence: Mapping[int, str]) -> Page:
    """Build the report's page, given the evidence as HTML by input index."""
    if len(fleet.results) == 1:
        (result,) = fleet.results
        is_alarm = result.outcome.status in ALARM_STATUSES
        return Page(
            f"{fleet.task.title} of {result.entry.file}",
            f"Result: {_get_headline(result)}.{' It needs attention.' if is_alarm else ''}",
            _build_evidence_blocks(result, evidence.get(0, "")),
            fleet.settings,
        )
    current = fleet.get_ranking()
    current_indices = {result.index for result in current}
    earlier = sort_by_urgency(
        result for result in fleet.results if result.index not in current_indices
    )
    ranking = [*current, *earlier]
    notes = _get_notes(ranking[:MAX_ROW_COUNT], current)

    available_bytes = MAX_BODY_BYTES - _estimate_list_bytes(ranking[:MAX_ROW_COUNT], notes)
    trends, has_omitted_trends = render_within_budget(
        _build_trend_sections(fleet, current), int(available_bytes * TREND_BYTES_FRACTION)
    )
    available_bytes -= sum(len(trend.html.encode()) for trend in trends.values())
    evidence_sections, _ = render_within_budget(
        _build_evidence_sections(ranking, evidence), available_bytes
    )

    sections = [
        *_build_tiles(current, has_earlier=bool(earlier)),
        *_build_lists(current, earlier, notes, {*trends, *evidence_sections}),
    ]
    if trends:
        blocks: list[Block] = list(trends.values())
        if nested := blocks[MAX_TOP_LEVEL_TREND_COUNT:]:
            title = f"Other machines ({len(nested):,})"
            blocks[MAX_TOP_LEVEL_TREND_COUNT:] = [Section(title, nested, folded=True)]
        if has_omitted_trends:
            blocks.append("The machines in better condition are omitted, to limit the page's size.")
        sections.append(Section("Trends", blocks))
    if evidence_sections:
        blocks = list(evidence_sections.values())
        if len(blocks) < len(ranking) - fleet.count_statuses()["failed"]:
            blocks.append("For the evidence on any other recording, write a report on it alone.")
        sections.append(Section("Evidence", blocks))
    return Page(
        f"{fleet.task.title} of {len(ranking):,} recordings",
        _format_summary(current, has_earlier=bool(earlier)),
        sections,
        fleet.settings,
    )


def render_within_budget(
    sections: Iterable[Section], max_bytes: int
) -> tuple[dict[str, Rendered], bool]:
    """Render the first sections that fit in `max_bytes`.

    Returns:
        Those sections by anchor, and whether any section was omitted.
    """
    rendered_sections: dict[str, Rendered] = {}
    for section in sections:
        rendered = render_blocks([section], depth=1)
        max_bytes -= len(rendered.html.encode())
        if max_bytes < 0:
            return rendered_sections, True
        rendered_sections[str(section.anchor)] = rendered
    return rendered_sections, False


def get_machine_anchor(machine: str | None) -> str:
    """Return the anchor of a machine's section, which is safe for any name."""
    return f"trend-{hashlib.blake2b(ascii(machine).encode(), digest_size=6).hexdigest()}"


def _format_summary(current: Sequence[InputResult], *, has_earlier: bool) -> str:
    counts = format_status_counts(Counter(result.outcome.status for result in current))
    overview = f"{'Latest recordings' if has_earlier else 'Recordings'}: {counts}."
    worst = current[0]
    if worst.outcome.status not in ALARM_STATUSES:
        summaries = Counter(
            result.outcome.summary for result in current if result.outcome.status == "done"
        )
        if 0 < len(summaries) <= MAX_SUMMARY_COUNT and len(summaries) < summaries.total():
            totals = [f"{count:,} {summary}" for summary, count in summaries.most_common()]
            return f"{overview} Results: {'; '.join(totals)}."
        return overview
    if worst.entry.machine:
        named = [result for result in current if result.entry.machine]
        machine_count = len({result.entry.machine for result in named})
        alarm_count = len(
            {result.entry.machine for result in named if result.outcome.status in ALARM_STATUSES}
        )
        overview = (
            f"{alarm_count:,} of {machine_count:,} machine{'s' if machine_count > 1 else ''} "
            f"{describe_status('attention', alarm_count)}."
        )
    location = _format_location(worst) or worst.entry.file
    return f"{overview} The worst is {location}: {_get_headline(worst)}."


def _build_tiles(current: Sequence[InputResult], *, has_earlier: bool) -> Iterator[Block]:
    """Yield the count of each status, linked to its list."""
    counts = Counter(result.outcome.status for result in current)
    counts["attention"] += counts["danger"]
    labels: dict[Status, str] = {
        "attention": describe_status("attention", counts["attention"]),
        "danger": "of them at danger level",
        "done": "done",
        "uncertain": "uncertain",
        "incomplete": "incomplete",
        "bad_data": "with bad data",
        "stopped": "stopped",
        "failed": "failed",
        "healthy": "healthy",
    }
    shown_at_zero = ("failed",) if counts["done"] else ("attention", "uncertain", "failed")
    yield Tiles(
        {
            label: Cell(f"{counts[status]:,}", STATUS_TONES.get(status), _get_list_anchor(status))
            if counts[status]
            else "0"
            for status, label in labels.items()
            if counts[status] or status in shown_at_zero
        }
    )
    if has_earlier:
        yield (
            "These count the latest recording of each measuring point, every alarm that no later "
            "recording has cleared, and every failed file."
        )


def _get_notes(listed: Sequence[InputResult], current: Sequence[InputResult]) -> dict[int, str]:
    """Return the note of each listed input by index, truncated to its share of the page."""
    notes = {result.index: _get_note(result) for result in listed}
    for (_, point), (*older, latest) in group_by_point(current).items():
        for result in older:
            is_held = result.outcome.status in ALARM_STATUSES and result.entry.time != (
                latest.entry.time
            )
            if point and is_held and result.index in notes:
                status = LIST_TITLES[_get_list_anchor(latest.outcome.status)].lower()
                notes[result.index] = (
                    f"Not cleared by the later recording ({status}). {notes[result.index]}"
                )
    max_length = MAX_TOTAL_NOTE_BYTES // len(listed)
    return {
        index: note if len(note) <= max_length else f"{note[:max_length]}…"
        for index, note in notes.items()
    }


def _estimate_list_bytes(listed: Iterable[InputResult], notes: Mapping[int, str]) -> int:
    texts = (
        f"{_format_location(result)}{result.entry.file}{_get_headline(result)}{notes[result.index]}"
        for result in listed
    )
    return sum(ROW_OVERHEAD_BYTES + len(text.encode(errors="replace")) for text in texts)


def _build_lists(
    current: Sequence[InputResult],
    earlier: Sequence[InputResult],
    notes: Mapping[int, str],
    anchors: Collection[str],
) -> list[Block]:
    """Build a table for each status. Every input is in exactly one of them."""
    groups: dict[str, list[InputResult]] = {anchor: [] for anchor in LIST_TITLES}
    for result in current:
        groups[_get_list_anchor(result.outcome.status)].append(result)
    groups["earlier"] += earlier
    sections: list[Block] = []
    for anchor, group in groups.items():
        if not group:
            continue
        rows = [
            _build_row(result, notes[result.index], anchors)
            for result in group
            if result.index in notes
        ]
        blocks: list[Block] = [Table(rows)]
        if len(rows) < len(group):
            blocks.append(f"{len(group) - len(rows):,} more are not listed; the table has them.")
        is_folded = anchor == "earlier" or (anchor == "healthy" and bool(sections))
        title = f"{LIST_TITLES[anchor]} ({len(group):,})"
        sections.append(Section(title, blocks, anchor, is_folded))
    return sections


def _build_row(result: InputResult, note: str, anchors: Collection[str]) -> Row:
    def link_if_present(text: str | None, anchor: str) -> Cell | str | None:
        return Cell(text, link=anchor) if anchor in anchors else text

    entry, outcome = result.entry, result.outcome
    return {
        "machine": link_if_present(entry.machine, get_machine_anchor(entry.machine)),
        "point": entry.point,
        "time": entry.time and entry.time.isoformat(" ", "minutes").removesuffix(" 00:00"),
        "file": link_if_present(entry.file, _get_input_anchor(result)),
        "result": Cell(_get_headline(result), STATUS_TONES.get(outcome.status)),
        "RMS": outcome.level_rms,
        "unit": outcome.unit,
        "note": note,
    }


def _build_trend_sections(fleet: FleetResult, current: Sequence[InputResult]) -> Iterator[Section]:
    """Yield a section for each machine that has a trend, most urgent first."""
    trends_by_machine = defaultdict(list)
    for trend in fleet.get_trends():
        trends_by_machine[trend.machine].append(trend)
    chart_count = 0
    for worst in current:
        if trends := trends_by_machine.pop(worst.entry.machine or "", None):
            chart_count += len(trends)
            yield Section(
                f"{worst.entry.machine}: {_get_headline(worst)}",
                [Chart(plot_level_trend(trend)) for trend in trends],
                anchor=get_machine_anchor(worst.entry.machine),
                folded=chart_count > MAX_UNFOLDED_COUNT,
                tone=STATUS_TONES.get(worst.outcome.status),
            )


def _build_evidence_sections(
    ranking: Sequence[InputResult], evidence: Mapping[int, str]
) -> Iterator[Section]:
    results = [result for result in ranking if result.index in evidence]
    for rank, result in enumerate(results):
        name = ", ".join(filter(None, (_format_location(result), result.entry.file)))
        yield Section(
            f"{name}: {_get_headline(result)}",
            _build_evidence_blocks(result, evidence[result.index]),
            anchor=_get_input_anchor(result),
            folded=rank > 0 and len(results) > MAX_UNFOLDED_COUNT,
            tone=STATUS_TONES.get(result.outcome.status),
        )


def _build_evidence_blocks(result: InputResult, html: str) -> list[Block]:
    """Return the evidence under the input's note, unless the evidence already shows that note."""
    note = _get_note(result)
    if escape(note) in html:
        return [Rendered(html)]
    return [Text(note, STATUS_TONES.get(result.outcome.status, "muted")), Rendered(html)]


def _get_headline(result: InputResult) -> str:
    summary = result.outcome.summary
    return f"{summary} (danger)" if result.outcome.status == "danger" else summary


def _get_note(result: InputResult) -> str:
    outcome = result.outcome
    return "; ".join(filter(None, (outcome.error, outcome.note, *outcome.warnings)))


def _format_location(result: InputResult) -> str:
    return ", ".join(filter(None, (result.entry.machine, result.entry.point)))


def _get_input_anchor(result: InputResult) -> str:
    return f"input-{result.index}"


def _get_list_anchor(status: Status) -> str:
    return "attention" if status == "danger" else status

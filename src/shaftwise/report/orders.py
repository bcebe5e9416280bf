"""The report on a recording's orders."""

from collections.abc import Mapping, Sequence
from typing import Any

from shaftwise.plot.cascades import plot_cascade
from shaftwise.plot.cycles import plot_crank_angle, plot_synchronous_average
from shaftwise.plot.orders import plot_order_map, plot_order_spectrum
from shaftwise.plot.run_up import plot_bode, plot_polar
from shaftwise.report.page import Block, Chart, Page, Section, Table, Text
from shaftwise.rotor.cycles import CrankAngle, SynchronousAverage
from shaftwise.rotor.orders import Orders
from shaftwise.rotor.run_up import RunUp
from shaftwise.rotor.summaries import summarize_crank_angle, summarize_orders, summarize_run_up
from shaftwise.units import format_unit, get_amplitude_convention

MAX_CHANNELS, EXPANDED_CHANNELS = 12, 2


def build_orders_report(
    result: Orders,
    *,
    average: SynchronousAverage | None = None,
    crank: CrankAngle | None = None,
    run_up: RunUp | None = None,
    rotation: str | None = None,
    warnings: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
) -> Page:
    """Build the report: the speed, then a section for each channel.

    Args:
        result: The tracked recording.
        average: By default that of one revolution, if the speed is steady.
        crank: Adds the level against crank angle.
        run_up: By default that of 1x, if the speed changes.
        rotation: The direction of rotation, which orients the polar plot.
        warnings: Shown at the top of the page.
        settings: Listed at the end of the page.
    """
    channels, is_transient = result.recording.channels, result.speed.is_transient
    if is_transient:
        run_up = run_up or result.run_up()
    else:
        average = average or result.average()
    blocks: list[Block] = [Text(warning, "warn") for warning in warnings]
    if len(result.speed.motion.turns) > 2:
        blocks.append(Section("Speed", [result.speed.plot()]))
    for index, channel in enumerate(channels[:MAX_CHANNELS]):
        sections = _build_run_up_sections(run_up, index, rotation) if run_up else []
        if is_transient:
            sections.append(_build_cascade_section(result, index))
        sections += _build_spectrum_sections(result, index)
        if average:
            sections.append(_build_average_section(average, index))
        if crank:
            sections.append(_build_crank_section(crank, index))
        blocks.append(Section(f"Channel {channel}", sections, folded=index >= EXPANDED_CHANNELS))
    if len(channels) > MAX_CHANNELS:
        blocks.append(Text(f"Only the first {MAX_CHANNELS} channels are shown.", "muted"))
    sentences = [
        summarize_orders(result, run_up),
        *(summarize_run_up(run_up)[:1] if run_up else []),
    ]
    return Page(f"Orders of {result.recording.name}", " ".join(sentences), blocks, settings or {})


def _build_spectrum_sections(result: Orders, index: int) -> list[Block]:
    unit = result.recording.units[index]
    amplitude_unit = f"{format_unit(unit)} {get_amplitude_convention(unit).name}".strip()
    headings = {
        "order": "Order",
        "frequency_hz": "Hz",
        "amplitude": f"Amplitude ({amplitude_unit})",
        "lag_deg": "Lag (°)",
    }
    rows = [
        {heading: line[key] for key, heading in headings.items()}
        for line in result.list_lines(index)
    ]
    spectrum = plot_order_spectrum(result, index)
    caption = "Amplitudes are averaged over the run." if result.speed.is_transient else None
    order_map = Chart(
        plot_order_map(result, index),
        "Orders are vertical lines. A resonance or a fixed tone curves as the speed changes.",
    )
    return [
        Section("Order spectrum", [spectrum, Table(rows, caption)] if rows else [spectrum]),
        Section("Order map", [order_map]),
    ]


def _build_run_up_sections(run_up: RunUp, index: int, rotation: str | None) -> list[Block]:
    caption = " ".join(summarize_run_up(run_up, run_up.channels[index]))
    bode = Chart(plot_bode(run_up, index), caption or None)
    if not run_up.has_phase_reference:
        note = "Phase and a polar plot need a tacho with one pulse per revolution."
        return [Section("Amplitude against speed", [bode, note])]
    direction = "against the rotation" if rotation else "clockwise"
    polar = Chart(
        plot_polar(run_up, index, rotation=rotation),
        f"The probe is at the top, and lag increases {direction}. Each resonance makes a loop.",
    )
    return [Section("Bode plot", [bode]), Section("Polar plot", [polar])]


def _build_cascade_section(result: Orders, index: int) -> Section:
    caption = (
        "The dotted lines are 0.5x and 1x to 4x. A resonance, a fixed tone or oil whip stays at "
        "one frequency. The bar at the right is the amplitude scale."
    )
    return Section("Cascade", [Chart(plot_cascade(result.cascade, index), caption)])


def _build_average_section(average: SynchronousAverage, index: int) -> Section:
    caption = (
        f"The mean of {average.cycle_count} cycles, with one standard deviation each way. "
        f"{average.synchronous_fraction[index]:.0%} of the power in these orders is synchronous."
    )
    chart = Chart(plot_synchronous_average(average, index), caption)
    return Section("Synchronous average", [chart])


def _build_crank_section(crank: CrankAngle, index: int) -> Section:
    caption = (
        f"{summarize_crank_angle(crank, index)} "
        "A vertical stripe is an event that recurs at one angle, such as a valve or a knock."
    )
    return Section("Against crank angle", [Chart(plot_crank_angle(crank, index), caption)])

"""The figure of a gear's synchronous average."""

import plotly.graph_objects as go

from shaftwise.features.gears import GearAverage
from shaftwise.plot import style
from shaftwise.plot.traces import create_line, create_markers, format_axis_title


def plot_gear_average(average: GearAverage) -> go.Figure:
    """Plot the average, its residual and each tooth's level over one revolution of the gear."""
    figure = style.create_figure(
        f"Synchronous average of the {style.escape_text(average.component)}: "
        f"{average.revolution_count} revolutions, channel {style.escape_text(average.channel)}",
        rows=3,
        height=560,
        shared_xaxes=True,
        vertical_spacing=0.05,
    )
    angles = average.angles_deg
    for row, (name, values, unit) in enumerate(
        (
            ("Average", average.average, average.unit),
            ("Residual", average.residual, average.unit),
            ("Tooth level / median", average.tooth_levels, None),
        ),
        1,
    ):
        figure.add_trace(
            create_line(*style.downsample_trace(angles, values), style.BLUE, name=name), row, 1
        )
        figure.update_yaxes(title_text=format_axis_title(name, unit), row=row)
    peak = create_markers(
        [average.peak_angle_deg], [average.tooth_levels.max()], name="Highest tooth"
    )
    figure.add_trace(peak, 3, 1)
    origin = "the tacho pulse" if average.is_keyed else "an arbitrary start"
    figure.update_xaxes(range=[0, 360], dtick=45)
    figure.update_xaxes(
        title_text=f"Angle from {origin} (°); one tooth is {360 / average.teeth:.1f}°", row=3
    )
    return figure.update_layout(margin_t=50)

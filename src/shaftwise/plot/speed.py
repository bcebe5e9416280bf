"""The figure of a shaft's speed against time."""

import numpy as np
import plotly.graph_objects as go

from shaftwise.plot import style
from shaftwise.speed.result import ShaftSpeed

MIN_AXIS_HALF_RANGE = 0.01
"""The fraction of the speed that the axis spans on each side, so that jitter appears small."""


def plot_speed(speed: ShaftSpeed) -> go.Figure:
    """Plot the speed of each revolution against time."""
    figure = style.create_figure(x="Time (s)", y="Speed (rpm)", height=240)
    if speed.rpm is None:
        return figure.update_layout(title_text="The speed is unknown")
    boundaries_s = speed.motion.revolution_boundaries_s
    times_s = (boundaries_s[1:] + boundaries_s[:-1]) / 2 if len(boundaries_s) > 1 else boundaries_s
    times_s, rpm = style.downsample_trace(times_s, speed.rpm_profile)
    figure.add_scatter(x=times_s, y=rpm, mode="lines", line_color=style.BLUE, name="speed")
    if np.ptp(rpm) < (half_range := MIN_AXIS_HALF_RANGE * speed.rpm):
        figure.update_yaxes(range=[speed.rpm - half_range, speed.rpm + half_range])
    return figure.update_layout(margin_t=20)

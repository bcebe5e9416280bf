"""Reproduce the SOM-LTSA paper's three studies, beside the methods that it compares with.

    python examples/som_ltsa_paper.py studies.html

The paper's recordings are not public, so every signal is simulated at its speeds and rates.
"""

import argparse
from pathlib import Path

import numpy as np
import plotly.graph_objects as go

import shaftwise as sw
from shaftwise.plot import holospectra, style
from shaftwise.plot.traces import create_line
from shaftwise.plot.trajectories import Panel, add_panel, build_delay_panel, build_projection_panel
from shaftwise.report import page
from shaftwise.simulate import rotor, studies

PAPER_WINDOW = 30
# Each study has the paper's dimension, and the index of the projection that the paper shows.
STUDIES = {
    "Lorenz": (studies.lorenz, 3, 0),
    "Fluid, 1x": (studies.fluid, 6, 0),
    "Rub, against 1x": (studies.wandering_rub, 4, -1),
}
NEIGHBORHOODS = {
    "SOM, 8 nodes": ("som", 8),
    "SOM, paper's radius": ("som-radius", 3),
    "Contraction": ("contraction", 30),
    "Fixed, k = 10": ("fixed", 10),
    "Fixed, k = 30": ("fixed", 30),
}
COMPRESSOR = {"rpm": studies.COMPRESSOR_RPM, "fs": studies.COMPRESSOR_FS, "snr_db": 20}
TURBINE = {"rpm": studies.TURBINE_RPM, "fs": studies.TURBINE_FS, "snr_db": 10}
MACHINES = {
    "Fluid excitation": ("fluid_excitation", COMPRESSOR),
    "Rub": ("rub", TURBINE),
    "Healthy": ("normal", TURBINE),
}
PLOTTED_ORBIT_SAMPLES = 800


def plot_grid(panels_by_row: dict[str, list[Panel]], column_titles: list[str]) -> go.Figure:
    """Plot a table of square panels."""
    figure = style.create_figure(
        rows=len(panels_by_row),
        cols=len(column_titles),
        height=60 + 1150 // len(column_titles) * len(panels_by_row),
        row_titles=list(panels_by_row),
        column_titles=column_titles,
        horizontal_spacing=0.045,
        vertical_spacing=0.05,
    )
    for row, panels in enumerate(panels_by_row.values(), 1):
        for column, panel in enumerate(panels, 1):
            add_panel(figure, panel, row=row, column=column)
    return figure.update_layout(showlegend=False, margin={"l": 30, "r": 30, "b": 20})


def plot_neighborhoods(seed: int, length: int) -> go.Figure:
    """Plot each study's denoised signal, and the paper's projection under each rule."""
    panels_by_row = {}
    for name, (create_study, dimension, index) in STUDIES.items():
        recording = create_study(seed, length).recording
        panels_by_row[name] = [build_delay_panel(sw.portrait(recording))]
        for rule, count in NEIGHBORHOODS.values():
            portrait = sw.portrait(
                recording,
                window=PAPER_WINDOW,
                dimension=dimension,
                neighbourhood=rule,
                neighbours=count,
            )
            panels_by_row[name].append(
                build_projection_panel(portrait, portrait.projections[index])
            )
    return plot_grid(panels_by_row, ["Default, denoised", *NEIGHBORHOODS])


def build_orbit_panel(path) -> Panel:
    """Plot the start of a shaft's path about its mean."""
    x, y = (values[:PLOTTED_ORBIT_SAMPLES] - values.mean() for values in (path.x, path.y))
    limit = float(np.abs([x, y]).max())
    return Panel("", ("", ""), [create_line(x, y, style.BLUE, width=0.7)], (limit, limit))


def plot_orbits_and_portraits(recordings: dict[str, sw.Recording], orbits: dict) -> go.Figure:
    """Plot the orbits from two probes beside the portrait from the probe with the larger signal."""
    panels_by_row = {}
    for name, recording in recordings.items():
        orbit = orbits[name]
        portrait = sw.portrait(recording, channel=int(recording.samples.var(axis=1).argmax()))
        panels_by_row[name] = [
            *map(build_orbit_panel, (orbit.raw, orbit.filtered(), orbit.purified())),
            build_delay_panel(portrait),
            build_projection_panel(portrait, portrait.projections[-1]),
        ]
    titles = [
        "Raw orbit",
        "Filtered orbit",
        "Purified orbit",
        "Portrait: denoised",
        "Portrait: LTSA",
    ]
    return plot_grid(panels_by_row, titles)


def main(path: Path, seed: int, length: int) -> None:
    """Write every figure to one page."""
    recordings = {
        name: rotor.recording(label, seed=seed, duration_s=length / settings["fs"], **settings)
        for name, (label, settings) in MACHINES.items()
    }
    orbits = {
        name: sw.orbit(recording, x="X", y="Y", probe_angles=(0, 90), rotation="ccw")
        for name, recording in recordings.items()
    }
    charts = [
        page.Chart(holospectra.plot_holospectrum(orbit), name) for name, orbit in orbits.items()
    ]
    sections = [
        page.Section("Neighbourhood rules", [plot_neighborhoods(seed, length)]),
        page.Section(
            "Orbits and portraits, in µm", [plot_orbits_and_portraits(recordings, orbits)]
        ),
        page.Section("Holospectra", charts),
    ]
    summary = "The paper's three studies and its comparisons, on simulated signals."
    page.write_page(
        page.Page("SOM-LTSA", summary, sections, {"seed": seed, "length": length}), path
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, help="the HTML page to write")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--length", type=int, default=2000, help="samples in each signal")
    main(**vars(parser.parse_args()))

"""The figures of docs/speed.md: how `resolve_speed` treats right, wrong and absent speeds.

python benchmarks/accuracy_shaft_speed.py DATA_DIRECTORY
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

from shaftwise.io.manifest import collect_inputs
from shaftwise.speed.resolution import resolve_speed

RIGS = ("adi", "cwru", "engine", "gearbox", "hit", "hust", "mafaulda", "motor-audio", "paderborn")
MANIFESTS = {name: f"rigs/{name}/manifest.csv" for name in (*RIGS, "air-compressor")}
MANIFESTS |= {name: f"histories/{name}/manifest.csv" for name in ("ims-1", "ims-2", "femto")}
MANIFESTS["wuhan"] = "rotor/wuhan/manifest.csv"
RECIPROCATING = ("engine", "air-compressor")
WRONG_FACTORS = (2, 1.5, 2 / 3, 0.5)
RAMP = 0.05
TOLERANCE = 0.025
"""The stated speeds of the data sets are nominal, so an error below this fraction is correct."""
COLUMNS = {
    "Correct speed": ("correct", "unconfirmed", "flagged", "wrong"),
    "8% off": ("correct", "unconfirmed", "flagged", "wrong"),
    "Wrong speed": ("flagged", "unconfirmed", "wrong"),
    "5% ramp": ("tracked", "flagged", "untracked"),
    "No speed": ("correct", "uncertain", "wrong"),
}


def classify_speed(speed, true_rpm):
    if speed.status in ("estimated", "unknown"):
        if not speed.is_usable:
            return "uncertain"
    elif any(diagnostic.impact for diagnostic in speed.diagnostics):
        return "flagged"
    elif speed.status == "unconfirmed":
        return "unconfirmed"
    return "correct" if abs(speed.rpm / true_rpm - 1) < TOLERANCE else "wrong"


def classify_ramp(speed):
    if any(diagnostic.impact for diagnostic in speed.diagnostics):
        return "flagged"
    # The variation excludes the extreme 5% of revolutions at each end.
    return "tracked" if abs(speed.variation / (0.9 * RAMP) - 1) < 0.35 else "untracked"


def apply_ramp(recording):
    """Warp time so that every frequency rises linearly by `RAMP` about its original value."""
    progress = np.arange(recording.sample_count) / recording.sample_count
    indices = recording.sample_count * (progress + RAMP / 2 * (progress**2 - progress))
    return recording.replace(samples=[map_coordinates(row, [indices]) for row in recording.samples])


def count_outcomes(manifest, is_reciprocating):
    def resolve(recording, rpm):
        return resolve_speed(recording.replace(rpm=rpm), is_reciprocating=is_reciprocating)

    counts = {column: Counter() for column in COLUMNS}
    for entry in collect_inputs([manifest]):
        recording = entry.read()
        rpm = recording.rpm
        for column, factors in (
            ("Correct speed", [1]),
            ("8% off", [0.92, 1.08]),
            ("Wrong speed", WRONG_FACTORS),
        ):
            counts[column].update(classify_speed(resolve(recording, f * rpm), rpm) for f in factors)
        counts["5% ramp"][classify_ramp(resolve(apply_ramp(recording), rpm))] += 1
        counts["No speed"][classify_speed(resolve(recording, None), rpm)] += 1
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_directory", type=Path)
    data_directory = parser.parse_args().data_directory
    headings = [f"{column}: {', '.join(outcomes)}" for column, outcomes in COLUMNS.items()]
    print(f"| Data | {' | '.join(headings)} |\n|{'---|' * (len(headings) + 1)}")
    for name, manifest in MANIFESTS.items():
        counts = count_outcomes(data_directory / manifest, name in RECIPROCATING)
        cells = [
            ", ".join(str(counts[column][outcome]) for outcome in outcomes)
            for column, outcomes in COLUMNS.items()
        ]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

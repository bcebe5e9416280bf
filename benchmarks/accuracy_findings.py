"""How often `analyze` names a bearing's defect, on measured and on simulated recordings.

    python benchmarks/accuracy_findings.py DATA [--sets cwru hit] [--rpm-error 0.03] [--misses]

DATA is the directory of measured recordings. Every set is evaluated with the same thresholds.
"""

import argparse
import csv
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import shaftwise as sw
from shaftwise.features.bearing_evidence import list_channel_impacts
from shaftwise.rules.bearings import DEFECT_FAULTS
from shaftwise.simulate import bearing as simulator

DEFAULT_BEARINGS = {"cwru": "6205", "adi": "bpfo=3.05,bpfi=4.95,bsf=1.99"}
FAULTS_BY_PREFIX = {"inner": "inner_race", "outer": "outer_race", "ball": "ball"}
HEALTHY = "healthy"
# A refitted threshold lies this far above the healthy records of the other rigs.
REFIT_MARGIN = 1.1


class Trial(NamedTuple):
    """A recording, its row in the table, and its true defects."""

    name: str
    group: str
    faults: frozenset[str]
    recording: sw.Recording
    bearing: str


class Score(NamedTuple):
    """A trial's outcome, with the strength of its true defects and of the strongest other one."""

    rig: str
    group: str
    outcome: str
    is_found_without_geometry: bool
    is_healthy: bool
    true_strength: float
    false_strength: float


def read_rows(manifest: Path) -> Iterator[tuple[dict[str, str], sw.Recording]]:
    with manifest.open() as file:
        for row in csv.DictReader(file):
            options = {key: row[key] for key in ("unit", "sensitivity") if key in row}
            options |= {key: float(row[key]) for key in ("rpm", "fs") if row.get(key)}
            yield row, sw.read(manifest.parent / row["file"], **options)


def load_rig(manifest: str, arguments: argparse.Namespace) -> Iterator[Trial]:
    rig = Path(manifest).parent.name
    for row, recording in read_rows(arguments.data / manifest):
        name, label = row["file"], row["label"]
        if rig == "cwru" and "028" in name:
            continue  # Another maker's bearing, of unknown geometry.
        prefixes = (part.split("_")[0] for part in label.split("+"))
        faults = frozenset(FAULTS_BY_PREFIX[key] for key in prefixes if key in FAULTS_BY_PREFIX)
        group = {0: HEALTHY, 1: "ball" if "ball" in faults else "race", 2: "two defects"}[
            len(faults)
        ]
        if label == "outer_light":
            group = "light outer race"
        if name.startswith("N50"):
            group = "labelled normal, shows BPFI"
        yield Trial(name, group, faults, recording, row.get("bearing") or DEFAULT_BEARINGS[rig])


def load_ims(arguments: argparse.Namespace) -> Iterator[Trial]:
    for history, healthy_count in (("ims-1", 1200), ("ims-2", 500)):
        for row, recording in read_rows(arguments.data / "histories" / history / "manifest.csv"):
            record, point = int(row["record"]), (history, row["point"])
            if record < healthy_count and point != ("ims-1", "bearing4"):
                yield Trial(row["file"], HEALTHY, frozenset(), recording, row["bearing"])
            elif 600 <= record <= 981 and point == ("ims-2", "bearing1"):
                yield Trial(
                    row["file"], "race", frozenset({"outer_race"}), recording, row["bearing"]
                )


def load_femto(arguments: argparse.Namespace) -> Iterator[Trial]:
    counts: Counter[str] = Counter()
    for row, recording in read_rows(arguments.data / "histories/femto/manifest.csv"):
        counts[row["machine"]] += 1
        if counts[row["machine"]] <= 11:  # The first tenth of each life.
            yield Trial(row["file"], HEALTHY, frozenset(), recording, row["bearing"])


def load_simulated(arguments: argparse.Namespace) -> Iterator[Trial]:
    rng = np.random.default_rng(arguments.seed)
    for fault in simulator.FAULTS * arguments.count:
        rpm, severity = round(rng.uniform(600, 3600)), round(rng.uniform(0.1, 1), 2)
        seed, machine_seed = rng.integers(2**31, size=2).tolist()
        recording = simulator.bearing(
            fault, rpm=rpm, severity=severity, seed=seed, machine_seed=machine_seed
        )
        faults = frozenset({fault} - {"normal"})
        name = f"{fault} at {rpm} rpm, severity {severity}"
        yield Trial(name, fault if faults else HEALTHY, faults, recording, "6205")


LOADERS = {
    "cwru": partial(load_rig, "rigs/cwru/by-fault.csv"),
    "hit": partial(load_rig, "rigs/hit/by-specimen.csv"),
    "adi": partial(load_rig, "rigs/adi/manifest.csv"),
    "paderborn": partial(load_rig, "rigs/paderborn/manifest.csv"),
    "hust": partial(load_rig, "rigs/hust/manifest.csv"),
    "hust-compound": partial(load_rig, "rigs/hust/compound.csv"),
    "hust-run-ups": partial(load_rig, "run-ups/manifest.csv"),
    "mafaulda": partial(load_rig, "rigs/mafaulda/manifest.csv"),
    "ims": load_ims,
    "femto": load_femto,
    "simulated": load_simulated,
}


def list_defects(analysis: sw.Analysis) -> list[str]:
    return [finding.fault for finding in analysis.findings if finding.fault in DEFECT_FAULTS]


def score_trial(set_name: str, trial: Trial, rpm_error: float) -> Score:
    """A defect is right when it ranks first, and two are when both are named."""
    recording = trial.recording
    if recording.rpm:
        recording = recording.replace(rpm=recording.rpm * (1 + rpm_error), copy=False)
    analysis = sw.analyze(recording, bearing=trial.bearing)
    defects = list_defects(analysis)
    if set(defects[: max(len(trial.faults), 1)]) == trial.faults:
        outcome = "right"
    elif trial.faults and set(defects[:1]) <= {*trial.faults, "bearing"}:
        outcome = "missed"
    else:
        outcome = "wrong"
    strengths: dict[str, float] = defaultdict(float)
    for impacts in list_channel_impacts(analysis.features):
        for source in impacts.sources:
            if source.is_bearing:
                strengths[source.kind] = max(strengths[source.kind], source.strength)
    return Score(
        set_name.split("-")[0],
        trial.group,
        outcome,
        bool(list_defects(sw.analyze(recording))),
        analysis.status == "healthy",
        min((strengths[fault] for fault in trial.faults), default=0.0),
        max((value for kind, value in strengths.items() if kind not in trial.faults), default=0.0),
    )


def refit_threshold(scores: list[Score], held_out_rig: str) -> float:
    """Return the factor on all thresholds that leaves each other rig at most one false alarm."""
    strengths = defaultdict(list)
    for score in scores:
        if score.group == HEALTHY and score.rig not in (held_out_rig, "simulated"):
            strengths[score.rig].append(score.false_strength)
    limits = [sorted(values)[-2:][0] for values in strengths.values()]
    return REFIT_MARGIN * max(limits, default=1 / REFIT_MARGIN)


def format_row(set_name: str, rows: list[Score], factor: float) -> str:
    outcomes = Counter(row.outcome for row in rows)
    is_faulty = rows[0].group not in (HEALTHY, "labelled normal, shows BPFI")
    cells = [
        set_name,
        rows[0].group,
        len(rows),
        outcomes["right"],
        outcomes["wrong"],
        sum(row.is_found_without_geometry for row in rows),
        sum(row.is_healthy for row in rows),
        sum((row.true_strength if is_faulty else row.false_strength) >= factor for row in rows),
        f"{factor:.2f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=LOADERS, default=list(LOADERS))
    parser.add_argument("--rpm-error", type=float, default=0.0, help="of the stated speed")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated set")
    parser.add_argument("--count", type=int, default=50, help="simulated runs of each class")
    parser.add_argument("--misses", action="store_true", help="name each trial that is not right")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sw.ShaftwiseWarning)
    groups: dict[tuple[str, str], list[Score]] = defaultdict(list)
    for set_name in arguments.sets:
        for trial in LOADERS[set_name](arguments):
            score = score_trial(set_name, trial, arguments.rpm_error)
            groups[set_name, trial.group].append(score)
            if arguments.misses and score.outcome != "right":
                print(set_name, trial.name, score.outcome)
    scores = [score for rows in groups.values() for score in rows]
    print(
        "| Set | Records | Count | Right | Wrong or false | Found without `bearing` | `healthy` "
        "| Over the refitted threshold | Its factor |\n|---|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for (set_name, _), rows in groups.items():
        print(format_row(set_name, rows, refit_threshold(scores, rows[0].rig)))


if __name__ == "__main__":
    main()

"""Score the drive-train and reciprocating rules, and print Markdown tables.

python benchmarks/accuracy_machines.py synthetic --count 40
python benchmarks/accuracy_machines.py simulator --count 50
python benchmarks/accuracy_machines.py measured --data DATA
"""

import argparse
import itertools
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import machine_models as models

import shaftwise as sw
from shaftwise.rules import drive_train, reciprocating
from shaftwise.simulate.compressor import compressor
from shaftwise.simulate.gearbox import gearbox

FAMILIES = {
    "motor": (models.draw_motor, models.MOTOR_FAULTS),
    "belt drive": (models.draw_belt_drive, models.BELT_FAULTS),
    "pump": (models.draw_pump, models.PUMP_FAULTS),
    "gearbox": (models.draw_gearbox, models.GEAR_FAULTS),
    "compressor, tacho": (models.draw_compressor, models.COMPRESSOR_FAULTS),
    "compressor, no tacho": (
        partial(models.draw_compressor, has_tacho=False),
        models.COMPRESSOR_FAULTS,
    ),
}
# The rotor rules report unbalance too.
MACHINE_FAULTS = {
    fault for rule in (*drive_train.RULES, *reciprocating.RULES) for fault in rule.faults
} - {"unbalance"}


def get_outcome(analysis: sw.Analysis, component: str = "") -> str:
    """Return the first finding's fault, or the status if there is none."""
    if not analysis.findings:
        return analysis.status
    finding = analysis.findings[0]
    return finding.fault if component in finding.component else f"{finding.fault} elsewhere"


def print_row(*labels: str, outcomes: Iterable[str]) -> None:
    counts = ", ".join(f"{count} {outcome}" for outcome, count in Counter(outcomes).most_common())
    print(f"| {' | '.join(labels)} | {counts} |", flush=True)


def score_synthetic(seeds: range, keyword: str) -> None:
    for name, (draw, faults) in FAMILIES.items():
        for fault in faults if keyword in name else ():
            alone, referenced = [], []
            for seed in seeds:
                case, baseline = draw(fault, seed), draw("normal", seed, mounting=1).recording
                for outcomes, reference in ((alone, None), (referenced, baseline)):
                    analysis = sw.analyze(case.recording, baseline=reference, **case.options)
                    outcomes.append(get_outcome(analysis, case.component))
            print_row(name, fault, "none", outcomes=alone)
            print_row(name, fault, "same speed", outcomes=referenced)


def score_simulator(seeds: range) -> None:
    speeds = (80, 100, 120)
    for fault, offset in (("normal", 10_000), ("knock", 20_000)):
        outcomes: dict[str, list[str]] = {"none": [], "same speed": [], "other speed": []}
        for seed, (index, rpm) in itertools.product(seeds, enumerate(speeds)):
            recording = compressor(rpm=rpm, fault=fault, seed=offset + 3 * seed + index)
            other_rpm = speeds[(index + 1 + seed % 2) % 3]
            for name, baseline_rpm in zip(outcomes, (None, rpm, other_rpm), strict=True):
                baseline = baseline_rpm and compressor(rpm=baseline_rpm, seed=3 * seed + index)
                analysis = sw.analyze(recording, baseline=baseline, machine_kind="reciprocating")
                outcomes[name].append(get_outcome(analysis))
        for name, values in outcomes.items():
            print_row("simulated compressor", fault, name, outcomes=values)
    for fault in ("normal", "chipped_tooth", "wear", "eccentricity"):
        recordings = (
            gearbox(fault, rpm=(1000, 1400, 2100)[seed % 3], seed=seed, machine_seed=seed)
            for seed in seeds
        )
        analyses = (sw.analyze(item, machine_kind="gearbox", teeth=23) for item in recordings)
        print_row("simulated gearbox", fault, "none", outcomes=map(get_outcome, analyses))


def score_measured(directory: Path) -> None:
    """Use each normal recording in turn as the baseline of all the others."""
    for rig, condition, options in (
        ("air-compressor", "original", {"machine_kind": "reciprocating"}),
        ("air-compressor", "rerecorded", {"machine_kind": "reciprocating"}),
        ("gearbox", "load", {"machine_kind": "gearbox", "teeth": "32,80"}),
    ):
        entries = sw.read_manifest(directory / "rigs" / rig / "manifest.csv")
        labelled = [
            (entry.label, entry.read()) for entry in entries if condition in entry.condition
        ]
        baselines = [recording for label, recording in labelled if label == "normal"]
        for label in dict(labelled):
            recordings = [recording for other, recording in labelled if other == label]
            for name, references in (("none", [None]), ("normal", baselines)):
                pairs = [
                    pair
                    for pair in itertools.product(recordings, references)
                    if pair[0] is not pair[1]
                ]
                analyses = (
                    sw.analyze(item, baseline=reference, **options) for item, reference in pairs
                )
                print_row(f"{rig}, {condition}", label, name, outcomes=map(get_outcome, analyses))
    for rig in ("adi", "cwru", "hit", "hust", "mafaulda", "paderborn"):
        print_row(
            rig,
            "any, described as a motor and a pump",
            "none",
            outcomes=find_false_alarms(directory, rig),
        )


def find_false_alarms(directory: Path, rig: str) -> Iterator[str]:
    """Yield this family's faults on a rig that has none of them."""
    for entry in sw.read_manifest(directory / "rigs" / rig / "manifest.csv"):
        # Most of these rigs state no unit, and without one these rules would only skip.
        recording, faults = entry.read().replace(units="g"), set()
        for kind in ("motor", "pump"):
            analysis = sw.analyze(recording, machine_kind=kind)
            faults |= {finding.fault for finding in analysis.findings} & MACHINE_FAULTS
        yield f"{'+'.join(sorted(faults))} on {entry.label}" if faults else "none"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", choices=("synthetic", "simulator", "measured"))
    parser.add_argument("--data", type=Path, help="the directory of measured recordings")
    parser.add_argument("--count", type=int, default=40, help="seeds for each row")
    parser.add_argument("--seed", type=int, default=2000, help="the first seed")
    parser.add_argument(
        "-k", default="", help="only the synthetic machines with this in their name"
    )
    arguments = parser.parse_args()
    if arguments.source == "measured" and arguments.data is None:
        parser.error("measured needs --data")
    warnings.simplefilter("ignore", sw.ShaftwiseWarning)
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    print("| Machine | Truth | Baseline | First finding, or status |\n|---|---|---|---|")
    if arguments.source == "synthetic":
        score_synthetic(seeds, arguments.k)
    elif arguments.source == "simulator":
        score_simulator(seeds)
    else:
        score_measured(arguments.data)


if __name__ == "__main__":
    main()

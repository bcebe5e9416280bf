"""Accuracy across conditions: our methods and their peers, under one protocol, in one run.

    python benchmarks/accuracy_speeds.py --methods amda-pl svm --settings unlabelled --kmmd
    python benchmarks/accuracy_speeds.py --methods default welch-ridge --rigs hit --settings none

A rig is a directory with a manifest.csv under DATA/rigs. The rig "compressor" is simulated at the
AMDA paper's sizes and scored on single windows, as in the paper; it is run only when named.
"""

import argparse
import os
from pathlib import Path
from statistics import fmean

from peers import PEERS

import shaftwise as sw
from shaftwise.classification.labels import find_healthy_class
from shaftwise.classification.method import METHODS
from shaftwise.cli.terminal import print_stdout, print_table, show_progress
from shaftwise.evaluation.protocol import SETTINGS
from shaftwise.io.manifest import read_manifest
from shaftwise.simulate import compressor

DATA = Path(os.environ.get("SHAFTWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))
# Fields of a summary whose mean over the rigs is printed, with their headings.
AVERAGED_FIELDS = {
    "seed_spread": "seed sd",
    "faults_called_healthy": "faults called healthy",
    "confident": "confident",
    "confident_accuracy": "right when confident",
    "fit_s": "fit (s)",
}


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--methods", nargs="+", default=[*METHODS, *PEERS], help="with any +addition; default: all"
    )
    parser.add_argument("--rigs", nargs="+", help="default: every directory in DATA/rigs")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS)[:5])
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--repeats", type=int, default=1, help="the number of seeds")
    parser.add_argument("--max-segments", type=int, help="the most decisions on one recording")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--pairs", action="store_true", help="also print each pair")
    parser.add_argument("--kmmd", action="store_true", help="also print the paper's Table 2")
    arguments = parser.parse_args()
    manifests = sorted(arguments.data.glob("rigs/*/manifest.csv"))
    arguments.rigs = arguments.rigs or [path.parent.name for path in manifests]
    if not arguments.rigs:
        parser.error(f"{arguments.data} holds no rigs. Pass --data, or --rigs compressor.")
    return arguments


def evaluate_rig(rig, arguments):
    """Return one rig's evaluation in the settings that it allows, or None if it allows none."""
    if rig == "compressor":
        manifest = list(compressor.dataset(count=5, duration_s=2))
        labels = {row["label"] for _, row in manifest}
    else:
        manifest = read_manifest(arguments.data / "rigs" / rig / "manifest.csv")
        labels = {entry.label for entry in manifest if entry.label}
    has_healthy_class = find_healthy_class(sorted(labels), None)
    settings = [name for name in arguments.settings if has_healthy_class or name != "healthy"]
    if not settings:
        return None
    with show_progress(rig) as update_progress:
        return sw.evaluate(
            manifest,
            {name: PEERS.get(name, name) for name in arguments.methods},
            settings=settings,
            repeats=arguments.repeats,
            single_windows=rig == "compressor",
            max_segments=arguments.max_segments,
            features=arguments.kmmd,
            device=arguments.device,
            jobs=arguments.jobs,
            progress=lambda _, done, total: update_progress(rig, done, total),
        )


def generate_method_rows(results, setting, methods):
    """Yield a row for each method: its accuracy on each rig, then means over the rigs."""
    for method in methods:
        summaries = {rig: result.summary(method, setting) for rig, result in results.items()}
        means = [summary.mean for summary in summaries.values()]
        row = {"method": method} | {rig: format_mean([s.mean]) for rig, s in summaries.items()}
        row["mean"] = "n/a" if None in means else format_mean(means)
        for field, heading in AVERAGED_FIELDS.items():
            row[heading] = format_mean(getattr(summary, field) for summary in summaries.values())
        yield row


def format_mean(values):
    known = [value for value in values if value is not None]
    return f"{fmean(known):.1f}" if known else None


def main():
    arguments = parse_arguments()
    results = {rig: result for rig in arguments.rigs if (result := evaluate_rig(rig, arguments))}
    for setting in arguments.settings:
        selected = {rig: result for rig, result in results.items() if setting in result.settings}
        if selected:
            print_table(generate_method_rows(selected, setting, arguments.methods), title=setting)
        for rig, result in selected.items() if arguments.pairs else ():
            print_table(result.format_pair_rows(setting), title=f"{setting}, {rig}")
    for rig, result in results.items():
        if result.features:
            print_table(result.features.compute_mean_rows(), title=f"KMMD, {rig}")
        for failure in {score.note for score in result.scores if score.failed}:
            print_stdout(f"{rig}: {failure}")


if __name__ == "__main__":
    main()
